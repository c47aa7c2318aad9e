"""What a miner is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from debategraph.reader.turns import Chunk
from debategraph.threads import Thread


class Miner(Protocol):
    def annotate(self, chunk: Chunk) -> None:
        """Set each comment's ``adus`` and add its relations to its thread.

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
        replace(thread, comments=[replace(c, adus=[]) for c in thread.comments], relations=[])
        for thread in threads
    ]
