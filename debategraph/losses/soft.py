"""Soft ordinal labels."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from debategraph.losses.base import Distances, LabelLoss, distance_matrix


class SoftLabelLoss(LabelLoss):
    """Cross-entropy against the soft target ``softmax(-beta · d(y, ·))``.

    It is from "Soft Labels for Ordinal Regression" (Díaz and Marathe 2019).
    It takes logits ``[n, C]`` and labels ``[n]``. Pick it when neighbouring labels are noisy.

    Args:
        num_classes: The number of classes C.
        beta: The larger it is, the nearer the target comes to one-hot.
        distances: ``[C, C]``, the distance d from each true class to each other; by default ``|y - i|``.

    Example:
        >>> loss = dg.losses.SoftLabelLoss(3)
        >>> loss(torch.zeros(2, 3), torch.tensor([0, 2]))
        tensor(1.0986)
    """

    targets: Tensor

    def __init__(self, num_classes: int, beta: float = 3.0, distances: Distances = None) -> None:
        super().__init__(num_classes)
        targets = (-beta * distance_matrix(num_classes, distances)).softmax(1)
        self.register_buffer("targets", targets, persistent=False)

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, self.targets.to(logits)[labels])
