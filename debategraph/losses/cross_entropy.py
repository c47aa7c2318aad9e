"""Plain cross-entropy, under the contract of the ordinal losses."""

from torch import Tensor
from torch.nn.functional import cross_entropy

from debategraph.losses.base import LabelLoss


class CrossEntropyLoss(LabelLoss):
    """Cross-entropy, ``-log p(y)``, where p is the softmax of the logits.

    It takes logits ``[n, C]`` and labels ``[n]``. Pick it for classes with no order, and as the
    baseline for those with one.

    Args:
        num_classes: The number of classes C.

    Example:
        >>> loss = dg.losses.CrossEntropyLoss(3)
        >>> loss(torch.zeros(2, 3), torch.tensor([0, 2]))
        tensor(1.0986)
    """

    ordinal = False

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        return cross_entropy(logits, labels)
