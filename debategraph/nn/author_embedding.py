"""A learned vector for each author in each community that they write in."""

import torch
from torch import Tensor, nn


class AuthorEmbedding(nn.Module):
    """A vector for each *member*, which is an author in one community.

    It is the sum of a part that the author has everywhere and a part for that community:
    ``x[m] = shared[author[m]] + local[m]``. :meth:`penalty` keeps the second small, so a member with
    few exchanges stays near what other communities know of the author.
    Train it with :class:`~debategraph.losses.AddresseeLoss`.

    Args:
        author: ``[members]``, the number of each member's author.
        channels: The size of a vector.
        local_decay: How many times more the local parts count in the penalty than the shared ones.

    Example:
        Ann writes in two communities, and Bob in one.

        >>> embedding = dg.nn.AuthorEmbedding(torch.tensor([0, 0, 1]), channels=4)
        >>> embedding(torch.tensor([0, 2])).shape
        torch.Size([2, 4])
    """

    author: Tensor

    def __init__(self, author: Tensor, channels: int = 8, local_decay: float = 2.0) -> None:
        super().__init__()
        self.local_decay = local_decay
        self.register_buffer("author", author)
        authors = int(author.max()) + 1 if len(author) else 0
        self.shared = nn.Parameter(torch.empty(authors, channels))
        self.local = nn.Parameter(torch.empty(len(author), channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Start from small random vectors, since inner products have no gradient at zero."""
        nn.init.normal_(self.shared, std=0.3)
        nn.init.zeros_(self.local)

    def forward(self, member: Tensor | None = None) -> Tensor:
        """Look up vectors.

        Args:
            member: Numbers of members, in any shape; -1 stands for someone who has no vector.
                By default all members, in order.

        Returns:
            ``[*member.shape, channels]``, with zeros for -1.
        """
        if member is None:
            return self.shared.index_select(0, self.author) + self.local
        return (self.shared[self.author[member]] + self.local[member]) * (member >= 0)[..., None]

    def penalty(self) -> Tensor:
        """Compute the L2 penalty, to be added to a loss that is summed over replies.

        Returns:
            A scalar, ``|shared|² + local_decay |local|²``.
        """
        return self.shared.square().sum() + self.local_decay * self.local.square().sum()
