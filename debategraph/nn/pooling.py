"""Attention pooling of items into their owners."""

from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax


class AttentionPool(nn.Module):
    """A weighted mean of each owner's items, scored by a small MLP on ``[owner, item]``."""

    def __init__(self, owner_channels: int, item_channels: int, hidden: int = 32) -> None:
        super().__init__()
        self.from_owner = nn.Linear(owner_channels, hidden)
        self.from_item = nn.Linear(item_channels, hidden, bias=False)
        self.score = nn.Sequential(nn.Tanh(), nn.Linear(hidden, 1, bias=False))

    def forward(
        self, owners: Tensor, items: Tensor, index: Tensor, weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The pools ``[owners, item_channels]``, zeros where empty, and the weights ``[items]``.

        An item's ``weight`` multiplies its odds and its value, so that a lone doubtful one stays faint.
        """
        scores = self.score(self.from_owner(owners)[index] + self.from_item(items))
        if weight is not None:
            scores, items = scores + log_weight(weight)[:, None], weight[:, None] * items
        weights = softmax(scores, index, num_nodes=len(owners))
        return scatter(weights * items, index, dim_size=len(owners)), weights[:, 0]


def log_weight(weight: Tensor) -> Tensor:
    """Finite at 0, as is its gradient."""
    return (weight + 1e-12).log()
