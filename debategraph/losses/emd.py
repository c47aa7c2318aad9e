"""The squared earth mover's distance."""

from torch import Tensor
from torch.nn.functional import one_hot

from debategraph.losses.base import LabelLoss


class EarthMoversLoss(LabelLoss):
    """The squared earth mover's distance (Hou et al. 2016), ``Σ (cumsum(p) - cumsum(one-hot y))²``.

    It takes logits ``[n, C]`` and labels ``[n]``. It is bounded, so pick it when outliers should
    weigh little.

    Args:
        num_classes: The number of classes C.

    Example:
        >>> loss = dg.losses.EarthMoversLoss(3)
        >>> loss(torch.zeros(2, 3), torch.tensor([0, 2]))
        tensor(0.5556)
    """

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return (
            (logits.softmax(1) - one_hot(labels, self.num_classes)).cumsum(1).square().sum(1).mean()
        )
