"""The first vector of every comment and ADU, from what the backbone stored."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm
from torch_geometric.data import HeteroData

from debategraph.data.features import Features, Parts, Proposition
from debategraph.data.schema import NODE_TYPES
from debategraph.errors import DebateGraphError
from debategraph.models.inputs import Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.spans import BiLSTM, minus_features
from debategraph.nn.standardise import Standardise
from debategraph.text.counts import COUNT_NAMES, HABIT_NAMES

# Adam moves every weight alike, so a layer with thousands of inputs would outrun all the others.
_GAIN = 0.1


class PooledSpans(nn.Module):
    """A linear map of the mean token states in ``x``."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = settings.hidden
        self.comment_scale = Standardise(features.summary_size)
        self.adu_scale = Standardise(features.dim)
        self.comment, self.adu = (
            nn.Linear(size, self.channels) for size in (features.summary_size, features.dim)
        )
        self.dropout = nn.Dropout(settings.dropout)

    def fit(self, parts: Parts, data: HeteroData) -> None:
        self.comment_scale.fit(parts.summary)
        self.adu_scale.fit(parts.adu_mean)

    def forward(self, parts: Parts, data: HeteroData | None, owner: Tensor) -> dict[str, Tensor]:
        return {
            "comment": self.dropout(_GAIN * self.comment(self.comment_scale(parts.summary))),
            "adu": self.dropout(_GAIN * self.adu(self.adu_scale(parts.adu_mean))),
        }


class LSTMMinusSpans(nn.Module):
    """A trainable BiLSTM over each comment's token states, differenced at the spans' ends."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = 4 * settings.lstm_units
        self.standardise = Standardise(features.dim)
        self.lstm = BiLSTM(features.dim, settings.lstm_units)

    def fit(self, parts: Parts, data: HeteroData) -> None:
        self.standardise.fit(data.tokens)

    def forward(self, parts: Parts, data: HeteroData | None, owner: Tensor) -> dict[str, Tensor]:
        if data is None:
            raise DebateGraphError(
                "LSTM-minus reads token states, which x_dict lacks; pass the graph"
            )
        lengths = data["comment"].token_count
        if (owner < 0).any():
            raise DebateGraphError(
                "LSTM-minus reads an ADU in its comment, which the subgraph lacks"
            )
        states = self.lstm(self.standardise(data.tokens.to(parts.summary)), lengths)
        comments = torch.arange(len(lengths), device=lengths.device)
        whole = torch.stack([torch.zeros_like(lengths), lengths], dim=1)
        return {
            "comment": minus_features(states, lengths, comments, whole),
            "adu": minus_features(states, lengths, owner, data["adu"].token_span),
        }


class PlainColumns(nn.Module):
    """Adds to the span vectors a linear map of the user's own columns and, if ``named``, of ours.

    The user's own node types have no span, and get that map alone.
    """

    def __init__(self, settings: EncoderSettings, channels: int, named: bool) -> None:
        super().__init__()
        self.named = named
        sizes = list(settings.extra_features)
        if named:
            sizes[0] += len(COUNT_NAMES) + len(HABIT_NAMES)
            sizes[1] += 2  # is_premise and is_title
        self.maps = nn.ModuleDict(
            {
                node: nn.Sequential(Standardise(size), nn.Linear(size, channels, bias=False))
                for node, size in (*zip(NODE_TYPES, sizes, strict=True), *settings.extra_nodes)
                if size
            }
        )

    def fit(self, inputs: Inputs) -> None:
        for node, layers in self.maps.items():
            layers[0].fit(self._columns(inputs, node))  # type: ignore[index]

    def forward(self, spans: dict[str, Tensor], inputs: Inputs) -> dict[str, Tensor]:
        added = {node: layers(self._columns(inputs, node)) for node, layers in self.maps.items()}
        return added | {node: x + added.get(node, 0) for node, x in spans.items()}

    def _columns(self, inputs: Inputs, node: str) -> Tensor:
        if not (self.named and node in NODE_TYPES):
            return inputs.extra[node]
        parts = inputs.parts
        flags = [parts.is_premise[:, None], parts.is_title[:, None]]
        ours = [parts.counts, parts.habits] if node == "comment" else flags
        return torch.cat([*ours, inputs.extra[node]], dim=1)


class DirectionMap(nn.Module):
    """What a proposition's features add to a comment's vector.

    It starts at zero, so that a trained encoder can be given one and still gives its vectors.
    """

    def __init__(self, proposition: Proposition, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(proposition.width, channels))

    def forward(self, parts: Parts) -> Tensor:
        states = layer_norm(parts.direction_states, parts.direction_states.shape[1:])
        return torch.cat([parts.direction, _GAIN * states], dim=1) @ self.weight
