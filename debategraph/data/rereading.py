"""Graphs store their text, so a model can have another reader's graphs read again by its own."""

from copy import copy
from functools import cached_property

import torch
from torch_geometric.data import Batch, HeteroData

from debategraph._stored.prose import LegacyTurn
from debategraph._stored.settings import RELEASED
from debategraph.data.builder import GraphBuilder
from debategraph.data.features import Features
from debategraph.data.schema import graph_thread
from debategraph.data.scorers import score_names
from debategraph.errors import DebateGraphError
from debategraph.mining.info_scores import READER
from debategraph.progress import console

_READ = {"comment": ("x", "token_count"), "adu": ("x", "token_span")}


def must_reread(model: Features, graphs: Features, name: str = "the graphs") -> bool:
    """False if the model reads them as they are. A choice that their builder made is not overruled.

    So they are read again only if another reader, or another release, made them.
    """
    if not (differences := model.differences(graphs)):
        return False
    other_release = (model.fingerprint is None) != (graphs.fingerprint is None)
    other_reader = graphs.reading and model.fingerprint != graphs.fingerprint
    columns = {column for column in model.info if column.startswith("column.")}
    if not ((other_release or other_reader) and columns <= set(graphs.info)):
        raise DebateGraphError(
            f"{name}: built with other features than the model's: {'; '.join(differences)}"
        )
    return True


class Rereader:
    """Gives a graph or a batch these ``features``. Its ADUs, relations and stances stay."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def __reduce__(self) -> tuple:
        return Rereader, (self.features,)  # a copy loads its own models

    @cached_property
    def builder(self) -> GraphBuilder:
        wanted = self.features
        builder = GraphBuilder(
            backbone=wanted.backbone,
            miner="gold",
            scores=score_names(wanted.info),
            span_encoder="lstm-minus" if wanted.tokens else "pooled",
        )
        readers = [
            name.removeprefix(READER) for name, _ in wanted.scorers if name.startswith(READER)
        ]
        builder.scoring_reader = readers[0] if readers else RELEASED
        builder.turn = builder.turn if wanted.fingerprint else LegacyTurn
        if differences := wanted.differences(builder.features):
            raise DebateGraphError(f"the model's own reader has changed: {'; '.join(differences)}")
        console.print(
            f"The graphs come from another reader than the model's. Reading their text again with "
            f"{wanted.backbone.name}, which takes as long as a build."
        )
        return builder

    def __call__(self, data: HeteroData) -> HeteroData:
        graphs = data.to_data_list() if isinstance(data, Batch) else [data]
        read, data = self.builder.build_all(map(graph_thread, graphs)), copy(data)
        device = data["comment"].x.device
        for node, names in _READ.items():
            for name in names:
                data[node][name] = torch.cat([graph[node][name] for graph in read]).to(device)
        if self.features.tokens:
            data.tokens = torch.cat([graph.tokens for graph in read]).to(device)
        elif "tokens" in data.stores[0]:
            del data.tokens
        data.features = [g.features for g in read] if isinstance(data, Batch) else read[0].features
        return data
