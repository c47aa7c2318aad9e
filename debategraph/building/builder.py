"""From a thread to its graph: the miner annotates it, and the same pass gives the nodes their features.

``miner_features`` and ``checkpoint_features`` take, for each comment, the ranges ``[adus, 2]`` of its
ADUs' tokens, and return ``[comments, size]`` and ``[adus, dim]``.
"""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.building.loading import ModelLoader
from debategraph.building.settings import BuildSettings
from debategraph.building.text_encoder import OwnVectors, TextEncoder
from debategraph.data.features import Features, Proposition
from debategraph.data.schema import graph_structure
from debategraph.errors import DebateGraphError
from debategraph.mining.direction import DirectionModel, direction_model
from debategraph.mining.heads import HIDDEN
from debategraph.mining.info_scores import Scorer
from debategraph.mining.miners import FrozenMiner, LearnedMiner, Miner, mine_groups
from debategraph.mining.model import ArgumentMiner, EncodedComments
from debategraph.mining.settings import DIRECTIONS, fast_miner, is_miner_model
from debategraph.nn.spans import end_to_end, span_means
from debategraph.settings import updated
from debategraph.text.backbone import TokenStates
from debategraph.text.counts import count_features, style_features
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings
from debategraph.text.turns import Chunk
from debategraph.threads import Thread


def miner_features(
    model: ArgumentMiner, encoded: EncodedComments, adu_tokens: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """What each span says (``meaning``), and for a comment also how it reads (``reading``)."""
    comments = torch.cat(
        [model.heads.meanings(encoded.comment_means), encoded.sentences.whole], dim=1
    )
    spans = end_to_end(adu_tokens, (len(part.states) for part in encoded.tokens))
    return comments, model.heads.meanings(span_means(encoded.states, spans))


def checkpoint_features(
    tokens: Sequence[TokenStates], adu_tokens: Sequence[Tensor]
) -> tuple[Tensor, Tensor]:
    """Means of the token states of a checkpoint, which was trained for none of this."""
    states = [part.states for part in tokens]
    adus = span_means(torch.cat(states), end_to_end(adu_tokens, map(len, states)))
    return torch.stack([part.summary() for part in tokens]), adus


def direction_features(model: DirectionModel, chunk: Chunk, proposition: str) -> Tensor:
    """``[comments, 3 + size]``: the probabilities and the states, for each comment's own sentences.

    A comment that has none, or that the model cannot read, gets zeros.
    """
    texts = {
        row: " ".join(turn.comment.text[start:end] for start, end in turn.sentences)
        for row, turn in enumerate(chunk.turns)
        if turn.sentences and not (turn.comment.blank or turn.comment.unreadable)
    }
    read = model([(text, proposition) for text in texts.values()])
    x = torch.zeros(len(chunk.turns), len(DIRECTIONS) + model.size)
    x[list(texts)] = torch.cat([read.probabilities, read.states], dim=1)
    return x


@dataclass
class CommentFeatures:
    """One comment's rows of its graph's tensors. ``tokens`` is None unless the graph holds them."""

    x: Tensor
    token_count: int
    adu_x: Tensor
    adu_tokens: Tensor
    tokens: Tensor | None


class GraphBuilder:
    """Turns a :class:`Thread` into a ``HeteroData``, with its ADUs, relations, stances and features.

    It can be pickled, as for a spawned worker. The copy loads its models again by their names.

    Args:
        settings: how to build; the other arguments replace its fields.
        backbone: the model that gives the features, by name or as settings. By default the miner's
            own backbone does, from the pass that it makes anyway.
        miner: a name as in :class:`BuildSettings`, or any object with an ``annotate`` method.
        text_encoder: your own function from a list of texts to a matrix, as for :func:`build`.
        **changes: other fields of :class:`BuildSettings`.

    Example:
        >>> thread = next(dg.read_threads("comments.zst", "submissions.zst"))
        >>> graph = dg.GraphBuilder()(thread)
        >>> graph.node_types, graph["comment"].num_nodes
        (['comment', 'adu'], 12)
    """

    def __init__(
        self,
        settings: BuildSettings | None = None,
        *,
        backbone: str | BackboneSettings | None = None,
        miner: str | Miner | None = None,
        text_encoder: TextEncoder | None = None,
        **changes: Any,
    ) -> None:
        settings = updated(settings or BuildSettings(), changes)
        if isinstance(backbone, str):
            backbone = replace(settings.backbone, name=backbone)
        self.models = ModelLoader(settings.precision, settings.revisions)
        miner = miner or settings.miner
        self._own_miner = None if isinstance(miner, str) else miner
        if isinstance(miner, str):
            name = BUNDLED_MINER if miner == "auto" else miner
            miner = self.models.miner(name, settings.threshold)
        else:
            name = type(miner).__name__
        self.miner = miner
        self.settings = replace(settings, backbone=backbone or settings.backbone, miner=name)
        self.text_encoder = text_encoder
        if text_encoder is not None and self.settings.backbone != BackboneSettings():
            raise DebateGraphError("a text_encoder takes the place of the backbone; name only one")
        if text_encoder is not None and settings.span_encoder == "lstm-minus":
            raise DebateGraphError(
                "lstm-minus needs token states, which a text_encoder does not give"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Models cannot be pickled, so a copy loads them again, from the same commits of the hub."""
        loaded = ("models", "miner", "features", "_model", "_scorers")
        state = {name: value for name, value in vars(self).items() if name not in loaded}
        revisions = tuple(self.models.revisions.items())
        return state | {"settings": replace(self.settings, revisions=revisions)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        GraphBuilder.__init__(
            self, self.settings, miner=self._own_miner, text_encoder=self.text_encoder
        )

    def __call__(self, thread: Thread) -> HeteroData:
        """Build the graph of one thread, which is left as it is.

        Args:
            thread: from :func:`read_threads`, or your own.

        Returns:
            Its graph, with ``x`` of ``[comments, ...]`` and ``[adus, ...]`` as :attr:`features` says.
        """
        return self.build_all([thread])[0]

    def build_all(self, threads: Iterable[Thread]) -> list[HeteroData]:
        """Build many graphs at once, which keeps the cores busier than one at a time.

        Args:
            threads: any number of them.

        Returns:
            Their graphs, in their order.
        """
        return [graph for graphs in self.build_groups([threads]) for graph in graphs]

    def build_groups(
        self, groups: Iterable[Iterable[Thread]]
    ) -> Generator[list[HeteroData], None, None]:
        """Build a stream of graphs. The next group is being read while the caller uses this one.

        Args:
            groups: of threads. A group's graphs do not depend on the others, to the last bit.

        Yields:
            The graphs of each group that has any threads.
        """
        rows: dict[int, list[CommentFeatures]] = defaultdict(list)
        backbones = [] if isinstance(self._model, OwnVectors) else [self._backbone]
        for chunk, finished in mine_groups(self.miner, groups, backbones):
            for turn, features in zip(chunk.turns, self._comment_features(chunk), strict=True):
                rows[id(turn.thread)].append(features)
            if finished:
                yield [self.assemble(thread, rows.pop(id(thread))) for thread in finished]

    @cached_property
    def features(self) -> Features:
        """What the columns of the graphs' ``x`` are, and which models make them."""
        model = self._model
        if isinstance(model, OwnVectors):
            text = model.features
        elif isinstance(model, FrozenMiner):
            backbone = model.backbone.backbone
            named = replace(backbone.settings, name=_findable(self._model_name))
            text = Features(named, backbone.dim, fingerprint=model.fingerprint, reading=HIDDEN)
        else:
            backbone = model.backbone
            text = Features(backbone.settings, backbone.dim, fingerprint=backbone.fingerprint)
        proposition = None
        if self.settings.proposition:
            direction = direction_model(self.settings.precision)
            proposition = Proposition(
                self.settings.proposition, direction.fingerprint, direction.size
            )
        return replace(
            text,
            info=tuple(column for scorer in self._scorers for column in scorer.columns),
            tokens=self.settings.span_encoder == "lstm-minus",
            scorers=tuple(
                dict.fromkeys(scorer.source for scorer in self._scorers if scorer.source)
            ),
            revisions=tuple(self.models.revisions.items()),
            proposition=proposition,
        )

    @property
    def _model_name(self) -> str:
        """Of the model that gives the features."""
        if self.settings.backbone == BackboneSettings() and isinstance(self.miner, LearnedMiner):
            return fast_miner(self.settings.miner)
        return self.settings.backbone.name

    @cached_property
    def _model(self) -> FrozenMiner | FrozenBackbone | OwnVectors:
        if self.text_encoder is not None:
            return OwnVectors(self.text_encoder)
        if not is_miner_model(self._model_name):
            return self.models.checkpoint(self.settings.backbone)
        frozen = self.models.frozen_miner(self._model_name)
        context = self.settings.backbone.context_tokens
        if context in (None, frozen.model.settings.backbone.context_tokens):
            return frozen
        return self.models.frozen_miner(self._model_name, context)

    @property
    def _backbone(self) -> FrozenBackbone:
        assert not isinstance(self._model, OwnVectors)
        return self._model.backbone if isinstance(self._model, FrozenMiner) else self._model

    @cached_property
    def _scorers(self) -> list[Scorer]:
        """The usual info scores come from a miner's model that runs anyway."""
        miner = self.settings.score_miner
        if miner is None and isinstance(self._model, FrozenMiner):
            miner = _findable(self._model_name)
        elif miner is None and isinstance(self.miner, LearnedMiner):
            miner = _findable(fast_miner(self.settings.miner))
        return self.models.scorers(self.settings.scores, miner)

    @torch.no_grad()
    def _comment_features(self, chunk: Chunk) -> list[CommentFeatures]:
        """The rows of a chunk's comments: their text's vectors, their counts and their scores."""
        counted = [count_features(turn) + style_features(turn.comment.text) for turn in chunk.turns]
        scores = [scorer(chunk) for scorer in self._scorers]
        if self.settings.proposition:
            direction = direction_model(self.settings.precision)
            scores.append(direction_features(direction, chunk, self.settings.proposition))
        others = torch.cat([torch.tensor(counted), *scores], dim=1)
        rows = zip(self._text_features(chunk), others, strict=True)
        return [replace(row, x=torch.cat([row.x, more])) for row, more in rows]

    def _text_features(self, chunk: Chunk) -> Iterator[CommentFeatures]:
        """The backbone and the miner's model have read this chunk, and only hand over their outputs."""
        if isinstance(self._model, OwnVectors):
            for x in self._model(chunk):  # there are no tokens
                yield CommentFeatures(x[0], 0, x[1:], torch.zeros(len(x) - 1, 2).long(), None)
            return
        tokens = self._backbone(chunk)
        adu_tokens = [
            part.token_spans([(adu.start, adu.end) for adu in turn.comment.adus])
            for part, turn in zip(tokens, chunk.turns, strict=True)
        ]
        if isinstance(self._model, FrozenMiner):
            x, adus = miner_features(self._model.model, self._model(chunk).encoded, adu_tokens)
        else:
            x, adus = checkpoint_features(tokens, adu_tokens)
        x, adu_x = x.cpu(), adus.cpu().split(list(map(len, adu_tokens)))
        for i, part in enumerate(tokens):
            kept = (
                part.states[:, : self.features.dim].cpu().clone() if self.features.tokens else None
            )
            yield CommentFeatures(x[i], len(part.states), adu_x[i], adu_tokens[i], kept)

    def assemble(self, thread: Thread, rows: list[CommentFeatures]) -> HeteroData:
        """Put a graph together from features that have been computed already.

        Args:
            thread: an annotated thread.
            rows: the features of each of its comments.

        Returns:
            Its graph.
        """
        data = graph_structure(thread)
        data.features = self.features.to_json()
        comment, adu = data["comment"], data["adu"]
        comment.x = torch.stack([row.x for row in rows])
        comment.token_count = torch.tensor([row.token_count for row in rows])
        flags = [adu.kind[:, None], adu.is_title[:, None]]
        adu.x = torch.cat([torch.cat([row.adu_x for row in rows]), *flags], dim=1)
        adu.token_span = torch.cat([row.adu_tokens for row in rows])
        if self.features.tokens:
            data.tokens = torch.cat([row.tokens for row in rows if row.tokens is not None])
        return data


def _findable(miner: str) -> str:
    """A miner's name, by which it is found from any working directory."""
    return miner if miner == BUNDLED_MINER else str(Path(miner).resolve())
