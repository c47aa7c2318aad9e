"""What the losses on labelled samples share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

Distances = Tensor | Sequence[Sequence[float]] | None


class LabelLoss(nn.Module):
    """The base of the losses on class labels. A subclass implements :meth:`of_labelled`.

    Args:
        num_classes: The number of classes C.

    Attributes:
        ordinal: Whether the loss depends on the order of the classes.
        num_outputs: The number of logits that it takes for each sample.
    """

    ordinal = True

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        if num_classes < 2:
            raise ValueError(f"num_classes must be at least 2, not {num_classes}")
        self.num_classes = self.num_outputs = num_classes

    def forward(self, logits: Tensor, labels: Tensor, weight: Tensor | None = None) -> Tensor:
        """Compute the loss, in at least float32.

        Args:
            logits: ``[n, num_outputs]``.
            labels: ``[n]``, each sample's class. Samples with a negative label are ignored.
            weight: ``[C]``, what a sample of each class counts for. By default each counts 1.

        Returns:
            A scalar, which is zero if no sample has a label.
        """
        if logits.shape != (*labels.shape, self.num_outputs):
            raise ValueError(
                f"expected {self.num_outputs} logits for each label, but logits are "
                f"{list(logits.shape)} and labels {list(labels.shape)}"
            )
        known = labelled(labels, self.num_classes)
        logits = at_least_float(logits[known])
        if not len(logits):
            return logits.sum()
        with torch.autocast(logits.device.type, enabled=False):
            if weight is None:
                return self.of_labelled(logits, labels[known].long())
            return self._weighted(logits, labels[known].long(), weight.to(logits))

    def of_labelled(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Compute the loss of samples that all have a label.

        Args:
            logits: ``[m, num_outputs]``, where m is at least 1.
            labels: ``[m]``, each sample's class.

        Returns:
            A scalar.
        """
        raise NotImplementedError

    def _weighted(self, logits: Tensor, labels: Tensor, weight: Tensor) -> Tensor:
        """Right for any loss that is a mean over its samples."""
        total = logits.new_zeros(())
        for label in labels.unique():
            rows = labels == label
            share = weight[label] * rows.sum() / len(labels)
            total = total + share * self.of_labelled(logits[rows], labels[rows])
        return total


def balanced_weights(labels: Tensor, num_classes: int) -> Tensor:
    """``[C]``: weights under which each class of the ``labels`` counts alike, and a sample 1 on average."""
    counts = labels.bincount(minlength=num_classes)
    return (len(labels) / counts.count_nonzero() / counts).where(counts > 0, 1)


def labelled(labels: Tensor, num_classes: int) -> Tensor:
    if labels.is_floating_point() and len(odd := labels[labels.frac().nan_to_num() != 0]):
        raise ValueError(f"labels are numbers of classes, but one is {odd[0]:g}; round or bin them")
    if (labels >= num_classes).any():
        raise ValueError(f"label {int(labels.max())} is outside the {num_classes} classes")
    return labels >= 0


def at_least_float(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def distance_matrix(num_classes: int, distances: Distances = None) -> Tensor:
    """``|y - i|``, or the given ``[true, other]`` matrix once it is checked."""
    if distances is None:
        rank = torch.arange(num_classes, dtype=torch.double)
        return (rank[:, None] - rank).abs()
    matrix = torch.as_tensor(distances, dtype=torch.double)
    if matrix.shape != (num_classes, num_classes) or not ((matrix >= 0) & matrix.isfinite()).all():
        raise ValueError(
            f"distances must be {num_classes} x {num_classes}, finite and not negative"
        )
    return matrix


def log_complement(logits: Tensor) -> Tensor:
    """``log(1 - softmax(logits))``, exact even where the softmax rounds to 1."""
    top = torch.zeros_like(logits, dtype=torch.bool).scatter(
        -1, logits.argmax(-1, keepdim=True), True
    )
    others = logits.log_softmax(-1).masked_fill(top, -1e30)
    # Only the largest probability can exceed a half; its complement is the sum of the others.
    return torch.where(top, others.logsumexp(-1, keepdim=True), torch.log1p(-others.exp()))
