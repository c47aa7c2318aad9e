"""The debate encoder."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.errors import DebateGraphError
from debategraph.graph.schema import ATTACKED_BY, METADATA, SUPPORTED_BY, Features
from debategraph.graph.visibility import Visible, visible
from debategraph.models.argument_pools import ArgumentPools
from debategraph.models.span_encoders import LSTMMinusSpans, PooledSpans
from debategraph.nn.metapath_conv import MetaPathConv, PathAttention
from debategraph.nn.standardise import Standardise
from debategraph.nn.trees import TreeLSTM
from debategraph.settings import EncoderSettings
from debategraph.storage import MODEL, staged_folder
from debategraph.weights import load_weights, save_tensors


@dataclass
class Encoding:
    """The vectors, the parts that they are made of, and the attention behind them.

    Attributes:
        spans: each node's vector from its text alone, by node type.
        info: each comment's info scores, standardised.
        argument: each comment's pools of the argument graph.
        context: what each comment received from its ancestors.
        owner: the comment of each ADU.
        adu_weights: each ADU's weight in its comment's pool.
    """

    comment: Tensor
    adu: Tensor
    spans: dict[str, Tensor]
    info: Tensor
    argument: Tensor
    context: Tensor
    owner: Tensor
    adu_weights: Tensor
    paths: list[PathAttention]


class DebateEncoder(nn.Module):
    """The encoder of "Contrastive Debate Representation", over whole batches of threads.

    Span vectors, a meta-path convolution, three attention pools for each comment, then an LSTM
    from the root down. A comment's vector is ``[context, pools, info scores, span]``.

    Args:
        features: of the graphs that it will read, as ``DebateDataset.features`` gives them.
    """

    def __init__(self, features: Features, settings: EncoderSettings | None = None) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        self.features = replace(features, tokens=settings.span_encoder == "lstm-minus")
        self.check(features)
        self.spans = (LSTMMinusSpans if self.features.tokens else PooledSpans)(features, settings)
        self.info = Standardise(len(features.info))
        self.conv = MetaPathConv(
            self.spans.channels,
            settings.hidden,
            METADATA,
            settings.adu_paths + settings.comment_paths,
            settings.heads,
            settings.head_size,
            settings.dropout,
            settings.max_neighbours,
        )
        self.pools = ArgumentPools(self.spans.channels, settings.hidden)
        self.carries = any(path[-1][2] == "comment" for path in self.conv.paths)
        integrated = self.pools.channels + len(features.info) + self.spans.channels
        self.context = (
            TreeLSTM(integrated, settings.context_size) if settings.context_size else None
        )
        self.out_channels = settings.context_size + settings.hidden * self.carries + integrated

    def part_sizes(self, node: str) -> tuple[int, int, int]:
        """Of a node's text, argument-graph and context parts, which a head reads."""
        context = self.settings.context_size + self.settings.hidden * self.carries
        if node == "adu":
            return self.spans.channels, self.settings.hidden, context
        return self.spans.channels + len(self.features.info), self.pools.channels, context

    def fit_inputs(self, data: HeteroData) -> None:
        """Fix the scaling of the inputs on a batch of training graphs, once, before training."""
        self.spans.fit(data)
        self.info.fit(data["comment"].info)

    def forward(self, data: HeteroData) -> dict[str, Tensor]:
        """``{"comment": [comments, out_channels], "adu": [ADUs, hidden]}`` for a graph or a batch."""
        encoding = self.encode(data)
        return {"comment": encoding.comment, "adu": encoding.adu}

    def encode(self, data: HeteroData) -> Encoding:
        """The result of ``forward``, with its parts and its attention weights."""
        for features in Features.of(data):
            self.check(features)
        graph = visible(data, self.settings.causal)
        spans = self.spans(data, graph.owner)
        nodes, paths = self.conv.with_attention(spans, self._messages(graph), {"adu": graph.owner})
        argument, weights = self.pools(spans["comment"], nodes["adu"], data["adu"].is_title, graph)
        info = self.info(data["comment"].info)
        integrated = torch.cat([argument, info, spans["comment"]], dim=1)
        above = [self.context(integrated, graph.parent)] if self.context else []
        context = torch.cat([integrated[:, :0], *above, *[nodes["comment"]] * self.carries], dim=1)
        comment = torch.cat([context, integrated], dim=1)
        return Encoding(
            comment, nodes["adu"], spans, info, argument, context, graph.owner, weights, paths
        )

    def _messages(self, graph: Visible) -> dict[Any, Tensor]:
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
        with staged_folder(folder, overwrite) as stage:
            self.write(stage)

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging."""
        config = {"features": self.features, "encoder": self.settings}
        MODEL.write(folder, msgspec.to_builtins(config))
        save_tensors(self.state_dict(), folder / "model.safetensors")

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> Self:
        """A saved encoder, in eval mode."""
        folder = Path(folder)
        config = MODEL.read(folder)
        encoder = cls(
            msgspec.convert(config["features"], Features),
            msgspec.convert(config["encoder"], EncoderSettings),
        )
        load_weights(encoder, folder / "model.safetensors")
        return encoder.eval()
