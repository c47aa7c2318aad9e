"""4forums: the sides of the authors of political debates."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch import nn

from debategraph.data.dataset import DebateDataset
from debategraph.datasets.base import Benchmark, frozen_encoders
from debategraph.datasets.files import Contents, digest
from debategraph.evaluation.evaluate import learned_from_notes
from debategraph.evaluation.held_out import scorable, stored_threads, unseen_threads
from debategraph.models.embed import level_vectors
from debategraph.models.interface import block_names
from debategraph.models.participants import participant_encoder
from debategraph.progress import log
from debategraph.scores import Array
from debategraph.studies.replies import Reply, replies
from debategraph.studies.sides import camps
from debategraph.threads import Thread
from debategraph.training.compare import Arguments

Sides = Mapping[str, Any]  # a number or a vector for each author of one thread


def side_aucs(crowd: Mapping[str, Mapping[str, int]], sides: Mapping[str, Sides]) -> Array:
    """By thread: how well the inner product of two labelled authors' sides tells that they share one.

    ``crowd`` has the true side of authors, by their name in lower case. A thread counts if it has both
    allies and opponents, and an author who was given no side gets 0.
    """
    aucs = []
    for thread, known in crowd.items():
        truth = np.array(list(known.values()))
        a, b = np.triu_indices(len(truth), 1)
        if len(set(truth[a] == truth[b])) == 2:
            by_author = {author.casefold(): side for author, side in sides[thread].items()}
            nowhere = 0 * next(iter(by_author.values()), 0)
            side = np.array([np.atleast_1d(by_author.get(author, nowhere)) for author in known])
            aucs.append(roc_auc_score(truth[a] == truth[b], (side[a] * side[b]).sum(-1)))
    return np.array(aucs)


def encoder_sides(dataset: DebateDataset, encoder: nn.Module) -> dict[str, Sides]:
    """By thread, each participant's last vector at unit length: the ``stance`` block, if there is one."""
    block = "stance" if block_names(encoder) or participant_encoder(encoder) else None
    sides: dict[str, dict[str, Array]] = defaultdict(dict)
    for rows, vectors in level_vectors(dataset, encoder, "participant", block):
        for row, vector in zip(rows.to_pylist(), vectors, strict=True):  # in the order of rounds
            sides[row["thread_id"]][row["id"]] = normalize(vector[None])[0]
    return dict(sides)


def text_sides(dataset: DebateDataset) -> dict[str, Sides]:
    """By thread, the mean of each author's text vectors, at unit length."""
    sides: dict[str, Sides] = {}
    for data in dataset:
        node = data["comment"]
        sums: dict[str, Any] = defaultdict(float)
        for author, vector in zip(node.author, node.x[:, : dataset.features.dim], strict=True):
            sums[author] += vector.numpy()
        sides[data.thread_id] = {name: normalize(total[None])[0] for name, total in sums.items()}
    return sides


def tables_sides(thread: Thread) -> Sides:
    """The column ``side`` of the tables: a signed network of the miner's stances."""
    return camps(thread, replies(thread)).sides


def sides_without_text(thread: Thread) -> Sides:
    """The same model, told that every reply disagrees."""
    opposed = [Reply(r.index, r.parent, "disagree", (1, 0, 0), True) for r in replies(thread)]
    return camps(thread, opposed).sides


def spectral_sides(thread: Thread) -> Sides:
    """Whoever replies to someone opposes them, and that network is cut spectrally."""
    names = list(dict.fromkeys(c.author for c in thread.comments if c.author))
    ties = np.zeros((len(names), len(names)))
    for comment, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
        source, target = comment.author, thread.comments[parent].author
        if source and target and source != target and not comment.orphan:
            ties[names.index(source), names.index(target)] += 1
    ties += ties.T
    scale = np.maximum(ties.sum(1), 1) ** -0.5
    return dict(zip(names, np.linalg.eigh(scale[:, None] * ties * scale)[1][:, 0], strict=True))


BASELINES: dict[str, Callable[[Thread], Sides]] = {
    "side, of the tables": tables_sides,
    "no text, the same model": sides_without_text,
    "no text, cut spectrally": spectral_sides,
}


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
        unseen, more = scorable(new, self.labels.only(new.thread_ids), record)
        for _, _, encoder in encoders:
            more += learned_from_notes(encoder, unseen.by_thread)
        for note in dict.fromkeys(notes + more):
            log.warning(f"{split.capitalize()} split: {note}.")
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
