"""A backbone that is trained with the encoder, and so reads the graphs' text at every step."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torch_geometric.data import HeteroData

from debategraph.data.features import Features
from debategraph.data.loading import reader_folder
from debategraph.data.schema import adu_owners, comment_parents, node_values
from debategraph.errors import DebateGraphError
from debategraph.mining.model import Reader
from debategraph.nn.spans import span_means
from debategraph.text.backbone import Backbone
from debategraph.text.turns import Turn
from debategraph.threads import Comment, Thread

AT_ONCE = 16  # comments whose activations are held; the backward pass reads them again


class LiveBackbone(nn.Module):
    """Replaces the learned blocks of ``x``. The ADUs, relations and info scores stay the graph's."""

    def __init__(self, features: Features) -> None:
        super().__init__()
        self.features, named = features, features.backbone
        self.model: Reader | Backbone
        if features.reading:
            self.model = Reader.from_pretrained(reader_folder(named.name), named.context_tokens)
            found, heads = self.model.fingerprint(), self.model.heads
            trained = [*self.model.tunable().values(), *heads.meaning.parameters()]
        else:
            self.model = Backbone(named)
            found = self.model.fingerprint
            trained = [p for name, p in self.model.named_parameters() if "embeddings" not in name]
        if features.fingerprint not in (None, found):
            raise DebateGraphError(f"{named.name} is no longer the model that read the graphs")
        self.requires_grad_(False).eval()
        for parameter in trained:
            parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> Self:
        """It has no dropout, so that views of one reading differ only as they are meant to."""
        return super().train(False)

    def forward(self, data: HeteroData) -> HeteroData:
        """A graph that it has read already, or a view of one, is left as it is."""
        if "live" in data.stores[0]:
            return data
        turns = _turns(data)
        owner, spans = adu_owners(data), data["adu"].token_span
        read, rows = [], []
        for start in range(0, len(turns), AT_ONCE):
            rows.append(own := ((owner >= start) & (owner < start + AT_ONCE)).nonzero()[:, 0])
            part = turns[start : start + AT_ONCE], owner[own] - start, spans[own]
            read.append(checkpoint(self._read, *part, use_reentrant=False))
        comments, adus, tokens = map(torch.cat, zip(*read, strict=True))
        data = copy(data)
        for node, new, places in (("comment", comments, ...), ("adu", adus, torch.cat(rows))):
            data[node].x = data[node].x.clone()
            data[node].x[places, : new.shape[1]] = new.to(data[node].x)
        if self.features.tokens:
            data.tokens = tokens
        data.live = True
        return data

    def _read(
        self, turns: Sequence[Turn], owner: Tensor, spans: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        if isinstance(self.model, Reader):
            seen, pool = self.model(turns), self.model.heads.meanings
            wholes = seen.token_spans([[(0, len(turn.comment.text))] for turn in turns])
            comments = torch.cat([pool(seen.states, wholes), seen.sentences.whole], dim=1)
            readings = seen.readings
        else:
            readings, pool = self.model([turn.texts for turn in turns]), span_means
            comments = torch.stack([reading.summary() for reading in readings])
        states = torch.cat([reading.states for reading in readings])
        starts = spans.new_tensor([0, *(len(reading.states) for reading in readings)]).cumsum(0)
        adus = pool(states, spans + starts[owner, None])
        return comments, adus, states[:, : self.features.dim * self.features.tokens]


def _turns(data: HeteroData) -> list[Turn]:
    node, texts = data["comment"], node_values(data, "comment", "text")
    if len(texts) != node.num_nodes:
        raise DebateGraphError(
            "the texts no longer match the comments; take subgraphs before batching"
        )
    titles = node.title_length.tolist()
    thread = Thread(
        "", [Comment("", text=t, title_length=n) for t, n in zip(texts, titles, strict=True)]
    )
    turns = [Turn(thread, index, None) for index in range(len(texts))]
    for turn, parent in zip(
        turns, comment_parents(data).masked_fill(node.orphan, -1).tolist(), strict=True
    ):
        turn.parent = turns[parent] if parent >= 0 else None
    return turns
