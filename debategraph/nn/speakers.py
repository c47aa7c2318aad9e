"""Turn-taking: guess, without seeing any author, whose voice a comment continues."""

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad
from torch_geometric.nn.inits import reset

from debategraph.nn.transfer import moved
from debategraph.nn.trees import ancestor_at, depths, levels

STEPS_UP = (1, 2, 3, 4)
_DEPTHS = 6


class SpeakerCarry(nn.Module):
    """A comment's code is a mixture of its own, its nearest ancestors' and its root's.

    A gate reads the comment and those ancestors, and weighs "someone new" against "the same
    person as there". With own codes that are nearly orthogonal, the inner product of two results
    is about the probability that one person wrote both. Two steps up is the turn-taking
    meta-path ``RepliedBy, RepliedBy``.

    Args:
        in_channels: The size of what describes a comment to the gate.
        trait_channels: The size of the traits that are compared between comments.
        hidden: The size of the gate's hidden layer.
        dropout: The share of the description that training drops.
        described: The size to which each description is reduced.

    Example:
        >>> x, traits, own = torch.randn(3, 4), torch.randn(3, 2), torch.randn(3, 16)
        >>> codes, weights = dg.nn.SpeakerCarry(4, 2)(x, traits, own, torch.tensor([-1, 0, 1]))
        >>> codes.shape, weights.shape
        (torch.Size([3, 16]), torch.Size([3, 6]))
    """

    def __init__(
        self,
        in_channels: int,
        trait_channels: int,
        hidden: int = 32,
        dropout: float = 0.1,
        described: int = 8,
    ) -> None:
        super().__init__()
        self.describe = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(in_channels, described), nn.Tanh()
        )
        self.compare = nn.Linear(trait_channels, 1, bias=False)
        sources = len(STEPS_UP) + 2
        self.gate = nn.Sequential(
            nn.Linear(described * sources + _DEPTHS + sources, hidden),
            nn.ReLU(),
            nn.Linear(hidden, sources),
        )
        self.by_depth = nn.Parameter(torch.empty(_DEPTHS, sources))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new random weights."""
        reset(self.describe)
        reset(self.gate)
        nn.init.constant_(self.compare.weight, 0.1)
        nn.init.zeros_(self.by_depth)

    def forward(
        self, x: Tensor, traits: Tensor, own: Tensor, parent: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Compute ``code(i) = w(i, 0) own(i) + Σ w(i, k) code(ancestor k of i)`` from the roots down.

        Args:
            x: ``[n, in_channels]``, a description of each comment.
            traits: ``[n, trait_channels]``, compared between a comment and each ancestor.
            own: ``[n, c]``, the code that each comment would have if its author were new.
            parent: ``[n]``, the index of each node's parent, or -1 for a root.

        Returns:
            The codes ``[n, c]``, and the weights ``[n, 6]`` of the comment itself, of its ancestors
            one to four steps up, and of the root.
        """
        parent = parent.cpu()
        depth, node = depths(parent), torch.arange(len(parent))
        steps = torch.stack([*(torch.full_like(depth, up) for up in (0, *STEPS_UP)), depth], dim=1)
        source = ancestor_at(parent, node[:, None].expand_as(steps), steps)
        depth, source, tree = moved((depth, source, levels(parent)), x.device)
        # The root counts once, in its own column; for the root itself there is only "own".
        valid = (source >= 0) & (source != source[:, -1:])
        valid[:, 0], valid[:, -1] = True, depth > 0

        described, level = self.describe(x)[source] * valid[..., None], depth.clamp(max=_DEPTHS - 1)
        alike = self.compare(traits[source] * traits[:, None])[..., 0] * (
            valid & (source != source[:, :1])
        )
        scores = self.gate(torch.cat([described.flatten(1), alike, one_hot(level, _DEPTHS)], dim=1))
        weights = (
            (scores + alike + 8 * self.by_depth[level]).masked_fill(~valid, -torch.inf).softmax(1)
        )

        # A root's code is its own, so that term needs no recurrence.
        fixed = weights[:, :1] * own + weights[:, -1:] * own.index_select(0, source[:, -1])
        # A node's line holds the codes of itself and its nearest ancestors. Its first row is a mixture
        # of its parent's line, and the others are that line moved down.
        shift = torch.eye(len(STEPS_UP), device=x.device)[:-1].expand(len(x), -1, -1)
        mixtures = torch.cat([weights[:, None, 1:-1], shift], dim=1)[tree.order].to(fixed)
        starts = pad(fixed.index_select(0, tree.order)[:, None], (0, 0, 0, len(STEPS_UP) - 1))
        lines: list[Tensor] = []
        for start, mixture, above in zip(
            *(part.split(tree.sizes) for part in (starts, mixtures, tree.above)), strict=True
        ):
            lines.append(
                start.baddbmm(mixture, lines[-1].index_select(0, above)) if lines else start
            )
        return torch.cat(lines)[:, 0].index_select(0, tree.rank), weights
