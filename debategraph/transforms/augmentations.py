"""Random views of a debate graph that are still debate graphs. They draw from torch's generator."""

import torch
from torch_geometric.data import Batch, HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import mask_feature

from debategraph.data.batching import comment_subgraph
from debategraph.data.schema import NODE_TYPES, comment_parents
from debategraph.data.views import without_random_relations
from debategraph.errors import DebateGraphError
from debategraph.nn.trees import carried_down


class _Augmentation(BaseTransform):
    def __init__(self, p: float) -> None:
        if not 0 <= p <= 1:
            raise DebateGraphError(f"p must lie between 0 and 1, not {p}")
        self.p = p

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.p})"


class DropRelations(_Augmentation):
    """Drops Attack and Support edges at random, each with its reverse and its attributes.

    Args:
        p: The probability that a relation is dropped.

    Example:
        >>> view = dg.transforms.DropRelations(1.0)(dg.DebateDataset("graphs")[0])
        >>> view["AttackedBy"].num_edges
        0
    """

    def forward(self, data: HeteroData) -> HeteroData:
        """Draw one view.

        Args:
            data: A graph or a batch.

        Returns:
            The same nodes, with fewer relations.
        """
        return without_random_relations(data, self.p)


class MaskFeatures(_Augmentation):
    """Sets random columns of ``x`` to zero, the same for all nodes of a type, as GRACE does.

    Stored token states are masked in the same way.

    Args:
        p: The probability that a column is masked.
    """

    def forward(self, data: HeteroData) -> HeteroData:
        """Draw one view.

        Args:
            data: A graph or a batch.

        Returns:
            The same nodes and edges, with masked features.
        """
        for node in NODE_TYPES:
            data[node].x, _ = mask_feature(data[node].x, self.p)
        if "tokens" in data:
            data.tokens, _ = mask_feature(data.tokens, self.p)
        return data


class PruneSubtrees(_Augmentation):
    """Removes random replies, each with everything below it and with their ADUs. The post stays.

    Args:
        p: The probability of a cut above a reply. One at depth d stays with probability (1 - p)^d.

    Example:
        >>> dg.transforms.PruneSubtrees(1.0)(dg.DebateDataset("graphs")[0])["comment"].id
        ['demo1']
    """

    def forward(self, data: HeteroData) -> HeteroData:
        """Draw one view.

        Args:
            data: A graph or a batch.

        Returns:
            The subgraph that is left. Its ``comment.kept_from`` is each comment's row in ``data``.
        """
        if "author" in data.node_types:
            raise DebateGraphError(
                "authors would keep their pruned replies; prune before AddAuthors"
            )
        parent = comment_parents(data)
        cut = (torch.rand_like(parent, dtype=torch.float) < self.p) & (parent >= 0)
        kept = carried_down(cut[:, None].float(), torch.ones_like(parent), parent)[:, 0] == 0
        if isinstance(data, Batch):  # PyG's subgraph knows nothing of ptr, or of the nested texts
            graphs = zip(
                data.to_data_list(), kept.split(data["comment"].ptr.diff().tolist()), strict=True
            )
            view = Batch.from_data_list([comment_subgraph(g.with_texts(), k) for g, k in graphs])
            if lost := sorted(set(data.keys()) - set(view.keys()) - {"kept_from"}):
                raise DebateGraphError(f"{lost[0]} was added after batching; prune before that")
        else:
            view = comment_subgraph(data, kept)
        view["comment"].kept_from = kept.nonzero()[:, 0]
        return view
