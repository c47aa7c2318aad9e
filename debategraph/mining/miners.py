"""What a miner is, the learned one at work, and the loop that runs one over threads."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from debategraph.mining.adu_pairs import CommentAdus
from debategraph.mining.decoding import decode
from debategraph.mining.heads import SentenceVectors
from debategraph.mining.linking import relation_types
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.stances import reasons_for_no_stance
from debategraph.text.frozen import FrozenBackbone, worker_threads
from debategraph.text.languages import mark_unreadable
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk, Turn, chunks
from debategraph.threads import STANCES, Comment, Place, RelationType, Thread

CHUNKS_AHEAD = 2  # with one, the cores would stand idle after a group's short last chunk


class ChunkScorer(Protocol):
    """A ``FrozenMiner`` or an ``AccurateMiner``. ``model`` decodes its output."""

    model: ArgumentMiner
    backbone: FrozenBackbone
    calibration: Tensor
    stance_calibration: Tensor

    @property
    def fingerprint(self) -> str: ...

    def __call__(self, chunk: Chunk) -> MinerOutput: ...


class FrozenMiner:
    """Gives a model's output for a chunk, once for the miner, the info scores and the features."""

    def __init__(self, model: ArgumentMiner, precision: Precision = "fast") -> None:
        self.model = model.requires_grad_(False).eval()
        self.backbone = FrozenBackbone(model.backbone, precision, quantise=True)
        self.calibration, self.stance_calibration = model.calibration, model.stance_calibration
        self.vectors = WeakKeyDictionary[Turn, SentenceVectors]()  # each goes with its thread
        self._outputs = WeakKeyDictionary[Chunk, MinerOutput]()

    @cached_property
    def fingerprint(self) -> str:
        return self.model.fingerprint()

    @torch.no_grad()
    def __call__(self, chunk: Chunk) -> MinerOutput:
        if chunk not in self._outputs:
            output = self.model(chunk.turns, self.backbone(chunk), self.vectors)
            self.vectors.update(zip(chunk.turns, output.encoded.sentences.split(), strict=True))
            self._outputs[chunk] = output
        return self._outputs[chunk]


class LearnedMiner:
    """Annotates comments with what a model finds. Relations below ``threshold`` are dropped."""

    def __init__(self, frozen: ChunkScorer, threshold: float | None = None) -> None:
        settings = frozen.model.settings
        self.frozen = frozen
        self.threshold = settings.threshold if threshold is None else threshold
        self.backbones = [frozen.backbone]
        self.languages = settings.known_languages
        self.fingerprint = f"{frozen.fingerprint} {self.threshold} {settings.decoding}"
        self._parents = WeakKeyDictionary[Turn, CommentAdus]()

    def annotate(self, chunk: Chunk, keep_adus: bool = False) -> None:
        """Give each comment its ADUs and its stance, and add its relations to its thread."""
        annotations = decode(self.frozen.model, self.frozen(chunk), self._parents, keep_adus)
        for turn, annotation in zip(chunk.turns, annotations, strict=True):
            self._parents[turn] = annotation.adus
            turn.comment.adus = annotation.adus.adus
            turn.thread.relations += [
                r for r in annotation.relations if r.confidence >= self.threshold
            ]
            if annotation.stance_probabilities is not None:
                disagree, neutral, agree = (
                    round(p, 6) for p in annotation.stance_probabilities.tolist()
                )
                turn.comment.stance = STANCES[annotation.stance_probabilities.argmax()]
                turn.comment.stance_probabilities = disagree, neutral, agree

    def link(self, chunk: Chunk) -> dict[tuple[Place, Place], RelationType]:
        """Link the ADUs that the comments already have. Returns the type of every candidate."""
        self.annotate(chunk, keep_adus=True)
        return relation_types(self.frozen.model, self.frozen(chunk))


class Miner(Protocol):
    """Anything that annotates comments. If it has ``languages``, replies in others get no stance."""

    def annotate(self, chunk: Chunk) -> None:
        """Set each comment's ``adus``, and its stance if that is known, and add its relations to its thread.

        A turn's parent has been annotated before it. Later comments must not be looked at.
        """


@dataclass
class GoldMiner:
    """Keeps the annotations that the threads came with, but for relations below ``threshold``."""

    threshold: float = 0.0

    def annotate(self, chunk: Chunk) -> None:
        """Nothing to add."""


def mined(miner: Miner, threads: Iterable[Thread]) -> list[Thread]:
    """Annotated copies of the threads."""
    steps = mine_groups(miner, [threads])
    return [thread for _, finished in steps for thread in finished]


def mine_groups(
    miner: Miner, groups: Iterable[Iterable[Thread]], backbones: Sequence[FrozenBackbone] = ()
) -> Iterator[tuple[Chunk, list[Thread]]]:
    """Annotate copies of some groups of threads, a chunk at a time. No chunk spans two groups.

    The ``backbones`` read the next chunks in the background, while this one is annotated and used.

    Yields:
        Each chunk once it is annotated, with its group's threads if it is the last of that group.
    """
    backbones = list(dict.fromkeys([*getattr(miner, "backbones", ()), *backbones]))
    with worker_threads() as workers:

        def started() -> Iterator[tuple[Chunk, list[Thread]]]:
            for group in groups:
                threads = [_copy_for(miner, thread) for thread in group]
                waiting = deque(chunks(threads))
                while waiting:  # a chunk's token states are freed with the chunk
                    chunk = waiting.popleft()
                    for backbone in backbones:
                        backbone.start(chunk, workers)
                    yield chunk, [] if waiting else threads

        upcoming = started()
        reading = deque(islice(upcoming, CHUNKS_AHEAD))
        while reading:
            reading.extend(islice(upcoming, 1))
            chunk, finished = reading.popleft()
            if languages := getattr(miner, "languages", None):
                for post in (turn for turn in chunk.turns if turn.index == 0):
                    mark_unreadable(post.thread, languages)
            miner.annotate(chunk)
            if not isinstance(miner, GoldMiner):
                for thread in finished:
                    _withhold_stances(thread)
            yield chunk, finished


def _copy_for(miner: Miner, thread: Thread) -> Thread:
    """A thread for the miner to write on, so that the caller's stays as it is."""
    if isinstance(miner, GoldMiner):
        return replace(
            thread, relations=[r for r in thread.relations if r.confidence >= miner.threshold]
        )
    return replace(thread, comments=list(map(_unannotated, thread.comments)), relations=[])


def _unannotated(comment: Comment) -> Comment:
    return replace(
        comment,
        adus=[],
        stance=None,
        stance_probabilities=None,
        unreadable=False,
        stance_from_table=False,
    )


def _withhold_stances(thread: Thread) -> None:
    """Remove the stances that mean nothing, such as that of a reply to oneself.

    Their relations stay, since an encoder reads those, and must not learn from them who wrote what.
    """
    for index in reasons_for_no_stance(thread):
        thread.comments[index].stance = None
        thread.comments[index].stance_probabilities = None
