"""Which classes have an order that is known, and which are a reply's stances."""

import re
from collections.abc import Iterable, Sequence

from debategraph.data.labels import Classes, is_number
from debategraph.threads import STANCES

_SCALES = (
    ("strongly disagree", *STANCES, "strongly agree"),
    ("very negative", "negative", "neutral", "positive", "very positive"),
    ("very low", "low", "medium", "high", "very high"),
    ("contradiction", "neutral", "entailment"),
    ("attack", "none", "support"),
    ("attack", "neutral", "support"),
    ("against", "none", "favor"),
    ("against", "neutral", "favor"),
    ("con", "neutral", "pro"),
)


def found_classes(values: Iterable[str], needs_order: bool) -> Classes:
    """The classes of some labels: numbers and well-known scales in their order, others by alphabet.

    Raises an error for the others if the head ``needs_order``.
    """
    values = set(values)
    names = Classes.found_in(values, ordered=False).names
    if ranks := _scale_ranks(names):
        return Classes([name for _, name in sorted(zip(ranks, names, strict=True))])
    return Classes.found_in(values, needs_order)


def class_ranks(names: Sequence[str], declared: bool) -> list[int] | None:
    """Each class's place in their order, or None if they have no known order.

    Args:
        declared: the user listed them in this order. That is also so if they are not in
            alphabetical order, in which they would have been found.
    """
    if ranks := _scale_ranks(names):
        return ranks
    if declared or list(names) != sorted(names, key=str.casefold) or all(map(is_number, names)):
        return list(range(len(names)))
    return None


def stance_numbers(names: Sequence[str]) -> list[int] | None:
    """Each class's place in ``STANCES``, or None unless all of them are stances."""
    words = list(map(_word, names))
    if not set(words) <= set(STANCES):
        return None
    return [list[str](STANCES).index(word) for word in words]


def _scale_ranks(names: Sequence[str]) -> list[int] | None:
    words = list(map(_word, names))
    for scale in _SCALES:
        used = [word for word in scale if word in words]
        if len(used) == len(words):
            return [used.index(word) for word in words]
    return None


def _word(name: str) -> str:
    word = re.sub(r"[\s_-]+", " ", name.casefold()).replace("favour", "favor")
    return re.sub(r"(?<=agree)(s|ment)$", "", word)
