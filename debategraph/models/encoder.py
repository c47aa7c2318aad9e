"""The debate encoder: a graph of comments and ADUs to a vector for each of them."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.explain.algorithm.utils import clear_masks

from debategraph.data.augment import without_hidden_reading, without_proposition
from debategraph.data.causal import CausalGraph, causal_graph
from debategraph.data.features import Features, Proposition
from debategraph.data.schema import (
    ATTACKED_BY,
    EDGE_TYPES,
    PAIR,
    RELATIONS,
    REPLIED_BY,
    REPLIES_TO,
    REVERSE,
    SUPPORTED_BY,
)
from debategraph.data.store import REBUILD
from debategraph.errors import DebateGraphError
from debategraph.models.argument_pools import ArgumentPools
from debategraph.models.blocks import Blocks
from debategraph.models.folders import BUNDLED_MODEL, ModelConfig, model_folder
from debategraph.models.inputs import COUNTS, Inputs
from debategraph.models.participants import ParticipantEncoder
from debategraph.models.settings import EncoderSettings
from debategraph.models.span_encoders import DirectionMap, LSTMMinusSpans, PlainColumns, PooledSpans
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
from debategraph.text.settings import BackboneSettings

# The weights that a user's own module takes the place of.
_REPLACED = {"conv": ["conv."], "pool": ["pools.adus.", "pools.inner.", "pools.inter."]}
# So that a checkpoint which holds what an encoder is made from opens with the default torch.load.
torch.serialization.add_safe_globals([Features, Proposition, BackboneSettings, EncoderSettings])


@dataclass
class Encoding:
    """What :meth:`DebateEncoder.encode` gives: the vectors, their parts, and the attention behind them.

    Attributes:
        comment: ``[comments, out_channels]``, the comments' vectors.
        adu: ``[adus, channels]``, the ADUs' vectors.
        spans: By node type, each node's vector before the convolution.
        info: ``[comments, scores]``, the standardised info scores.
        argument: ``[comments, channels]``, each comment's three pools of the argument graph.
        context: ``[comments, channels]``, what each comment received from its ancestors.
        blocks: By name, the projections ``[comments, size]``, if the encoder has them.
        owner: ``[adus]``, the comment of each ADU.
        adu_weights: ``[adus]``, the weight of each ADU in its comment's pool.
        paths: The attention along each meta-path.
        nodes: By node type, each node's vector ``[nodes, hidden]`` after the convolution.
        inputs: The features and the edges that the encoder read.
        views: The default embedding from the text alone, and from the text and the argument graph.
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
        """The body's text, argument-graph and context parts of each comment."""
        return [torch.cat([self.spans["comment"], self.info], 1), self.argument, self.context]

    @property
    def path_counts(self) -> dict[str, int]:
        """How many pairs of nodes each meta-path joins, by names such as ``Attack, Support``."""
        return {", ".join(e[1] for e in p.path): p.edge_index.shape[1] for p in self.paths}


class DebateEncoder(nn.Module):
    """A heterogeneous graph network that gives every comment and ADU of a thread a vector.

    It is the encoder of "Contrastive Debate Representation", over whole batches of threads. Its body
    is a vector for each span of text, a meta-path convolution, three attention pools for each
    comment, and an LSTM from the root down. A comment's vector is ``[context, pools, info scores,
    span]`` or, with ``settings.blocks``, the default embedding that the bundled model gives. It
    depends on the comment and its ancestors alone, unless ``settings.causal`` is off.

    The encoder works on the features that ``build`` stored, and refuses graphs with other features.

    Args:
        features: Those of the graphs that it will encode: ``DebateDataset.features``.
        settings: Its architecture. The default is that of the ``plain`` preset, which suits any loss.
        conv: Your own ``conv(x_dict, edge_index_dict)``, from and to ``settings.hidden`` channels.
        pool: Your own ``pool(items, index, dim_size=)`` of those channels, like PyG's aggregations.

    Attributes:
        count_names: The names of the columns of the ``counts`` block.
        participants: With ``settings.blocks``, the :class:`ParticipantEncoder` that is trained and
            saved with it. Otherwise None, as in a model that was stored without one.

    Example:
        >>> data = dg.DebateDataset("graphs").thread("demo1")
        >>> encoder = dg.DebateEncoder.from_pretrained("bundled")
        >>> encoder(data)["comment"].shape
        torch.Size([12, 227])
    """

    count_names = COUNTS

    def __init__(
        self,
        features: Features,
        settings: EncoderSettings | None = None,
        *,
        conv: nn.Module | None = None,
        pool: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings = settings or EncoderSettings()
        self.features = replace(features, tokens=settings.span_encoder == "lstm-minus")
        self.check(features)
        modules = {"conv": conv, "pool": pool}
        if not all(isinstance(module, nn.Module | None) for module in modules.values()):
            raise DebateGraphError(
                "conv and pool are modules, such as HeteroConv and MeanAggregation"
            )
        self.own_modules = {k: type(v).__name__ for k, v in modules.items() if v is not None}
        self.fitted = False  # whether the scaling of the inputs is fixed
        self.folder: Path | None = None  # that it was loaded from
        self.trained_on = TrainingRecord()
        self.edge_types = [*EDGE_TYPES, *settings.extra_edges]
        self.masks = EdgeMasks(self.edge_types)
        self.backbone: Any = None
        self.spans = (LSTMMinusSpans if self.features.tokens else PooledSpans)(features, settings)
        self.plain = PlainColumns(settings, self.spans.channels, settings.blocks)
        self.direction: DirectionMap | None = None
        if features.proposition:
            self.direction = DirectionMap(features.proposition, self.spans.channels)
        self.info = Standardise(len(features.info))
        self.conv = HeteroEncoder(
            self.spans.channels,
            settings.hidden,
            (settings.node_types, self.edge_types),
            settings.conv if conv is None else conv,
            settings.heads,
            settings.layers,
            **settings.path_options(conv is None and settings.conv == "metapath"),
        )
        self.pools = ArgumentPools(self.spans.channels, settings.hidden, settings.typed, pool)
        ends = {resolve_path(path, self.edge_types)[-1][2] for path in settings.paths}
        self.has_comment_paths = "comment" in ends and (settings.tree or bool(settings.extra_edges))
        sizes = self.part_sizes("comment")
        self.context = None
        if settings.tree and settings.context_size:
            self.context = TreeLSTM(sizes[0] + sizes[1], settings.context_size)
        self.blocks: Any = Blocks(features, settings, sizes) if settings.blocks else None
        self.participants: ParticipantEncoder | None = None
        if settings.blocks:
            self.attach_participants()

    @property
    def out_channels(self) -> int:
        """The size of a comment's vector."""
        return self.blocks.out_channels if self.blocks else sum(self.part_sizes("comment"))

    @property
    def device(self) -> torch.device:
        """Where its weights are."""
        return self.info.mean.device

    def part_sizes(self, node: str) -> tuple[int, int, int]:
        """Measure the three parts of the encoder's body.

        Args:
            node: ``comment`` or ``adu``.

        Returns:
            The sizes of that node's text, argument-graph and context parts.
        """
        settings = self.settings
        context = settings.context_size if settings.tree else 0
        if self.has_comment_paths:
            context += settings.hidden
        if node == "adu":
            return self.spans.channels, settings.hidden, context
        argument = self.pools.channels if settings.adus else 0
        return self.spans.channels + len(self.features.info), argument, context

    def attach_backbone(self) -> Self:
        """Fine-tune the language model too: from now on, compute the text's features at every call.

        The backbone that built the graphs is loaded, and then trains and saves with the encoder.

        Returns:
            The encoder itself.
        """
        from debategraph.models.live_backbone import LiveBackbone  # it imports transformers

        self.backbone = self.backbone or LiveBackbone(self.features).to(self.device)
        return self

    def attach_participants(self) -> None:
        """Give it a new participant encoder, which reads as much of the graph as it does itself."""
        participants = ParticipantEncoder(self.features.dim, self.settings.tree, self.settings.adus)
        self.participants = participants.to(self.device)

    def adopt_proposition(self, features: Features) -> None:
        """Read the proposition's features of some graphs from now on, if it has read none so far.

        Its vectors stay the same until it is trained.

        Args:
            features: Those of the graphs.
        """
        if features.proposition and not self.features.proposition:
            self.features = replace(self.features, proposition=features.proposition)
            self.direction = DirectionMap(features.proposition, self.spans.channels).to(self.device)

    @torch.no_grad()
    def fit_inputs(self, data: HeteroData) -> None:
        """Fix the scaling of the inputs. Call it once, before you train in a loop of your own.

        Args:
            data: A batch of training graphs. Some thousands of comments are enough.

        Example:
            >>> dataset = dg.DebateDataset("graphs")
            >>> encoder = dg.DebateEncoder(dataset.features)
            >>> encoder.fit_inputs(dataset[0])
            >>> encoder(dataset[1])["comment"].shape[1] == encoder.out_channels
            True
        """
        self.check_trainable()
        data = self._checked(data)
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
        """Encode a graph or a batch of graphs.

        Args:
            data: A graph or a batch; or, as for any PyG module, its ``x_dict``.
            edge_index_dict: With an ``x_dict``, the edges ``[2, edges]`` of each type.
            edge_weight_dict: The weights ``[edges]`` of each type. A ``weighted`` encoder takes a
                graph's own confidences by default; with an ``x_dict``, pass ``data.confidence_dict``.

        Returns:
            ``{"comment": [comments, out_channels], "adu": [adus, channels]}``, and
            ``[nodes, hidden]`` for each node type of your own.
        """
        encoding = self.encode(data, edge_index_dict, edge_weight_dict)
        return encoding.nodes | {"comment": encoding.comment, "adu": encoding.adu}

    def encode(
        self,
        data: HeteroData | Nodes,
        edge_index_dict: Edges | None = None,
        edge_weight_dict: Edges | None = None,
    ) -> Encoding:
        """Encode as ``forward`` does, and keep the parts and the attention weights.

        Args:
            data: A graph or a batch; or, as for any PyG module, its ``x_dict``.
            edge_index_dict: With an ``x_dict``, the edges ``[2, edges]`` of each type.
            edge_weight_dict: The weights ``[edges]`` of each type. A ``weighted`` encoder takes a
                graph's own confidences by default; with an ``x_dict``, pass ``data.confidence_dict``.

        Returns:
            An :class:`Encoding`, with ``comment``, ``adu``, ``blocks``, ``paths`` and more.

        Example:
            >>> data = dg.DebateDataset("graphs").thread("demo1")
            >>> dg.DebateEncoder.from_pretrained().encode(data).blocks["stance"].shape
            torch.Size([12, 256])
        """
        if isinstance(data, HeteroData):
            data = self.read(data)
            weights = data.collect("confidence", allow_empty=True) if self.settings.weighted else {}
            weights.update(edge_weight_dict or {})
            return self._encode(self._inputs(data.x_dict, data.edge_index_dict, weights), data)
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
        """Check a graph's features and, if a backbone is attached, compute them anew with it.

        Args:
            data: A graph or a batch.

        Returns:
            The graph that the layers are given.
        """
        data = self._checked(data)
        return without_hidden_reading(self.backbone(data)) if self.backbone else data

    def _checked(self, data: HeteroData) -> HeteroData:
        for features in Features.of(data):
            self.check(features)
        return data if self.features.proposition else without_proposition(data)

    def _inputs(self, x: Nodes, edges: Edges, confidence: Edges | None) -> Inputs:
        settings = self.settings
        known = {e[1] for e in (*self.edge_types, PAIR)}
        unread = [e for e in edges if e[1].removeprefix("rev_") not in known]
        if unread:
            warnings.warn(f"the encoder ignores {unread}; name them in extra_edges", stacklevel=3)
        if missing := [node for node in settings.node_types if node not in x]:
            raise DebateGraphError(
                f"the graph lacks {missing[0]} nodes; give it the transform that the model trained with"
            )
        x = {node: x[node].to(self.info.mean.dtype) for node in settings.node_types}
        none = edges.get(REPLIES_TO, torch.zeros(2, 0))[:, :0]
        edges = dict.fromkeys(settings.extra_edges, none) | dict(edges)
        masks = self.masks(edges)
        if masks:
            clear_masks(self.conv)  # the user's layers get other edges than those that were masked
        # Without weights or blocks, as in ContraDebate, each edge type is read as it is found.
        mirrors = settings.weighted or settings.blocks
        if mirrors:
            edges, confidence, masks = map(_mirrored, (edges, confidence or {}, masks))
        graph = causal_graph(x, edges, settings.causal, confidence, masks, self.edge_types)
        unused = []
        if not settings.adus:
            unused += [e for e in graph.edges if e[0] == "adu" and (mirrors or e[2] == "comment")]
        if mirrors and not settings.tree:
            unused += [REPLIES_TO, REPLIED_BY]
        graph = graph.only({e: torch.zeros_like(graph.masks[e], dtype=torch.bool) for e in unused})
        return Inputs.of(x, graph, self.features, settings)

    def _encode(self, inputs: Inputs, data: HeteroData | None) -> Encoding:
        graph = inputs.graph
        spans = self.plain(self.spans(inputs.parts, data, graph.owner), inputs)
        if self.direction:
            spans["comment"] = spans["comment"] + self.direction(inputs.parts)
        info = self.info(inputs.parts.info)
        sent = self._messages(graph)
        groups = {"adu": graph.owner + 1}
        nodes, paths = self.conv.with_attention(spans, sent.edges, groups, sent.weights)
        for x in nodes.values():
            if x.shape[1] != self.settings.hidden:
                raise DebateGraphError(
                    f"conv gives {x.shape[1]} channels, not {self.settings.hidden}"
                )
        argument, weights = self.pools(spans["comment"], nodes["adu"], inputs.parts.is_title, graph)
        if not self.settings.adus:
            argument = argument[:, :0]
        integrated = torch.cat([argument, info, spans["comment"]], dim=1)
        context = integrated[:, :0]
        if self.context:
            context = self.context(integrated, graph.parent, _parent_edge_mask(graph))
        if self.has_comment_paths:
            context = torch.cat([context, nodes["comment"]], dim=1)
        encoding = Encoding(
            comment=torch.cat([context, integrated], dim=1),
            adu=nodes["adu"],
            spans=spans,
            info=info,
            argument=argument,
            context=context,
            blocks={},
            owner=graph.owner,
            adu_weights=weights,
            paths=paths,
            nodes=nodes,
            inputs=inputs,
        )
        if self.blocks:
            return replace(encoding, **self.blocks(inputs, encoding.parts, nodes["adu"]))
        return encoding

    def _messages(self, graph: CausalGraph) -> CausalGraph:
        if self.settings.inner_reverse:
            return graph
        return graph.only({e: ~graph.is_inner(e) for e in (ATTACKED_BY, SUPPORTED_BY)})

    def check(self, features: Features, graphs: str = "the graphs") -> None:
        """Refuse graphs whose numbers mean something else than those of the training graphs.

        Args:
            features: Those of the graphs.
            graphs: What the error calls them.
        """
        differences = self.features.differences(features.offered_to(self.features))
        if differences:
            raise DebateGraphError(
                f"{graphs}: built with other features than the model's: {'; '.join(differences)}. "
                f"{REBUILD}"
            )

    def check_trainable(self) -> None:
        """Refuse to train blocks that are only kept so that stored models give their vectors."""
        if self.blocks and not isinstance(self.blocks, Blocks):
            raise DebateGraphError(
                f"{self.folder}: has the blocks of an earlier release, which embed and predict but "
                "cannot be trained further; train a new model, or a head on this one with --freeze"
            )

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the config, the weights, and the record of what it was trained on.

        Args:
            folder: The folder to write.
            overwrite: Whether to replace an earlier model there.
        """
        with staged_folder(folder, MODEL, overwrite) as stage:
            self.write(stage)

    def write(self, folder: Path) -> None:
        """Put the config and the weights into a folder that the caller is staging.

        Args:
            folder: It must exist.
        """
        config = ModelConfig(
            self.features,
            self.settings,
            blocks_version=self.blocks.version if self.blocks else None,
            backbone=self.backbone is not None,
            modules=self.own_modules,
            participants=self.participants is not None,
        )
        config.write(folder)
        self.trained_on.write(folder)
        save_tensors(self.state_dict(), folder / "model.safetensors")

    @classmethod
    def from_pretrained(cls, folder: str | Path = "bundled", **modules: Any) -> Self:
        """Load a saved encoder.

        Args:
            folder: A model's folder, its name on the Hugging Face hub, or ``bundled``.
            **modules: Your own ``conv`` or ``pool``, in the place of the usual one; the rest keeps its
                trained weights. If it was saved with your own, pass new ones of the same shape: a
                folder holds no code, so they are made by you and get the saved weights.

        Returns:
            The encoder, in eval mode.
        """
        folder = model_folder(folder)
        config = ModelConfig.read(folder)
        config.check_modules(folder, modules)
        encoder = cls(config.features, config.encoder, **modules)
        if config.blocks_version not in (None, Blocks.version):
            encoder.blocks = config.stored_blocks(encoder.part_sizes("comment"))
        if not config.participants:
            encoder.participants = None
        if config.backbone:
            encoder.attach_backbone()
        roles = encoder.own_modules.keys() - config.modules.keys()
        new = [name for role in roles for name in _REPLACED[role]]
        load_weights(encoder, folder / "model.safetensors", except_under=tuple(new))
        encoder.fitted = True
        encoder.folder = folder
        encoder.trained_on = TrainingRecord.read(folder, "model")
        return encoder.eval()

    @classmethod
    def bundled_for(cls, features: Features) -> str | None:
        """Find out whether the bundled encoder can read some graphs.

        Args:
            features: Those of the graphs.

        Returns:
            ``"bundled"`` if it can, or else None.
        """
        bundled = ModelConfig.read(model_folder(BUNDLED_MODEL)).features
        return None if bundled.differences(features.offered_to(bundled)) else BUNDLED_MODEL


def _mirrored(values: Edges) -> dict[EdgeType, Tensor]:
    """A relation's reverse follows it, so that to delete or change the one is to change both."""
    reverse = {
        REVERSE[e]: v.flip(0) if v.dim() > 1 else v for e, v in values.items() if e in RELATIONS
    }
    return {**values, **reverse}


def _parent_edge_mask(graph: CausalGraph) -> Tensor | None:
    """An explainer's mask on the edge from each comment's parent."""
    mask = graph.masks[REPLIED_BY]
    if not mask.requires_grad and mask.eq(1).all():
        return None
    return mask.new_ones(len(graph.parent)).index_put((graph.edges[REPLIED_BY][1],), mask)
