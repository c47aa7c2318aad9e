"""Missing values, ids, Reddit's addresses, numbers and HTML, as people and programs write them."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

from debategraph.errors import DebateGraphError

# What programs write for no value, in lower case. The SQL of ``repair.grouping`` uses it too.
MISSING = ("", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "\\n")
ADDRESS = re.compile(
    r"(?:(?:\breddit\.com|(?<![\w./-]))/?(?:r/(?P<subreddit>[\w.:-]+)/|u(?:ser)?/[\w-]+/)"
    r"|\breddit\.com/)comments/(?P<thread>[a-z0-9]+)(?:/[^/?#\s]*/(?P<comment>[a-z0-9]+))?"
    r"|(?<![\w.])redd\.it/(?P<short>[a-z0-9]+)"
)
_AS_NUMBER = re.compile(r"(\d+)\.0+|(\d)e\+(0\d)|\d([.,]\d+)?[eE]\+\d+")
_WHOLE = re.compile(r"-?[0-9]{1,20}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([, '’\xa0\u202f])\d{3}(\1\d{3})*(\.\d+)?")
_DECIMAL_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_ABBREVIATED = re.compile(r"(-?\d+(?:[.,]\d\d?)?) ?([kKM])")  # 1.2K, as sites show a count
_DECIMAL = re.compile(r"[-+]?\d*([.,])\d+")


class AmbiguousError(ValueError):
    """A value can be read in two ways. That concerns its whole file, so it is no broken row."""


@contextmanager
def located(place: object, *others: type[Exception]) -> Iterator[None]:
    """Give the user a ValueError from inside the block, or one of ``others``, with its ``place``."""
    faults: tuple[type[Exception], ...] = (ValueError, *others)
    try:
        yield
    except faults as error:
        raise DebateGraphError(f"{place}: {error}") from error


def is_missing(value: Any) -> bool:
    """Whether a cell that is not free text holds no value."""
    if isinstance(value, str):
        return value.strip().lower() in MISSING
    return value is None or (isinstance(value, float) and math.isnan(value))


def parse_id(value: Any) -> str | None:
    """An id as text. Strings stay as they are, so that ``007``, ``1e5`` and ``null`` survive."""
    if isinstance(value, str):
        name = value.strip()
        return (name.lower() if name.startswith(("T1_", "T3_")) else name) or None
    if is_missing(value):
        return None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return str(int(value)) if value % 1 == 0 else str(value)
    raise ValueError(f"{value!r:.40} is not an id")


def parse_key(value: Any) -> str | None:
    """An id that pandas, R or a spreadsheet may have taken for a number. One that lost digits is refused."""
    number = _AS_NUMBER.fullmatch(value.strip()) if isinstance(value, str) else None
    if number and number[1]:
        return number[1]
    if number and number[2]:  # R writes 100000 as 1e+05
        return number[2] + "0" * int(number[3])
    if number or (isinstance(value, float) and abs(value) > 2**53):
        raise ValueError(
            f"the id {value} was rounded, as a spreadsheet does to what it takes for a number; "
            "export the data again with its ids as text"
        )
    return parse_id(value)


class Address(NamedTuple):
    """The ids have their prefixes."""

    thread: str
    comment: str | None
    subreddit: str | None


def parse_address(value: Any) -> Address | None:
    """None unless the whole of ``value`` is one address on Reddit, with or without its host."""
    if not isinstance(value, str) or "/" not in value or " " in value.strip():
        return None
    match = ADDRESS.search(value)
    if not match:
        return None
    comment = match["comment"] and f"t1_{match['comment']}"
    return Address(f"t3_{match['thread'] or match['short']}", comment, match["subreddit"])


def parse_number(value: Any) -> float | None:
    """A number, with or without thousands separators or a decimal comma."""
    if isinstance(value, str | int) and _WHOLE.fullmatch(str(value)):
        return float(value)
    if is_missing(value):
        return None
    text = str(value).strip().replace("−", "-")
    if isinstance(value, bool) or text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    if (grouped := _GROUPED.fullmatch(text)) and not text.lstrip("+-").startswith("0"):
        text = text.replace(grouped[1], "")
    elif re.fullmatch(r"[-+]?\d{1,3}(\.\d{3}){2,}(,\d+)?|[-+]?\d{1,3}\.\d{3},\d+", text):
        text = text.replace(".", "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.inf
    if not math.isfinite(number):
        raise ValueError(f"{value!r:.40} is not a number")
    return number


class ScoreColumn:
    """Reads the scores of one file, whose other scores show whether ``1.250`` is 1250 or 1.25."""

    def __init__(self) -> None:
        self._decimal_marks: set[str] = set()
        self._has_whole_numbers = False
        self._thousands: dict[str, str] = {}  # for each mark that was read so, an example

    def look_ahead(self, cells: Iterable[Any]) -> None:
        """Learn from ``cells`` before any of them is read."""
        for cell in cells:
            self._learn(str(cell).strip())

    def read(self, cell: Any) -> float | None:
        """The number in ``cell``. Raises ValueError if it is none, or if the file leaves it open."""
        if cell is None:
            return None
        text = str(cell).strip().replace("−", "-")
        if short := _ABBREVIATED.fullmatch(text):
            factor = 1e3 if short[2] in "kK" else 1e6
            return float(round(float(short[1].replace(",", ".")) * factor))
        ambiguous = _DECIMAL_OR_THOUSANDS.fullmatch(text) if isinstance(cell, str) else None
        if not ambiguous:
            self._learn(text)
            if contradicted := self._decimal_marks & self._thousands.keys():
                mark = contradicted.pop()
                self._decimal_marks.remove(mark)
                raise ValueError(
                    f"{text} is a decimal, but {self._thousands[mark]} seemed thousands"
                )
            return parse_number(cell)
        mark = ambiguous[1]
        if mark in self._decimal_marks:
            return float(text.replace(",", "."))
        if mark == "." and not (self._has_whole_numbers or self._decimal_marks):
            raise ValueError(
                f"{text} may be a decimal or thousands; write {text}0 or {text.replace('.', '')}"
            )
        self._thousands.setdefault(mark, text)
        return float(text.replace(mark, ""))

    def _learn(self, text: str) -> None:
        if _WHOLE.fullmatch(text):
            self._has_whole_numbers = True
        elif (decimal := _DECIMAL.fullmatch(text)) and not _DECIMAL_OR_THOUSANDS.fullmatch(text):
            self._decimal_marks.add(decimal[1])


def markdown(html: str) -> str:
    """A forum's HTML as Markdown."""
    try:
        # The wrapping keeps the parser from warning of a text that looks like an address.
        return str(_converter().convert(f"<div>{html}</div>")).strip()
    except RecursionError as error:
        raise ValueError("its HTML is nested too deeply") from error


@cache
def _converter() -> Any:
    from markdownify import MarkdownConverter  # slow to import

    class Converter(MarkdownConverter):
        def convert_aside(self, element: object, text: str, parent_tags: set[str]) -> str:
            """Discourse puts a quotation, and the name of the quoted, in an aside."""
            lines = (line.removeprefix("> ") for line in text.splitlines() if line.strip("> "))
            return "\n\n" + "\n>\n".join(f"> {line}" for line in lines) + "\n\n"

        def convert_img(self, element: object, text: str, parent_tags: set[str]) -> str:
            return ""

    return Converter(escape_asterisks=False, escape_underscores=False, heading_style="atx")
