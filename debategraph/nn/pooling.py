"""Attention pooling of items into their owners."""

from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax


class AttentionPool(nn.Module):
    """Attention pooling: a weighted mean of each owner's items, such as a comment's ADUs.

    The weights are the softmax, over an owner's items, of ``v · tanh(W [owner, item] + b)``.

    Args:
        owner_channels: The size of an owner's vector.
        item_channels: The size of an item's vector, and of the result.
        hidden: The size of the layer that scores them.

    Example:
        >>> pool = dg.nn.AttentionPool(4, 8)
        >>> pooled, weights = pool(torch.randn(2, 4), torch.randn(3, 8), torch.tensor([0, 0, 1]))
        >>> pooled.shape, weights[2].item()
        (torch.Size([2, 8]), 1.0)
    """

    def __init__(self, owner_channels: int, item_channels: int, hidden: int = 32) -> None:
        super().__init__()
        self.from_owner = nn.Linear(owner_channels, hidden)
        self.from_item = nn.Linear(item_channels, hidden, bias=False)
        self.score = nn.Sequential(nn.Tanh(), nn.Linear(hidden, 1, bias=False))

    def forward(
        self, owners: Tensor, items: Tensor, index: Tensor, weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Pool the items into their owners.

        Args:
            owners: ``[owners, owner_channels]``.
            items: ``[items, item_channels]``.
            index: ``[items]``, the owner of each item.
            weight: ``[items]``. It multiplies an item's odds and its value, so that a lone doubtful
                item stays faint.

        Returns:
            The pools ``[owners, item_channels]``, zero where empty, and the attention ``[items]``.
        """
        scores = self.score(self.from_owner(owners)[index] + self.from_item(items))
        if weight is not None:
            scores, items = scores + log_weight(weight)[:, None], weight[:, None] * items
        weights = softmax(scores, index, num_nodes=len(owners))
        return scatter(weights * items, index, dim_size=len(owners)), weights[:, 0]


def log_weight(weight: Tensor) -> Tensor:
    """Finite at 0, as is its gradient."""
    return (weight + 1e-12).log()
