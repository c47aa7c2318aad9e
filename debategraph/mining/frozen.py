"""A trained reader at work: one pass a chunk, shared by the miner, the scores and the features."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from debategraph.mining.decoding import Decoder
from debategraph.mining.model import Answers, Pass, Reader
from debategraph.text.backbone import Encode
from debategraph.text.quantised import QuantisedEncoder
from debategraph.text.settings import Precision
from debategraph.text.turns import Chunk
from debategraph.threads import STANCES, Place, RelationType


@dataclass
class Look:
    """``stance`` holds each comment's probabilities; zeros for one that answers nothing."""

    seen: Pass
    answers: Answers | None
    stance: Tensor


@dataclass(eq=False)
class FrozenReader:
    """``encode`` may replace the backbone's own forward pass by a faster one."""

    reader: Reader
    encode: Encode | None = None

    @classmethod
    def of(cls, reader: Reader, precision: Precision = "fast") -> "FrozenReader":
        """``fast`` is 8-bit integers on a CPU, where the backbone allows, and bf16 on a GPU."""
        backbone = reader.requires_grad_(False).eval().backbone
        backbone.full_precision = precision == "full"
        fast = precision == "fast" and QuantisedEncoder.suits(backbone)
        return cls(reader, QuantisedEncoder(backbone) if fast else None)

    @cached_property
    def fingerprint(self) -> str:
        return self.reader.fingerprint()

    @torch.no_grad()
    def look(self, chunk: Chunk) -> Look:
        if self not in chunk.results:
            seen = self.reader(chunk.turns, self.encode)
            known = seen.memory()
            for turn in chunk.turns:
                turn.kept[self] = known[turn]
                if turn.parent and self in turn.parent.kept:
                    known[turn.parent] = turn.parent.kept[self]
            answers, stance = (
                self.reader.answers(seen, known),
                torch.zeros(len(seen.turns), len(STANCES)),
            )
            if answers:
                slope, offsets = self.reader.stance_calibration.split([1, len(STANCES)])
                stance[answers.replies] = (slope * answers.stance + offsets).softmax(1).cpu()
                stance[[not turn.can_take_side for turn in chunk.turns]] = 0
            chunk.results[self] = Look(seen, answers, stance)
        return chunk.results[self]


@dataclass
class ReaderMiner:
    """A relation's confidence is the probability that its ends, its link and its type are right."""

    source: FrozenReader
    threshold: float

    @property
    def languages(self) -> tuple[str, ...] | None:
        return self.source.reader.settings.known_languages

    @torch.no_grad()
    def annotate(self, chunk: Chunk) -> None:
        decoder = self._decoder(chunk)
        decoder.link(self.threshold, decoder.tag())

    @torch.no_grad()
    def link(self, chunk: Chunk) -> dict[tuple[Place, Place], RelationType]:
        """Link the ADUs that the comments already have. Returns the type of every candidate."""
        decoder = self._decoder(chunk)
        decoder.link(self.threshold)
        return decoder.types()

    def _decoder(self, chunk: Chunk) -> Decoder:
        look = self.source.look(chunk)
        return Decoder(self.source.reader, look.seen, look.answers, look.stance)
