"""The hierarchical contrastive loss of ContraDebate."""

import torch
from torch import Tensor, nn


class HierarchicalLoss(nn.Module):
    """Pull a thread's comments together, an author's closer still, and push the rest apart.

    With Euclidean distance d, ``pull = d²`` and ``push(m) = max(0, m - d)²``::

        pair                             thread term           author term
        different threads                push(thread_margin)   push(author_margin)
        same thread, different authors   pull                  push(author_margin)
        same thread, same author         pull                  pull

    All pairs are used, and the kinds that occur count equally. Pick it to reproduce the original
    recipe; the embeddings must be free to grow to the margins, so do not normalise them. It is from
    "Contrastive Debate Representation".

    Args:
        thread_margin: The distance to which comments of different threads are pushed.
        author_margin: The distance to which comments of different authors are pushed.
        thread_weight: The weight of the thread term.
        author_weight: The weight of the author term.

    Example:
        >>> threads, authors = torch.tensor([0, 1]), torch.tensor([0, 1])
        >>> dg.losses.HierarchicalLoss()(torch.tensor([[0.0], [50.0]]), threads, authors)
        tensor(0.)
    """

    def __init__(
        self,
        thread_margin: float = 40.0,
        author_margin: float = 16.0,
        thread_weight: float = 0.072,
        author_weight: float = 0.028,
    ) -> None:
        super().__init__()
        self.thread_margin, self.author_margin = thread_margin, author_margin
        self.thread_weight, self.author_weight = thread_weight, author_weight

    def forward(self, embeddings: Tensor, threads: Tensor, authors: Tensor) -> Tensor:
        """Compute the loss over all pairs of comments.

        Args:
            embeddings: ``[n, d]``.
            threads: ``[n]``, an integer for each comment's thread.
            authors: ``[n]``, an integer for its author. A negative one is nobody's equal.

        Returns:
            A scalar.
        """
        with torch.autocast(embeddings.device.type, enabled=False):
            z = embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))
            squares = z.square().sum(1)
            pull = (squares[:, None] + squares - 2 * z @ z.T).clamp(min=1e-12)
        distance = pull.sqrt()
        same_thread = threads[:, None] == threads
        same_author = same_thread & (authors[:, None] == authors) & (authors >= 0)
        by_thread = torch.where(same_thread, pull, (self.thread_margin - distance).relu().square())
        by_author = torch.where(same_author, pull, (self.author_margin - distance).relu().square())
        loss = self.thread_weight * by_thread + self.author_weight * by_author

        kinds = torch.stack([~same_thread, same_thread & ~same_author, same_author]).triu(1)
        counts = kinds.sum((1, 2))
        means = (loss * kinds).sum((1, 2)) / counts.clamp(min=1)
        return means.sum() / (counts > 0).sum().clamp(min=1)
