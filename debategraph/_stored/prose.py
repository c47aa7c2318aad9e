"""Quotes and code as format 1 found them: line by line, without a Markdown parser."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from debategraph.text.sentences import Line
from debategraph.text.turns import Turn

_QUOTE = re.compile(r"\s*(?:[*-]\s+)?(?:>(?!!)|&gt;)")  # ">!" opens a spoiler
_FENCE = re.compile(r"\s*(```|~~~)")
_BULLET = re.compile(r"\s*(?:[*+-]\s+|\d{1,3}[.)]\s+|#+\s*)")


class LegacyTurn(Turn):
    @cached_property
    def lines(self) -> list[Line]:
        return list(_lines(self.comment.text))


def _lines(text: str) -> Iterator[Line]:
    """Each line that is not blank, as ``prose``, ``quote`` or ``code``."""
    fenced, after_blank = False, True
    previous: Literal["prose", "quote", "code"] = "prose"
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
