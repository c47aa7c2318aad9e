"""Soft ordinal labels."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from debategraph.losses.base import Distances, LabelLoss, distance_matrix


class SoftLabelLoss(LabelLoss):
    """From "Soft Labels for Ordinal Regression" (Díaz and Marathe 2019).

    Cross-entropy against ``softmax(-beta · d(y, ·))``. Pick it when neighbouring labels are noisy.
    """

    targets: Tensor

    def __init__(self, num_classes: int, beta: float = 3.0, distances: Distances = None) -> None:
        super().__init__(num_classes)
        targets = (-beta * distance_matrix(num_classes, distances)).softmax(1)
        self.register_buffer("targets", targets, persistent=False)

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, self.targets.to(logits)[labels])
