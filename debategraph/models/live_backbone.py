"""A backbone that is trained with the encoder, and so reads the graphs' text at every step."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import HeteroData

from debategraph.building.builder import checkpoint_features, miner_features
from debategraph.data.features import Features
from debategraph.data.schema import adu_owners, comment_parents, node_values
from debategraph.data.views import without_hidden_reading
from debategraph.errors import DebateGraphError
from debategraph.mining.model import ArgumentMiner
from debategraph.mining.settings import miner_folder
from debategraph.text.backbone import Backbone
from debategraph.text.settings import parse_backbone
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import Comment, Thread

AT_ONCE = 16  # comments whose activations are held; the backward pass reads them again


class LiveBackbone(nn.Module):
    """Replaces the learned blocks of ``x``. The ADUs, relations and info scores stay the graph's."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.features = features
        named = features.backbone
        if features.signature:
            raise DebateGraphError(
                "the graphs hold a text_encoder's vectors, which cannot be fine-tuned"
            )
        self.model: ArgumentMiner | Backbone
        if features.reading:
            self.model = ArgumentMiner.from_pretrained(
                miner_folder(named.name), named.context_tokens
            )
            fingerprint = self.model.fingerprint()
            trained = [*self.model.tunable().values(), *self.model.heads.meaning.parameters()]
        else:
            self.model = Backbone(
                named, revision=dict(features.revisions).get(parse_backbone(named.name)[0])
            )
            fingerprint = self.model.fingerprint
            trained = [p for name, p in self.model.named_parameters() if "embeddings" not in name]
        if features.fingerprint not in (None, fingerprint):
            raise DebateGraphError(f"{named.name} is no longer the model that read the graphs")
        self.requires_grad_(False).eval()
        for parameter in trained:
            parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """It has no dropout, so that views of one reading differ only as they are meant to.

        Only training uses bf16 on a GPU, in which a comment's features depend on its batch.
        """
        backbone = self.model.backbone if isinstance(self.model, ArgumentMiner) else self.model
        backbone.full_precision = not mode
        return super().train(False)

    def forward(self, data: HeteroData) -> HeteroData:
        """A graph that it has read already, or a view of one, is left as it is."""
        if not isinstance(data, HeteroData):
            raise DebateGraphError(
                "this encoder reads the text, which x_dict lacks; pass the graph"
            )
        if "live" in data.stores[0]:
            return data
        turns, owner = _turns(data), adu_owners(data)
        order = owner.argsort(stable=True)
        order = order[owner[order] >= 0]  # a subgraph may have left out an ADU's comment
        counts = owner[order].bincount(minlength=len(turns)).tolist()
        adu_tokens = data["adu"].token_span[order].cpu().split(counts)
        parts = [
            checkpoint(
                self._read, turns[i : i + AT_ONCE], adu_tokens[i : i + AT_ONCE], use_reentrant=False
            )
            for i in range(0, len(turns), AT_ONCE)
        ]
        comments, adus, tokens = map(torch.cat, zip(*parts, strict=True))
        data = copy(data)
        for node, learned, rows in (("comment", comments, ...), ("adu", adus, order)):
            data[node].x = data[node].x.clone()
            data[node].x[rows, : learned.shape[1]] = learned.to(data[node].x)
        if self.features.tokens:
            data.tokens = tokens
        data.live = True
        return without_hidden_reading(data)

    def _read(
        self, turns: Sequence[Turn], adu_tokens: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        if isinstance(self.model, ArgumentMiner):
            encoded = self.model.encode(turns)
            tokens = encoded.tokens
            comments, adus = miner_features(self.model, encoded, adu_tokens)
        else:
            tokens = self.model([turn.texts for turn in turns])
            comments, adus = checkpoint_features(tokens, adu_tokens)
        width = self.features.dim if self.features.tokens else 0
        return comments, adus, torch.cat([part.states[:, :width] for part in tokens])


def _turns(data: HeteroData) -> list[Turn]:
    """A batch's threads are read as one, in which their roots are orphans of an empty post."""
    node, texts = data["comment"], node_values(data, "comment", "text")
    if len(texts) != node.num_nodes:
        raise DebateGraphError(
            "the texts no longer match the comments; take subgraphs before batching"
        )
    columns = (
        comment_parents(data).tolist(),
        texts,
        node.title_length.tolist(),
        node.orphan.tolist(),
    )
    comments = [
        Comment(
            str(i), str(parent), text=text, title_length=title_length, orphan=orphan or parent < 0
        )
        for i, (parent, text, title_length, orphan) in enumerate(zip(*columns, strict=True))
    ]
    return turns_of(Thread("", [Comment("-1"), *comments]))[1:]
