"""Plain cross-entropy, under the contract of the ordinal losses."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from debategraph.losses.base import LabelLoss


class CrossEntropyLoss(LabelLoss):
    """``-log p(y)``. Pick it for classes with no order, and as the baseline for those with one."""

    ordinal = False

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels)
