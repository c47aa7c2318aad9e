"""The graph layers of a debate encoder: the convolution, the pools, and the context of ancestors."""

from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import elu
from torch_geometric.explain.algorithm.utils import clear_masks
from torch_geometric.nn.inits import reset

from debategraph.data.causal import CausalGraph
from debategraph.data.schema import ATTACKED_BY, CONTAINS, REPLIED_BY, SUPPORTED_BY
from debategraph.errors import DebateGraphError
from debategraph.models.inputs import Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.hetero_encoder import EdgeMasks, HeteroEncoder
from debategraph.nn.metapath_conv import PathAttention
from debategraph.nn.metapaths import Edges, EdgeType, resolve_path
from debategraph.nn.pooling import AttentionPool
from debategraph.nn.trees import TreeLSTM

# The reverse edges run from what is answered to what answers, and so are visible.
ANSWERED = (ATTACKED_BY, SUPPORTED_BY)


@dataclass
class Body:
    """What the layers of a debate encoder computed, before its readout.

    Attributes:
        inputs: The features and the edges that they read.
        spans: By node type, each node's vector before the convolution.
        nodes: By node type, each node's vector ``[nodes, hidden]`` after it.
        paths: The attention along each meta-path.
        info: ``[comments, scores]``, the standardised info scores.
        argument: ``[comments, channels]``, each comment's three pools of the argument graph.
        adu_weights: ``[adus]``, the weight of each ADU in its comment's pool.
        context: ``[comments, channels]``, what each comment received from its ancestors.
    """

    inputs: Inputs
    spans: dict[str, Tensor]
    nodes: dict[str, Tensor]
    paths: list[PathAttention]
    info: Tensor
    argument: Tensor
    adu_weights: Tensor
    context: Tensor

    @property
    def parts(self) -> list[Tensor]:
        """The text, argument-graph and context parts of each comment."""
        return [torch.cat([self.spans["comment"], self.info], 1), self.argument, self.context]

    @property
    def owner(self) -> Tensor:
        """``[adus]``, the comment of each ADU."""
        return self.inputs.graph.owner

    @property
    def path_counts(self) -> dict[str, int]:
        """How many pairs of nodes each meta-path joins, by names such as ``Attack, Support``."""
        return {", ".join(e[1] for e in p.path): p.edge_index.shape[1] for p in self.paths}


class Convolution(nn.Module):
    """Message passing by the layers that the settings name, or by the user's own ``conv``."""

    def __init__(self, in_channels: int, settings: EncoderSettings, conv: nn.Module | None) -> None:
        super().__init__()
        self.channels = settings.hidden
        self.masks = EdgeMasks(settings.edge_types)
        self.hetero = HeteroEncoder(
            in_channels,
            settings.hidden,
            (settings.node_types, settings.edge_types),
            settings.conv if conv is None else conv,
            settings.heads,
            settings.layers,
            **settings.path_options(conv is None and settings.conv == "metapath"),
        )

    def explainer_masks(self, edges: Edges) -> dict[EdgeType, Tensor]:
        """A weight for each edge while one of PyG's explainers is at work; otherwise nothing."""
        if masks := self.masks(edges):
            clear_masks(
                self.hetero
            )  # the user's layers get other edges than those that were masked
        return masks

    def forward(
        self, x: dict[str, Tensor], graph: CausalGraph
    ) -> tuple[dict[str, Tensor], list[PathAttention]]:
        """``[nodes, hidden]`` for each node type, and the attention along each meta-path."""
        groups = {"adu": graph.owner + 1}  # semantic attention is averaged over a comment's ADUs
        h, paths = self.hetero.with_attention(x, graph.edges, groups, graph.weights)
        for width in {z.shape[1] for z in h.values()} - {self.channels}:
            raise DebateGraphError(f"conv gives {width} channels, not {self.channels}")
        return h, paths


class AncestorContext(nn.Module):
    """What a comment gets from above: an LSTM's state along its path from the post, and its own vector
    after the convolution if any meta-path ends at comments."""

    def __init__(self, in_channels: int, settings: EncoderSettings) -> None:
        super().__init__()
        lstm_channels = settings.context_size if settings.tree else 0
        self.lstm = TreeLSTM(in_channels, lstm_channels) if lstm_channels else None
        ends = {resolve_path(path, settings.edge_types)[-1][2] for path in settings.paths}
        self.has_paths = "comment" in ends and (settings.tree or bool(settings.extra_edges))
        self.channels = lstm_channels + settings.hidden * self.has_paths

    def forward(self, comment: Tensor, convolved: Tensor, graph: CausalGraph) -> Tensor:
        """``[comments, channels]``"""
        parts = [comment[:, :0]]
        if self.lstm:
            parts.append(self.lstm(comment, graph.cpu_parent, _parent_edge_mask(graph)))
        if self.has_paths:
            parts.append(convolved)
        return torch.cat(parts, dim=1)


class ArgumentPools(nn.Module):
    """Pools of a comment's related ADUs, of its inner pairs, and of its pairs with what it answers.

    If ``settings.typed``, a pair is a map of its two ADUs, one for each type, and not ``[ADU, ADU, type]``.

    Args:
        pool: ``pool(items, index, dim_size=)`` from and to ``settings.hidden`` channels, like PyG's
            aggregations, in place of attention. Each pool is a copy, and pairs are typed.
    """

    def __init__(
        self, span_channels: int, settings: EncoderSettings, pool: nn.Module | None = None
    ) -> None:
        super().__init__()
        adu_channels, typed = settings.hidden, settings.typed or pool is not None
        self.pairs = nn.ModuleList()
        if typed:
            self.pairs.extend(nn.Linear(2 * adu_channels, adu_channels) for _ in ANSWERED)
        self._part_types()
        pair_channels = adu_channels if typed else 2 * adu_channels + 2
        sizes = [adu_channels, pair_channels, pair_channels]
        self.channels = sum(sizes) if settings.adus else 0
        self.adus, self.inner, self.inter = (
            AttentionPool(span_channels, size) if pool is None else deepcopy(pool) for size in sizes
        )

    def reset_parameters(self) -> None:
        for layer in self.children():
            reset(layer)
        self._part_types()

    def _part_types(self) -> None:
        """Random biases, so that Attack and Support differ before any training."""
        for layer in self.pairs:
            nn.init.normal_(layer.bias)  # type: ignore[arg-type]

    def forward(self, spans: Tensor, adus: Tensor, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """``[comments, channels]``, and the weight of each ADU in its comment's first pool."""
        graph, is_title = inputs.graph, inputs.parts.is_title
        # Only edges that arrive count: being attacked by a later reply must not show.
        strength = (is_title & (graph.owner >= 0)).to(graph.weights[CONTAINS])
        for e, (_, arrival) in graph.edges.items():
            if e[2] == "adu" and e != CONTAINS:
                strength = strength.scatter_reduce(0, arrival, graph.weights[e], "amax")
        related = strength.nonzero()[:, 0]
        pooled, weights = _pooled(
            self.adus, spans, adus.index_select(0, related), graph.owner[related], strength[related]
        )
        items = torch.cat([self._pairs(k, adus, graph.edges[e]) for k, e in enumerate(ANSWERED)])
        target, source = graph.owner[torch.cat([graph.edges[e] for e in ANSWERED], dim=1)]
        strength = torch.cat([graph.weights[e] for e in ANSWERED])
        is_inter = source != target
        sides = is_inter.argsort(stable=True).tensor_split([int((~is_inter).sum())])
        pairs = [
            _pooled(pool, spans, items.index_select(0, rows), source[rows], strength[rows])[0]
            for pool, rows in zip((self.inner, self.inter), sides, strict=True)
        ]
        shares = weights.new_zeros(len(adus)).index_put((related,), weights)
        return torch.cat([pooled, *pairs], dim=1)[:, : self.channels], shares

    def _pairs(self, kind: int, adus: Tensor, edge_index: Tensor) -> Tensor:
        ends = pair_ends(adus, edge_index)
        if self.pairs:
            return elu(self.pairs[kind](ends))
        return torch.cat([ends, torch.eye(2).to(ends)[kind].expand(len(ends), 2)], dim=1)


def pair_ends(adus: Tensor, edge_index: Tensor) -> Tensor:
    """``[edges, 2 channels]``: the ADU at the end of each edge, and then that at its start."""
    ends = adus.index_select(0, edge_index.flip(0).T.flatten())
    return ends.view(edge_index.shape[1], 2 * adus.shape[1])


def _pooled(
    pool: nn.Module, owners: Tensor, items: Tensor, index: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    if isinstance(pool, AttentionPool):
        return pool(owners, items, index, weight)
    order = index.argsort(stable=True)  # as some aggregations demand
    pooled = pool((weight[:, None] * items)[order], index[order], dim_size=len(owners))
    if pooled.shape[1] != items.shape[1]:
        raise DebateGraphError(f"pool gives {pooled.shape[1]} channels, not {items.shape[1]}")
    return pooled, weight


def _parent_edge_mask(graph: CausalGraph) -> Tensor | None:
    """An explainer's mask on the edge from each comment's parent."""
    if not graph.is_masked:
        return None
    mask = graph.masks[REPLIED_BY]
    return mask.new_ones(len(graph.parent)).index_put((graph.edges[REPLIED_BY][1],), mask)
