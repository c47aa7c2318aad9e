"""Thread in, ``HeteroData`` out, from one backbone pass a comment."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.graph.schema import Features, graph_structure
from debategraph.graph.settings import BuildSettings
from debategraph.legacy.miner import LearnedMiner
from debategraph.nn.spans import span_means
from debategraph.reader.backbone import frozen_backbone
from debategraph.reader.counts import text_counts, typing_habits
from debategraph.reader.loading import load_miner
from debategraph.reader.miners import Miner, ready_for
from debategraph.reader.scores import Scorer, load_scorers
from debategraph.reader.settings import BackboneSettings
from debategraph.reader.turns import Chunk, chunks
from debategraph.settings import updated
from debategraph.threads import Thread


class GraphBuilder:
    """Mines a thread and gives its nodes their features.

    Keyword arguments replace fields of ``settings``: ``GraphBuilder(miner="rules")``.
    ``backbone`` may be a name, and ``miner`` any object with an ``annotate`` method.
    """

    def __init__(
        self,
        settings: BuildSettings | None = None,
        *,
        backbone: str | BackboneSettings | None = None,
        miner: str | Miner | None = None,
        **changes: Any,
    ) -> None:
        settings = updated(settings or BuildSettings(), changes)
        if isinstance(backbone, str):
            backbone = replace(settings.backbone, name=backbone)
        name = (
            miner if isinstance(miner, str) else type(miner).__name__ if miner else settings.miner
        )
        self.settings = replace(settings, backbone=backbone or settings.backbone, miner=name)
        self.miner: Miner = (
            load_miner(name, settings.threshold)
            if miner is None or isinstance(miner, str)
            else miner
        )

    @cached_property
    def scorers(self) -> list[Scorer]:
        mining = [self.miner.settings.backbone] if isinstance(self.miner, LearnedMiner) else []
        return load_scorers(self.settings.scores, [self.settings.backbone, *mining])

    @cached_property
    def features(self) -> Features:
        backbone, tokens = self.settings.backbone, self.settings.span_encoder == "lstm-minus"
        info = tuple(column for scorer in self.scorers for column in scorer.columns)
        return Features(backbone, frozen_backbone(backbone).dim, info, tokens)

    def __call__(self, thread: Thread) -> HeteroData:
        return self.build_all([thread])[0]

    def build_all(self, threads: Iterable[Thread]) -> list[HeteroData]:
        """Many threads at once, which fills the backbone's batches better than one at a time."""
        threads = ready_for(self.miner, threads)
        columns: dict[int, dict[tuple[str, str], list[Tensor]]] = {
            id(thread): defaultdict(list) for thread in threads
        }
        for chunk in chunks(threads):
            self.miner.annotate(chunk)
            for turn, values in zip(chunk.turns, self._node_features(chunk), strict=True):
                for key, value in values.items():
                    columns[id(turn.thread)][key].append(value)
        return [self._graph(thread, columns[id(thread)]) for thread in threads]

    def _node_features(self, chunk: Chunk) -> Iterable[dict[tuple[str, str], Tensor]]:
        readings = chunk.read(self.settings.backbone)
        info = torch.cat(
            [torch.zeros(len(readings), 0), *(score(chunk) for score in self.scorers)], 1
        )
        for turn, reading, scores in zip(chunk.turns, readings, info, strict=True):
            spans = reading.token_spans([(adu.start, adu.end) for adu in turn.comment.adus])
            summary = torch.cat(
                [
                    reading.summary(),
                    torch.tensor(text_counts(turn) + typing_habits(turn.comment.text)),
                    scores,
                ]
            )
            values = {
                ("comment", "x"): summary[None],
                ("comment", "token_count"): torch.tensor([len(reading.states)]),
                ("adu", "x"): span_means(reading.states, spans),
                ("adu", "token_span"): spans,
            }
            if self.features.tokens:
                values["", "tokens"] = reading.states.clone()
            yield values

    def _graph(self, thread: Thread, columns: dict[tuple[str, str], list[Tensor]]) -> HeteroData:
        data = graph_structure(thread)
        data.features = self.features.to_json()
        for (node_type, name), parts in columns.items():
            (data[node_type] if node_type else data)[name] = torch.cat(parts)
        adu = data["adu"]
        adu.x = torch.cat([adu.x, adu.kind[:, None], adu.is_title[:, None]], dim=1)
        return data
