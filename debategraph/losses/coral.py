"""CORAL: "Rank consistent ordinal regression for neural networks" (Cao et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from debategraph.losses.base import LabelLoss


class CoralLoss(LabelLoss):
    """Summed binary cross-entropy on "y > k", for the ``num_classes - 1`` logits of a :class:`CoralLayer`.

    Pick it when the classes are cuts of one underlying quantity.
    """

    def __init__(self, num_classes: int) -> None:
        super().__init__(num_classes)
        self.num_outputs = num_classes - 1

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        above = labels[:, None] > torch.arange(self.num_outputs, device=labels.device)
        return (
            binary_cross_entropy_with_logits(logits, above.to(logits), reduction="none")
            .sum(1)
            .mean()
        )


class CoralLayer(nn.Module):
    """One shared logit plus a bias for each threshold: ``[n, in_channels]`` to ``[n, num_classes - 1]``."""

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.shared = nn.Linear(in_channels, 1, bias=False)
        # Thresholds start where the classes are equally likely; equal biases part too slowly.
        self.biases = nn.Parameter(-(torch.arange(1, num_classes) / num_classes).logit())

    def forward(self, x: Tensor) -> Tensor:
        return self.shared(x) + self.biases

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        """``p(y = k) = p(y > k - 1) - p(y > k)``, ``[n, num_classes]``."""
        above = logits.sigmoid().cummin(1).values
        return pad(above, (1, 0), value=1) - pad(above, (0, 1))
