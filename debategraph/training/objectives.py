"""Objectives: losses together with the labels that they read from a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from debategraph.errors import unknown
from debategraph.losses import HierarchicalLoss

GROUPINGS = ("thread", "author", "user")


@dataclass
class Step:
    """One batch as objectives see it. Labels are integers, negative where there is none.

    Attributes:
        embeddings: of the comments, ``[n, d]``.
        thread, author, user: who shares a thread; an author within a thread; an author anywhere.
    """

    embeddings: Tensor
    thread: Tensor
    author: Tensor
    user: Tensor


class Objective(nn.Module):
    """A weighted term of the loss. ``forward(step)`` is None if the step can teach it nothing."""

    def __init__(self, weight: float = 1.0) -> None:
        super().__init__()
        self.weight, self.name = weight, type(self).__name__


class Hierarchical(Objective):
    """:class:`~debategraph.losses.HierarchicalLoss` on threads and their authors."""

    def __init__(self, weight: float = 1.0, **options: float) -> None:
        super().__init__(weight)
        self.loss = HierarchicalLoss(**options)

    def forward(self, step: Step) -> Tensor | None:
        return (
            self.loss(step.embeddings, step.thread, step.author) if len(step.thread) > 1 else None
        )


class Metric(Objective):
    """Any ``loss(embeddings, labels)``, such as those of pytorch-metric-learning.

    Args:
        on: which comments are positives: ``thread``, ``author`` (within a thread) or ``user``.
        miner: a pytorch-metric-learning miner, whose pairs become the loss's third argument.
        chunk: take the loss over runs of this many rows, if its memory grows faster than n².
    """

    def __init__(
        self,
        loss: Callable[..., Tensor],
        on: str = "author",
        miner: Callable[..., Any] | None = None,
        weight: float = 1.0,
        chunk: int | None = None,
    ) -> None:
        super().__init__(weight)
        if on not in GROUPINGS:
            raise unknown("labels", on, GROUPINGS)
        self.loss, self.on, self.miner, self.chunk = loss, on, miner, chunk
        self.name = getattr(loss, "__name__", type(loss).__name__)

    def forward(self, step: Step) -> Tensor | None:
        labels = getattr(step, self.on)
        rows = (labels >= 0).nonzero()[:, 0]
        parts = rows.tensor_split(-(-len(rows) // self.chunk) or 1) if self.chunk else [rows]
        if self.chunk and self.on == "thread":  # a run would often hold one thread, and no negative
            parts = [rows[i :: len(parts)] for i in range(len(parts))]
        losses = [self._loss(step.embeddings[part], labels[part]) for part in parts]
        taught = [loss for loss in losses if loss is not None]
        return torch.stack(taught).mean() if taught else None

    def _loss(self, embeddings: Tensor, labels: Tensor) -> Tensor | None:
        classes, labels = labels.unique(return_inverse=True)
        # Without a positive and a negative pair these losses return a silent zero.
        if not 1 < len(classes) < len(labels):
            return None
        if self.miner is None:
            return self.loss(embeddings, labels)
        mined = self.miner(embeddings, labels)
        return self.loss(embeddings, labels, mined) if any(map(len, mined)) else None
