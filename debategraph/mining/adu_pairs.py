"""A comment's ADUs as the linker sees them, and the pairs of them that could be linked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from debategraph.mining.lexical_features import PAIR_FEATURES, Floats, Integers, SentencePairs
from debategraph.mining.spans import by_sentence
from debategraph.text.turns import Turn
from debategraph.threads import ADU

MAX_ADUS = 8  # of one sentence that can be linked; this keeps the pairs linear
ADU_FEATURES, _BETWEEN_FEATURES = 15, 7
ADU_PAIR_FEATURES = 2 * ADU_FEATURES + PAIR_FEATURES + _BETWEEN_FEATURES


class CommentAdus:
    """The ADUs of one comment, with their layout: where each stands among claims and premises.

    Args:
        turn: the comment.
        adus: its ADUs.
        claim_probabilities: that each is a claim. Without them the ADUs are an annotator's, and certain.
        span_probabilities: that each has the right boundaries.

    Attributes:
        by_sentence: the numbers of the ADUs in each sentence that has any.
        numbers, sentence: of each ADU that can be linked, its number and that of its sentence.
        features: ``[linkable, ADU_FEATURES]``.
    """

    def __init__(
        self,
        turn: Turn,
        adus: list[ADU],
        claim_probabilities: Sequence[float] | None = None,
        span_probabilities: Sequence[float] | None = None,
    ) -> None:
        self.adus = adus
        self.annotated = claim_probabilities is None
        self.span_probabilities = span_probabilities or [1.0] * len(adus)
        self.by_sentence = groups = by_sentence(adus, turn.sentences)
        linkable = [(s, number) for s in sorted(groups) for number in groups[s][:MAX_ADUS]]
        self.sentence = np.array([sentence for sentence, _ in linkable], np.int64)
        self.numbers = [number for _, number in linkable]

        is_claim = claim_probabilities or [adu.kind == "claim" for adu in adus]
        claim = [is_claim[number] for number in self.numbers]
        # Before each ADU: how many claims to expect, and the log-probability that there is none.
        self.claims_before = np.cumsum([0, *claim])
        self.log_no_claim = np.log1p(-0.99 * np.array([0, *claim])).cumsum()
        before = np.log1p(self.claims_before[:-1]).tolist()
        after = np.log1p(self.claims_before[-1] - self.claims_before[1:]).tolist()
        none_before = np.exp(self.log_no_claim).tolist()
        neighbours = [0, *claim, 0]
        rows = [
            (
                2 * claim[i] - 1,
                claim[i] * none_before[i],  # it is the first claim
                neighbours[i],  # the ADU before it is a claim
                neighbours[i + 2],  # the ADU after it is one
                before[i],
                after[i],
                i == 0,
                i == len(claim) - 1,
                len(claim) ** 0.5 / 3,
                len(groups[sentence]) > 1,
                number == groups[sentence][0],
                number == groups[sentence][-1],
                self.annotated,
                adus[number].end <= turn.comment.title_length,
                min(adus[number].end - adus[number].start, 300) / 100,
            )
            for i, (sentence, number) in enumerate(linkable)
        ]
        self.features = np.array(rows, np.float32).reshape(-1, ADU_FEATURES)


@dataclass
class AduPairs:
    """The links that one comment's ADUs could have, within it or to its parent.

    Attributes:
        sources, targets: the ADUs of the two comments.
        source, target: ``[pairs]``, the two ends, as rows of their ``features``.
        sentence_pair: ``[pairs]``, the row of their pair of sentences; -1 if they share a sentence.
        features: ``[pairs, ADU_PAIR_FEATURES]``.
    """

    sources: CommentAdus
    targets: CommentAdus
    source: Integers
    target: Integers
    sentence_pair: Integers
    features: Floats

    def ends(self, pair: int) -> tuple[int, int]:
        """The numbers that this pair's ADUs have in their comments."""
        return self.sources.numbers[self.source[pair]], self.targets.numbers[self.target[pair]]


def inner_adu_pairs(adus: CommentAdus, pairs: SentencePairs) -> AduPairs:
    """The ADUs of these pairs of a comment's own sentences, and those that share a sentence."""
    same = np.unique(adus.sentence)
    source, target, row = _spread(
        adus, adus, np.concatenate([pairs.source, same]), np.concatenate([pairs.target, same])
    )
    distinct = source != target
    source, target, row = source[distinct], target[distinct], row[distinct]
    row[row >= len(pairs.source)] = -1
    step = target - source
    low, high = np.minimum(source, target) + 1, np.maximum(source, target)
    between = [
        *(row < 0, step == -1, step == 1, step > 0, np.log(np.abs(step))),
        np.exp(adus.log_no_claim[high] - adus.log_no_claim[low]),
        np.log1p(adus.claims_before[high] - adus.claims_before[low]),
    ]
    return _with_features(adus, adus, pairs, (source, target, row), np.array(between).T)


def inter_adu_pairs(reply: CommentAdus, parent: CommentAdus, pairs: SentencePairs) -> AduPairs:
    """The ADUs of these pairs of a reply's sentence and one of its parent's."""
    ends = _spread(reply, parent, pairs.source, pairs.target)
    return _with_features(reply, parent, pairs, ends, np.zeros((len(ends[0]), _BETWEEN_FEATURES)))


def _spread(
    sources: CommentAdus, targets: CommentAdus, source: Integers, target: Integers
) -> tuple[Integers, Integers, Integers]:
    """Every pair of ADUs in each pair of sentences: its two ends, and the row of those sentences."""
    first_source = sources.sentence.searchsorted(source)
    first_target = targets.sentence.searchsorted(target)
    source_count = sources.sentence.searchsorted(source, side="right") - first_source
    target_count = targets.sentence.searchsorted(target, side="right") - first_target
    sizes = source_count * target_count
    row = np.repeat(np.arange(len(sizes)), sizes)
    i, j = np.divmod(np.arange(len(row)) - (sizes.cumsum() - sizes)[row], target_count[row])
    return first_source[row] + i, first_target[row] + j, row


def _with_features(
    sources: CommentAdus,
    targets: CommentAdus,
    pairs: SentencePairs,
    ends: tuple[Integers, Integers, Integers],
    between: NDArray,
) -> AduPairs:
    source, target, row = ends
    of_sentences = np.concatenate([pairs.features, np.zeros((1, PAIR_FEATURES), np.float32)])[row]
    parts = [sources.features[source], targets.features[target], of_sentences, between]
    return AduPairs(sources, targets, source, target, row, np.hstack(parts, dtype=np.float32))
