"""Times as people and programs write them, one at a time and down a column."""

import re
import warnings
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from dateutil import parser

from debategraph.formats.values import is_missing, parse_number

DAY = 86_400
_NUMERIC_DATE = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
_SPREADSHEET_DAYS = range(36_526, 54_789)  # 2000 to 2049, as spreadsheets count
_SPREADSHEET_1970 = 25_569
_NO_YEAR = datetime(4, 1, 1)  # what the parser fills in from


def parse_time(value: Any, day_first: bool | None = None) -> float | None:
    """Seconds since 1970, from a number or a written date. A date with no zone is in UTC."""
    if is_missing(value):
        return None
    if isinstance(value, str) and re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", value.strip()):
        value = date.fromisoformat(value.strip())
    if not isinstance(value, date):
        try:
            return parse_number(value)
        except ValueError:
            value = _parse_date(str(value).strip(), day_first)
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    return float((value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp())


def _parse_date(text: str, day_first: bool | None) -> datetime:
    order = _order(text, day_first)
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning
            found = parser.parse(text, dayfirst=bool(order), default=_NO_YEAR)
    except (ValueError, OverflowError, Warning):
        found = _NO_YEAR
    if found.year == _NO_YEAR.year:
        raise ValueError(f"{text!r:.40} is not a date; write it as 2024-01-31 18:00")
    return found


def _order(text: str, day_first: bool | None) -> bool | None:
    """Whether a date in numbers has its day first; None where that makes no difference."""
    if not (match := _NUMERIC_DATE.search(text)) or int(match[1]) == int(match[3]):
        return None
    if max(int(match[1]), int(match[3])) > 12:
        shown = int(match[1]) > 12
        if day_first not in (None, shown):
            part = "day" if day_first else "month"
            raise ValueError(f"the date {text!r} cannot have its {part} first")
        return shown
    if day_first is None and match[2] != ".":
        raise ValueError(f"the date {text!r} is ambiguous; pass --day-first or --month-first")
    return day_first is not False


@dataclass
class Times:
    """Reads the times of one file, which keeps to one way of writing them."""

    day_first: bool | None
    counts_days: bool | None  # None until the first number shows it
    _example: tuple[bool, str] | None = None

    def read(self, cell: Any) -> float | None:
        if isinstance(cell, str) and (order := _order(cell, self.day_first)) is not None:
            self._example = self._example or (order, cell)
            if order != self._example[0]:
                raise ValueError(
                    f"the dates {self._example[1]!r} and {cell!r} have day and month in two "
                    "orders; write them all as 2024-01-31"
                )
        if (time := parse_time(cell, self.day_first)) is None:
            return None
        if self.counts_days is None:
            self.counts_days = int(time) in _SPREADSHEET_DAYS
        is_days = self.counts_days and time < 2 * _SPREADSHEET_DAYS.stop
        return round((time - _SPREADSHEET_1970) * DAY) if is_days else time

    def at(self, day: float, clock: Any) -> float:
        """A date with the time of day that a column beside it holds."""
        if day % DAY or is_missing(clock):
            return day
        text = re.sub(r"^(\d\d|[1-9])\.(\d\d)$", r"\1:\2", str(clock).strip())
        if re.match(r"\d\d? ?(:|h|[ap]m)", text, re.IGNORECASE):
            return day + (parse_time(f"1970-01-01 {text}") or 0)
        number = parse_time(text, self.day_first) or 0
        if 0 <= number < 1:  # a spreadsheet's fraction of a day
            return day + round(number * DAY)
        if number < 1e8:
            raise ValueError(f"{clock!r:.40} is not a time of day; write it as 18:00")
        return number
