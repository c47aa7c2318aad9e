"""4forums: the sides of the authors of political debates."""

import csv
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from debategraph.datasets.base import Benchmark
from debategraph.datasets.contents import Contents, digest
from debategraph.datasets.frozen import frozen_encoders
from debategraph.datasets.sides import BASELINES, encoder_sides, side_aucs, text_sides
from debategraph.evaluation.held_out import held_out, stored_threads, unseen_threads
from debategraph.progress import console
from debategraph.training.compare import Arguments

MAJORITY = 0.6  # of the votes, for an author to have a side


class FourForums(Benchmark):
    """4forums, of the Internet Argument Corpus (Walker et al. 2012): 141 debates on ten topics.

    Crowd workers put their authors ``anti`` or ``pro``. That is the ``author_y`` of each comment, and
    with :class:`~debategraph.AddAuthors` the ``y`` of each author. A third of the threads, by a hash,
    are for validation and the rest for testing. There is no training split: the same people write in both.

    Args:
        root, split, targets, settings, propositions, mirror, transform: As for :class:`Benchmark`.
            The targets are the topics, which ``stated`` lists.
    """

    name = "4forums"
    address = "sl-m-lab/Internet-Argument-Corpus/95e3d0dc188220935016320ef3da5936a6508a2a/v1/data/fourforum"
    measure = "auc of telling whether two authors of a thread share a side, as a mean over threads"
    credit = "Walker et al. 2012, github.com/sl-m-lab/Internet-Argument-Corpus"
    published = (
        "0.67 for STEM, which is another measure: the accuracy of authors' sides on one topic"
    )
    classes = ("anti", "pro")
    node = "author"
    splits = ("validation", "test")
    stated: ClassVar[Mapping[str, str]] = {
        "abortion": "Abortion should be legal.",
        "climate change": "Humans are causing global warming.",
        "communism vs capitalism": "Capitalism is better than communism.",
        "death penalty": "The death penalty should be used.",
        "evolution": "Evolution is true.",
        "existence of god": "God exists.",
        "gay marriage": "Gay marriage should be legal.",
        "gun control": "Guns should be controlled more strictly.",
        "healthcare": "The government should provide health care for everyone.",
        "marijuana legalization": "Marijuana should be legalized.",
    }

    @property
    def sides(self) -> dict[str, dict[str, int]]:
        """For each of these threads, the side of its labelled authors, by their name in lower case."""
        sides: dict[str, dict[str, int]] = {}
        for item in self.labels.only(self.thread_ids):
            sides.setdefault(item.thread, {})[item.unit] = item.y
        return sides

    @classmethod
    def _read(cls, raw: Path, target: str) -> Contents:
        with (raw / "annotations/author_stance.csv").open(encoding="utf-8", newline="") as table:
            votes = [row for row in csv.DictReader(table) if row["topic"] == target]
        contents = Contents()
        for number in sorted({row["discussion_id"] for row in votes}):
            if not (raw / f"discussions/{number}.json").exists():  # the votes cover more threads
                continue
            thread = f"s{number}"
            authors = _add_thread(contents, thread, raw, number)
            for row in votes:
                if row["discussion_id"] == number and row["author"] in authors:
                    total = sum(int(row[side]) for side in ("pro", "anti", "other"))
                    for side in cls.classes:
                        if total and int(row[side]) >= MAJORITY * total:
                            contents.add_label(thread, row["author"], side)
        return contents

    def _scores(
        self, recipes: dict[str, Arguments], seeds: int, split: str, balanced: bool
    ) -> Iterator[dict[str, Any]]:
        graphs = self.part(split)
        if not len(graphs):  # a small topic may have no thread in a split
            return
        encoders, record = frozen_encoders(recipes, seeds, graphs)
        new, notes = unseen_threads(graphs, record)  # an encoder learns who is who
        unseen, more = held_out(new, self.labels.only(new.thread_ids), record)
        for note in dict.fromkeys(notes + more):
            console.print(f"{split.capitalize()} split: {note}.")
        graphs = graphs.of_threads(unseen.by_thread).with_labels(unseen)

        threads = list(stored_threads(graphs))
        guesses = [(name, seed, encoder_sides(graphs, encoder)) for name, seed, encoder in encoders]
        guesses += [
            (name, None, {t.id: cut(t) for t in threads}) for name, cut in BASELINES.items()
        ]
        guesses.append(("text", None, text_sides(graphs)))
        for name, seed, sides in guesses:
            if len(aucs := side_aucs(graphs.sides, sides)):
                yield {"model": name, "seed": seed, "auc": float(aucs.mean()), "weight": len(aucs)}


def _add_thread(contents: Contents, thread: str, raw: Path, number: str) -> set[str]:
    """Returns its authors. A post is ``[id, _, author, text, notes, parent, _, time]``."""
    posts = json.loads((raw / f"discussions/{number}.json").read_bytes())[0]
    quotations = json.loads((raw / f"ranges/quotes/{number}.json").read_bytes())
    opening = posts[0][0]
    for name, _, author, text, notes, parent, _, time in posts:
        text = _marked(text, [span[:2] for post, span in quotations if post == name])
        if name == opening:
            split = "test" if digest(thread) % 3 else "validation"
            contents.add_post(thread, split, notes["post_info"]["post_title"], text, author, time)
        else:
            parent_id = thread if parent == opening else f"c{parent}"
            contents.add_reply(thread, f"c{name}", parent_id, text, author, time)
    return {post[2] for post in posts}


def _marked(text: str, quotations: Sequence[Sequence[int]]) -> str:
    """The text with each outermost quotation as a paragraph that opens with ``>``."""
    paragraphs = []
    done = 0
    for start, end in sorted(quotations, key=lambda span: (span[0], -span[1])):
        if start >= done:
            quoted = " ".join(text[start:end].split())
            paragraphs += [text[done:start].strip(), quoted and f"> {quoted}"]
            done = end
    return "\n\n".join(filter(None, [*paragraphs, text[done:].strip()]))
