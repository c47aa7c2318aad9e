"""Input scaling that is fixed once, so that no node's vector depends on its batch."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """``(x - mean) / std``, with the statistics of the sample given to :meth:`fit`."""

    mean: Tensor
    std: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))

    @property
    def is_fitted(self) -> bool:
        return bool(self.mean.any() or (self.std != 1).any())

    def fit(self, x: Tensor) -> None:
        if len(x) > 1 and x.numel():
            std = x.std(0)
            self.mean.copy_(x.mean(0))
            # A column that hardly varies in the sample must not explode outside it.
            self.std.copy_(torch.where(std > 1e-4, std.clamp(min=0.1 * std.median()), 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean).div_(self.std)


class Whiten(nn.Module):
    """Standardises, then removes the columns' correlations in the sample given to :meth:`fit`.

    With ``kept``, it gives only that many of the leading principal components.
    """

    matrix: Tensor

    def __init__(self, channels: int, kept: int | None = None) -> None:
        super().__init__()
        self.standardise = Standardise(channels)
        self.register_buffer("matrix", torch.eye(channels, kept or channels))

    def fit(self, x: Tensor) -> None:
        self.standardise.fit(x)
        z, prior = self.standardise(x).float(), x.shape[1]
        # Shrunk towards no correlation, so that a small sample does little.
        spread, axes = torch.linalg.eigh(
            (z.T @ z + prior * torch.eye(prior).to(z)) / (len(z) + prior)
        )
        self.matrix.copy_((axes / spread.sqrt()).flip(1)[:, : self.matrix.shape[1]])

    def forward(self, x: Tensor) -> Tensor:
        return self.standardise(x) @ self.matrix
