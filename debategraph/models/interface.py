"""How the stages call an encoder, which is any module that gives a tensor for each node type."""

from collections.abc import Collection, Mapping
from copy import copy
from functools import cached_property
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn.inits import reset
from torch_geometric.nn.models.basic_gnn import BasicGNN

from debategraph.data.features import Features
from debategraph.data.levels import AuthorLevel, Columns, Level, NodeInputs
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, comment_parents
from debategraph.errors import DebateGraphError
from debategraph.models.encoder import DebateEncoder
from debategraph.models.inputs import Inputs
from debategraph.models.participants import authors_of, participant_encoder
from debategraph.models.provenance import copy_of, mark_untrained
from debategraph.models.readouts import Encoding
from debategraph.models.settings import EncoderSettings
from debategraph.nn.trees import of_parent

# A head's other parts have hundreds of columns of about unit size, and would drown a unit vector.
AUTHOR_SCALE = 16.0


class EncodedBatch:
    """A batch of graphs with an encoder's vectors.

    Args:
        blocks: The projection heads to compute too, if it is a :class:`DebateEncoder`.
        adus: The only ADUs whose vectors are needed. Read those from :meth:`wanted_adus`.

    Attributes:
        vectors: By node type, as the encoder's ``forward`` gives them.
        encoding: The parts behind them, if they are those of a :class:`DebateEncoder`.
    """

    def __init__(
        self,
        encoder: nn.Module,
        data: HeteroData,
        blocks: Collection[str] = (),
        adus: Tensor | None = None,
    ) -> None:
        self.encoder: Any = encoder
        self.data, self._adus = data, adus
        self.encoding: Encoding | None = None
        self.blocks: dict[str, Tensor] = {}
        if isinstance(encoder, DebateEncoder) and not has_own_forward(encoder):
            # A subclass's own encode may read the vectors of any ADUs.
            is_usual = type(encoder).encode is DebateEncoder.encode
            only: dict[str, Any] = {"adus": adus} if is_usual else {}
            self.encoding = encoder.encode(data, blocks=blocks, **only)
            self.vectors: Mapping[str, Tensor] = self.encoding.vectors
            self.blocks = self.encoding.blocks
        else:
            self.vectors = _forward(encoder, data)
            if blocks and isinstance(encoder, DebateEncoder):
                self.blocks = encoder.encode(data, blocks=blocks).blocks

    def of(self, node: str) -> Tensor:
        """The vectors of one node type."""
        z, count = self.vectors.get(node), self.data[node].num_nodes
        if not isinstance(z, Tensor) or z.dim() != 2 or len(z) != count:
            given = "nothing" if z is None else f"the shape {list(getattr(z, 'shape', ()))}"
            raise DebateGraphError(
                f"{type(self.encoder).__name__} gives {given} for {node!r}, where a tensor "
                f"[{count}, channels] is needed"
            )
        return z

    def wanted_adus(self) -> Tensor:
        """The vectors of the ``adus`` that were asked for."""
        if self.encoding and self.encoding.inputs.wanted_adus is self._adus:
            return self.encoding.adu
        return self.of("adu")[self._adus]

    def pooled(self, items: Level) -> Tensor:
        """A vector for each item."""
        self.of(items.node)
        return items.vectors(self.vectors)

    def author_vectors(self, items: Level) -> Columns:
        """The items' learned vectors, if they are authors and the encoder has any."""
        if isinstance(items, AuthorLevel) and (authors := authors_of(self.encoder)):
            return {"author vector": items.pool(authors.of_comments(items.data))}
        return {}

    def network_inputs(self, items: Level) -> list[Tensor]:
        """The parts that a network head reads: text, argument graph and context, or else one vector.

        An author's learned vector is a part too.
        """
        if self.encoding:
            parts = self.encoder.readout.head_inputs(self.encoding, items.node)
            first, *others = map(items.pool, parts)
        else:
            first, others = self.pooled(items), []
        meaning = self.inputs.adus["text"] if items.node == "adu" else first
        others += [AUTHOR_SCALE * x.to(first) for x in self.author_vectors(items).values()]
        parts = [torch.cat([first, items.own_features(meaning).to(first)], dim=1), *others]
        return [part.float() for part in parts]

    def linear_inputs(self, items: Level, vectors: bool) -> Columns:
        """The groups of columns that a linear head reads: the inputs, and perhaps the ``vectors``."""
        groups = items.pool_inputs(self.inputs, self.of(items.node) if vectors else None)
        return {name: x.float() for name, x in groups.items()} | self.author_vectors(items)

    @cached_property
    def inputs(self) -> NodeInputs:
        """The features of comments, of their parents and of ADUs, by group."""
        return self.encoding.inputs.by_group() if self.encoding else input_groups(self.data)


def has_own_forward(encoder: nn.Module) -> bool:
    """Whether calling it may give anything but what :meth:`DebateEncoder.encode` gives."""
    forward = getattr(encoder.forward, "__func__", None)
    hooked = bool(encoder._forward_hooks or encoder._forward_pre_hooks)
    return hooked or forward is not DebateEncoder.forward


def is_causal(encoder: nn.Module) -> bool:
    """Whether a comment's vector is known to need no more of its thread than its ancestors."""
    return (
        isinstance(encoder, DebateEncoder)
        and encoder.settings.causal
        and not has_own_forward(encoder)
    )


def block_names(encoder: nn.Module) -> tuple[str, ...]:
    """The projection heads that it has."""
    return encoder.readout.block_names if isinstance(encoder, DebateEncoder) else ()


def input_groups(data: HeteroData) -> NodeInputs:
    """A graph's features by group. They are one group where a user's transform has taken some away."""
    features = next(iter(Features.of(data)))
    x = {node: data[node].x.float() for node in NODE_TYPES}
    comment, adu = (x[node].shape[1] - sum(features.blocks(node).values()) for node in NODE_TYPES)
    if features.kept or min(comment, adu) < 0 or not set(EDGE_TYPES) <= set(data.edge_types):
        parents = of_parent(x["comment"], comment_parents(data))
        if features.kept and min(comment, adu) >= 0:
            comments, adus = (_by_block(x[node], features.blocks(node)) for node in NODE_TYPES)
            return NodeInputs(comments, parents, adus)
        return NodeInputs({"text": x["comment"]}, parents, {"text": x["adu"]})
    settings = EncoderSettings(weighted=False, extra_features=(comment, adu))
    edges = {edge_type: data[edge_type].edge_index for edge_type in EDGE_TYPES}
    return Inputs.of(x, features, settings, edges=edges).by_group()


def _by_block(x: Tensor, widths: dict[str, int]) -> Columns:
    names = ["text" if name in ("meaning", "mean") else name for name in widths]
    parts = x.split([*widths.values(), x.shape[1] - sum(widths.values())], dim=1)
    return {"text": x[:, :0]} | dict(zip([*names, "extra"], parts, strict=True))


@torch.no_grad()
def untrained_twin(encoder: nn.Module) -> nn.Module:
    """A copy with new random weights, and no author vectors. Call it under a seed.

    A parameter that no ``reset_parameters`` reaches is drawn with the mean and spread that it had.
    """
    twin = copy_of(encoder)
    before = {
        weight: weight.clone() for weight in twin.parameters() if not nn.parameter.is_lazy(weight)
    }
    for weight in before:
        weight.fill_(torch.nan)
    reset(twin)
    if participants := participant_encoder(twin):
        participants.authors = None
    for weight, old in before.items():
        if weight.isnan().any():
            weight.normal_(float(old.mean()), float(old.std(correction=0)))
    mark_untrained(twin)
    return twin


def _forward(encoder: nn.Module, data: HeteroData) -> Mapping[str, Tensor]:
    """``forward(data)``; or ``forward(x_dict, edge_index_dict)``, as ``to_hetero`` writes it."""
    module = getattr(encoder, "_orig_mod", encoder)  # inside torch.compile
    parameters = signature(module.forward).parameters
    required = [
        p for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    if isinstance(module, BasicGNN):
        raise DebateGraphError(
            f"{type(module).__name__} is for one node type; convert it with "
            "to_hetero(module, dataset.metadata())"
        )
    takes_dicts = len(required) > 1 or next(iter(parameters), None) in ("x_dict", "x", "args_dict")
    # The module may assign to its graph, which objectives and heads read too.
    vectors: Any = (
        encoder(data.x_dict, data.edge_index_dict) if takes_dicts else encoder(copy(data))
    )
    if not isinstance(vectors, Mapping):
        raise DebateGraphError(
            f"{type(encoder).__name__} gives a {type(vectors).__name__}; an encoder gives a dict "
            'with a tensor for each node type, such as {"comment": z}'
        )
    return vectors
