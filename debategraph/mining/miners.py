"""What a miner is."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from debategraph.stances import reasons_for_no_stance
from debategraph.text.languages import mark_unreadable
from debategraph.text.turns import Chunk, Turn, chunks
from debategraph.threads import Comment, Thread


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
    blank = [
        replace(thread, comments=list(map(_unannotated, thread.comments)), relations=[])
        for thread in threads
    ]
    if languages := getattr(miner, "languages", None):
        for thread in blank:
            mark_unreadable(thread, languages)
    return blank


def _unannotated(comment: Comment) -> Comment:
    return replace(comment, adus=[], stance=None, stance_probabilities=None, unreadable=False)


def withhold_stances(miner: Miner, threads: Iterable[Thread]) -> None:
    """Take from mined threads the stances that mean nothing, such as that of a reply to oneself.

    Their relations stay, since an encoder reads those, and must not learn from them who wrote what.
    """
    if isinstance(miner, GoldMiner):
        return
    for thread in threads:
        for index in reasons_for_no_stance(thread):
            thread.comments[index].stance = thread.comments[index].stance_probabilities = None


def turn_type(miner: Miner) -> type[Turn]:
    """A miner of format 1 has its own way of finding sentences."""
    return getattr(miner, "turn", Turn)


def mined(miner: Miner, threads: Iterable[Thread]) -> list[Thread]:
    threads = ready_for(miner, threads)
    for chunk in chunks(threads, turn_type(miner)):
        miner.annotate(chunk)
    withhold_stances(miner, threads)
    return threads
