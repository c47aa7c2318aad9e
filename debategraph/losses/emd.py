"""The squared earth mover's distance."""

from torch import Tensor
from torch.nn.functional import one_hot

from debategraph.losses.base import LabelLoss


class EarthMoversLoss(LabelLoss):
    """``Σ (cumsum(p) - cumsum(one-hot y))²`` (Hou et al. 2016). Bounded, so outliers weigh little."""

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return (
            (logits.softmax(1) - one_hot(labels, self.num_classes)).cumsum(1).square().sum(1).mean()
        )
