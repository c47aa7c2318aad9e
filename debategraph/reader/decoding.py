"""From the heads' probabilities to ADUs, stances and relations that agree with each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import sqrt

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torch import Tensor

from debategraph.nn.crf import BIOCRF, likeliest_spans, tagged_spans
from debategraph.reader.clauses import as_adu
from debategraph.reader.cues import Pairs
from debategraph.reader.heads import Links, padded
from debategraph.reader.model import Answers, Pass, Reader
from debategraph.reader.turns import Turn
from debategraph.reader.units import Tagged, by_sentence, link_size
from debategraph.reader.windows import batches_by_length
from debategraph.threads import RELATION_TYPES, STANCES, Place, Relation, RelationType

# Chosen on validation threads.
LEAST_UNIT = 0.45
LEAST_SPAN = 0.3
LEAST_INNER, LEAST_WITHIN_SENTENCE, LEAST_FURTHER_INTER = 0.2, 0.6, 0.3
ATTACK_ODDS = 3.0  # inner Attacks are rare, so the likelier type alone would find next to none
LONGEST_ADU = 20  # clauses

Scored = tuple[Pairs, NDArray[np.float32]]  # with each pair's probabilities by type


@dataclass
class Verdict:
    """What the heads say of one comment's sentences, and then what was made of it.

    Attributes:
        unit: the probability that each sentence argues.
        inter: given that the reply takes a side.
        sure: the probability of each ADU's boundaries.
        speakers: for each sentence with ADUs, the one that its links start from and end at.
    """

    turn: Turn
    unit: NDArray[np.float32]
    inner: Scored
    inter: Scored | None = None
    stance: NDArray[np.float32] | None = None
    units: set[int] = field(default_factory=set)
    sure: dict[int, float] = field(default_factory=dict)
    speakers: dict[int, int] = field(default_factory=dict)

    @property
    def side(self) -> RelationType | None:
        """The type of the links to the parent; None for a neutral reply, which has none."""
        sides: Sequence[RelationType | None] = ("Attack", None, "Support")
        return None if self.stance is None else sides[int(self.stance.argmax())]


class Decoder:
    """Annotates the comments of one pass. A parent is in it, or was in an earlier decoder's."""

    def __init__(self, reader: Reader, seen: Pass, answers: Answers | None, stance: Tensor) -> None:
        self.reader, self.seen = reader, seen
        unit, self.claim = reader.heads.unit(seen.sentences.x).T
        units = unit.sigmoid().cpu().split(seen.sentences.counts)
        self.verdicts = [
            Verdict(turn, own.numpy(), inner)
            for turn, own, inner in zip(
                seen.turns, units, _scored(*reader.inner_links(seen)), strict=True
            )
        ]
        if answers:
            for i, inter in zip(
                answers.replies, _scored(answers.pairs, answers.links), strict=True
            ):
                if stance[i].any():
                    self.verdicts[i].inter, self.verdicts[i].stance = inter, stance[i].numpy()
        for verdict in self.verdicts:
            verdict.turn.kept[Decoder] = verdict

    def tag(self) -> Tagged | None:
        """Give each comment its stance and its ADUs."""
        for verdict, cues in zip(self.verdicts, self.seen.cues, strict=True):
            likely = np.flatnonzero(verdict.unit >= LEAST_UNIT).tolist()
            verdict.units = {*likely, *[0] * (bool(cues.spans) and cues.is_title(0))}
            if verdict.stance is not None:
                comment = verdict.turn.comment
                comment.stance = STANCES[int(verdict.stance.argmax())]
                a, b, c = (round(p, 6) for p in verdict.stance.tolist())
                comment.stance_probabilities = a, b, c
            if verdict.side and verdict.inter:  # the sentence that takes the side argues
                best = _ranked(verdict.inter, None, _above(verdict).units)
                verdict.units.update(source for source, *_ in best[:1])
        if not (tagged := self._tagged([verdict.units for verdict in self.verdicts])):
            return None
        found = _spans(self.reader.heads.tagger.crf, tagged, self.reader.settings.decoding)
        for (i, sentence), clauses, spans in zip(tagged.places, tagged.clauses, found, strict=True):
            verdict, comment = self.verdicts[i], self.seen.turns[i].comment
            for first, last, kind, sure in spans:
                kind *= not self.seen.cues[i].is_title(sentence)
                verdict.sure[len(comment.adus)] = sure
                comment.adus.append(
                    as_adu(comment.text, clauses[first][0], clauses[last - 1][1], kind)
                )
        return tagged

    def link(self, threshold: float, tagged: Tagged | None = None) -> None:
        """Add the relations between the ADUs that the comments have, from ``tag`` or from elsewhere."""
        groups = [by_sentence(turn.comment.adus, turn.sentences) for turn in self.seen.turns]
        tagged = tagged or self._tagged(groups)
        within: list[list[tuple[int, int, NDArray]]] = [[] for _ in groups]
        if tagged and (found := tagged.links(self.reader.heads.tagger, self.seen, groups)):
            for (i, a, b), p in zip(found[0], found[1].log_link.exp().cpu().numpy(), strict=True):
                within[i].append((a, b, p))
        calibration = self.reader.calibration.tolist()
        for verdict, own, close in zip(self.verdicts, groups, within, strict=True):
            for (source, target, kind, p), other in _links(verdict, own, close):
                slope, offset, by_size = calibration[other is not verdict]
                offset += by_size * link_size(verdict.turn.comment, other.turn.comment)
                p *= sqrt(verdict.sure.get(source, 1) * other.sure.get(target, 1))
                confidence = round(float(expit(slope * logit(min(p, 0.999)) + offset)), 6)
                if confidence >= threshold:
                    ends = (verdict.turn.index, source), (other.turn.index, target)
                    verdict.turn.thread.relations.append(Relation(*ends, kind, confidence))

    def types(self) -> dict[tuple[Place, Place], RelationType]:
        """The likelier type of every pair of ADUs in one comment, or in a reply and its parent."""
        types: dict[tuple[Place, Place], RelationType] = {}
        for verdict in self.verdicts:
            turn, (pairs, p) = verdict.turn, verdict.inner
            places = [(turn.index, i) for i in range(len(turn.comment.adus))]
            types |= {(a, b): "Support" for a in places for b in places}
            groups = by_sentence(turn.comment.adus, turn.sentences)
            for s, t, own in zip(pairs.source, pairs.target, p, strict=True):
                ends = (
                    (places[a], places[b]) for a in groups.get(s, ()) for b in groups.get(t, ())
                )
                types |= dict.fromkeys(ends, _inner_type(own))
            if turn.parent and verdict.stance is not None:
                kind = RELATION_TYPES[int(verdict.stance[2] > verdict.stance[0])]
                theirs = [(turn.parent.index, j) for j in range(len(turn.parent.comment.adus))]
                types |= {(a, b): kind for a in places for b in theirs}
        return types

    def _tagged(self, sentences: Sequence[set[int] | dict[int, list[int]]]) -> Tagged | None:
        places = [(i, sentence) for i, own in enumerate(sentences) for sentence in sorted(own)]
        return (
            Tagged.of(self.reader.heads.tagger, self.seen, places, self.claim) if places else None
        )


Link = tuple[int, int, RelationType, float]


def _links(
    verdict: Verdict, groups: dict[int, list[int]], within: list[tuple[int, int, NDArray]]
) -> Iterator[tuple[Link, Verdict]]:
    """An ADU has at most one link in its comment, and those form no circle; and one to the parent."""
    adus, target_of = verdict.turn.comment.adus, dict[int, int]()

    def joins(source: int, target: int) -> bool:
        end = target
        while end in target_of:
            end = target_of[end]
        if free := source not in target_of and end != source:
            target_of[source] = target
        return free

    for a, b, p in sorted(within, key=lambda pair: -pair[2].sum()):
        if p.sum() >= LEAST_WITHIN_SENTENCE and joins(a, b):
            yield (a, b, _inner_type(p), float(p.max())), verdict
    speakers = verdict.speakers = {
        sentence: min(
            own, key=lambda i: (i in target_of, adus[i].kind, adus[i].start - adus[i].end)
        )
        for sentence, own in groups.items()
    }
    for s, t, p in _ranked(verdict.inner, speakers, speakers):
        if p.sum() >= LEAST_INNER and joins(speakers[s], speakers[t]):
            kind = _inner_type(p)
            yield (speakers[s], speakers[t], kind, float(p[RELATION_TYPES.index(kind)])), verdict
    if verdict.side and verdict.inter and verdict.stance is not None:
        parent, answered = _above(verdict), set[int]()
        for s, t, p in _ranked(verdict.inter, speakers, parent.speakers):
            if answered and p[0] < LEAST_FURTHER_INTER:
                break
            if s not in answered:
                answered.add(s)
                link = (
                    speakers[s],
                    parent.speakers[t],
                    verdict.side,
                    float(p[0] * verdict.stance.max()),
                )
                yield link, parent


def _above(verdict: Verdict) -> Verdict:
    return verdict.turn.parent.kept[Decoder]  # type: ignore[union-attr]


def _inner_type(probabilities: NDArray) -> RelationType:
    return "Attack" if ATTACK_ODDS * probabilities[0] > probabilities[1] else "Support"


def _ranked(
    scored: Scored, sources: dict[int, int] | None, targets: set[int] | dict[int, int]
) -> list[tuple[int, int, NDArray]]:
    """The pairs between these sentences, likeliest first."""
    pairs, p = scored
    order = np.argsort(-p.sum(1), kind="stable")
    ends = zip(order, pairs.source[order].tolist(), pairs.target[order].tolist(), strict=True)
    return [(s, t, p[k]) for k, s, t in ends if t in targets and (sources is None or s in sources)]


def _scored(pairs: list[Pairs], links: Links) -> list[Scored]:
    parts = links.log_link.exp().cpu().split([len(own.source) for own in pairs])
    return [(own, part.numpy()) for own, part in zip(pairs, parts, strict=True)]


def _spans(crf: BIOCRF, tagged: Tagged, decoding: str) -> list[list[tuple[int, int, int, float]]]:
    """Each sentence's ADUs, at least one: first clause, end, kind, probability of the boundaries."""
    counts, found = tagged.counts, {}
    emissions = tagged.emissions.split(counts)
    for batch in batches_by_length(counts, 4096, 0.5):
        scores, mask = padded(torch.cat([emissions[i] for i in batch]), [counts[i] for i in batch])
        probabilities = crf.span_probabilities(scores, mask, min(LONGEST_ADU, mask.shape[1])).cpu()
        tags = crf.decode(scores, mask).tolist() if decoding == "viterbi" else None
        for row, (i, own) in enumerate(zip(batch, probabilities, strict=True)):
            sure = own.sum(2, keepdim=True)
            spans = tagged_spans(tags[row]) if tags else []
            spans = spans or likeliest_spans(sure, min(LEAST_SPAN, float(sure.max())))
            by_kind = own.numpy()
            kinds = [by_kind[a, min(b - a, by_kind.shape[1]) - 1] for a, b, _ in spans]
            found[i] = [
                (a, b, int(p.argmax()), float(p.sum()))
                for (a, b, _), p in zip(spans, kinds, strict=True)
            ]
    return [found[i] for i in range(len(counts))]
