"""Signed InfoNCE on whom a reply addresses."""

from typing import Literal

from torch import Tensor, nn

from debategraph.losses.base import at_least_float


class AddresseeLoss(nn.Module):
    """InfoNCE (van den Oord et al. 2018) in which a reply must pick its addressee among candidates.

    Reply ``i`` costs ``-log softmax(bias[:, i] + sign[i] * similarity[:, i])[target[i]]``. So one that
    agrees draws its author towards the addressee, and one that disagrees pushes them apart. The other
    recent speakers of its thread are hard negatives, since they write on the same subject.

    Args:
        reduction: ``mean`` or ``sum`` over the replies, or ``none`` for the loss of each.

    Example:
        A reply that disagrees is expected to address the less similar of two candidates.

        >>> similarity, sign = torch.tensor([[1.0], [-1.0]]), torch.tensor([-1.0])
        >>> dg.losses.AddresseeLoss()(similarity, torch.tensor([1]), sign)
        tensor(0.1269)
    """

    def __init__(self, reduction: Literal["mean", "sum", "none"] = "mean") -> None:
        super().__init__()
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f"unknown reduction {reduction!r}; choose from mean, sum, none")
        self.reduction = reduction

    def forward(
        self, similarity: Tensor, target: Tensor, sign: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        """Compute the loss.

        Args:
            similarity: ``[candidates, replies]``, such as the inner product of each candidate's
                vector and the replier's. A softmax over few values is far faster along this axis.
            target: ``[replies]``, the row of the candidate whom each reply addresses.
            sign: ``[replies]``, negative where a reply disagrees, and positive where it agrees.
            bias: Logits for what needs no vectors, such as who spoke last. They broadcast to
                ``similarity``, and ``-inf`` marks a place that holds no candidate.

        Returns:
            A scalar, which is zero if there are no replies; or ``[replies]`` with no reduction.
        """
        logits = sign * at_least_float(similarity)
        if bias is not None:
            logits = logits + bias
        losses = -logits.log_softmax(0).gather(0, target[None])[0]
        if self.reduction == "none":
            return losses
        return losses.sum() / (max(len(losses), 1) if self.reduction == "mean" else 1)
