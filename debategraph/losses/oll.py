"""The ordinal log-loss."""

from torch import Tensor

from debategraph.losses.base import Distances, LabelLoss, distance_matrix, log_complement


class OrdinalLogLoss(LabelLoss):
    """From "A simple log-based loss function for ordinal text classification" (Castagnos et al. 2022).

    ``-Σ log(1 - p(i)) · d(y, i)^alpha``. Pick it when a far miss is worse than a near one.

    Args:
        distances: ``[true class, other class]``; by default ``|y - i|``.
    """

    weights: Tensor

    def __init__(self, num_classes: int, alpha: float = 1.5, distances: Distances = None) -> None:
        super().__init__(num_classes)
        matrix = distance_matrix(num_classes, distances)
        self.register_buffer("weights", matrix.pow(alpha).where(matrix > 0, 0), persistent=False)

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -(log_complement(logits) * self.weights.to(logits)[labels]).sum(1).mean()
