"""What a miner is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from debategraph.reader.turns import Chunk, Turn, chunks
from debategraph.threads import Thread


class Miner(Protocol):
    def annotate(self, chunk: Chunk) -> None:
        """Set each comment's ``adus``, and its stance if that is known, and add its relations to its thread.

        A turn's parent has been annotated before it. Later comments must not be looked at.
        """


@dataclass
class GoldMiner:
    """Keeps the annotations that the threads came with."""

    threshold: float = 0.0

    def annotate(self, chunk: Chunk) -> None:
        """Nothing to add."""


def ready_for(miner: Miner, threads: Iterable[Thread]) -> list[Thread]:
    """The threads for ``miner`` to write on: blank copies, so that the caller's stay as they are."""
    if isinstance(miner, GoldMiner):
        return [
            replace(t, relations=[r for r in t.relations if r.confidence >= miner.threshold])
            for t in threads
        ]
    return [
        replace(
            thread,
            comments=[
                replace(c, adus=[], stance=None, stance_probabilities=None) for c in thread.comments
            ],
            relations=[],
        )
        for thread in threads
    ]


def turn_type(miner: Miner) -> type[Turn]:
    """A miner of format 1 has its own way of finding sentences."""
    return getattr(miner, "turn", Turn)


def mined(miner: Miner, threads: Iterable[Thread]) -> list[Thread]:
    threads = ready_for(miner, threads)
    for chunk in chunks(threads, turn_type(miner)):
        miner.annotate(chunk)
    return threads
