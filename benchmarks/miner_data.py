"""What the bundled miner learns from, and the splits that keep its test threads unseen."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

import debategraph as dg
from benchmarks.data import csv_rows, digest
from debategraph.datasets import DEBAGREEMENT
from debategraph.text.turns import turns_of
from debategraph.threads import STANCES
from debategraph.training.miner.task import MinerExample

COMMUNITIES = ("cmv", "advice", "politics", "covid", "board")
EMOTION_ROWS = 16_000


def part_of(name: str) -> str:
    """A tenth of the threads, or of their groups, is for testing and a tenth for validation."""
    return {0: "test", 1: "validation"}.get(digest(f"reader {name}") % 10, "train")


def pair(name: str, parent: str, reply: str, stance: str) -> dg.Thread:
    comments = [
        dg.Comment("p", text=parent),
        dg.Comment("c", "p", text=reply, depth=1, stance=stance),
    ]
    return dg.Thread(name, comments)


@dataclass
class MinerData:
    """Each method gives one ``part``: ``train``, ``validation`` or ``test``."""

    folder: Path

    def annotated(self, part: str) -> list[dg.Thread]:
        """cmv-modes: nine threads for testing, four for validation and fifteen for training."""
        return self._cmv_modes[
            {"test": slice(9), "validation": slice(9, 13), "train": slice(13, None)}[part]
        ]

    def model_labelled(
        self, community: str, part: str | None, crowd: bool = False
    ) -> list[dg.Thread]:
        """With ``crowd``, a reply that people labelled too has their stance, not the model's."""
        threads, shared = [], {c.id for thread in self._cmv_modes for c in thread.comments}
        for thread in dg.read_threads(self.folder / f"model-labelled/{community}.jsonl"):
            group, reply, stance = thread.id, thread.comments[-1], None
            if community == "politics":
                group, stance = (self._agreement[reply.id][key] for key in ("group", "label"))
            elif community == "covid":
                row = self._covid[int(thread.id.strip("vp"))]
                assert _key(row["reply"]) == _key(reply.text)
                group, stance = row["parent"], row["label"]
            reply.stance = stance if crowd and stance else reply.stance
            if part in (None, part_of(group)) and shared.isdisjoint(c.id for c in thread.comments):
                threads.append(thread)
        return threads

    def agreement(self, part: str) -> list[dg.Thread]:
        """The crowd's labels on title, parent and reply. ``test`` is the set's own test third."""
        threads = []
        for thread in dg.read_threads(self.folder / "agreement/threads.zst"):
            row = self._agreement[thread.comments[-1].id]
            if part == DEBAGREEMENT.split_of(row["group"]):
                thread.comments[-1].stance = row["label"]
                threads.append(thread)
        return threads

    def is_unanimous(self, thread: dg.Thread) -> bool:
        """Of a thread of ``agreement``: whether all its crowd workers gave the same stance."""
        reply = thread.comments[-1]
        row = self._published[int(reply.id.strip("devc"))]
        assert STANCES[int(row["label"])] == reply.stance
        return float(row["agreement_fraction"]) == 1

    def more_pairs(self) -> Iterator[dg.Thread]:
        """Crowd-labelled pairs for training that are neither model-labelled nor near a test thread."""
        labelled = self.model_labelled("politics", None) + self.model_labelled("covid", None)
        taken = {_key(thread.comments[-1].text) for thread in labelled}
        held = self.agreement("test") + self.agreement("validation")
        titles = {_key(thread.comments[0].text)[:24] for thread in held}
        texts = {_key(comment.text) for thread in held for comment in thread.comments}
        rows = [row for row in self._covid if part_of(row["parent"]) == "train"]
        for row in csv_rows(self.folder / "texts/stance/debagreement-more.csv"):
            if row["group"] not in titles and texts.isdisjoint(
                map(_key, (row["parent"], row["reply"]))
            ):
                rows.append(row)
        threads = [
            pair(f"more{i}", r["parent"], r["reply"], r["label"]) for i, r in enumerate(rows)
        ]
        return (
            t for t in threads + self.agreement("train") if _key(t.comments[-1].text) not in taken
        )

    def board_pairs(self, chosen: slice = slice(600)) -> Iterator[dg.Thread]:
        """Short pairs of 4forums, as many of each side. Its ``neutral`` is too noisy to learn from."""
        held = self.model_labelled("board", "test") + self.model_labelled("board", "validation")
        unseen = " ".join(_key(comment.text) for thread in held for comment in thread.comments)
        rows = csv_rows(self.folder / "texts/stance/4forums.csv")
        for stance in ("agree", "disagree"):
            own = [r for r in rows if r["label"] == stance and len(r["parent"] + r["reply"]) < 800]
            own = [r for r in own if _key(r["reply"])[:60] not in unseen]
            for i, row in enumerate(sorted(own, key=lambda r: digest(r["reply"]))[chosen]):
                yield pair(
                    f"{stance}{i}", _untokenised(row["parent"]), _untokenised(row["reply"]), stance
                )

    @cached_property
    def scores(self) -> dict[str, tuple[str, ...]]:
        fallacies = {
            row["updated_label"] for row in csv_rows(self.folder / "texts/fallacy/edu_train.csv")
        }
        emotions = (self.folder / "texts/goemotions/labels.txt").read_text().split()
        return {
            "emotion": tuple(emotions),
            "toxicity": ("toxic",),
            "fallacy": tuple(sorted(fallacies)),
        }

    def scored(self, score: str, part: str) -> list[MinerExample]:
        """Texts, each as one sentence, with the flags of one score and NaN for the others."""
        name, folder = {"validation": "dev"}.get(part, part), self.folder / "texts"
        if score == "emotion":
            lines = (
                (folder / f"goemotions/{name}.tsv").read_text(encoding="utf-8").strip().split("\n")
            )
            cells = (line.split("\t") for line in lines[:EMOTION_ROWS])
            rows = [
                (text, [self.scores[score][int(i)] for i in ids.split(",")])
                for text, ids, _ in cells
            ]
        elif score == "toxicity":
            rows = [
                (row["text"], ["toxic"] * (row["is_toxic"] == "Toxic"))
                for row in csv_rows(folder / "toxicity/toxicity_en.csv")
                if {4: "validation", 5: "test"}.get(digest(row["text"]) % 6, "train") == part
            ]
        else:
            rows = [
                (r["source_article"], [r["updated_label"]])
                for r in csv_rows(folder / f"fallacy/edu_{name}.csv")
            ]
        examples = [text_example(text) for text, _ in rows]
        for example, (_, true) in zip(examples, rows, strict=True):
            flags = [
                c in true if own == score else torch.nan
                for own in self.scores
                for c in self.scores[own]
            ]
            example.scores = torch.tensor([flags], dtype=torch.float)
        return [example for example in examples if example.turn.sentences]

    def claims(self, count: int) -> list[MinerExample]:
        """Lone claims, on which the meaning vectors are held to the sentence encoder's."""
        texts = {row["reply"] for row in csv_rows(self.folder / "texts/stance/debatepedia.csv")}
        return [text_example(text) for text in sorted(texts, key=digest)[:count] if text.strip()]

    @cached_property
    def _cmv_modes(self) -> list[dg.Thread]:
        return sorted(dg.read_threads(self.folder / "cmv-modes/xml"), key=lambda t: digest(t.id))

    @cached_property
    def _agreement(self) -> dict[str, dict[str, str]]:
        return {row["id"]: row for row in csv_rows(self.folder / "agreement/labels.csv")}

    @cached_property
    def _published(self) -> list[dict[str, str]]:
        return csv_rows(self.folder / "sources" / DEBAGREEMENT.address / "dev.csv")

    @cached_property
    def _covid(self) -> list[dict[str, str]]:
        return csv_rows(self.folder / "texts/stance/covid.csv")


def text_example(text: str) -> MinerExample:
    [turn] = turns_of(dg.Thread("", [dg.Comment("", text=text, title_length=len(text))]))
    return MinerExample(turn)


def _key(text: str) -> str:
    return re.sub(r"&\w+;|[\W_]", "", text.lower())


def _untokenised(text: str) -> str:
    return re.sub(r" (?=n't\b|'(?:s|re|m|ve|ll|d)\b|[.,?!;:)])", "", text)
