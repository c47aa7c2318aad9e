"""Replace passages of a text, and move the offsets that point into it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple


class Replacement(NamedTuple):
    """``new`` takes the place of ``text[start:end]``."""

    start: int
    end: int
    new: str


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
