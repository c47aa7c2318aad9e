"""Supervised sample-label contrastive learning with Soft-HGR maximal correlation (Shi et al.)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from debategraph.losses.base import at_least_float, labelled, log_complement


class LabelEmbedding(nn.Module):
    """The learned vectors of the classes that :class:`SSLCLLoss` compares samples with.

    It is an embedding table, a ReLU, a linear layer and dropout.

    Args:
        num_classes: The number of classes C.
        channels: The size D of a class's vector, which is that of the samples'.
        hidden: The size of the table's rows; by default ``channels``.
        dropout: The share of the output that training drops.

    Example:
        >>> dg.losses.LabelEmbedding(3, 16)().shape
        torch.Size([3, 16])
    """

    def __init__(
        self, num_classes: int, channels: int, hidden: int | None = None, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.table = nn.Embedding(num_classes, hidden or channels)
        self.layers = nn.Sequential(
            nn.ReLU(), nn.Linear(hidden or channels, channels), nn.Dropout(dropout)
        )

    def forward(self) -> Tensor:
        """Embed all the classes.

        Returns:
            ``[C, D]``.
        """
        return self.layers(self.table.weight)


class SSLCLLoss(nn.Module):
    """Supervised sample-label contrastive learning (SSLCL, Shi et al.).

    Each sample is scored against the classes' embeddings by Soft-HGR maximal correlation. With p the
    softmax of its scores, the true label costs ``-log p · (1 - p)^positive_focus`` in each view, and
    each wrong one ``-log(1 - p) · p^negative_focus``. A last term keeps the classes apart.

    It compares samples with labels rather than with each other, so it needs no positive pairs: pick
    it beside cross-entropy when classes are unbalanced. Time and memory are O(N C D).

    Args:
        positive_focus: The focusing exponent of the true label's term.
        negative_focus: The focusing exponent of the wrong labels' terms.
        class_weight_power: A sample weighs ``(largest class / its class)`` to this power.
        label_loss_weight: The weight of the term that keeps the classes apart.
        view_weights: One for each view. By default the last has 1, the first of several 1/3,
            and those between 2/3.
        chunk_size: Scores shrink as 1/N, and the gradient with them. This deals a large batch
            out into chunks of about that many samples, and averages their losses.

    Example:
        >>> classes = dg.losses.LabelEmbedding(3, 16)
        >>> dg.losses.SSLCLLoss()(torch.randn(4, 16), classes(), torch.tensor([0, 2, -1, 1])).shape
        torch.Size([])
    """

    def __init__(
        self,
        positive_focus: float = 2.0,
        negative_focus: float = 0.5,
        class_weight_power: float = 1.0,
        label_loss_weight: float = 1.0,
        view_weights: Sequence[float] | None = None,
        chunk_size: int | None = None,
    ) -> None:
        super().__init__()
        if chunk_size is not None and chunk_size < 2:
            raise ValueError(f"chunk_size must be at least 2, not {chunk_size}")
        self.positive_focus, self.negative_focus = positive_focus, negative_focus
        self.class_weight_power, self.label_loss_weight = class_weight_power, label_loss_weight
        self.view_weights, self.chunk_size = view_weights, chunk_size

    def forward(
        self, views: Tensor | Sequence[Tensor], label_embeddings: Tensor, labels: Tensor
    ) -> Tensor:
        """Compute the loss.

        Args:
            views: The samples ``[N, D]``, or a list of such views of them with the fullest last.
            label_embeddings: ``[C, D]``, as from a :class:`LabelEmbedding`.
            labels: ``[N]``, each sample's class. Samples with a negative label are ignored.

        Returns:
            A scalar, which is zero if no sample has a label.
        """
        views = [views] if isinstance(views, Tensor) else list(views)
        if not views or any(v.shape != (len(labels), label_embeddings.shape[1]) for v in views):
            raise ValueError(
                f"each view must be [{len(labels)}, {label_embeddings.shape[1]}], like the labels "
                f"and their embeddings, not {[list(view.shape) for view in views]}"
            )
        if self.view_weights and len(self.view_weights) != len(views):
            raise ValueError(f"{len(self.view_weights)} view weights for {len(views)} views")
        rows = labelled(labels, len(label_embeddings)).nonzero()[:, 0]
        if not len(rows):
            return 0 * at_least_float(views[-1][rows].sum() + label_embeddings[:0].sum())
        with torch.autocast(labels.device.type, enabled=False):
            samples = [at_least_float(view) for view in views]
            classes, total = normalize(label_embeddings.to(samples[0])), samples[0].new_zeros(())
            for chunks in self._deal(rows):
                whole = chunks.shape == (1, len(labels))
                chosen = [view[None] if whole else view[chunks] for view in samples]
                total += self._sample_losses(chosen, classes, labels[chunks].long()).sum()
            others = (classes @ classes.T).fill_diagonal_(0)  # the diagonal is the softmax's 0
            terms = self._negative_terms(others) * (1 - torch.eye(len(others)).to(others))
            label_loss = terms.sum(1).mean() / max(len(classes) - 1, 1)
            return total / len(rows) + self.label_loss_weight * label_loss

    def _deal(self, rows: Tensor) -> list[Tensor]:
        """Rows as ``[chunks, size]``, dealt in turn so that neighbours part; sizes differ by one at most."""
        count = math.ceil(len(rows) / self.chunk_size) if self.chunk_size else 1
        size, spare = divmod(len(rows), count)
        dealt = rows[: count * size].view(size, count).T
        longer = torch.cat([dealt[:spare], rows[count * size :, None]], dim=1)
        return [longer, dealt[spare:]] if spare else [dealt]

    def _sample_losses(self, views: list[Tensor], classes: Tensor, labels: Tensor) -> Tensor:
        member = one_hot(labels, len(classes)).to(classes)
        moments = [_moments(view, classes, member) for view in views]
        true = torch.stack([_true_scores(*m, classes, member) for m in moments], dim=-1)
        scores = torch.cat([true, _wrong_scores(*moments[-1], classes, member)], dim=-1)

        count = len(views)
        weights = self.view_weights or [*(2 / 3 if i else 1 / 3 for i in range(count - 1)), 1.0]
        focus = (self.positive_focus * log_complement(scores)).exp()
        positive = (
            -(scores.log_softmax(-1) * focus)[..., :count] @ scores.new_tensor(weights) / count
        )
        negative = self._negative_terms(scores)[..., count:].sum(-1) / max(len(classes) - 1, 1)
        sizes = member.sum(1)
        rarity = sizes.amax(1, keepdim=True) / sizes.gather(1, labels)
        return rarity**self.class_weight_power * (positive + negative)

    def _negative_terms(self, scores: Tensor) -> Tensor:
        """``-log(1 - p) · p^negative_focus``"""
        return -log_complement(scores) * (self.negative_focus * scores.log_softmax(-1)).exp()


# Soft-HGR: corr(i) = <X(i), Y(i)> / (N-1) - X'(i) (X'ᵀ Y') Y'(i)ᵀ / (2 (D-1)²), where X and Y are
# centred over the batch, and X' and Y' within each row too. Y has one distinct row for each
# class, so the samples enter only through the two [N, C] products below.


def _moments(x: Tensor, classes: Tensor, member: Tensor) -> tuple[Tensor, Tensor]:
    """``X Lᵀ / (N-1)``, and ``X' Sᵀ / (2 (D-1)²)`` where S holds each class's sum of X'."""
    # Rows are scaled to unit length on the narrow side of each product, to spare passes over x.
    (_, n, d), lengths = x.shape, x.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    sums = _row_centred(((member - member.mean(1, keepdim=True)) / lengths).mT @ x)
    products = x @ torch.cat([classes.expand_as(sums), sums], dim=1).mT / lengths
    to_classes, to_sums = (products - products.mean(1, keepdim=True)).chunk(2, dim=-1)
    return to_classes / max(n - 1, 1), to_sums / (2 * max(d - 1, 1) ** 2)


def _true_scores(to_classes: Tensor, to_sums: Tensor, classes: Tensor, member: Tensor) -> Tensor:
    """With ``Y = (member - its mean) L``; the sums add up to zero, so their side needs no centring."""
    gram = _row_centred(classes) @ _row_centred(classes).T
    return ((to_classes - to_sums @ gram) * (member - member.mean(1, keepdim=True))).sum(-1)


def _wrong_scores(to_classes: Tensor, to_sums: Tensor, classes: Tensor, member: Tensor) -> Tensor:
    """Wrong assignment k gives label 0 to class k and label k to the rest, so Y lies along L(0) - L(k)."""
    squares = _row_centred(classes[0] - classes).square().sum(1)
    along = to_classes[..., :1] - to_classes - to_sums * squares
    return (along * (member - member.mean(1, keepdim=True)))[..., 1:]


def _row_centred(x: Tensor) -> Tensor:
    return x - x.mean(-1, keepdim=True)
