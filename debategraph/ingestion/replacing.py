"""Replace passages of a text, and move the offsets that point into it."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from debategraph.seen import STAND_IN

MOST_WORDS = 6  # of a name or a phone number


class Replacement(NamedTuple):
    """``new`` takes the place of ``text[start:end]``."""

    start: int
    end: int
    new: str


def merged(replacements: Iterable[Replacement]) -> list[Replacement]:
    """In order. Of those that overlap, the first and longest takes in the others."""
    kept: list[Replacement] = []
    for replacement in sorted(replacements, key=lambda r: (r.start, -r.end)):
        if kept and replacement.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, replacement.end))
        else:
            kept.append(replacement)
    return kept


def is_anonymised_form(text: str, original: str) -> bool:
    """Whether ``text`` is ``original``, apart from the names and addresses that were replaced in it."""
    first, *others = STAND_IN.split(text)
    if not original.startswith(first):
        return False
    done = len(first)
    for number, kept in enumerate(others, start=1):
        if hidden := STAND_IN.match(original, done):
            end = hidden.end()
        elif number == len(others):
            end = len(original) - len(kept)
        else:
            end = original.find(kept, done + 1)
        is_short = end > done and len(original[done:end].split()) <= MOST_WORDS
        if not (is_short and original.startswith(kept, end)):
            return False
        done = end + len(kept)
    return done == len(original)


def replaced(text: str, replacements: Sequence[Replacement]) -> str:
    """The ``replacements`` are in order, and do not overlap."""
    parts = []
    done = 0
    for start, end, new in replacements:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def offset_mover(replacements: Sequence[Replacement]) -> Callable[[int, bool], int]:
    """Where an offset lies afterwards. A span that cuts a passage takes all that replaces it."""
    starts = [replacement.start for replacement in replacements]
    growth = [0, *accumulate(len(new) - (end - start) for start, end, new in replacements)]

    def moved(offset: int, is_end: bool) -> int:
        begun = bisect_left(starts, offset)
        if not begun or offset >= replacements[begun - 1].end:
            return offset + growth[begun]
        new_start = starts[begun - 1] + growth[begun - 1]
        return new_start + len(replacements[begun - 1].new) if is_end else new_start

    return moved
