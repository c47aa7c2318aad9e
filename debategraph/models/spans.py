"""The first vector of every node, from the features that ``build`` stored."""

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm

from debategraph.data.features import Features, Proposition
from debategraph.data.schema import NODE_TYPES
from debategraph.errors import DebateGraphError
from debategraph.models.inputs import Inputs
from debategraph.models.settings import EncoderSettings
from debategraph.nn.spans import BiLSTM, minus_features
from debategraph.nn.standardise import Standardise
from debategraph.text.counts import COUNT_NAMES, HABIT_NAMES

# Adam moves every weight alike, so a layer with thousands of inputs would outrun all the others.
_GAIN = 0.1


class SpanEncoder(nn.Module):
    """A node's vector is that of its text, plus projections of its other features.

    Attributes:
        channels: The size of the vectors.
    """

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        text = LSTMMinusSpans if settings.span_encoder == "lstm-minus" else PooledSpans
        self.text = text(features, settings)
        self.channels = self.text.channels
        self.extra = ExtraFeatures(settings, self.channels)
        self.proposition: PropositionFeatures | None = None
        if features.proposition:
            self.proposition = PropositionFeatures(features.proposition, self.channels)

    def fit(self, inputs: Inputs) -> None:
        """Fix the scaling of the inputs."""
        self.text.fit(inputs)
        self.extra.fit(inputs)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        """``[nodes, channels]`` for each node type. The user's own types have no text."""
        text, extra = self.text(inputs), self.extra(inputs)
        x = extra | {node: vectors + extra.get(node, 0) for node, vectors in text.items()}
        if self.proposition:
            x["comment"] = x["comment"] + self.proposition(inputs)
        return x


class PooledSpans(nn.Module):
    """A linear map of the mean token states in ``x``."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = settings.hidden
        self.comment_scale = Standardise(features.summary_size)
        self.adu_scale = Standardise(features.dim)
        self.comment = nn.Linear(features.summary_size, self.channels)
        self.adu = nn.Linear(features.dim, self.channels)
        self.dropout = nn.Dropout(settings.dropout)

    def fit(self, inputs: Inputs) -> None:
        self.comment_scale.fit(inputs.parts.summary)
        self.adu_scale.fit(inputs.parts.adu_mean)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        comment = self.comment(self.comment_scale(inputs.parts.summary))
        adu = self.adu(self.adu_scale(inputs.parts.adu_mean))
        return {"comment": self.dropout(_GAIN * comment), "adu": self.dropout(_GAIN * adu)}


class LSTMMinusSpans(nn.Module):
    """A trainable BiLSTM over each comment's token states, differenced at the spans' ends."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = 4 * settings.lstm_units
        self.standardise = Standardise(features.dim)
        self.lstm = BiLSTM(features.dim, settings.lstm_units)

    def fit(self, inputs: Inputs) -> None:
        assert inputs.data is not None
        self.standardise.fit(inputs.data.tokens)

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        data, owner = inputs.data, inputs.graph.owner
        if data is None:
            raise DebateGraphError(
                "LSTM-minus reads token states, which x_dict lacks; pass the graph"
            )
        if (owner < 0).any():
            raise DebateGraphError(
                "LSTM-minus reads an ADU in its comment, which the subgraph lacks"
            )
        lengths = data["comment"].token_count
        states = self.lstm(self.standardise(data.tokens.to(inputs.counts)), lengths)
        comments = torch.arange(len(lengths), device=lengths.device)
        whole = torch.stack([torch.zeros_like(lengths), lengths], dim=1)
        return {
            "comment": minus_features(states, lengths, comments, whole),
            "adu": minus_features(states, lengths, owner, data["adu"].token_span),
        }


class ExtraFeatures(nn.Module):
    """A projection of the user's own columns and, with ``settings.blocks``, of counts, habits and flags."""

    def __init__(self, settings: EncoderSettings, channels: int) -> None:
        super().__init__()
        self.built_too = settings.blocks
        sizes = list(settings.extra_features)
        if self.built_too:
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

    def forward(self, inputs: Inputs) -> dict[str, Tensor]:
        return {node: layers(self._columns(inputs, node)) for node, layers in self.maps.items()}

    def _columns(self, inputs: Inputs, node: str) -> Tensor:
        if not (self.built_too and node in NODE_TYPES):
            return inputs.extra[node]
        parts = inputs.parts
        flags = [parts.is_premise[:, None], parts.is_title[:, None]]
        built = [parts.counts, parts.habits] if node == "comment" else flags
        return torch.cat([*built, inputs.extra[node]], dim=1)


class PropositionFeatures(nn.Module):
    """A projection of a comment's stance towards a proposition.

    It starts at zero, so that a trained encoder can be given one and still gives its vectors.
    """

    def __init__(self, proposition: Proposition, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(proposition.width, channels))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def forward(self, inputs: Inputs) -> Tensor:
        parts = inputs.parts
        states = layer_norm(parts.direction_states, parts.direction_states.shape[1:])
        return torch.cat([parts.direction, _GAIN * states], dim=1) @ self.weight
