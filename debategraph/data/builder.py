"""Thread in, ``HeteroData`` out, from one pass a comment."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph._stored.miner import LearnedMiner
from debategraph._stored.settings import BACKBONE, RELEASED
from debategraph.data.features import Features
from debategraph.data.loading import Models, is_reader
from debategraph.data.schema import graph_structure
from debategraph.data.scorers import load_scorers
from debategraph.data.settings import BuildSettings
from debategraph.data.span_features import Meanings, PooledStates
from debategraph.mining.frozen import ReaderMiner
from debategraph.mining.info_scores import Scorer
from debategraph.mining.miners import Miner, ready_for, turn_type, withhold_stances
from debategraph.settings import updated
from debategraph.text.lexical_features import text_counts, typing_habits
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings
from debategraph.text.turns import Chunk, chunks
from debategraph.threads import Thread


class GraphBuilder:
    """Mines a thread and gives its nodes their features.

    Keyword arguments replace fields of ``settings``: ``GraphBuilder(miner="rules")``.
    ``backbone`` may be a name, and ``miner`` any object with an ``annotate`` method.
    Unless a backbone is named, a reader that mines gives the features too, from the same pass.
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
        self.models = Models(settings.precision)
        self.miner: Miner = (
            self.models.miner(name, settings.threshold)
            if miner is None or isinstance(miner, str)
            else miner
        )
        self.turn = turn_type(self.miner)

    @cached_property
    def _source(self) -> tuple[BackboneSettings, Meanings | PooledStates]:
        """What gives the features, and the settings by which it can be found again."""
        backbone = self.settings.backbone
        if backbone == BackboneSettings() and isinstance(self.miner, ReaderMiner):
            backbone = BackboneSettings(self.settings.miner)
        elif backbone.name == BUNDLED_MINER and isinstance(self.miner, LearnedMiner):
            backbone = replace(backbone, name=BACKBONE.name)  # as in that miner's release
        if not is_reader(backbone.name):
            return backbone.for_checkpoint(), PooledStates(self.models.backbone(backbone))
        own = self.models.reader(backbone.name)
        if backbone.context_tokens not in (None, own.reader.settings.backbone.context_tokens):
            own = self.models.reader(backbone.name, backbone.context_tokens)
        return replace(own.reader.settings.backbone, name=_findable(backbone.name)), Meanings(own)

    @cached_property
    def scoring_reader(self) -> str | None:
        """The reader that runs anyway, and so gives the usual info scores."""
        backbone, source = self._source
        if isinstance(source, Meanings):
            return backbone.name
        if backbone == BACKBONE or (
            isinstance(self.miner, LearnedMiner) and self.miner.settings.backbone == BACKBONE
        ):
            return RELEASED
        return _findable(self.settings.miner) if isinstance(self.miner, ReaderMiner) else None

    @cached_property
    def scorers(self) -> list[Scorer]:
        return load_scorers(self.settings.scores, self.models, self.scoring_reader)

    @cached_property
    def features(self) -> Features:
        backbone, source = self._source
        return Features(
            backbone,
            source.backbone.dim,
            tuple(column for scorer in self.scorers for column in scorer.columns),
            self.settings.span_encoder == "lstm-minus",
            source.fingerprint(),
            source.reading,
            tuple(dict.fromkeys(scorer.source for scorer in self.scorers if scorer.source)),
        )

    def __call__(self, thread: Thread) -> HeteroData:
        return self.build_all([thread])[0]

    def build_all(self, threads: Iterable[Thread]) -> list[HeteroData]:
        """Many threads at once, which keeps the cores busier than one at a time."""
        threads = ready_for(self.miner, threads)
        columns: dict[int, dict[tuple[str, str], list[Tensor]]] = {
            id(thread): defaultdict(list) for thread in threads
        }
        for chunk in chunks(threads, self.turn):
            self.miner.annotate(chunk)
            for turn, values in zip(chunk.turns, self._node_features(chunk), strict=True):
                for key, value in values.items():
                    columns[id(turn.thread)][key].append(value)
        withhold_stances(self.miner, threads)
        return [self._graph(thread, columns[id(thread)]) for thread in threads]

    def _node_features(self, chunk: Chunk) -> Iterable[dict[tuple[str, str], Tensor]]:
        spans = self._source[1](chunk)
        plain = [text_counts(turn) + typing_habits(turn.comment.text) for turn in chunk.turns]
        x = torch.cat(
            [spans.comments, torch.tensor(plain), *(score(chunk) for score in self.scorers)], 1
        )
        for turn, own, adus, reading in zip(chunk.turns, x.split(1), *spans[1:], strict=True):
            values = {
                ("comment", "x"): own,
                ("comment", "token_count"): torch.tensor([len(reading.states)]),
                ("adu", "x"): adus,
                ("adu", "token_span"): reading.token_spans(
                    [(a.start, a.end) for a in turn.comment.adus]
                ),
            }
            if self.features.tokens:
                values["", "tokens"] = reading.states[:, : self.features.dim].cpu().clone()
            yield values

    def _graph(self, thread: Thread, columns: dict[tuple[str, str], list[Tensor]]) -> HeteroData:
        data = graph_structure(thread)
        data.features = self.features.to_json()
        for (node_type, name), parts in columns.items():
            (data[node_type] if node_type else data)[name] = torch.cat(parts)
        adu = data["adu"]
        adu.x = torch.cat([adu.x, adu.kind[:, None], adu.is_title[:, None]], dim=1)
        return data


def _findable(reader: str) -> str:
    return reader if reader == BUNDLED_MINER else str(Path(reader).resolve())
