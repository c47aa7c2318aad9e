"""CORAL: "Rank consistent ordinal regression for neural networks" (Cao et al. 2020)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from debategraph.losses.base import LabelLoss


class CoralLoss(LabelLoss):
    """The CORAL loss (Cao et al. 2020): the sum over k of the binary cross-entropy on ``y > k``.

    It takes the logits ``[n, C - 1]`` of a :class:`CoralLayer` and labels ``[n]``. Pick it when the
    classes are cuts of one underlying quantity.

    Args:
        num_classes: The number of classes C.

    Example:
        >>> loss = dg.losses.CoralLoss(3)
        >>> loss(torch.zeros(2, 2), torch.tensor([0, 2]))
        tensor(1.3863)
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
    """The output layer of CORAL (Cao et al. 2020): one shared logit, plus a bias for each threshold.

    Args:
        in_channels: The size of its input.
        num_classes: The number of classes C.

    Example:
        >>> layer = dg.losses.CoralLayer(8, 3)
        >>> layer.probabilities(layer(torch.randn(5, 8))).shape
        torch.Size([5, 3])
    """

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.shared = nn.Linear(in_channels, 1, bias=False)
        # Thresholds start where the classes are equally likely; equal biases part too slowly.
        self.biases = nn.Parameter(-(torch.arange(1, num_classes) / num_classes).logit())

    def forward(self, x: Tensor) -> Tensor:
        """Score each threshold.

        Args:
            x: ``[n, in_channels]``.

        Returns:
            ``[n, C - 1]``, the log odds that ``y > k``.
        """
        return self.shared(x) + self.biases

    @staticmethod
    def probabilities(logits: Tensor) -> Tensor:
        """Turn the thresholds' logits into ``p(y = k) = p(y > k - 1) - p(y > k)``.

        Args:
            logits: ``[n, C - 1]``, the layer's output.

        Returns:
            ``[n, C]``, the probability of each class.
        """
        above = logits.sigmoid().cummin(1).values
        return pad(above, (1, 0), value=1) - pad(above, (0, 1))
