"""Vectors for half-open spans of tokens."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from debategraph.nn.transfer import moved


def span_means(states: Tensor, spans: Tensor) -> Tensor:
    """The mean of ``states [n, d]`` over each of ``spans [k, 2]``; zeros for an empty span."""
    start, end = spans.to(states.device).unbind(1)
    sizes = end - start
    offsets = sizes.cumsum(0) - sizes
    if not (total := int(sizes.sum())):
        return states.new_zeros(len(spans), states.shape[1])
    index = torch.arange(total, device=states.device) + (start - offsets).repeat_interleave(sizes)
    return nn.functional.embedding_bag(index, states, offsets, mode="mean")


def span_maxima(states: Tensor, spans: Tensor) -> Tensor:
    """The same for the maximum. The spans must be in order, and may share only their first token.

    That lets each token go to one span, which is ten times as fast as ``embedding_bag`` on a CPU.
    """
    # One more span, which is empty, takes the tokens that lie in none.
    start, end = nn.functional.pad(spans.to(states.device), (0, 0, 0, 1), value=len(states)).T
    token = torch.arange(len(states), device=states.device)
    owner = torch.searchsorted(end.contiguous(), token, right=True)
    owner = owner.where(start[owner] <= token, len(spans))
    first = span_means(states, torch.stack([start, end.minimum(start + 1)], dim=1))
    return first.scatter_reduce(0, owner[:, None].expand_as(states), states, "amax")[:-1]


def end_to_end(positions: Iterable[ArrayLike], lengths: Iterable[int]) -> Tensor:
    """Positions within each of some sequences, as positions in all of them laid end to end.

    They must be on the CPU, and so is the result.
    """
    starts = accumulate(lengths, initial=0)
    parts = [np.asarray(part) + start for part, start in zip(positions, starts, strict=False)]
    return torch.from_numpy(np.concatenate(parts))


class BiLSTM(nn.Module):
    """A bidirectional LSTM over sequences laid end to end.

    Sequences run in groups of like length, padded, with each one flipped in place for the
    backward direction. On a CPU that is many times faster than a ``PackedSequence``.
    """

    def __init__(self, in_channels: int, units: int) -> None:
        super().__init__()
        self.units = units
        self.ahead = nn.LSTM(in_channels, units, batch_first=True)
        self.behind = nn.LSTM(in_channels, units, batch_first=True)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        """``[n, in_channels]`` to ``[n, 2 units]``, forward states first."""
        lengths = lengths.cpu()  # a GPU would wait for each group's size
        starts, group = lengths.cumsum(0) - lengths, lengths.clamp(min=8).log2().ceil()
        out = x.new_zeros(len(x), 2 * self.units)
        for size in group[lengths > 0].unique():
            chosen = (group == size) & (lengths > 0)
            start, length = starts[chosen, None], lengths[chosen, None]
            step = torch.arange(int(length.max()))
            real = step < length
            ahead, behind = (start + step) * real, (start + length - 1 - step) * real
            ahead, behind, at = moved((ahead, behind, real.nonzero(as_tuple=True)), x.device)
            out[ahead[at], : self.units] = self.ahead(x[ahead])[0][at].to(x.dtype)
            out[behind[at], self.units :] = self.behind(x[behind])[0][at].to(x.dtype)
        return out


def minus_features(states: Tensor, lengths: Tensor, owner: Tensor, spans: Tensor) -> Tensor:
    """LSTM-minus (Wang and Chang 2016): ``[f(j) - f(i-1), b(i) - b(j+1), f(i-1), b(j+1)]``.

    Args:
        states: the output of a :class:`BiLSTM`, ``[n, 2 units]``.
        lengths: of its sequences, ``[s]``.
        owner, spans: each span's sequence ``[k]``, and its tokens ``i`` to ``j + 1`` there ``[k, 2]``.
    """
    forward, backward = nn.functional.pad(states, (0, 0, 0, 1)).chunk(2, dim=1)
    offset, length = (lengths.cumsum(0) - lengths)[owner], lengths[owner]

    def at(direction: Tensor, position: Tensor) -> Tensor:
        """Zeros beyond either end of the sequence."""
        return direction[torch.where((position >= 0) & (position < length), offset + position, -1)]

    start, end = spans.unbind(1)
    before, after = at(forward, start - 1), at(backward, end)
    return torch.cat([at(forward, end - 1) - before, at(backward, start) - after, before, after], 1)
