"""InfoNCE between two views."""

from torch import Tensor, nn
from torch.nn.functional import normalize

from debategraph.losses.base import at_least_float


class InfoNCELoss(nn.Module):
    """InfoNCE (van den Oord et al. 2018): row i of one view must pick out row i of the other.

    With ``s(i, j) = cos(first[i], second[j]) / temperature``, it is the mean of
    ``-log softmax(s(i, ·))[i]``, taken in both directions. It needs no labels, so pick it when
    authors are unknown.

    Args:
        temperature: The lower it is, the more the hardest negatives count.

    Example:
        >>> dg.losses.InfoNCELoss(temperature=1)(torch.eye(2), torch.eye(2))
        tensor(0.3133)
    """

    def __init__(self, temperature: float = 0.2) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """Compute the loss.

        Args:
            first: ``[n, d]``, one view of n things.
            second: ``[n, d]``, another view of the same things.

        Returns:
            A scalar, which is zero if n is.
        """
        first, second = normalize(at_least_float(first)), normalize(at_least_float(second))
        scores = (first / self.temperature) @ second.T
        both_ways = scores.log_softmax(1).diagonal() + scores.log_softmax(0).diagonal()
        return -both_ways.sum() / (2 * max(len(scores), 1))
