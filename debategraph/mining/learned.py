"""A trained miner at work: it runs the model and the decoder on each chunk, and remembers the parents."""

from functools import cached_property
from typing import Protocol
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from debategraph.mining.adu_pairs import CommentAdus
from debategraph.mining.decoding import decode
from debategraph.mining.heads import SentenceVectors
from debategraph.mining.linking import relation_types
from debategraph.mining.model import ArgumentMiner, MinerOutput
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk, Turn
from debategraph.threads import STANCES, Place, RelationType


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
