"""The classes that labels name: their spellings, their order, and which are a reply's stances."""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.columns.values import is_missing, parse_number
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


class Classes:
    """Class names, numbered as listed. Letter case, and ``2`` against ``2.0``, make no difference.

    Args:
        names: The classes.
        ordered: Whether the user listed them in their order.
    """

    def __init__(self, names: Sequence[str], ordered: bool = False) -> None:
        self.names = tuple(name.strip() for name in names)
        self.ordered = ordered
        self._index = {_key(name): i for i, name in enumerate(self.names)}
        if len(self._index) < max(len(self.names), 2):
            raise DebateGraphError(
                f"two or more different classes are needed, not {list(self.names)}"
            )

    @classmethod
    def found_in(cls, values: Iterable[str]) -> "Classes":
        """The classes of some labels: numbers and well-known scales in order, others by alphabet."""
        names = {_key(value): value for value in sorted(set(values)) if not _unlabelled(value)}
        if all(isinstance(key, float) for key in names):
            return cls([names[key] for key in sorted(names)])
        words = sorted(names.values(), key=str.casefold)
        if ranks := _scale_ranks(words):
            words = [word for _, word in sorted(zip(ranks, words, strict=True))]
        return cls(words)

    def __len__(self) -> int:
        return len(self.names)

    def index(self, value: str, place: str) -> int:
        """The number of a label's class; -1 for an empty cell, or ``NA`` if that is no class."""
        if _key(value) in self._index or _unlabelled(value):
            return self._index.get(_key(value), -1)
        raise DebateGraphError(f"{place}: {unknown('label', value, self.names)}")

    @property
    def ranks(self) -> list[int] | None:
        """Each class's place in their order, or None if they have no known order."""
        if ranks := _scale_ranks(self.names):
            return ranks
        # Words that were found are in alphabetical order, so any other order was meant.
        was_listed = self.ordered or list(self.names) != sorted(self.names, key=str.casefold)
        return list(range(len(self))) if was_listed or all(map(is_number, self.names)) else None

    def check_ordered(self) -> None:
        """Refuse classes with no known order, for an ordinal head."""
        if self.ranks is None:
            listed = ",".join(self.names[:8])
            raise DebateGraphError(
                f"this head needs the classes in order: give `classes`, such as {listed}"
            )


def stance_numbers(names: Sequence[str]) -> list[int] | None:
    """Each class's place in ``STANCES``, or None unless all of them are stances."""
    words = list(map(_word, names))
    if not set(words) <= set(STANCES):
        return None
    return [list[str](STANCES).index(word) for word in words]


def is_number(label: str) -> bool:
    return isinstance(_key(label), float)


def _unlabelled(value: str) -> bool:
    return is_missing(value) and value.strip().lower() != "none"  # "none" is often a class


def _key(name: str) -> str | float:
    """What all spellings of one class have in common: its number, or its words in lower case."""
    try:
        number = None if name.strip().isalpha() else parse_number(name)
    except ValueError:
        number = None
    return " ".join(normalize("NFKC", name).casefold().split()) if number is None else number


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
