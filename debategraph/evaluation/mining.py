"""Span, link and type scores of mined threads against annotated ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from debategraph.mining.alignment import link_size
from debategraph.text.sentences import WORD
from debategraph.threads import ADU, RELATION_TYPES, Comment, Place, Relation, Thread


class Link(NamedTuple):
    """A mined relation, which is ``right`` if its ends and its type are."""

    confidence: float
    right: bool
    inner: bool
    size: float

    @classmethod
    def of(cls, thread: Thread, relation: Relation, right: bool) -> "Link":
        sizes = (
            len(thread.comments[index].adus) for index, _ in (relation.source, relation.target)
        )
        return cls(relation.confidence, right, relation.is_inner, link_size(*sizes))


@dataclass
class MiningScores:
    """Counts pooled over threads; :meth:`add` one thread after another, then :meth:`result`.

    A mined ADU stands for the annotated one with which it shares over half of the longer one.
    Links that skip the parent are outside the task, and comments with no annotation are passed over.
    """

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    links: list[Link] = field(default_factory=list)

    def add(self, gold: Thread, mined: Thread) -> None:
        matches: dict[Place, Place] = {}
        for index, (truth, guess) in enumerate(zip(gold.comments, mined.comments, strict=True)):
            if truth.annotated:
                gold_of_mined = self._add_spans(truth, guess.adus)
                matches |= {(index, k): (index, j) for k, j in gold_of_mined.items()}
        parents = gold.parents()
        wanted = {
            (r.source, r.target): r
            for r in gold.relations
            if r.is_inner or parents[r.source[0]] == r.target[0]
        }
        self.counts.update((_side(relation), "gold") for relation in wanted.values())
        for relation in mined.relations:
            if gold.comments[relation.source[0]].annotated:
                ends = matches.get(relation.source), matches.get(relation.target)
                self._add_link(mined, relation, wanted.get(ends))  # type: ignore[arg-type]

    def _add_spans(self, gold: Comment, mined: Sequence[ADU]) -> dict[int, int]:
        truths, guesses = ([_trimmed(gold.text, a) for a in adus] for adus in (gold.adus, mined))
        matches: dict[int, int] = {}
        for k, guess in enumerate(guesses):
            for j, truth in enumerate(truths):
                shared = min(guess.end, truth.end) - max(guess.start, truth.start)
                longer = max(guess.end - guess.start, truth.end - truth.start)
                if 2 * shared > longer and j not in matches.values():
                    matches[k] = j
        right = {
            "span_exact": len(set(truths) & set(guesses)),
            "span_strict": len(set(gold.adus) & set(mined)),
            "span_overlap": sum(guesses[k].kind == truths[j].kind for k, j in matches.items()),
        }
        for name, count in right.items():
            self.counts.update(
                {(name, "right"): count, (name, "gold"): len(truths), (name, "mined"): len(mined)}
            )
        return matches

    def _add_link(self, thread: Thread, mined: Relation, gold: Relation | None) -> None:
        self.counts[_side(mined), "mined"] += 1
        self.links.append(Link.of(thread, mined, bool(gold and gold.type == mined.type)))
        if gold is not None:
            self.counts[_side(mined), "right"] += 1
            self.add_type(gold, mined.type)

    def add_type(self, gold: Relation, guess: str) -> None:
        for scope in ["type"] if gold.is_inner else ["type", "type_inter"]:
            self.counts[f"{scope} {gold.type}", "gold"] += 1
            self.counts[f"{scope} {guess}", "mined"] += 1
            self.counts[f"{scope} {guess}", "right"] += guess == gold.type

    def result(self) -> dict[str, float]:
        """F1 of spans and links, macro-F1 of types, and the calibration error of the links."""
        names = ("span_exact", "span_strict", "span_overlap", "link_inner", "link_inter")
        scores = {name: f1(self.counts, name) for name in names}
        for scope in ("type", "type_inter"):
            scores[scope] = sum(f1(self.counts, f"{scope} {kind}") for kind in RELATION_TYPES) / 2
        return scores | {"calibration_error": calibration_error(self.links)}


def f1(counts: Counter[tuple[str, str]], name: str) -> float:
    return 2 * counts[name, "right"] / max(counts[name, "gold"] + counts[name, "mined"], 1)


def calibration_error(links: Sequence[Link]) -> float:
    """The mean gap between confidence and precision, in ten bins."""
    confidence, right, *_ = np.array(links, float).reshape(-1, len(Link._fields)).T
    gaps = np.bincount((confidence * 10).astype(int), weights=confidence - right)
    return float(np.abs(gaps).sum() / max(len(right), 1))


def _side(relation: Relation) -> str:
    return "link_inner" if relation.is_inner else "link_inter"


def _trimmed(text: str, adu: ADU) -> ADU:
    """Annotators take a sentence's full stop about as often as not, so edge punctuation is ignored."""
    words = list(WORD.finditer(text, adu.start, adu.end))
    return ADU(words[0].start(), words[-1].end(), adu.kind) if words else adu
