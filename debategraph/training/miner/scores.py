"""A miner's scores against annotated threads: by span, and by sentence."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from debategraph.mining.miners import mined
from debategraph.mining.spans import link_size, sentence_of
from debategraph.text.sentences import WORD, sentences
from debategraph.text.turns import chunks
from debategraph.threads import ADU, RELATION_TYPES, Comment, Place, Relation, RelationType, Thread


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


MEASURES = ("units", "inner_links", "inter_links", "attacking_replies", "inner_attacks")


@dataclass
class SentenceScores:
    """Each ADU stands for the sentence that it overlaps most, and sets are compared by F1.

    A link is (source sentence, target sentence, type), also where the two are one sentence.
    """

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    links: list[Link] = field(default_factory=list)

    def add(self, gold: Thread, mined: Thread) -> None:
        truth, _ = _by_sentence(gold, gold)
        guess, links = _by_sentence(mined, gold)
        for name in MEASURES:
            self.counts[name, "gold"] += len(truth[name])
            self.counts[name, "mined"] += len(guess[name])
            self.counts[name, "right"] += len(truth[name] & guess[name])
        true_links = truth["inner_links"] | truth["inter_links"]
        self.links += [Link.of(mined, relation, link in true_links) for relation, link in links]

    def result(self) -> dict[str, float]:
        scores = {name: f1(self.counts, name) for name in MEASURES}
        return scores | {"calibration_error": calibration_error(self.links)}


def _by_sentence(
    thread: Thread, gold: Thread
) -> tuple[dict[str, set], list[tuple[Relation, tuple]]]:
    """A set for each of ``MEASURES``, and the relations, in the comments that ``gold`` annotates."""
    sentence = {}
    for i, comment in enumerate(thread.comments):
        spans = sentences(comment.text, comment.title_length)
        for j, adu in enumerate(comment.adus):
            number = sentence_of(adu, spans)
            sentence[i, j] = i, spans[number] if number >= 0 else (adu.start, adu.end)
    sets: dict[str, set] = {name: set() for name in MEASURES}
    sets["units"] = {where for where in sentence.values() if gold.comments[where[0]].annotated}
    links = []
    for relation in thread.relations:
        if not gold.comments[relation.source[0]].annotated:
            continue
        link = sentence[relation.source], sentence[relation.target], relation.type
        links.append((relation, link))
        sets["inner_links" if relation.is_inner else "inter_links"].add(link)
        if relation.type == "Attack" and relation.is_inner:
            sets["inner_attacks"].add(link)
        elif relation.type == "Attack":
            sets["attacking_replies"].add(relation.source[0])
    return sets, links


@dataclass
class MinerEvaluation:
    """Pools any number of :meth:`add` calls, such as the folds of a cross-validation.

    End to end, types are scored on the links that were found. On gold spans they are scored on
    every annotated link, found or not.
    """

    end_to_end: MiningScores = field(default_factory=MiningScores)
    gold_spans: MiningScores = field(default_factory=MiningScores)
    gold_links: MiningScores = field(default_factory=MiningScores)
    by_sentence: SentenceScores = field(default_factory=SentenceScores)

    def add(self, miner: Any, gold: Sequence[Thread]) -> None:
        """Score a miner that can ``annotate`` bare text, and ``link`` the ADUs that it is given."""
        for thread, guess in zip(gold, mined(miner, gold), strict=True):
            linked = replace(deepcopy(thread), relations=[])
            types: dict[tuple[Place, Place], RelationType] = {}
            for chunk in chunks([linked]):
                types |= miner.link(chunk)
            self.end_to_end.add(thread, guess)
            self.by_sentence.add(thread, guess)
            self.gold_spans.add(thread, linked)
            for relation in thread.relations:
                if kind := types.get((relation.source, relation.target)):
                    self.gold_links.add_type(relation, kind)

    def result(self) -> dict[str, dict[str, float]]:
        spans = {k: v for k, v in self.gold_spans.result().items() if not k.startswith("span")}
        types = {k: v for k, v in self.gold_links.result().items() if k.startswith("type")}
        return {
            "end to end": self.end_to_end.result(),
            "gold spans": spans | types,
            "by sentence": self.by_sentence.result(),
        }
