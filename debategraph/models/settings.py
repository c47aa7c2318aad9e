"""The architecture of a debate encoder, and the presets."""

from dataclasses import dataclass
from typing import Any, Literal

from debategraph.building.settings import SpanEncoder
from debategraph.errors import DebateGraphError, unknown
from debategraph.settings import at_least
from debategraph.storage.migrations import encoder_settings_4_to_5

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
    """The architecture of a :class:`~debategraph.DebateEncoder`. The defaults are the ``plain`` preset.

    Args:
        span_encoder: How a span of text becomes a vector: ``pooled`` maps its stored mean state, and
            ``lstm-minus`` runs a BiLSTM over token states, which the graphs must then hold.
        blocks: Whether to give the default embedding and its projection heads, instead of
            ``[context, pools, info scores, span]``. They need the ``default`` preset's losses.
        conv: The convolution: ``metapath``, or PyG's ``hgt`` or ``rgcn``.
        adus: Whether the argument graph is read at all.
        tree: Whether the reply tree is read. Relations to the parent's ADUs belong to the argument
            graph, so only with ``adus`` off too does a comment see nothing of its ancestors.
        hidden: The size of a comment's and an ADU's vector inside the encoder.
        heads: The number of attention heads on each meta-path.
        head_size: The size of each of those heads.
        adu_paths: The meta-paths that end at ADUs, as sequences of edge names.
        comment_paths: The meta-paths that end at comments.
        context_size: The units of the LSTM that runs down the reply tree; 0 leaves it out.
        lstm_units: The units of each direction of the LSTM-minus span encoder.
        dropout: The share of activations and attention weights that training drops.
        causal: Whether a comment sees only itself and its ancestors.
        inner_reverse: Whether messages within a comment also run against its relations.
        max_neighbours: The most neighbours of one node along one meta-path.
        layers: The depth of the convolution; by default 1 for meta-paths, and 2 for HGT or R-GCN.
        weighted: Whether a relation counts by its confidence.
        typed: Whether each meta-path, and each type of relation in the pools, has its own map.
        extra_features: How many columns of your own end the ``x`` of comments, and of ADUs.
        extra_nodes: Your own node types, each with the number of columns of its ``x``.
        extra_edges: Your own edge types. One that no meta-path names is a path by itself.
        edges_as_stored: Whether every edge type is read as the graph has it, as in ContraDebate. By
            default ``AttackedBy`` and ``SupportedBy`` are derived from ``Attack`` and ``Support``, and
            the convolution gets no edges of what ``adus`` and ``tree`` turn off.

    Example:
        >>> settings = dg.EncoderSettings(adu_paths=[["Attack"], ["Support", "Attack"]], layers=2)
        >>> encoder = dg.DebateEncoder(dg.DebateDataset("graphs").features, settings)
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
    extra_nodes: tuple[tuple[str, int], ...] = ()
    edges_as_stored: bool = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A ``torch.save`` file holds the fields of the release that wrote it."""
        vars(self).update(encoder_settings_4_to_5(state))

    def __post_init__(self) -> None:
        for name in ("adu_paths", "comment_paths", "extra_edges", "extra_nodes"):
            object.__setattr__(self, name, tuple(map(tuple, getattr(self, name))))
        at_least(self, 1, "hidden", "heads", "head_size", "lstm_units", "max_neighbours", "layers")
        for edge in self.extra_edges:
            if len(edge) != 3 or not {edge[0], edge[2]} <= set(self.node_types):
                raise DebateGraphError(
                    f"an extra edge type joins comments, ADUs or extra_nodes that have an x, unlike {edge}"
                )
        at_least(self, 0, "context_size", "dropout")
        if self.dropout >= 1:
            raise DebateGraphError(f"dropout is a share below 1, not {self.dropout}")
        if self.conv == "hgt" and self.hidden % self.heads:
            raise DebateGraphError(
                f"HGT needs heads ({self.heads}) to divide hidden ({self.hidden})"
            )

    @property
    def node_types(self) -> list[str]:
        """Comments, ADUs and the extra ones."""
        return ["comment", "adu", *(name for name, _ in self.extra_nodes)]

    @property
    def edge_types(self) -> list[tuple[str, str, str]]:
        """Those of a debate graph, and the extra ones."""
        from debategraph.data.schema import EDGE_TYPES  # it imports torch

        return [*EDGE_TYPES, *self.extra_edges]

    @property
    def paths(self) -> MetaPaths:
        """All the meta-paths: those that are named, and one for each extra edge type that is in none."""
        named = self.adu_paths + self.comment_paths
        steps = {step for path in named for step in path}
        return named + tuple((e[1],) for e in self.extra_edges if steps.isdisjoint((e, e[1])))

    def path_options(self, used: bool) -> dict[str, Any]:
        """Collect the arguments of the meta-path layer.

        Args:
            used: Whether the encoder has that layer.

        Returns:
            All of them if it has. Otherwise those that were changed, which another layer refuses.
        """
        options = {
            "metapaths": self.paths,
            "head_channels": self.head_size,
            "max_neighbours": self.max_neighbours,
        }
        if used:
            return options | {"dropout": self.dropout, "typed": self.typed}
        plain = EncoderSettings(extra_edges=self.extra_edges, extra_nodes=self.extra_nodes)
        usual = plain.path_options(True)
        return {name: value for name, value in options.items() if value != usual[name]}


@dataclass(frozen=True)
class Preset:
    """An encoder with the losses that it is meant to be trained by."""

    encoder: EncoderSettings
    losses: tuple[str, ...]


PRESETS = {
    "default": Preset(
        EncoderSettings(blocks=True, dropout=0.4),
        (
            *("speakers:temperature=0.1", "sides", "stance:weight=2", "links:weight=0.3"),
            *("exchanges", "authors"),
        ),
    ),
    "plain": Preset(EncoderSettings(), ("supcon",)),
    "contradebate": Preset(
        EncoderSettings(
            span_encoder="lstm-minus",
            hidden=256,
            heads=3,
            head_size=256,
            comment_paths=(),
            context_size=200,
            inner_reverse=False,
            weighted=False,
            typed=False,
            edges_as_stored=True,
        ),
        ("hierarchical",),
    ),
}


def preset_named(name: str | None, custom: bool = False) -> Preset:
    """With no name: the blocks, which only their own losses train, or ``plain`` for ``custom`` ones."""
    name = name or ("plain" if custom else "default")
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return PRESETS[name]
