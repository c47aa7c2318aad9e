"""The first vector of every comment and ADU, from what the backbone stored."""

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData

from debategraph.graph.schema import Features
from debategraph.nn.spans import BiLSTM, minus_features
from debategraph.nn.standardise import Standardise
from debategraph.settings import EncoderSettings


class PooledSpans(nn.Module):
    """A linear map of the mean token states in ``x``."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = settings.hidden
        self.maps = nn.ModuleDict(
            {
                node: nn.Sequential(
                    Standardise(size), nn.Dropout(settings.dropout), nn.Linear(size, self.channels)
                )
                for node, size in (("comment", 4 * features.dim), ("adu", features.dim))
            }
        )

    def fit(self, data: HeteroData) -> None:
        for node, layers in self.maps.items():
            next(layers.children()).fit(data[node].x)  # type: ignore[operator]

    def forward(self, data: HeteroData, owner: Tensor) -> dict[str, Tensor]:
        return {node: layers(data[node].x) for node, layers in self.maps.items()}


class LSTMMinusSpans(nn.Module):
    """A trainable BiLSTM over each comment's token states, differenced at the spans' ends."""

    def __init__(self, features: Features, settings: EncoderSettings) -> None:
        super().__init__()
        self.channels = 4 * settings.lstm_units
        self.standardise = Standardise(features.dim)
        self.lstm = BiLSTM(features.dim, settings.lstm_units)

    def fit(self, data: HeteroData) -> None:
        self.standardise.fit(data.tokens)

    def forward(self, data: HeteroData, owner: Tensor) -> dict[str, Tensor]:
        lengths = data["comment"].token_count
        states = self.lstm(self.standardise(data.tokens), lengths)
        comments = torch.arange(len(lengths), device=lengths.device)
        whole = torch.stack([torch.zeros_like(lengths), lengths], dim=1)
        return {
            "comment": minus_features(states, lengths, comments, whole),
            "adu": minus_features(states, lengths, owner, data["adu"].token_span),
        }
