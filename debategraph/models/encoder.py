"""The debate encoder: a graph of comments and ADUs to a vector for each of them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn.inits import reset

from debategraph.data.features import Features
from debategraph.models import provenance, saving
from debategraph.models.body import AncestorContext, ArgumentPools, Body, Convolution
from debategraph.models.inputs import COUNTS, Inputs, check_features, with_features
from debategraph.models.participants import ParticipantEncoder
from debategraph.models.readouts import BLOCKS, Concatenation, Encoding, ProjectionHeads
from debategraph.models.settings import EncoderSettings, preset_named
from debategraph.models.spans import SpanEncoder
from debategraph.nn.metapaths import Edges, Nodes
from debategraph.nn.standardise import Standardise
from debategraph.participants.vectors import AuthorVectors


class DebateEncoder(nn.Module):
    """The encoder of "Contrastive Debate Representation", over whole batches of threads.

    It gives each span of text a vector, mixes those by a meta-path convolution, pools each comment's
    arguments by attention, and runs an LSTM from the post down the reply tree. A readout makes the
    result of those parts. A comment's vector depends on itself and its ancestors alone, unless
    ``settings.causal`` is off.

    Args:
        features: Those of the graphs that it will encode: ``DebateDataset.features``.
        settings: Its architecture. The default is that of the ``plain`` preset, which suits any loss.
        conv: Your own ``conv(x_dict, edge_index_dict)``, from and to ``settings.hidden`` channels.
        pool: Your own ``pool(items, index, dim_size=)`` of those channels, like PyG's aggregations.

    Attributes:
        out_channels: The size of a comment's vector.
        count_names: The names of the columns of the ``counts`` block.
        participants: The :class:`ParticipantEncoder` that is trained and saved with it, if it has
            ``settings.blocks`` or author vectors. None in a model that was stored without one.

    Example:
        >>> data = dg.DebateDataset("graphs").thread("demo1")
        >>> dg.DebateEncoder.from_pretrained("bundled")(data)["comment"].shape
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
        check_features(self.features, features)
        self.own_modules = saving.module_names(conv=conv, pool=pool)

        self.backbone: Any = None
        self.spans = SpanEncoder(features, settings)
        self.info = Standardise(len(features.info))
        self.conv = Convolution(self.spans.channels, settings, conv)
        self.pools = ArgumentPools(self.spans.channels, settings, pool)
        text_channels = self.spans.channels + len(features.info)
        self.context = AncestorContext(text_channels + self.pools.channels, settings)
        parts = text_channels, self.pools.channels, self.context.channels
        self.readout = Concatenation(parts)
        self.participants: ParticipantEncoder | None = None
        if settings.blocks:
            self.readout = ProjectionHeads(features, settings, parts)
            self._add_participants()

        self.register_load_state_dict_pre_hook(saving.rename_stored_weights)
        provenance.mark_untrained(self)

    @classmethod
    def from_preset(cls, name: str, features: Features, **changes: Any) -> Self:
        """Make an untrained encoder with a preset's architecture.

        Args:
            name: ``default``, ``plain`` or ``contradebate``.
            features: Those of the graphs that it will encode.
            **changes: Fields of :class:`EncoderSettings` to change.

        Returns:
            The encoder.
        """
        return cls(features, replace(preset_named(name).encoder, **changes))

    @classmethod
    def from_pretrained(cls, folder: str | Path = "bundled", **modules: Any) -> Self:
        """Load a saved encoder. The folder of a subclass gives that subclass, once it is imported.

        Args:
            folder: A model's folder, its name on the Hugging Face hub, or ``bundled``.
            **modules: Your own ``conv`` or ``pool`` in the place of the usual one, or a subclass's
                arguments. A folder holds no code, so pass again those that it was saved with.

        Returns:
            The encoder, in eval mode.
        """
        return saving.load_encoder(folder, cls, modules)

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the config, the weights, and the record of what it was trained on.

        Args:
            folder: The folder to write.
            overwrite: Whether to replace an earlier model there.
        """
        saving.save_encoder(self, folder, overwrite)

    @property
    def out_channels(self) -> int:
        """The size of a comment's vector."""
        return self.readout.out_channels

    @property
    def authors(self) -> AuthorVectors | None:
        """The author vectors that it has learned, if any."""
        return self.participants.authors if self.participants else None

    def _add_participants(self) -> None:
        shape = self.features.dim, self.settings.tree, self.settings.adus
        self.participants = self.participants or ParticipantEncoder(*shape)

    def reset_parameters(self) -> None:
        """Draw new weights, and drop any backbone and author vectors. The scaling of the inputs stays."""
        self.backbone = None
        for layer in self.children():
            reset(layer)
        provenance.mark_untrained(self)

    @torch.no_grad()
    def fit_inputs(self, data: HeteroData) -> None:
        """Fix the scaling of the inputs. Call it once, before you train in a loop of your own.

        Args:
            data: A batch of training graphs. Some thousands of comments are enough.
        """
        inputs = Inputs.of(with_features(data, self.features), self.features, self.settings)
        self.spans.fit(inputs)
        self.info.fit(inputs.parts.info)
        self.readout.fit(inputs)
        if self.own_modules:  # lazy ones learn their sizes
            with provenance.keeping_record(self):
                self(data)

    def attach_backbone(self) -> Self:
        """Fine-tune the language model too: from now on, compute the text's features at every call.

        Returns:
            The encoder itself, which now trains and saves the backbone that built the graphs.
        """
        from debategraph.models.live_backbone import LiveBackbone  # it imports transformers

        with provenance.keeping_record(self):
            self.backbone = self.backbone or LiveBackbone(self.features).to(self.info.mean.device)
        return self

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
        vectors = self.encode(data, edge_index_dict, edge_weight_dict, blocks=()).vectors
        if not (self.training and torch.is_grad_enabled()):
            return vectors
        # DistributedDataParallel waits for a gradient of every weight, so those that a loss does not
        # reach, such as the other projection heads', get zeros.
        zero = sum(weight.flatten()[:0].sum() for weight in self.parameters())
        return {node: z + zero for node, z in vectors.items()}

    def encode(
        self,
        data: HeteroData | Nodes,
        edge_index_dict: Edges | None = None,
        edge_weight_dict: Edges | None = None,
        blocks: Collection[str] = BLOCKS,
        adus: Tensor | None = None,
    ) -> Encoding:
        """Encode as ``forward`` does, and keep the blocks, the parts and the attention weights.

        Args:
            data, edge_index_dict, edge_weight_dict: As for :meth:`forward`.
            blocks: The projection heads to compute, if the encoder has them.
            adus: The indices of some ADUs. The result's ``adu`` then has those rows alone, which is quicker.

        Returns:
            An :class:`Encoding`, with ``comment``, ``adu``, ``blocks``, ``paths`` and more.

        Example:
            >>> data = dg.DebateDataset("graphs").thread("demo1")
            >>> dg.DebateEncoder.from_pretrained().encode(data).blocks["stance"].shape
            torch.Size([12, 256])
        """
        inputs = self._prepare(data, edge_index_dict, edge_weight_dict)
        if adus is not None:
            inputs.wanted_adus = adus
        x = self.spans(inputs)
        h, paths = self.conv(x, inputs.messages)
        argument, adu_weights = self.pools(x["comment"], h["adu"], inputs)
        info = self.info(inputs.parts.info)
        comment = torch.cat([argument, info, x["comment"]], dim=1)
        context = self.context(comment, h["comment"], inputs.graph)
        body = Body(inputs, x, h, paths, info, argument, adu_weights, context)
        comment, adu, projections = self.readout(body, blocks)
        return Encoding(**vars(body), comment=comment, adu=adu, blocks=projections)

    def _prepare(
        self, data: HeteroData | Nodes, edges: Edges | None, weights: Edges | None
    ) -> Inputs:
        """Check the features, have an attached backbone compute them anew, and find the causal edges."""
        if isinstance(data, HeteroData):
            data, edges = with_features(data, self.features), data.edge_index_dict
        if self.backbone:
            data = self.backbone(data)
        masks, dtype = self.conv.explainer_masks(edges or {}), self.info.mean.dtype
        return Inputs.of(data, self.features, self.settings, dtype, edges, weights, masks)
