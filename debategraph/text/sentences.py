"""Which parts of a Markdown comment are its author's own prose, and their sentences."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal

import sentencex
from markdown_it import MarkdownIt

Span = tuple[int, int]
Line = tuple[Span, Literal["prose", "quote", "code"]]

_BLOCKS = MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).disable("inline")
_KINDS = {"blockquote_open": "quote", "fence": "code", "code_block": "code"}
_MAY_HAVE_BLOCKS = re.compile(r">|&gt;|```|~~~|    |\t")
# As Reddit stores a quote's mark, and as people type it: escaped, or after an invisible space.
_QUOTE_MARK = re.compile(r"^(\s*+(?:[*-] )?)(?:\u200b|&#x200B;)*+\\?(?:>|&gt;)(!?)")
# The parser passes over whatever follows blocks that nest too deeply, so deep ones are flattened.
_DEEP_NESTING = re.compile(r"^([\s>*+\d.)-]{40})([\s>*+\d.)-]*)")
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|\Z)")
_BULLET = re.compile(r"\s*(?:[*+-]\s+|\d{1,3}[.)]\s+|#+\s*)")
_SPOILER = re.compile(r"(?:>|&gt;)!((?:(?!>!|&gt;!).)*?)!(?:<|&lt;)")
_URL = r"<?(?:https?://|www\.)\S+"
LINK = re.compile(rf"\[[^\[\]]*\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)?\)|{_URL}")
_NOT_WORDS = re.compile(rf"{LINK.pattern}|`[^`]*`|&#?\w+;")
_TRAILING_URL = re.compile(rf"(?<!\S){_URL}$")
_WIDE_SPACE = re.compile(r"[^\S\x00-\x7f]")
WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


def markdown_lines(text: str) -> list[Line]:
    """Each line that is not blank, with the kind of block that it lies in."""
    lines = list(_LINE.finditer(text))
    kinds: list = ["prose"] * len(lines)
    if _MAY_HAVE_BLOCKS.search(text):
        source = "\n".join(_for_parser(line[1]) for line in lines)
        for token in reversed(_BLOCKS.parse(source)):  # so that an outer block wins
            if token.type in _KINDS and token.map:
                first, last = token.map
                kinds[first:last] = [_KINDS[token.type]] * (last - first)
    return [(m.span(1), kind) for m, kind in zip(lines, kinds, strict=True) if m[1].strip()]


def _for_parser(line: str) -> str:
    """With a plain mark for a quotation, and none for ">!", which opens a spoiler."""
    line = _QUOTE_MARK.sub(lambda mark: mark[1] + (mark[2] or ">"), line)
    return _DEEP_NESTING.sub(_flattened, line.expandtabs(4))


def _flattened(marks: re.Match[str]) -> str:
    return marks[1] + (">" if ">" in marks[2] else "")


def plain_words(text: str) -> str:
    """The text without its links, inline code and entities."""
    return _NOT_WORDS.sub("", text)


def sentences(text: str, title_length: int = 0, lines: Iterable[Line] | None = None) -> list[Span]:
    """The author's sentences, without quoted lines, code or bare links. A title is one sentence.

    ``lines`` are the text's :func:`markdown_lines`, if the caller has them already.
    """
    spans = [(0, title_length)] if text[:title_length].strip() else []
    for (start, end), kind in markdown_lines(text) if lines is None else lines:
        if kind != "prose" or end <= title_length:
            continue
        start = max(start, title_length)
        if bullet := _BULLET.match(text, start, end):
            start = bullet.end()
        for part in _between_spoiler_marks(text, start, end):
            spans += _split(text, *part)
    return spans


def _between_spoiler_marks(text: str, start: int, end: int) -> Iterator[Span]:
    """The parts of a line before, in and after each ``>!spoiler!<``."""
    for spoiler in _SPOILER.finditer(text, start, end):
        yield start, spoiler.start()
        yield spoiler.span(1)
        start = spoiler.end()
    yield start, end


def _split(text: str, start: int, end: int) -> Iterator[Span]:
    """The sentences of a part of a line, without the blanks around them or a link at their end."""
    # The dots of a link end no sentence.
    line = LINK.sub(lambda link: re.sub(r"[.?!](?=.)", "x", link[0]), text[start:end])
    line = _WIDE_SPACE.sub(" ", line)  # sentencex panics on some of these before an initial
    for sentence in sentencex.get_sentence_boundaries("en", line):
        first = start + sentence["start_index"]
        words = text[first : start + sentence["end_index"]]
        if WORD.search(plain_words(words)):
            first += len(words) - len(words.lstrip())
            yield first, first + len(_TRAILING_URL.sub("", words.strip()).rstrip())
