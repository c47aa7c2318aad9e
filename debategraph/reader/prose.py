"""Which parts of a Markdown comment are its author's own prose, and their sentences."""

import re
from collections.abc import Iterator

import sentencex

Span = tuple[int, int]

_QUOTE = re.compile(r"\s*(?:[*-]\s+)?(?:>(?!!)|&gt;)")  # ">!" opens a spoiler
_FENCE = re.compile(r"\s*(```|~~~)")
_BULLET = re.compile(r"\s*(?:[*+-]\s+|\d{1,3}[.)]\s+|#+\s*)")
_URL = r"<?(?:https?://|www\.)\S+"
LINK = re.compile(rf"\[[^\[\]]*\]\([^()\s]*(?:\([^()\s]*\)[^()\s]*)?\)|{_URL}")
_NOT_WORDS = re.compile(rf"{LINK.pattern}|`[^`]*`|&#?\w+;")
_TRAILING_URL = re.compile(rf"(?<!\S){_URL}$")
WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")


def _lines(text: str) -> Iterator[tuple[Span, str]]:
    """Each line that is not blank, as ``prose``, ``quote`` or ``code``."""
    fenced, after_blank, previous = False, True, "prose"
    for line in re.finditer(r"^.*$", text, re.MULTILINE):
        if not line[0].strip():
            after_blank = True
            continue
        fence = bool(_FENCE.match(line[0]))
        indented = line[0].startswith(("    ", "\t")) and not _BULLET.match(line[0])
        if fenced or fence or (indented and (after_blank or previous == "code")):
            previous = "code"
        else:
            previous = "quote" if _QUOTE.match(line[0]) else "prose"
        fenced ^= fence and line[0].count(line[0].strip()[:3]) == 1
        after_blank = False
        yield line.span(), previous


def quotes(text: str) -> list[Span]:
    """The quoted lines."""
    return [span for span, kind in _lines(text) if kind == "quote"]


def sentences(text: str, title_length: int = 0) -> list[Span]:
    """The author's sentences, without quoted lines, code or bare links. A title is one sentence."""
    found = [(0, title_length)] if text[:title_length].strip() else []
    for (start, end), kind in _lines(text):
        if kind != "prose" or end <= title_length:
            continue
        start = max(start, title_length)
        if bullet := _BULLET.match(text, start, end):
            start = bullet.end()
        # The dots of a link end no sentence.
        line = LINK.sub(lambda link: re.sub(r"[.?!](?=.)", "x", link[0]), text[start:end])
        for sentence in sentencex.get_sentence_boundaries("en", line):
            first, last = start + sentence["start_index"], start + sentence["end_index"]
            words = text[first:last]
            if WORD.search(_NOT_WORDS.sub("", words)):
                first += len(words) - len(words.lstrip())
                found.append((first, first + len(_TRAILING_URL.sub("", words.strip()).rstrip())))
    return found
