"""Walk threads in chunks of comments, so that token states never outgrow memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.text.backbone import Backbone, Reading
from debategraph.text.quotations import copied_from_ancestors, is_copy, phrase_of
from debategraph.text.sentences import Line, Span, markdown_lines, sentences
from debategraph.threads import Comment, Thread

CHUNK_CHARACTERS, CHUNK_SENTENCES = 150_000, 4_000
# Of one comment, which is read in memory. The longest post that Reddit allows has fewer.
MAX_SENTENCES, MAX_WORDS_AND_MARKS = 20_000, 250_000
LEAST_REPEATED_WORDS = 3  # of a whole sentence of the parent; "I agree." is anybody's


@dataclass(eq=False)
class Turn:
    """A comment in its place. ``parent`` is what it replies to: None for a root or an orphan.

    ``copied`` are the passages of its text that its ancestors hold too.
    """

    thread: Thread
    index: int
    parent: "Turn | None" = field(repr=False)
    memory: Any = None  # for a user's own miner to keep something for the replies
    kept: dict[object, Any] = field(default_factory=dict)  # the same, for each of ours
    copied: list[Span] = field(default_factory=list)

    @property
    def comment(self) -> Comment:
        return self.thread.comments[self.index]

    @property
    def texts(self) -> tuple[str, str | None]:
        return self.comment.text, self.parent.comment.text if self.parent else None

    @cached_property
    def lines(self) -> list[Line]:
        return markdown_lines(self.comment.text)

    @property
    def can_take_side(self) -> bool:
        """Whether it answers a text, and the miner can read both."""
        if self.parent is None:
            return False
        return not any(c.blank or c.unreadable for c in (self.comment, self.parent.comment))

    @cached_property
    def sentences(self) -> list[Span]:
        """Its author's own: neither marked as a quotation nor repeated from above."""
        return [span for span in self._unmarked if span not in self._repeated]

    @cached_property
    def quotes(self) -> list[Span]:
        """The lines that are marked as quotations, and the sentences that are repeated."""
        return sorted([*(span for span, kind in self.lines if kind == "quote"), *self._repeated])

    @cached_property
    def _unmarked(self) -> list[Span]:
        return sentences(self.comment.text, self.comment.title_length, self.lines)

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        phrases = (phrase_of(self.comment.text[start:end]) for start, end in self._unmarked)
        return {phrase for phrase in phrases if len(phrase) >= LEAST_REPEATED_WORDS}

    @cached_property
    def _repeated(self) -> set[Span]:
        text, answered = self.comment.text, self.parent._phrases if self.parent else set()
        return {
            (start, end)
            for start, end in self._unmarked
            if is_copy(text, (start, end), self.copied) or phrase_of(text[start:end]) in answered
        }


@dataclass
class Chunk:
    """Turns, parents first, that each model reads once however many parts ask for it."""

    turns: list[Turn]
    results: dict[object, Any] = field(default_factory=dict)

    def read(self, backbone: Backbone) -> list[Reading]:
        if backbone not in self.results:
            self.results[backbone] = backbone.read([turn.texts for turn in self.turns])
        return self.results[backbone]


def check_lengths(thread: Thread) -> None:
    """Refuse a thread with a comment that is too long to be mined."""
    for comment in thread.comments:
        if len(comment.text) <= 2 * MAX_SENTENCES:
            continue
        if len(re.findall(r"[a-zA-Z]{1,12}|\S", comment.text)) > MAX_WORDS_AND_MARKS:
            limit = f"{MAX_WORDS_AND_MARKS:,} words and marks"
        elif len(sentences(comment.text)) > MAX_SENTENCES:
            limit = f"{MAX_SENTENCES:,} sentences"
        else:
            continue
        raise DebateGraphError(
            f"thread {thread.id}, comment {comment.id}: is over the limit of {limit}; shorten it, "
            "or leave its thread out"
        )


def turns_of(thread: Thread, kind: type[Turn] = Turn) -> list[Turn]:
    check_lengths(thread)
    turns: list[Turn] = []
    copied = copied_from_ancestors(thread)
    for index, parent in enumerate(thread.parents()):
        replies = parent >= 0 and not thread.comments[index].orphan
        turns.append(kind(thread, index, turns[parent] if replies else None, copied=copied[index]))
    return turns


def chunks(threads: Iterable[Thread], kind: type[Turn] = Turn) -> Iterator[Chunk]:
    pending, size, sentence_count = [], 0, 0
    for thread in threads:
        for turn in turns_of(thread, kind):
            pending.append(turn)
            size += len(turn.comment.text) + 200  # the parent's share of the window
            sentence_count += len(turn.sentences)
            if size >= CHUNK_CHARACTERS or sentence_count >= CHUNK_SENTENCES:
                yield Chunk(pending)
                pending, size, sentence_count = [], 0, 0
    if pending:
        yield Chunk(pending)
