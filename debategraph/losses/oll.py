"""The ordinal log-loss."""

from torch import Tensor

from debategraph.losses.base import Distances, LabelLoss, distance_matrix, log_complement


class OrdinalLogLoss(LabelLoss):
    """The ordinal log-loss (OLL), ``-Σ log(1 - p(i)) · d(y, i)^alpha``, where p is the softmax.

    It is from "A simple log-based loss function for ordinal text classification" (Castagnos et al.
    2022). It takes logits ``[n, C]`` and labels ``[n]``. Pick it when a far miss is worse than a near one.

    Args:
        num_classes: The number of classes C.
        alpha: How fast the cost grows with the distance.
        distances: ``[C, C]``, the distance d from each true class to each other; by default ``|y - i|``.

    Example:
        >>> loss = dg.losses.OrdinalLogLoss(3, alpha=1)
        >>> loss(torch.zeros(2, 3), torch.tensor([0, 2]))
        tensor(1.2164)
    """

    weights: Tensor

    def __init__(self, num_classes: int, alpha: float = 1.5, distances: Distances = None) -> None:
        super().__init__(num_classes)
        matrix = distance_matrix(num_classes, distances)
        self.register_buffer("weights", matrix.pow(alpha).where(matrix > 0, 0), persistent=False)

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return -(log_complement(logits) * self.weights.to(logits)[labels]).sum(1).mean()
