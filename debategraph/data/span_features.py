"""The learned features of comments and of their ADUs, from a miner's model or from a plain checkpoint.

Both functions take, for each comment, the ranges ``[adus, 2]`` of its ADUs' tokens, and return
``[comments, size]`` and ``[adus, dim]``.
"""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from debategraph.mining.direction import DirectionModel
from debategraph.mining.model import ArgumentMiner, EncodedComments
from debategraph.mining.settings import DIRECTIONS
from debategraph.nn.spans import span_means
from debategraph.text.backbone import TokenStates
from debategraph.text.turns import Chunk


def miner_features(
    model: ArgumentMiner, encoded: EncodedComments, adu_tokens: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """What each span says (``meaning``), and for a comment also how it reads (``reading``)."""
    comments = torch.cat(
        [model.heads.meanings(encoded.comment_means), encoded.sentences.whole], dim=1
    )
    means = span_means(encoded.states, _end_to_end(encoded.tokens, adu_tokens))
    return comments, model.heads.meanings(means)


def checkpoint_features(
    tokens: Sequence[TokenStates], adu_tokens: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """Means of the token states of a checkpoint, which was trained for none of this."""
    states = torch.cat([part.states for part in tokens])
    return torch.stack([part.summary() for part in tokens]), span_means(
        states, _end_to_end(tokens, adu_tokens)
    )


def _end_to_end(tokens: Sequence[TokenStates], ranges: Sequence[Tensor]) -> Tensor:
    starts = accumulate((len(part.states) for part in tokens), initial=0)
    return torch.cat([part + start for part, start in zip(ranges, starts, strict=False)])


def direction_features(model: DirectionModel, chunk: Chunk, proposition: str) -> Tensor:
    """``[comments, 3 + size]``: the probabilities and the states, for each comment's own sentences.

    A comment that has none, or that the model cannot read, gets zeros.
    """
    texts = {
        row: " ".join(turn.comment.text[start:end] for start, end in turn.sentences)
        for row, turn in enumerate(chunk.turns)
        if turn.sentences and not (turn.comment.blank or turn.comment.unreadable)
    }
    read = model([(text, proposition) for text in texts.values()])
    x = torch.zeros(len(chunk.turns), len(DIRECTIONS) + model.size)
    x[list(texts)] = torch.cat([read.probabilities, read.states], dim=1)
    return x
