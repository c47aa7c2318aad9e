"""From the scores of pairs of sentences to the relations between ADUs.

Each pair of ADUs takes the probability of its pair of sentences. That is multiplied by what the
ADUs' layout says, and then every ADU chooses its likeliest target.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from math import sqrt

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, logit
from torch import Tensor, nn

from debategraph.mining.adu_pairs import AduPairs, CommentAdus, inner_adu_pairs, inter_adu_pairs
from debategraph.mining.heads import LinkScores, Tagger
from debategraph.mining.lexical_features import SentencePairs
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.mining.spans import by_sentence, covering, link_size
from debategraph.text.turns import Turn
from debategraph.threads import ADU, KINDS, RELATION_TYPES, Place, Relation, RelationType

# Chosen on validation threads.
LEAST_INNER, LEAST_WITHIN_SENTENCE, LEAST_FURTHER_INTER = 0.17, 0.6, 0.22
ATTACK_ODDS = 3.0  # inner Attacks are rare, so the likelier type alone would find next to none
# The weights of the text and of the layout. An annotator's kinds say more than the tagger's.
TAGGED_WEIGHTS, ANNOTATED_WEIGHTS = (0.7, 0.35), (0.2, 1.0)

MAX_NEIGHBOURS = 4  # on either side, among the ADUs of one sentence
# The probability from which a link to the parent may go against the stance of its reply.
LEAST_OPPOSED = 0.6

Link = tuple[int, int, RelationType, float]  # the two ADUs' numbers, the type, and its probability
# By comment: its pairs, and their probabilities ``[pairs, types]``.
Scored = dict[int, tuple[AduPairs, NDArray]]


def link_adus(
    model: ArgumentMiner, output: MinerOutput, adus: Mapping[Turn, CommentAdus]
) -> list[list[Relation]]:
    """The relations that start in each comment of a batch. ``adus`` has those of its parents too."""
    inner = weigh_by_layout(model.heads.layout["inner"], _inner_candidates(model, output, adus))
    inter = weigh_by_layout(model.heads.layout["inter"], _inter_candidates(output, adus))
    attacks = {}  # by reply, for each pair of sentences: that a link there is an Attack
    if output.attack_logits is not None:
        by_reply = _by_comment(output.attack_logits.sigmoid(), output.inter_pairs)
        attacks = dict(zip(output.replies, by_reply, strict=True))
    relations: list[list[Relation]] = [[] for _ in output.turns]
    for index, turn in enumerate(output.turns):
        inner_calibration, inter_calibration = output.link_calibration[index].tolist()
        if index in inner:
            links = choose_inner_links(*inner[index])
            relations[index] += _calibrated(links, inner[index][0], turn, turn, inner_calibration)
        if index in inter and turn.parent and (side := side_taken(output, index)):
            side_probability = float(output.stance_probabilities[index].max())
            links = choose_inter_links(*inter[index], side, side_probability, attacks.get(index))
            relations[index] += _calibrated(
                links, inter[index][0], turn, turn.parent, inter_calibration
            )
    return relations


def side_taken(output: MinerOutput, index: int) -> RelationType | None:
    """The type of a comment's links to its parent; None if it is neutral or has no stance."""
    disagree, neutral, agree = output.stance_probabilities[index].tolist()
    if disagree and disagree >= max(neutral, agree):
        return "Attack"
    return "Support" if agree > neutral else None


def sentence_probabilities(
    pairs: Sequence[SentencePairs], links: LinkScores | None
) -> list[NDArray]:
    """For each comment ``[pairs, types]``, the probabilities of its pairs of sentences."""
    return _by_comment(links.log_link.exp(), pairs) if links else []


def _by_comment(rows: Tensor, pairs: Sequence[SentencePairs]) -> list[NDArray]:
    return np.split(rows.cpu().numpy(), np.cumsum([len(part.source) for part in pairs])[:-1])


def score_within_sentences(
    tagger: Tagger,
    output: MinerOutput,
    adus: Sequence[tuple[Sequence[ADU], dict[int, list[int]]]],
) -> tuple[list[tuple[int, int, int]], LinkScores | None]:
    """The pairs (comment, ADU, ADU) that share a sentence, and their scores if there are any.

    ``adus`` has each comment's ADUs, and their numbers by sentence.
    """
    first_clauses = list(accumulate(map(len, output.clauses), initial=0))
    adu_rows, pairs, ends = list[tuple[int, ...]](), [], []
    for index, (first_sentence, (spans, groups)) in enumerate(
        zip(output.first_sentences, adus, strict=False)
    ):
        for sentence, numbers in sorted(groups.items()):
            if len(numbers) < 2:
                continue
            for a, source in enumerate(numbers):
                for b in range(
                    max(a - MAX_NEIGHBOURS, 0), min(a + MAX_NEIGHBOURS + 1, len(numbers))
                ):
                    if a != b:
                        pairs.append((index, source, numbers[b]))
                        ends.append((len(adu_rows) + a, len(adu_rows) + b))
            offset = first_clauses[first_sentence + sentence]
            for adu in (spans[number] for number in numbers):
                first, end = covering(output.clauses[first_sentence + sentence], adu)
                adu_rows.append((offset + first, offset + end, KINDS.index(adu.kind), first > 0))
    if not pairs:
        return [], None
    rows, index_pairs = (
        torch.tensor(part, device=output.emissions.device) for part in (adu_rows, ends)
    )
    return pairs, tagger.links(output.clause_vectors, rows, *index_pairs.T)


def _inner_candidates(
    model: ArgumentMiner, output: MinerOutput, adus: Mapping[Turn, CommentAdus]
) -> Scored:
    of_batch = [adus[turn] for turn in output.turns]
    groups = [(own.adus, own.by_sentence) for own in of_batch]
    pairs, scores = score_within_sentences(model.heads.tagger, output, groups)
    within: list[dict[tuple[int, int], NDArray]] = [{} for _ in of_batch]
    rows = scores.log_link.exp().cpu().numpy() if scores else ()
    for (index, source, target), row in zip(pairs, rows, strict=True):
        within[index][source, target] = row
    by_sentences = sentence_probabilities(output.inner_pairs, output.inner_links)
    candidates = {}
    for index, comment_adus in enumerate(of_batch):
        if len(comment_adus.numbers) > 1:
            adu_pairs = inner_adu_pairs(comment_adus, output.inner_pairs[index])
            candidates[index] = (
                adu_pairs,
                inner_probabilities(adu_pairs, by_sentences[index], within[index]),
            )
    return candidates


def inner_probabilities(
    pairs: AduPairs, by_sentences: NDArray, within: Mapping[tuple[int, int], NDArray]
) -> NDArray:
    """``[pairs, types]``. An ADU takes its sentence's links as far as it has none inside the sentence."""
    probabilities = np.zeros((len(pairs.source), len(RELATION_TYPES)))
    apart = pairs.sentence_pair >= 0
    for pair in np.flatnonzero(~apart).tolist():
        probabilities[pair] = within.get(pairs.ends(pair), 0)
    unlinked = 1 - np.bincount(pairs.source, probabilities.sum(1))
    share = unlinked[pairs.source[apart]] / _adus_in_sentence(pairs)[apart]
    probabilities[apart] = by_sentences[pairs.sentence_pair[apart]] * share[:, None]
    return probabilities


def _inter_candidates(output: MinerOutput, adus: Mapping[Turn, CommentAdus]) -> Scored:
    candidates = {}
    by_sentences = sentence_probabilities(output.inter_pairs, output.inter_links)
    for index, sentences, probabilities in zip(
        output.replies, output.inter_pairs, by_sentences, strict=True
    ):
        turn = output.turns[index]
        if turn.parent and side_taken(output, index):
            pairs = inter_adu_pairs(adus[turn], adus[turn.parent], sentences)
            candidates[index] = (
                pairs,
                probabilities[pairs.sentence_pair] / _adus_in_sentence(pairs)[:, None],
            )
    return candidates


def _adus_in_sentence(pairs: AduPairs) -> NDArray:
    """``[pairs]``: how many ADUs share the sentence of each one's target."""
    return np.bincount(pairs.targets.sentence)[pairs.targets.sentence[pairs.target]]


def weigh_by_layout(linker: nn.Module, candidates: Scored) -> Scored:
    """Multiply what the text says of each link by what the kinds and places of the ADUs say."""
    if not candidates:
        return {}
    pairs, probabilities = zip(*candidates.values(), strict=True)
    text_weight, layout_weight = ANNOTATED_WEIGHTS if pairs[0].sources.annotated else TAGGED_WEIGHTS
    layout = linker(pairs)
    source = layout.source.cpu().numpy()
    layout_log_odds = (layout.log_link[:, 0] - layout.log_none[layout.source]).cpu().numpy()

    by_type = np.concatenate(probabilities).clip(1e-9)
    linked = by_type.sum(1)
    unlinked = (1 - np.bincount(source, linked, len(layout.log_none))).clip(1e-4)
    odds = (linked / unlinked[source]) ** text_weight * np.exp(layout_weight * layout_log_odds)
    link_probability = odds / (1 + np.bincount(source, odds)[source])
    by_type *= (link_probability / linked)[:, None]  # each type keeps its share
    weighed = np.split(by_type, np.cumsum(list(map(len, probabilities)))[:-1])
    return dict(zip(candidates, zip(pairs, weighed, strict=True), strict=True))


def choose_inner_links(pairs: AduPairs, probabilities: NDArray) -> Iterator[Link]:
    """The likeliest first. An ADU has at most one link in its comment, and those form no circle."""
    target_of, linked = dict[int, int](), probabilities.sum(1)
    for pair in np.argsort(-linked, kind="stable"):
        if linked[pair] < LEAST_INNER:
            break
        source, target = pairs.ends(pair)
        if source in target_of or (
            pairs.sentence_pair[pair] < 0 and linked[pair] < LEAST_WITHIN_SENTENCE
        ):
            continue
        root = target
        while root in target_of:
            root = target_of[root]
        if root != source:
            target_of[source] = target
            kind = _inner_type(probabilities[pair])
            yield source, target, kind, float(probabilities[pair, RELATION_TYPES.index(kind)])


def choose_inter_links(
    pairs: AduPairs,
    probabilities: NDArray,
    side: RelationType,
    side_probability: float,
    attacks: NDArray | None = None,
) -> Iterator[Link]:
    """A reply that takes a side gets its likeliest link of that side. An ADU has at most one.

    A link is of the other type where ``attacks``, by pair of sentences, clearly says so.
    """
    other_side: RelationType = "Support" if side == "Attack" else "Attack"
    linked_sources, linked = set[int](), probabilities[:, 0]
    opposed = np.zeros(len(linked))
    if attacks is not None:
        opposed = (1 - attacks if side == "Attack" else attacks)[pairs.sentence_pair]
    has_side = False
    for pair in np.argsort(-linked, kind="stable"):
        is_likely = linked[pair] >= LEAST_FURTHER_INTER
        if has_side and not is_likely:
            break
        source, target = pairs.ends(pair)
        if source in linked_sources:
            continue
        if not opposed[pair] >= LEAST_OPPOSED:  # as NaN is not
            has_side = True
            linked_sources.add(source)
            yield source, target, side, float(linked[pair] * side_probability)
        elif is_likely:
            linked_sources.add(source)
            yield source, target, other_side, float(linked[pair] * opposed[pair])


def _calibrated(
    links: Iterator[Link], pairs: AduPairs, turn: Turn, target_turn: Turn, calibration: list[float]
) -> Iterator[Relation]:
    """A relation's confidence is the probability that its two spans, its link and its type are right."""
    slope, offset, size_weight = calibration
    sources, targets = pairs.sources, pairs.targets
    for source, target, kind, probability in links:
        probability *= sqrt(sources.span_probabilities[source] * targets.span_probabilities[target])
        shift = offset + size_weight * link_size(len(sources.adus), len(targets.adus))
        confidence = float(expit(slope * logit(min(probability, 0.999)) + shift))
        yield Relation(
            (turn.index, source), (target_turn.index, target), kind, round(confidence, 6)
        )


def _inner_type(probabilities: NDArray) -> RelationType:
    return "Attack" if ATTACK_ODDS * probabilities[0] > probabilities[1] else "Support"


def relation_types(
    model: ArgumentMiner, output: MinerOutput
) -> dict[tuple[Place, Place], RelationType]:
    """For an evaluation: the type that each pair of the comments' own ADUs would get if it were linked."""
    types: dict[tuple[Place, Place], RelationType] = {}
    adus = [(t.comment.adus, by_sentence(t.comment.adus, t.sentences)) for t in output.turns]
    by_sentences = sentence_probabilities(output.inner_pairs, output.inner_links)
    for index, (turn, pairs) in enumerate(zip(output.turns, output.inner_pairs, strict=True)):
        places = [(turn.index, i) for i in range(len(turn.comment.adus))]
        types |= {(a, b): "Support" for a in places for b in places}  # for those too far apart
        _, groups = adus[index]
        for source, target, row in zip(
            pairs.source, pairs.target, by_sentences[index], strict=True
        ):
            for a in groups.get(source, ()):
                types |= {(places[a], places[b]): _inner_type(row) for b in groups.get(target, ())}
        disagree, _, agree = output.stance_probabilities[index].tolist()
        if turn.parent and turn.can_take_side:
            targets = [(turn.parent.index, j) for j in range(len(turn.parent.comment.adus))]
            types |= {
                (a, b): "Support" if agree > disagree else "Attack" for a in places for b in targets
            }
    within, scores = score_within_sentences(model.heads.tagger, output, adus)
    if scores:
        for (index, a, b), row in zip(within, scores.log_link.exp().cpu().numpy(), strict=True):
            comment = output.turns[index].index
            types[(comment, a), (comment, b)] = _inner_type(row)
    return types
