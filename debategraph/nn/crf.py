"""A linear-chain CRF (Lafferty et al. 2001) over BIO tags, which forbids illegal sequences."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

FORBIDDEN = -1e4  # finite, so that no gradient is NaN


class BIOCRF(nn.Module):
    """A linear-chain conditional random field (Lafferty et al. 2001) that allows only legal BIO tags.

    ``p(tags)`` is proportional to the exponential of the tags' emissions, their transitions, and a
    score for the first and the last. Tag 0 is ``O``; a span of kind k begins with tag ``2k + 1`` and
    continues with ``2k + 2``. A mask may have holes anywhere: a sequence is its unmasked steps.

    Args:
        num_kinds: The number of kinds of span. There are ``2 * num_kinds + 1`` tags.

    Example:
        >>> emissions = 9 * torch.eye(3)[None, [0, 1, 2]]
        >>> dg.nn.BIOCRF(1).decode(emissions, torch.ones(1, 3, dtype=torch.bool))
        tensor([[0, 1, 2]])
    """

    start_ban: Tensor
    step_ban: Tensor

    def __init__(self, num_kinds: int) -> None:
        super().__init__()
        tag = torch.arange(2 * num_kinds + 1)
        inside = (tag > 0) & (tag % 2 == 0)
        continues = (tag[:, None] == tag) | (tag[:, None] == tag - 1)
        self.register_buffer("start_ban", FORBIDDEN * inside, persistent=False)
        self.register_buffer("step_ban", FORBIDDEN * (inside & ~continues), persistent=False)
        self.start, self.end = (nn.Parameter(torch.zeros(len(tag))) for _ in range(2))
        self.transitions = nn.Parameter(torch.zeros(len(tag), len(tag)))

    def log_likelihood(self, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
        """Score given tags; the negative of this is the training loss.

        Args:
            emissions: ``[batch, steps, tags]``, the score of each tag at each step.
            tags: ``[batch, steps]``.
            mask: ``[batch, steps]``, true at the steps that count.

        Returns:
            ``[batch]``, ``log p(tags)`` of each sequence; 0 for an empty one.
        """
        emissions, real, order = _close_holes(emissions, mask)
        tags, lengths = tags.gather(1, order) * real, real.sum(1)
        start, step = self.start + self.start_ban, self.transitions + self.step_ban
        last = tags.gather(1, (lengths[:, None] - 1).clamp(min=0))[:, 0]
        score = (emissions.gather(2, tags[..., None])[..., 0] * real).sum(1)
        score = score + start[tags[:, 0]] + self.end[last]
        score = score + (step[tags[:, :-1], tags[:, 1:]] * real[:, 1:]).sum(1)
        return (score - self._log_partition(emissions, real)) * (lengths > 0)

    def _log_partition(self, emissions: Tensor, real: Tensor) -> Tensor:
        """The product of the steps' matrices, taken in pairs: log n rounds instead of n."""
        stay = FORBIDDEN * (1 - torch.eye(len(self.start)).to(emissions))
        steps = self.transitions + self.step_ban + emissions[:, 1:, None]
        steps = torch.where(real[:, 1:, None, None], steps, stay)
        first = (self.start + self.start_ban + emissions[:, 0])[:, None, None]
        steps = torch.cat([first.expand(-1, -1, len(stay), -1), steps], dim=1)
        while (count := steps.shape[1]) > 1:
            left, right = steps[:, : count - 1 : 2], steps[:, 1::2]
            joined = (left[..., None] + right[:, :, None]).logsumexp(3)
            steps = torch.cat([joined, steps[:, count - count % 2 :]], dim=1)
        return (steps[:, 0, 0] + self.end).logsumexp(1)

    @torch.no_grad()
    def decode(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Find the likeliest legal tags, by the Viterbi algorithm.

        Args:
            emissions: ``[batch, steps, tags]``, the score of each tag at each step.
            mask: ``[batch, steps]``, true at the steps that count.

        Returns:
            ``[batch, steps]``, with ``O`` at the masked steps.
        """
        emissions, real, order = _close_holes(emissions, mask)
        step = torch.where(self.step_ban < 0, -torch.inf, self.transitions)
        best = torch.where(self.start_ban < 0, -torch.inf, self.start) + emissions[:, 0]
        same, came_from = torch.arange(len(self.start), device=mask.device), []
        for t in range(1, real.shape[1]):
            scores, previous = (best[:, :, None] + step).max(1)
            best = torch.where(real[:, t, None], scores + emissions[:, t], best)
            came_from.append(torch.where(real[:, t, None], previous, same))
        path = [(best + self.end).argmax(1, keepdim=True)]
        for previous in reversed(came_from):
            path.append(previous.gather(1, path[-1]))
        return torch.zeros_like(order).scatter(1, order, torch.cat(path[::-1], dim=1) * real)

    @torch.no_grad()
    def span_probabilities(self, emissions: Tensor, mask: Tensor, longest: int) -> Tensor:
        """Find the probability that exactly each span is tagged, by the forward-backward algorithm.

        Args:
            emissions: ``[batch, steps, tags]``, the score of each tag at each step.
            mask: ``[batch, steps]``, true at the steps that count.
            longest: The length of the longest span to score.

        Returns:
            ``[batch, start, length - 1, kind]``. Starts and lengths count unmasked steps.
        """
        emissions, real, _ = _close_holes(emissions.double(), mask)
        step, steps = (self.transitions + self.step_ban).double(), real.shape[1]
        ahead = [self.start + self.start_ban + emissions[:, 0]]
        for t in range(1, steps):
            ahead.append((ahead[-1][:, :, None] + step).logsumexp(1) + emissions[:, t])
        end = self.end.double().expand(len(real), -1)
        behind, closing = end, [end]  # the rest of the sequence; and that, once a span has ended
        for t in range(steps - 1, 0, -1):
            onward = step + (emissions[:, t] + behind)[:, None]
            closing.append(
                torch.where(real[:, t, None], (onward + self.start_ban).logsumexp(2), end)
            )
            behind = torch.where(real[:, t, None], onward.logsumexp(2), end)
        total = (ahead[0] + behind).logsumexp(1)[:, None, None]
        after = torch.stack(closing[::-1], dim=1).masked_fill(~real[..., None], -torch.inf)
        begin = torch.arange(1, len(step), 2, device=step.device)
        running, last = torch.stack(ahead, dim=1)[..., begin], begin
        result = emissions.new_zeros(len(real), steps, longest, len(begin))
        for extra in range(min(longest, steps)):
            if extra:
                running = running[:, :-1] + step[last, begin + 1] + emissions[:, extra:, begin + 1]
                last = begin + 1
            result[:, : steps - extra, extra] = (running + after[:, extra:, last] - total).exp()
        return result


def _close_holes(emissions: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    order = mask.byte().argsort(dim=1, descending=True, stable=True)
    real = mask.bool().gather(1, order)
    moved = emissions.gather(1, order[..., None].expand_as(emissions))
    return moved.masked_fill(~real[..., None], 0), real, order


def tagged_spans(tags: Sequence[int]) -> list[tuple[int, int, int]]:
    """(start, end, kind) of each span of a legal sequence, half-open."""
    spans: list[tuple[int, int, int]] = []
    for position, tag in enumerate(tags):
        if tag % 2:
            spans.append((position, position + 1, tag // 2))
        elif tag:
            spans[-1] = (spans[-1][0], position + 1, spans[-1][2])
    return spans


def likeliest_spans(probabilities: NDArray, least: float) -> list[tuple[int, int, int]]:
    """The same, chosen greedily and without overlap from one sequence's span probabilities."""
    likely = np.nonzero(probabilities >= least)
    ranked = np.transpose(likely)[np.argsort(-probabilities[likely], kind="stable")]
    spans, taken = [], set[int]()
    for start, extra, kind in ranked.tolist():
        if taken.isdisjoint(steps := range(start, start + extra + 1)):
            taken.update(steps)
            spans.append((start, steps.stop, kind))
    return sorted(spans)
