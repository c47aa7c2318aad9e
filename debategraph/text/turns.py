"""Comments as a model is given them: each with its parent and its sentences, a chunk at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from debategraph.errors import DebateGraphError
from debategraph.text.quotations import Phrase, copied_from_ancestors, is_copy, phrase_of
from debategraph.text.sentences import WORD, Line, Span, markdown_lines, sentences
from debategraph.threads import Comment, Thread

# A chunk's token states are held in memory, and small ones stay in the processor's cache.
CHUNK_CHARACTERS, CHUNK_SENTENCES = 60_000, 4_000
# Of one comment, which is never cut. The longest post that Reddit allows has fewer.
MAX_SENTENCES, MAX_WORDS_AND_MARKS = 20_000, 250_000
LEAST_REPEATED_WORDS = 3  # of a whole sentence of the parent; "I agree." is anybody's


@dataclass(eq=False)
class Turn:
    """A comment in its place in a thread.

    Attributes:
        thread, index: its thread, and its position there.
        parent: the turn that it replies to; None for a post or an orphan.
        copied: the passages of its text that one of its ancestors holds too.
    """

    thread: Thread
    index: int
    parent: "Turn | None" = field(repr=False)
    copied: list[Span] = field(default_factory=list)

    @property
    def comment(self) -> Comment:
        return self.thread.comments[self.index]

    @property
    def texts(self) -> tuple[str, str | None]:
        """Its text and its parent's."""
        return self.comment.text, self.parent.comment.text if self.parent else None

    @property
    def can_take_side(self) -> bool:
        """Whether it answers a text, and the miner can read both."""
        if self.parent is None:
            return False
        return not any(c.blank or c.unreadable for c in (self.comment, self.parent.comment))

    @cached_property
    def sentences(self) -> list[Span]:
        """Its author's own sentences: neither marked as a quotation nor repeated from above."""
        return [span for span in self._unmarked if span not in self._repeated]

    @cached_property
    def quotes(self) -> list[Span]:
        """The lines that are marked as quotations, and the sentences that are repeated."""
        marked = [span for span, kind in self.lines if kind == "quote"]
        return sorted([*marked, *self._repeated])

    @cached_property
    def sentence_words(self) -> list[set[str]]:
        """The words of each of its ``sentences``."""
        return [set(self._unmarked[span]) for span in self.sentences]

    @cached_property
    def sentence_stems(self) -> list[set[str]]:
        """The first five letters of the longer words of each of its ``sentences``."""
        return [{word[:5] for word in words if len(word) > 3} for words in self.sentence_words]

    @cached_property
    def vocabulary(self) -> set[str]:
        """All the words of its text, in lower case."""
        return set(WORD.findall(self.comment.text.lower()))

    def is_title(self, sentence: int) -> bool:
        """Whether the sentence of this number is a post's title."""
        return self.sentences[sentence][1] <= self.comment.title_length

    @cached_property
    def lines(self) -> list[Line]:
        """Each line that is not blank, with the kind of block that it lies in."""
        return markdown_lines(self.comment.text)

    @cached_property
    def _unmarked(self) -> dict[Span, Phrase]:
        """The sentences outside marked quotations, with their words."""
        text = self.comment.text
        spans = sentences(text, self.comment.title_length, self.lines)
        return {(start, end): phrase_of(text[start:end]) for start, end in spans}

    @cached_property
    def _repeatable(self) -> set[Phrase]:
        return {words for words in self._unmarked.values() if len(words) >= LEAST_REPEATED_WORDS}

    @cached_property
    def _repeated(self) -> set[Span]:
        in_parent = self.parent._repeatable if self.parent else set()
        return {
            span
            for span, words in self._unmarked.items()
            if words in in_parent or is_copy(self.comment.text, span, self.copied)
        }


@dataclass(eq=False)
class Chunk:
    """The turns that models read together. A parent comes before its replies, or in an earlier chunk."""

    turns: list[Turn]


def turns_of(thread: Thread) -> list[Turn]:
    """A turn for each of the thread's comments, in their order."""
    check_lengths(thread)
    copied = copied_from_ancestors(thread)
    turns: list[Turn] = []
    for index, parent in enumerate(thread.parents()):
        is_reply = parent >= 0 and not thread.comments[index].orphan
        turns.append(Turn(thread, index, turns[parent] if is_reply else None, copied[index]))
    return turns


def chunks(threads: Iterable[Thread]) -> Iterator[Chunk]:
    """The turns of the threads, in chunks of a bounded size."""
    turns, characters, sentence_count = [], 0, 0
    for thread in threads:
        for turn in turns_of(thread):
            turns.append(turn)
            characters += len(turn.comment.text) + 200  # the parent's share of the window
            sentence_count += len(turn.sentences)
            if characters >= CHUNK_CHARACTERS or sentence_count >= CHUNK_SENTENCES:
                yield Chunk(turns)
                turns, characters, sentence_count = [], 0, 0
    if turns:
        yield Chunk(turns)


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
