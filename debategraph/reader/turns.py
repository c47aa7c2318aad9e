"""Walk threads in chunks of comments, so that token states never outgrow memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from debategraph.reader.backbone import Backbone, Reading
from debategraph.reader.prose import Line, Span, markdown_lines, sentences
from debategraph.threads import Comment, Thread

CHUNK_CHARACTERS = 150_000


@dataclass(eq=False)
class Turn:
    """A comment in its place. ``parent`` is what it replies to: None for a root or an orphan."""

    thread: Thread
    index: int
    parent: "Turn | None" = field(repr=False)
    memory: Any = None  # for a user's own miner to keep something for the replies
    kept: dict[object, Any] = field(default_factory=dict)  # the same, for each of ours

    @property
    def comment(self) -> Comment:
        return self.thread.comments[self.index]

    @property
    def texts(self) -> tuple[str, str | None]:
        return self.comment.text, self.parent.comment.text if self.parent else None

    @cached_property
    def lines(self) -> list[Line]:
        return markdown_lines(self.comment.text)

    @cached_property
    def sentences(self) -> list[Span]:
        return sentences(self.comment.text, self.comment.title_length, self.lines)

    @property
    def quotes(self) -> list[Span]:
        return [span for span, kind in self.lines if kind == "quote"]


@dataclass
class Chunk:
    """Turns, parents first, that each model reads once however many parts ask for it."""

    turns: list[Turn]
    results: dict[object, Any] = field(default_factory=dict)

    def read(self, backbone: Backbone) -> list[Reading]:
        if backbone not in self.results:
            self.results[backbone] = backbone.read([turn.texts for turn in self.turns])
        return self.results[backbone]


def turns_of(thread: Thread, kind: type[Turn] = Turn) -> list[Turn]:
    turns: list[Turn] = []
    for index, parent in enumerate(thread.parents()):
        replies = parent >= 0 and not thread.comments[index].orphan
        turns.append(kind(thread, index, turns[parent] if replies else None))
    return turns


def chunks(threads: Iterable[Thread], kind: type[Turn] = Turn) -> Iterator[Chunk]:
    pending, size = [], 0
    for thread in threads:
        for turn in turns_of(thread, kind):
            pending.append(turn)
            size += len(turn.comment.text) + 200  # the parent's share of the window
            if size >= CHUNK_CHARACTERS:
                yield Chunk(pending)
                pending, size = [], 0
    if pending:
        yield Chunk(pending)
