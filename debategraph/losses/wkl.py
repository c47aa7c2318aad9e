"""The weighted kappa loss."""

from torch import Tensor

from debategraph.losses.base import LabelLoss, distance_matrix


class WeightedKappaLoss(LabelLoss):
    """``log(observed / expected + 1e-7)`` of disagreement weighted by ``(i - j)²`` (de la Torre et al. 2018).

    ``expected`` comes from the batch's two marginals, so it needs batches with several classes.
    Pick it when quadratic kappa is the measure.
    """

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        p, costs = logits.softmax(1), distance_matrix(self.num_classes).to(logits).square()[labels]
        observed, expected = (p * costs).sum(1).mean(), p.mean(0) @ costs.mean(0)
        return (observed / expected.clamp(min=1e-12) + 1e-7).log()
