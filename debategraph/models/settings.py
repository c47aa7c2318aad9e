"""The shape of an encoder."""

from dataclasses import dataclass
from typing import Any, Literal

from debategraph.data.settings import SpanEncoder
from debategraph.errors import DebateGraphError
from debategraph.settings import at_least

ADU_PATHS = (
    ("Attack",),
    ("Support",),
    ("Attack", "Support"),
    ("Support", "Attack"),
    ("AttackedBy",),
    ("SupportedBy",),
    ("AttackedBy", "SupportedBy"),
    ("SupportedBy", "AttackedBy"),
)
MetaPaths = tuple[tuple[str, ...], ...]


@dataclass(frozen=True)
class EncoderSettings:
    """The shape of a :class:`~debategraph.DebateEncoder`.

    Attributes:
        blocks: give the default embedding and its blocks, not ``[context, pools, info, span]``.
        conv: the convolution over the graph: the meta-path layer, or PyG's HGT or R-GCN.
        adus, tree: whether the argument graph, and the comment's ancestors, are read at all.
        hidden: the size of a comment's and an ADU's vector inside the encoder.
        heads, head_size: the graph attention of each meta-path.
        adu_paths, comment_paths: meta-paths, as sequences of edge names.
        context_size: the units of the LSTM that runs down the tree; 0 for none.
        lstm_units: a direction of the LSTM-minus span encoder.
        causal: a comment sees only itself and its ancestors.
        inner_reverse: within a comment, messages also run against the relations.
        max_neighbours: the most neighbours of one node along one meta-path.
        layers: of the convolution; by default one of meta-paths, or two of HGT or R-GCN.
        weighted: a relation counts by its confidence.
        typed: each meta-path, and each type of relation in the pools, has its own map.
        extra_features: the numbers of your own columns at the end of ``x``: comments', ADUs'.
        extra_edges: your own edge types. One that no meta-path names is a path by itself.
    """

    span_encoder: SpanEncoder = "pooled"
    blocks: bool = False
    conv: Literal["metapath", "hgt", "rgcn"] = "metapath"
    adus: bool = True
    tree: bool = True
    hidden: int = 64
    heads: int = 2
    head_size: int = 32
    adu_paths: MetaPaths = ADU_PATHS
    comment_paths: MetaPaths = (("RepliedBy", "RepliedBy"),)
    context_size: int = 64
    lstm_units: int = 80
    dropout: float = 0.3
    causal: bool = True
    inner_reverse: bool = True
    max_neighbours: int = 32
    layers: int | None = None
    weighted: bool = True
    typed: bool = True
    extra_features: tuple[int, int] = (0, 0)
    extra_edges: tuple[tuple[str, str, str], ...] = ()

    def __post_init__(self) -> None:
        for name in ("adu_paths", "comment_paths", "extra_edges"):
            object.__setattr__(self, name, tuple(map(tuple, getattr(self, name))))
        at_least(self, 1, "hidden", "heads", "head_size", "lstm_units", "max_neighbours", "layers")
        for edge in self.extra_edges:
            if len(edge) != 3 or not {edge[0], edge[2]} <= {"comment", "adu"}:
                raise DebateGraphError(f"an extra edge type joins comments or ADUs, unlike {edge}")
        at_least(self, 0, "context_size", "dropout")
        if self.dropout >= 1:
            raise DebateGraphError(f"dropout is a share below 1, not {self.dropout}")
        if self.conv == "hgt" and self.hidden % self.heads:
            raise DebateGraphError(
                f"HGT needs heads ({self.heads}) to divide hidden ({self.hidden})"
            )

    @property
    def paths(self) -> MetaPaths:
        named = self.adu_paths + self.comment_paths
        steps = {step for path in named for step in path}
        return named + tuple((e[1],) for e in self.extra_edges if steps.isdisjoint((e, e[1])))

    def path_options(self, used: bool) -> dict[str, Any]:
        """Those of the meta-path layer. For another layer, only those that were changed in vain."""
        options = {
            "metapaths": self.paths,
            "head_channels": self.head_size,
            "max_neighbours": self.max_neighbours,
        }
        if used:
            return options | {"dropout": self.dropout, "typed": self.typed}
        usual = EncoderSettings(extra_edges=self.extra_edges).path_options(True)
        return {name: value for name, value in options.items() if value != usual[name]}
