"""The weighted kappa loss."""

from torch import Tensor

from debategraph.losses.base import LabelLoss, distance_matrix


class WeightedKappaLoss(LabelLoss):
    """The weighted kappa loss (de la Torre et al. 2018), ``log(observed / expected + 1e-7)``.

    Both are disagreements weighted by ``(i - j)²``, and ``expected`` comes from the batch's two
    marginals, so a batch needs several classes. It takes logits ``[n, C]`` and labels ``[n]``.
    Pick it when quadratic kappa is the measure.

    Args:
        num_classes: The number of classes C.

    Example:
        >>> loss = dg.losses.WeightedKappaLoss(3)
        >>> bool(loss(5 * torch.eye(3), torch.arange(3)) < 0)  # better than chance
        True
    """

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self._weighted(logits, labels, logits.new_ones(self.num_classes))

    def _weighted(self, logits: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
        p, costs = logits.softmax(1), distance_matrix(self.num_classes).to(logits).square()[labels]
        share = weight[labels] / weight[labels].sum()
        observed, expected = share @ (p * costs).sum(1), (share @ p) @ (share @ costs)
        return (observed / expected.clamp(min=1e-12) + 1e-7).log()
