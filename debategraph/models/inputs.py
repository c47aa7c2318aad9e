"""What a debate encoder reads of a graph, checked and sorted. Nothing here is learned."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.causal import CausalGraph, causal_graph
from debategraph.data.features import Features, Parts
from debategraph.data.levels import NodeInputs
from debategraph.data.schema import (
    ATTACKED_BY,
    NODE_TYPES,
    PAIR,
    RELATIONS,
    REPLIED_BY,
    REPLIES_TO,
    REVERSE,
    SUPPORTED_BY,
    check_confidences,
)
from debategraph.data.store import REBUILD
from debategraph.data.views import without_proposition
from debategraph.errors import DebateGraphError
from debategraph.models.settings import EncoderSettings
from debategraph.nn.metapaths import Edges, EdgeType, Nodes
from debategraph.nn.trees import of_parent
from debategraph.text.counts import COUNT_NAMES

COUNTS = (
    *(*COUNT_NAMES, "claims", "premises"),
    *("inner_attacks", "inter_attacks", "inner_supports", "inter_supports"),
)


@dataclass
class Inputs:
    """The features and the edges of a graph or a batch.

    Attributes:
        parts: The built columns of ``x``, by name.
        extra: The user's own columns, by node type.
        graph: The edges that a comment may see.
        messages: Those of them that the convolution follows.
        counts: Of each comment, as ``COUNTS`` names them: ``log(1 + n)``, or a share.
        data: The graph itself, unless only its dicts were given.
        wanted_adus: The ADUs to which the readout gives vectors.
    """

    features: Features
    parts: Parts
    extra: dict[str, Tensor]
    graph: CausalGraph
    messages: CausalGraph
    counts: Tensor
    data: HeteroData | None
    wanted_adus: Tensor | slice = field(default_factory=lambda: slice(None))

    @classmethod
    def of(
        cls,
        data: HeteroData | Nodes,
        features: Features,
        settings: EncoderSettings,
        dtype: torch.dtype = torch.float,
        edges: Edges | None = None,
        weights: Edges | None = None,
        masks: Edges | None = None,
    ) -> Self:
        """Read a graph, or an ``x_dict`` with its ``edges``. ``masks`` are an explainer's."""
        check_dtype(dtype)
        if isinstance(data, HeteroData):
            own = data.collect("confidence", allow_empty=True) if settings.weighted else {}
            whole, x, edges, weights = (
                data,
                data.x_dict,
                data.edge_index_dict,
                own | {**(weights or {})},
            )
        else:
            whole, x = None, data
            if settings.weighted and weights is None:
                warnings.warn(
                    "every relation counts as certain; pass data.confidence_dict too, or the graph",
                    stacklevel=4,
                )
        _warn_of_unread(edges or {}, settings)
        check_confidences(edges or {}, weights or {})
        built, extra = _columns(x, features, settings, dtype)
        graph = _visible(built, edges or {}, weights or {}, masks or {}, settings)
        messages = graph
        if not settings.inner_reverse:
            messages = graph.only({e: ~graph.is_inner(e) for e in (ATTACKED_BY, SUPPORTED_BY)})
        parts = features.parts(built)
        mined = _mined_counts(parts, graph).log1p() * settings.adus
        counts = torch.cat([parts.counts, mined], dim=1)
        return cls(features, parts, extra, graph, messages, counts, whole)

    def by_group(self) -> NodeInputs:
        """What a linear classifier reads of the nodes."""
        features, parts, graph = self.features, self.parts, self.graph
        depth = graph.depth[:, None].to(parts.info)
        comments = {
            "text": parts.summary[:, : features.dim],
            "reading": parts.summary[:, features.dim :],
            "counts": self.counts,
            "habits": parts.habits,
            "extra": self.extra["comment"],
            "place": torch.cat([depth.log1p(), depth % 2, depth == 0, depth == 1], dim=1),
        }
        scores: dict[str, list[int]] = defaultdict(list)
        for column, name in enumerate(features.info):
            scores[f"{name.partition('.')[0]} scores"].append(column)
        comments |= {name: parts.info[:, columns] for name, columns in scores.items()}
        if features.proposition:
            comments |= {"direction": parts.direction, "direction states": parts.direction_states}
        above = torch.cat([parts.summary, parts.info, self.counts], dim=1)
        parents = of_parent(above, graph.parent)
        arriving = [index[1] for e, index in graph.edges.items() if e[2] == "adu"]
        degrees = [target.bincount(minlength=len(graph.owner)) for target in arriving]
        counts = torch.stack([parts.is_premise, parts.is_title, *degrees], dim=1).log1p()
        adus = {"text": parts.adu_mean, "counts": counts, "extra": self.extra["adu"]}
        return NodeInputs(comments, parents, adus)


def check_dtype(dtype: torch.dtype) -> None:
    """Sums of squares overflow in float16, and the guards against dividing by zero round to it."""
    if dtype == torch.float16:
        raise DebateGraphError(
            "float16 is too narrow for this encoder, whose vectors would not be finite; "
            "use encoder.bfloat16()"
        )


def check_features(
    known: Features, offered: Features, graphs: str = "the graphs", exact: bool = False
) -> None:
    """Refuse graphs whose numbers mean something else than those that a model knows.

    Unless they must be ``exact``, the graphs may have a proposition that the model does not read.
    """
    if differences := known.differences(offered if exact else offered.offered_to(known)):
        raise DebateGraphError(
            f"{graphs}: built with other features than the model's: {'; '.join(differences)}. "
            f"{REBUILD}"
        )


def check_as_built(data: HeteroData) -> None:
    """Our encoders find their inputs by their places in ``x``, and scale them themselves."""
    for features in Features.of(data):
        if features.kept:
            raise DebateGraphError(
                "this encoder reads every built column of x; give SelectFeatures or DropFeatures "
                "zero=True, or use a module of your own"
            )
        if features.standardised:
            raise DebateGraphError("this encoder scales its own inputs; leave out Standardise")


def with_features(data: HeteroData, features: Features) -> HeteroData:
    """The graph, once it is known to have these features, without a proposition's that they lack."""
    check_as_built(data)
    for offered in Features.of(data):
        check_features(features, offered)
    return data if features.proposition else without_proposition(data)


def _columns(
    x: Nodes, features: Features, settings: EncoderSettings, dtype: torch.dtype
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """By node type, the columns that ``build`` made, and the user's own."""
    if missing := [node for node in settings.node_types if node not in x]:
        raise DebateGraphError(
            f"the graph lacks {missing[0]} nodes; give it the transform that the model trained with"
        )
    built, extra = {}, {}
    for node, more in zip(NODE_TYPES, settings.extra_features, strict=True):
        width = sum(features.blocks(node).values())
        if x[node].shape[1] != width + more:
            remedy = f"for columns of your own, set extra_features. {REBUILD}"
            if more and x[node].shape[1] == width:
                remedy = "add those of the model's transform, or of its Model.with_text_outputs"
            raise DebateGraphError(
                f"{node} nodes have {x[node].shape[1]} features, but {width + more} are needed; {remedy}"
            )
        built[node], extra[node] = x[node].to(dtype).split([width, more], dim=1)
    for node, width in settings.extra_nodes:
        if x[node].shape[1] != width:
            raise DebateGraphError(
                f"{node} nodes have {x[node].shape[1]} features, but {width} are needed"
            )
        extra[node] = x[node].to(dtype)
    return built, extra


def _warn_of_unread(edges: Edges, settings: EncoderSettings) -> None:
    known = {e[1] for e in (*settings.edge_types, PAIR)}
    if unread := [e for e in edges if e[1].removeprefix("rev_") not in known]:
        warnings.warn(f"the encoder ignores {unread}; name them in extra_edges", stacklevel=5)


def _visible(
    x: Nodes, edges: Edges, weights: Edges, masks: Edges, settings: EncoderSettings
) -> CausalGraph:
    """The edges that the settings leave to the encoder."""
    none = edges.get(REPLIES_TO, torch.zeros(2, 0))[:, :0]
    edges = dict.fromkeys(settings.extra_edges, none) | dict(edges)
    if not settings.edges_as_stored:
        edges, weights, masks = map(_with_reverses, (edges, weights, masks))
    graph = causal_graph(x, edges, settings.causal, weights, masks, settings.edge_types)
    unused = [] if settings.adus else [e for e in graph.edges if e[0] == "adu"]
    if settings.edges_as_stored:
        unused = [e for e in unused if e[2] == "comment"]
    elif not settings.tree:
        unused += [REPLIES_TO, REPLIED_BY]
    return graph.only(dict.fromkeys(unused, slice(0)))


def _with_reverses(values: Edges) -> dict[EdgeType, Tensor]:
    """A relation's reverse follows it, so that to delete or change the one is to change both."""
    reverse = {
        REVERSE[e]: v.flip(0) if v.dim() > 1 else v for e, v in values.items() if e in RELATIONS
    }
    return {**values, **reverse}


def _mined_counts(parts: Parts, graph: CausalGraph) -> Tensor:
    kinds = torch.stack([~parts.is_premise, parts.is_premise], dim=1).to(parts.counts)
    count = len(graph.parent)
    tallies = [(kinds, graph.owner.where(graph.owner >= 0, count))]  # a spare row for the ownerless
    for edge_type in (ATTACKED_BY, SUPPORTED_BY):
        inner, there = graph.is_inner(edge_type), graph.masks[edge_type]
        sides = torch.stack([there * inner, there * ~inner], dim=1)
        tallies.append((sides, graph.owner[graph.edges[edge_type][1]]))
    return torch.cat([scatter(*tally, dim_size=count + 1) for tally in tallies], dim=1)[:count]
