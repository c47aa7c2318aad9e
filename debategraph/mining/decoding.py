"""From the heads' probabilities to ADUs, stances and relations that agree with each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import sqrt

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torch import Tensor

from debategraph.mining.clauses import as_adu
from debategraph.mining.cues import Pairs
from debategraph.mining.heads import Links, padded
from debategraph.mining.layout import Layout
from debategraph.mining.linking import (
    Choices,
    Link,
    Scored,
    Within,
    inner_links,
    inner_type,
    inter_links,
    weigh,
)
from debategraph.mining.model import Answers, Pass, Reader
from debategraph.mining.units import Tagged, by_sentence, link_size
from debategraph.nn.crf import BIOCRF, likeliest_spans, tagged_spans
from debategraph.text.turns import Turn
from debategraph.text.windows import batches_by_length
from debategraph.threads import RELATION_TYPES, STANCES, Place, Relation, RelationType

# Chosen on validation threads.
LEAST_UNIT = 0.45
LEAST_SPAN = 0.3
LONGEST_ADU = 20  # clauses


@dataclass(eq=False)
class Verdict:
    """What the heads say of one comment's sentences, and then what was made of it.

    Attributes:
        unit: the probability that each sentence argues.
        inter: given that the reply takes a side.
        sure, claim: of each ADU that was tagged, the probability of its boundaries, and of that kind.
    """

    turn: Turn
    unit: NDArray[np.float32]
    inner: Scored
    inter: Scored | None = None
    stance: NDArray[np.float32] | None = None
    units: set[int] = field(default_factory=set)
    sure: dict[int, float] = field(default_factory=dict)
    claim: list[float] = field(default_factory=list)
    layout: Layout = field(init=False)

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
                pairs, p = verdict.inter
                if (argued := np.isin(pairs.target, list(_above(verdict).units))).any():
                    verdict.units.add(int(pairs.source[argued][p[argued].argmax()]))
        if not (tagged := self._tagged([verdict.units for verdict in self.verdicts])):
            return None
        found = _spans(self.reader.heads.tagger.crf, tagged, self.reader.settings.decoding)
        for (i, sentence), clauses, spans in zip(tagged.places, tagged.clauses, found, strict=True):
            verdict, comment = self.verdicts[i], self.seen.turns[i].comment
            for first, last, p in spans:
                claim = 1.0 if self.seen.cues[i].is_title(sentence) else float(p[0] / p.sum())
                verdict.sure[len(comment.adus)], kind = float(p.sum()), int(claim < 0.5)
                verdict.claim.append(claim)
                comment.adus.append(
                    as_adu(comment.text, clauses[first][0], clauses[last - 1][1], kind)
                )
        return tagged

    def link(self, threshold: float, tagged: Tagged | None = None) -> None:
        """Add the relations between the ADUs that the comments have, from ``tag`` or from elsewhere."""
        groups = [by_sentence(turn.comment.adus, turn.sentences) for turn in self.seen.turns]
        within: list[Within] = [{} for _ in groups]
        heads, given, tagged = self.reader.heads, tagged is None, tagged or self._tagged(groups)
        if tagged and (found := tagged.links(heads.tagger, self.seen, groups)):
            for (i, a, b), p in zip(found[0], found[1].log_link.exp().cpu().numpy(), strict=True):
                within[i][a, b] = p
        inner, inter = dict[Verdict, Choices](), dict[Verdict, Choices]()
        for verdict, own, close in zip(self.verdicts, groups, within, strict=True):
            comment = verdict.turn.comment
            claim = verdict.claim or [adu.kind == "claim" for adu in comment.adus]
            verdict.layout = layout = Layout(comment, own, claim, given)
            if len(layout.numbers) > 1:
                inner[verdict] = Choices.inner(layout, verdict.inner, close)
            if verdict.side and verdict.inter:
                inter[verdict] = Choices.inter(layout, verdict.inter, _above(verdict).layout)
        weigh(heads.layout["inner"], list(inner.values()), given)
        weigh(heads.layout["inter"], list(inter.values()), given)
        for verdict in self.verdicts:
            if verdict in inner:
                self._relate(verdict, verdict, inner_links(inner[verdict]), threshold)
            if verdict in inter and verdict.side and verdict.stance is not None:
                links = inter_links(inter[verdict], verdict.side, verdict.stance.max())
                self._relate(verdict, _above(verdict), links, threshold)

    def _relate(self, own: Verdict, other: Verdict, links: Iterable[Link], least: float) -> None:
        slope, offset, by_size = self.reader.calibration[int(other is not own)].tolist()
        for source, target, kind, p in links:
            p *= sqrt(own.sure.get(source, 1) * other.sure.get(target, 1))
            shift = offset + by_size * link_size(own.turn.comment, other.turn.comment)
            confidence = round(float(expit(slope * logit(min(p, 0.999)) + shift)), 6)
            if confidence >= least:
                ends = (own.turn.index, source), (other.turn.index, target)
                own.turn.thread.relations.append(Relation(*ends, kind, confidence))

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
                types |= dict.fromkeys(ends, inner_type(own))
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


def _above(verdict: Verdict) -> Verdict:
    return verdict.turn.parent.kept[Decoder]  # type: ignore[union-attr]


def _scored(pairs: list[Pairs], links: Links) -> list[Scored]:
    parts = links.log_link.exp().cpu().split([len(own.source) for own in pairs])
    return [(own, part.numpy()) for own, part in zip(pairs, parts, strict=True)]


def _spans(crf: BIOCRF, tagged: Tagged, decoding: str) -> list[list[tuple[int, int, NDArray]]]:
    """Each sentence's ADUs, at least one: first clause, end, and its probability as each kind."""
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
            found[i] = [(a, b, by_kind[a, min(b - a, by_kind.shape[1]) - 1]) for a, b, _ in spans]
    return [found[i] for i in range(len(counts))]
