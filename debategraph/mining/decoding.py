"""From the model's output to each comment's ADUs, stance and relations. Nothing here changes its inputs."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from debategraph.mining.adu_pairs import CommentAdus
from debategraph.mining.heads import padded
from debategraph.mining.linking import link_adus, sentence_probabilities, side_taken
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.mining.spans import as_adu
from debategraph.nn.crf import likeliest_spans, tagged_spans
from debategraph.text.turns import Turn
from debategraph.text.windows import batches_by_length
from debategraph.threads import Relation

# Chosen on validation threads.
LEAST_ARGUING_PROBABILITY = 0.45
LEAST_SPAN = 0.3
LONGEST_ADU = 20  # clauses

# Its first clause, its end, and its probabilities as a claim and as a premise.
ClauseSpan = tuple[int, int, NDArray]


@dataclass
class Annotation:
    """What was found in one comment. Its ``relations`` are those that start in it."""

    adus: CommentAdus
    stance_probabilities: NDArray | None
    relations: list[Relation]


@torch.no_grad()
def decode(
    model: ArgumentMiner,
    output: MinerOutput,
    parents: Mapping[Turn, CommentAdus],
    keep_adus: bool = False,
) -> list[Annotation]:
    """Annotate each comment of a batch.

    Args:
        model: gives the CRF, the heads that score pairs of ADUs, and the calibration.
        output: what it said of the batch.
        parents: the ADUs of parents that were in earlier batches.
        keep_adus: link the ADUs that the comments have already, instead of finding any.
    """
    if keep_adus:
        adus = [CommentAdus(turn, turn.comment.adus) for turn in output.turns]
    else:
        adus = _find_adus(model, output, _arguing_sentences(output, parents))
    known = ChainMap(dict(zip(output.turns, adus, strict=True)), parents)  # type: ignore[arg-type]
    relations = link_adus(model, output, known)
    stances = [row if row.any() else None for row in output.stance_probabilities.numpy()]
    return list(map(Annotation, adus, stances, relations))


def _arguing_sentences(output: MinerOutput, parents: Mapping[Turn, CommentAdus]) -> list[list[int]]:
    """For each comment: its likely units, its title, and the sentence in which it takes a side."""
    arguing: dict[Turn, set[int]] = {}
    units = output.unit_logits.sigmoid().cpu().split(output.encoded.sentences.counts)
    for turn, probabilities in zip(output.turns, units, strict=True):
        arguing[turn] = set(
            np.flatnonzero(probabilities.numpy() >= LEAST_ARGUING_PROBABILITY).tolist()
        )
        if turn.sentences and turn.is_title(0):
            arguing[turn].add(0)
    links = sentence_probabilities(output.inter_pairs, output.inter_links)
    for index, pairs, probabilities in zip(output.replies, output.inter_pairs, links, strict=True):
        turn = output.turns[index]
        if turn.parent and side_taken(output, index):
            targets = (
                arguing[turn.parent] if turn.parent in arguing else parents[turn.parent].by_sentence
            )
            usable = np.isin(pairs.target, list(targets))
            if usable.any():
                arguing[turn].add(int(pairs.source[usable][probabilities[usable].argmax()]))
    return [sorted(sentences) for sentences in arguing.values()]


def _find_adus(
    model: ArgumentMiner, output: MinerOutput, arguing: list[list[int]]
) -> list[CommentAdus]:
    """Tag the clauses of the sentences that argue. Each of those gets at least one ADU."""
    first_sentences = output.first_sentences
    rows = [
        first + s
        for first, sentences in zip(first_sentences, arguing, strict=False)
        for s in sentences
    ]
    spans = _clause_spans(model, output, rows)
    by_comment = []
    for turn, first_sentence, sentences in zip(
        output.turns, first_sentences, arguing, strict=False
    ):
        adus, claim_probabilities, span_probabilities = [], [], []
        for sentence in sentences:
            clauses = output.clauses[first_sentence + sentence]
            for first, end, by_kind in spans[first_sentence + sentence]:
                claim = 1.0 if turn.is_title(sentence) else float(by_kind[0] / by_kind.sum())
                kind = 0 if claim >= 0.5 else 1
                adus.append(as_adu(turn.comment.text, clauses[first][0], clauses[end - 1][1], kind))
                claim_probabilities.append(claim)
                span_probabilities.append(float(by_kind.sum()))
        by_comment.append(CommentAdus(turn, adus, claim_probabilities, span_probabilities))
    return by_comment


def _clause_spans(
    model: ArgumentMiner, output: MinerOutput, rows: list[int]
) -> dict[int, list[ClauseSpan]]:
    """The CRF's spans for the sentences in these rows of the batch."""
    crf, spans = model.heads.tagger.crf, {}
    counts = list(map(len, output.clauses))
    emissions = output.emissions.split(counts)
    for positions in batches_by_length([counts[row] for row in rows], 4096, least_fill=0.5):
        batch = [rows[position] for position in positions]
        scores, mask = padded(
            torch.cat([emissions[row] for row in batch]), [counts[row] for row in batch]
        )
        longest = min(LONGEST_ADU, mask.shape[1])
        by_kind = crf.span_probabilities(scores, mask, longest).cpu().numpy()
        of_any_kind = by_kind.sum(3, keepdims=True)
        best = of_any_kind.max((1, 2, 3)).tolist()
        tags = crf.decode(scores, mask).tolist() if model.settings.decoding == "viterbi" else None
        for i, (row, probabilities) in enumerate(zip(batch, by_kind, strict=True)):
            chosen = tagged_spans(tags[i]) if tags else []
            chosen = chosen or likeliest_spans(of_any_kind[i], min(LEAST_SPAN, best[i]))
            spans[row] = [(a, b, probabilities[a, min(b - a, longest) - 1]) for a, b, _ in chosen]
    return spans
