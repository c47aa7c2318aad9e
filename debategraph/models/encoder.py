"""The debate encoder."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.explain.algorithm.utils import clear_masks

from debategraph._stored.blocks import LegacyBlocks, joined
from debategraph.data.augment import without_hidden_reading
from debategraph.data.causal import Visible, visible
from debategraph.data.dataset import REBUILD
from debategraph.data.features import Features
from debategraph.data.schema import (
    ATTACKED_BY,
    EDGE_TYPES,
    NODE_TYPES,
    PAIR,
    RELATIONS,
    REPLIED_BY,
    REPLIES_TO,
    REVERSE,
    SUPPORTED_BY,
)
from debategraph.errors import DebateGraphError
from debategraph.models.argument_pools import ArgumentPools
from debategraph.models.blocks import Blocks
from debategraph.models.folders import BUNDLED_MODELS, ModelConfig, model_folder
from debategraph.models.inputs import COUNTS, Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.models.span_encoders import LSTMMinusSpans, PlainColumns, PooledSpans
from debategraph.nn.edge_masks import EdgeMasks
from debategraph.nn.hetero_encoder import HeteroEncoder
from debategraph.nn.metapath_conv import PathAttention
from debategraph.nn.metapaths import Edges, EdgeType, Nodes, resolve_path
from debategraph.nn.standardise import Standardise
from debategraph.nn.trees import TreeLSTM
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.storage.weights import load_weights, save_tensors


@dataclass
class Encoding:
    """The vectors, the parts that they are made of, and the attention behind them.

    Attributes:
        spans, nodes: each node's vector before and after the convolution, by node type.
        info, argument, context: each comment's standardised info scores, its pools of the
            argument graph, and what it received from its ancestors.
        blocks: each comment's projections by name, if the encoder has them.
        owner, adu_weights: each ADU's comment, and its weight in that comment's pool.
        paths: the attention along each meta-path.
        views: the default embedding from the text alone, and with the argument graph.
    """

    comment: Tensor
    adu: Tensor
    spans: dict[str, Tensor]
    info: Tensor
    argument: Tensor
    context: Tensor
    blocks: dict[str, Tensor]
    owner: Tensor
    adu_weights: Tensor
    paths: list[PathAttention]
    nodes: dict[str, Tensor]
    inputs: Inputs
    views: list[Tensor] = field(default_factory=list)

    @property
    def parts(self) -> list[Tensor]:
        """The trunk's text, argument-graph and context parts of each comment."""
        return [torch.cat([self.spans["comment"], self.info], 1), self.argument, self.context]


class DebateEncoder(nn.Module):
    """The encoder of "Contrastive Debate Representation", over whole batches of threads.

    Its trunk is span vectors, a convolution, three pools for each comment, and an LSTM from the
    root down. A comment's vector is ``[context, pools, info scores, span]`` or, with
    ``settings.blocks``, the default embedding of :mod:`debategraph.models.blocks`.

    Args:
        features: of the graphs that it will read, as ``DebateDataset.features`` gives them.
        conv: your own ``conv(x_dict, edge_index_dict)``, from and to ``settings.hidden`` channels.
        pool: your own ``pool(items, index, dim_size=)`` of those channels, like PyG's aggregations.
    """

    count_names = COUNTS

    def __init__(
        self,
        features: Features,
        settings: EncoderSettings | None = None,
        *,
        conv: nn.Module | None = None,
        pool: nn.Module | None = None,
        _legacy: bool = False,
    ) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        self.features = replace(features, tokens=settings.span_encoder == "lstm-minus")
        self.check(features)
        given = {"conv": conv, "pool": pool}
        self.own_modules = {k: type(v).__name__ for k, v in given.items() if v is not None}
        if not all(isinstance(own, nn.Module | None) for own in given.values()):
            raise DebateGraphError(
                "conv and pool are modules, such as HeteroConv and MeanAggregation"
            )
        self.fitted = False  # whether the scaling of the inputs is fixed
        self.folder: Path | None = None  # that it was loaded from
        self.trained_on = TrainingRecord()
        self.edge_types = [*EDGE_TYPES, *settings.extra_edges]
        self.masks = EdgeMasks(self.edge_types)
        self.backbone: Any = None
        self.spans = (LSTMMinusSpans if self.features.tokens else PooledSpans)(features, settings)
        self.plain = PlainColumns(settings, self.spans.channels, settings.blocks and not _legacy)
        self.info = Standardise(len(features.info))
        self.conv = HeteroEncoder(
            self.spans.channels,
            settings.hidden,
            (NODE_TYPES, self.edge_types),
            settings.conv if conv is None else conv,
            settings.heads,
            settings.layers,
            **settings.path_options(conv is None and settings.conv == "metapath"),
        )
        self.pools = ArgumentPools(self.spans.channels, settings.hidden, settings.typed, pool)
        ends = {resolve_path(path, self.edge_types)[-1][2] for path in settings.paths}
        self.carries = "comment" in ends and (settings.tree or bool(settings.extra_edges))
        text, argument, _ = sizes = self.part_sizes("comment")
        units = settings.context_size * settings.tree
        self.context = TreeLSTM(text + argument, units) if units else None
        self.blocks: Blocks | LegacyBlocks | None = None
        if settings.blocks and _legacy:
            shape = features.dim, features.info, sum(sizes), settings.dropout, settings.tree
            self.blocks = LegacyBlocks(*shape)
        elif settings.blocks:
            self.blocks = Blocks(features, settings, sizes)
        self.out_channels = self.blocks.out_channels if self.blocks else sum(sizes)

    def part_sizes(self, node: str) -> tuple[int, int, int]:
        """Of a node's text, argument-graph and context parts in the trunk."""
        settings = self.settings
        context = settings.context_size * settings.tree + settings.hidden * self.carries
        if node == "adu":
            return self.spans.channels, settings.hidden, context
        return (
            self.spans.channels + len(self.features.info),
            self.pools.channels * settings.adus,
            context,
        )

    def attach_backbone(self) -> Self:
        """From now on read the graphs' text with a backbone that trains and saves with the encoder."""
        from debategraph.models.live_backbone import LiveBackbone  # it imports transformers

        self.backbone = self.backbone or LiveBackbone(self.features).to(self.info.mean.device)
        return self

    @torch.no_grad()
    def fit_inputs(self, data: HeteroData) -> None:
        """Fix the scaling of the inputs on a batch of training graphs, once, before training."""
        inputs = self._inputs(data.x_dict, data.edge_index_dict, None)
        self.fitted = True
        self.trained_on |= TrainingRecord.unrecorded("model")  # the caller's own loop follows
        self.spans.fit(inputs.parts, data)
        self.plain.fit(inputs)
        self.info.fit(inputs.parts.info)
        if self.blocks:
            self.blocks.fit(inputs)
        if self.own_modules:  # lazy ones learn their sizes
            self._encode(inputs, data)

    def forward(
        self,
        data: HeteroData | Nodes,
        edge_index_dict: Edges | None = None,
        edge_weight_dict: Edges | None = None,
    ) -> dict[str, Tensor]:
        """``{"comment": [comments, out_channels], "adu": [ADUs, ...]}``.

        Takes a graph or a batch; or, like any PyG module, its ``x_dict``, ``edge_index_dict`` and,
        for a ``weighted`` encoder, ``confidence_dict``.
        """
        encoding = self.encode(data, edge_index_dict, edge_weight_dict)
        return {"comment": encoding.comment, "adu": encoding.adu}

    def encode(
        self,
        data: HeteroData | Nodes,
        edge_index_dict: Edges | None = None,
        edge_weight_dict: Edges | None = None,
    ) -> Encoding:
        """The result of ``forward``, with its parts and its attention weights."""
        if isinstance(data, HeteroData):
            data = self.read(data)
            sure = data.collect("confidence", allow_empty=True) if self.settings.weighted else {}
            sure.update(edge_weight_dict or {})
            return self._encode(self._inputs(data.x_dict, data.edge_index_dict, sure), data)
        if self.backbone:
            raise DebateGraphError(
                "this encoder reads the text, which x_dict lacks; pass the graph"
            )
        if self.settings.weighted and edge_weight_dict is None:
            warnings.warn(
                "every relation counts as certain; pass data.confidence_dict too, or the graph",
                stacklevel=2,
            )
        return self._encode(self._inputs(data, edge_index_dict or {}, edge_weight_dict), None)

    def read(self, data: HeteroData) -> HeteroData:
        """Check a graph's features and, if a backbone is attached, compute them anew with it."""
        for features in Features.of(data):
            self.check(features)
        return without_hidden_reading(self.backbone(data)) if self.backbone else data

    def _inputs(self, x: Nodes, edges: Edges, confidence: Edges | None) -> Inputs:
        settings, known = self.settings, {e[1] for e in (*self.edge_types, PAIR)}
        if unread := [e for e in edges if e[1].removeprefix("rev_") not in known]:
            warnings.warn(f"the encoder ignores {unread}; name them in extra_edges", stacklevel=3)
        x = {node: x[node].to(self.info.mean.dtype) for node in NODE_TYPES}
        none = edges.get(REPLIES_TO, torch.zeros(2, 0))[:, :0]
        edges = dict.fromkeys(settings.extra_edges, none) | dict(edges)
        if masks := self.masks(edges):
            clear_masks(self.conv)  # the user's layers get other edges than those that were masked
        # An encoder of the first release reads each edge type as it finds it.
        strict = settings.weighted or isinstance(self.blocks, Blocks)
        if strict:
            edges, confidence, masks = map(_mirrored, (edges, confidence or {}, masks))
        graph = visible(x, edges, settings.causal, confidence, masks, self.edge_types)
        of_adus = [e for e in graph.edges if e[0] == "adu" and (strict or e[2] == "comment")]
        unused = [
            *of_adus * (not settings.adus),
            *[REPLIES_TO, REPLIED_BY] * (strict and not settings.tree),
        ]
        graph = graph.only({e: torch.zeros_like(graph.masks[e], dtype=torch.bool) for e in unused})
        return Inputs.of(x, graph, self.features, settings)

    def _encode(self, inputs: Inputs, data: HeteroData | None) -> Encoding:
        graph = inputs.graph
        spans = self.plain(self.spans(inputs.parts, data, graph.owner), inputs)
        info, sent = self.info(inputs.parts.info), self._messages(graph)
        groups = {"adu": graph.owner + 1}
        nodes, paths = self.conv.with_attention(spans, sent.edges, groups, sent.weights)
        if odd := {own.shape[1] for own in nodes.values()} - {self.settings.hidden}:
            raise DebateGraphError(f"conv gives {odd.pop()} channels, not {self.settings.hidden}")
        argument, weights = self.pools(spans["comment"], nodes["adu"], inputs.parts.is_title, graph)
        argument = argument if self.settings.adus else argument[:, :0]
        integrated = torch.cat([argument, info, spans["comment"]], dim=1)
        above = [self.context(integrated, graph.parent, _reaching(graph))] if self.context else []
        context = torch.cat([integrated[:, :0], *above, *[nodes["comment"]] * self.carries], dim=1)
        trunk = torch.cat([context, integrated], dim=1)
        found = Encoding(
            trunk,
            nodes["adu"],
            spans,
            info,
            argument,
            context,
            {},
            graph.owner,
            weights,
            paths,
            nodes,
            inputs,
        )
        if isinstance(self.blocks, LegacyBlocks):
            made = self.blocks(inputs, info, trunk)
            return replace(found, comment=joined(made), blocks=made)
        if self.blocks:
            return replace(found, **vars(self.blocks(inputs, found.parts, nodes["adu"])))
        return found

    def _messages(self, graph: Visible) -> Visible:
        if self.settings.inner_reverse:
            return graph
        return graph.only({e: ~graph.is_inner(e) for e in (ATTACKED_BY, SUPPORTED_BY)})

    def check(self, features: Features, graphs: str = "the graphs") -> None:
        """Refuse graphs whose numbers mean something else than those of the training graphs."""
        if differences := self.features.differences(features):
            raise DebateGraphError(
                f"{graphs}: built with other features than the model's: {'; '.join(differences)}. "
                f"{REBUILD}"
            )

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the config, the weights, and the record of what it was trained on."""
        with staged_folder(folder, MODEL, overwrite) as stage:
            self.write(stage)

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        legacy, live = isinstance(self.blocks, LegacyBlocks), bool(self.backbone)
        ModelConfig(self.features, self.settings, legacy, live, self.own_modules).write(folder)
        self.trained_on.write(folder)
        save_tensors(self.state_dict(), folder / "model.safetensors")

    @classmethod
    def from_pretrained(cls, folder: str | Path = "bundled", **modules: Any) -> Self:
        """An encoder in eval mode, from a folder, the Hugging Face hub, ``bundled`` or ``bundled-1``.

        A folder holds no code. If the encoder had your own ``conv`` or ``pool``, pass a new one
        of the same shape, and it gets the saved weights.
        """
        config = ModelConfig.read(folder := model_folder(folder))
        config.check_modules(folder, modules)
        legacy: Mapping[str, Any] = (
            {"_legacy": True} if config.legacy and config.encoder.blocks else {}
        )
        encoder = cls(config.features, config.encoder, **modules, **legacy)
        load_weights(
            encoder.attach_backbone() if config.backbone else encoder, folder / "model.safetensors"
        )
        encoder.fitted, encoder.folder = True, folder
        encoder.trained_on = TrainingRecord.read(folder, "model")
        return encoder.eval()

    @classmethod
    def bundled_for(cls, features: Features) -> str | None:
        """The name of the bundled encoder that reads graphs with these features as they are."""
        known = ((name, ModelConfig.read(model_folder(name)).features) for name in BUNDLED_MODELS)
        return next((name for name, own in known if not own.differences(features)), None)


def _mirrored(values: Edges) -> dict[EdgeType, Tensor]:
    """A relation's reverse follows it, so that to delete or change the one is to change both."""
    reverse = {
        REVERSE[e]: v.flip(0) if v.dim() > 1 else v for e, v in values.items() if e in RELATIONS
    }
    return {**values, **reverse}


def _reaching(graph: Visible) -> Tensor | None:
    """An explainer's mask on the edge from each comment's parent."""
    if not (mask := graph.masks[REPLIED_BY]).requires_grad and mask.eq(1).all():
        return None
    return mask.new_ones(len(graph.parent)).index_put((graph.edges[REPLIED_BY][1],), mask)
