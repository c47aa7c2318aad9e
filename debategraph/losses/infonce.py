"""InfoNCE between two views."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from debategraph.losses.base import at_least_float


class InfoNCELoss(nn.Module):
    """Row i of one view must pick out row i of the other by cosine, both ways (van den Oord et al. 2018).

    It needs no labels: pick it when authors are unknown.
    """

    def __init__(self, temperature: float = 0.2) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Two views ``[n, d]`` of the same n things; zero if there are none."""
        scores = (
            normalize(at_least_float(first))
            @ normalize(at_least_float(second)).T
            / self.temperature
        )
        same = torch.arange(len(scores), device=scores.device)
        if not len(same):
            return scores.sum()
        return (cross_entropy(scores, same) + cross_entropy(scores.T, same)) / 2
