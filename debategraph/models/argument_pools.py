"""The three attention pools that sum up a comment's part of the argument graph."""

import torch
from torch import Tensor, nn

from debategraph.graph.schema import ATTACK, ATTACKED_BY, SUPPORT, SUPPORTED_BY
from debategraph.graph.visibility import Visible
from debategraph.nn.pooling import AttentionPool


class ArgumentPools(nn.Module):
    """Pools of a comment's related ADUs, of its inner pairs, and of its pairs with what it answers."""

    def __init__(self, span_channels: int, adu_channels: int) -> None:
        super().__init__()
        pair_channels = 2 * adu_channels + 2
        self.channels = adu_channels + 2 * pair_channels
        self.adus = AttentionPool(span_channels, adu_channels)
        self.inner = AttentionPool(span_channels, pair_channels)
        self.inter = AttentionPool(span_channels, pair_channels)

    def forward(
        self, spans: Tensor, adus: Tensor, is_title: Tensor, graph: Visible
    ) -> tuple[Tensor, Tensor]:
        """``[comments, channels]``, and the weight of each ADU in its comment's first pool."""
        # Only edges that arrive count: being attacked by a later reply must not show.
        related = is_title.clone()
        for edge_type in (ATTACK, SUPPORT, ATTACKED_BY, SUPPORTED_BY):
            related[graph.edges[edge_type][1]] = True
        pooled, weights = self.adus(spans, adus[related], graph.owner[related])
        pools = [pooled]
        for pool, inner in ((self.inner, True), (self.inter, False)):
            # The reverse edges run from what is answered to what answers, and so are visible.
            pairs = [
                graph.edges[e][:, graph.is_inner(e) == inner] for e in (ATTACKED_BY, SUPPORTED_BY)
            ]
            target, source = torch.cat(pairs, dim=1)
            sizes = source.new_tensor([edges.shape[1] for edges in pairs])
            kind = torch.eye(2).to(adus).repeat_interleave(sizes, dim=0)
            items = torch.cat([adus[source], adus[target], kind], dim=1)
            pools.append(pool(spans, items, graph.owner[source])[0])
        return torch.cat(pools, dim=1), weights.new_zeros(len(adus)).masked_scatter(
            related, weights
        )
