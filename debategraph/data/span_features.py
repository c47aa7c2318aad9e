"""The learned features of comments and of their ADUs, from a reader or from a plain checkpoint."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from debategraph.mining.frozen import FrozenReader
from debategraph.mining.heads import HIDDEN
from debategraph.nn.spans import span_means
from debategraph.text.backbone import Backbone, Reading
from debategraph.text.sentences import Span
from debategraph.text.turns import Chunk


class SpanFeatures(NamedTuple):
    """Of a chunk: ``comments [n, ...]``, and for each comment its ADUs' vectors and its tokens."""

    comments: Tensor
    adus: list[Tensor]
    readings: list[Reading]


@dataclass
class PooledStates:
    """A checkpoint that was trained for none of this: means of its token states."""

    backbone: Backbone
    reading = 0

    def fingerprint(self) -> str:
        return self.backbone.fingerprint

    def __call__(self, chunk: Chunk) -> SpanFeatures:
        readings = chunk.read(self.backbone)
        adus = [
            span_means(r.states, r.token_spans(own))
            for r, own in zip(readings, _adus(chunk), strict=True)
        ]
        return SpanFeatures(torch.stack([r.summary() for r in readings]), adus, readings)


@dataclass
class Meanings:
    """What each span says; and for a comment also how it reads, as the stance head sees it."""

    source: FrozenReader
    reading = HIDDEN

    @property
    def backbone(self) -> Backbone:
        return self.source.reader.backbone

    def fingerprint(self) -> str:
        return self.source.fingerprint

    @torch.no_grad()
    def __call__(self, chunk: Chunk) -> SpanFeatures:
        seen, meanings = self.source.look(chunk).seen, self.source.reader.heads.meanings
        spans = _adus(chunk)
        wholes = seen.token_spans([[(0, len(turn.comment.text))] for turn in chunk.turns])
        comments = torch.cat([meanings(seen.states, wholes), seen.sentences.whole], dim=1)
        adus = meanings(seen.states, seen.token_spans(spans)).cpu().split(list(map(len, spans)))
        return SpanFeatures(comments.cpu(), list(adus), seen.readings)


def _adus(chunk: Chunk) -> list[list[Span]]:
    return [[(adu.start, adu.end) for adu in turn.comment.adus] for turn in chunk.turns]
