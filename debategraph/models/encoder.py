"""The debate encoder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import msgspec
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.errors import DebateGraphError
from debategraph.graph.features import Features
from debategraph.graph.rereading import Rereader, must_reread
from debategraph.graph.schema import ATTACKED_BY, METADATA, SUPPORTED_BY
from debategraph.graph.visibility import Visible, visible
from debategraph.legacy.settings import RELEASED
from debategraph.models import blocks
from debategraph.models.argument_pools import ArgumentPools
from debategraph.models.settings import EncoderSettings
from debategraph.models.span_encoders import LSTMMinusSpans, PooledSpans
from debategraph.nn.hetero_encoder import HeteroEncoder
from debategraph.nn.metapath_conv import PathAttention
from debategraph.nn.metapaths import EdgeType, resolve_path
from debategraph.nn.standardise import Standardise
from debategraph.nn.trees import TreeLSTM
from debategraph.outputs import staged_folder
from debategraph.storage import BUNDLED, MODEL
from debategraph.weights import load_weights, save_tensors

Edges = Mapping[EdgeType, Tensor]
_BUNDLED = {"bundled": "encoder", RELEASED: "encoder-1"}


@dataclass
class _Config:
    features: Features
    encoder: EncoderSettings


@dataclass
class Encoding:
    """The vectors, the parts that they are made of, and the attention behind them.

    Attributes:
        spans: each node's vector from its text alone, by node type.
        info, argument, context: each comment's standardised info scores, its pools of the
            argument graph, and what it received from its ancestors.
        blocks: the blocks of ``comment`` by name, if the encoder has them.
        owner, adu_weights: each ADU's comment, and its weight in that comment's pool.
        paths: the attention along each meta-path.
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


class DebateEncoder(nn.Module):
    """The encoder of "Contrastive Debate Representation", over whole batches of threads.

    Span vectors, a meta-path convolution, three attention pools for each comment, then an LSTM
    from the root down. A comment's vector is ``[context, pools, info scores, span]`` or, with
    ``settings.blocks``, the blocks of :mod:`debategraph.models.blocks`.

    Args:
        features: of the graphs that it will read, as ``DebateDataset.features`` gives them.
    """

    def __init__(self, features: Features, settings: EncoderSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        self.features = replace(features, tokens=settings.span_encoder == "lstm-minus")
        self.check(features)
        self._reread = Rereader(self.features)
        self.spans = (LSTMMinusSpans if self.features.tokens else PooledSpans)(features, settings)
        self.info = Standardise(len(features.info))
        paths = settings.adu_paths + settings.comment_paths
        self.conv = HeteroEncoder(
            self.spans.channels,
            settings.hidden,
            METADATA,
            settings.conv,
            settings.heads,
            metapaths=paths,
            head_channels=settings.head_size,
            dropout=settings.dropout,
            max_neighbours=settings.max_neighbours,
        )
        self.pools = ArgumentPools(self.spans.channels, settings.hidden)
        ends = {resolve_path(path, METADATA[1])[-1][2] for path in paths}
        self.carries = settings.tree and "comment" in ends
        text, argument, context = self.part_sizes("comment")
        units = settings.context_size * settings.tree
        self.context = TreeLSTM(text + argument, units) if units else None
        self.out_channels = context + argument + text
        self.blocks = (
            blocks.Blocks(features, settings, self.out_channels) if settings.blocks else None
        )
        if self.blocks:
            self.out_channels = sum(blocks.SIZES.values())

    def part_sizes(self, node: str) -> tuple[int, int, int]:
        """Of a node's text, argument-graph and context parts, which a head reads."""
        settings = self.settings
        context = settings.context_size * settings.tree + settings.hidden * self.carries
        if node == "adu":
            return self.spans.channels, settings.hidden, context
        return (
            self.spans.channels + len(self.features.info),
            self.pools.channels * settings.adus,
            context,
        )

    @torch.no_grad()
    def fit_inputs(self, data: HeteroData) -> None:
        """Fix the scaling of the inputs on a batch of training graphs, once, before training."""
        parts = self.features.parts(data.x_dict)
        self.spans.fit(parts, data)
        self.info.fit(parts.info)
        if self.blocks:
            self.blocks.fit(
                data.x_dict, visible(data.x_dict, data.edge_index_dict, self.settings.causal)
            )

    def forward(
        self, data: HeteroData | Mapping[str, Tensor], edge_index_dict: Edges | None = None
    ) -> dict[str, Tensor]:
        """``{"comment": [comments, out_channels], "adu": [ADUs, hidden]}``.

        Takes a graph or a batch; or ``x_dict`` and ``edge_index_dict``, like any PyG module.
        """
        encoding = self.encode(data, edge_index_dict)
        return {"comment": encoding.comment, "adu": encoding.adu}

    def encode(
        self, data: HeteroData | Mapping[str, Tensor], edge_index_dict: Edges | None = None
    ) -> Encoding:
        """The result of ``forward``, with its parts and its attention weights."""
        whole = data if isinstance(data, HeteroData) else None
        if whole is not None and any(must_reread(self.features, own) for own in Features.of(whole)):
            whole = self._reread(whole)
        x = dict(data if whole is None else whole.x_dict)
        edges = edge_index_dict if whole is None else whole.edge_index_dict
        parts, graph = self.features.parts(x), visible(x, edges or {}, self.settings.causal)

        spans, info = self.spans(parts, whole, graph.owner), self.info(parts.info)
        nodes, paths = self.conv.with_attention(spans, self._messages(graph), {"adu": graph.owner})
        argument, weights = self.pools(spans["comment"], nodes["adu"], parts.is_title, graph)
        argument = argument if self.settings.adus else argument[:, :0]
        integrated = torch.cat([argument, info, spans["comment"]], dim=1)
        above = [self.context(integrated, graph.parent)] if self.context else []
        context = torch.cat([integrated[:, :0], *above, *[nodes["comment"]] * self.carries], dim=1)
        comment = torch.cat([context, integrated], dim=1)
        made = self.blocks(x, info, comment, graph) if self.blocks else {}
        comment = blocks.joined(made) if made else comment
        return Encoding(
            comment, nodes["adu"], spans, info, argument, context, made, graph.owner, weights, paths
        )

    def _messages(self, graph: Visible) -> Edges:
        if self.settings.inner_reverse:
            return graph.edges
        reverse = (ATTACKED_BY, SUPPORTED_BY)
        return graph.edges | {e: graph.edges[e][:, ~graph.is_inner(e)] for e in reverse}

    def check(self, features: Features, graphs: str = "the graphs") -> None:
        """Refuse graphs whose numbers mean something else than those of the training graphs."""
        if differences := self.features.differences(features):
            raise DebateGraphError(
                f"{graphs}: built with other features than the model's: {'; '.join(differences)}"
            )

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write ``config.json`` and ``model.safetensors``."""
        with staged_folder(folder, overwrite, MODEL.files) as stage:
            self.write(stage)

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        MODEL.write(folder, msgspec.to_builtins(_Config(self.features, self.settings)))
        save_tensors(self.state_dict(), folder / "model.safetensors")

    @classmethod
    def from_pretrained(cls, folder: str | Path = "bundled") -> Self:
        """A saved encoder in eval mode. ``bundled-1`` is the one that the first release bundled."""
        folder = BUNDLED / _BUNDLED[str(folder)] if str(folder) in _BUNDLED else Path(folder)
        config = MODEL.read_as(folder, _Config)
        encoder = cls(config.features, config.encoder)
        load_weights(encoder, folder / "model.safetensors")
        return encoder.eval()

    @classmethod
    def bundled_for(cls, features: Features) -> str | None:
        """The name of the bundled encoder that reads graphs with these features as they are."""
        configs = ((name, MODEL.read_as(BUNDLED / own, _Config)) for name, own in _BUNDLED.items())
        return next((name for name, own in configs if not own.features.differences(features)), None)
