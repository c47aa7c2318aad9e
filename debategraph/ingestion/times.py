"""Times as people and programs write them, one at a time and down a column."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any, Literal

from dateutil import parser

from debategraph.ingestion.values import is_missing, parse_number

Order = Literal["day", "month", "year"]  # the part of a date that comes first
DAY = 86_400
_NUMERIC_DATE = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(\d{2,4})(?!\d)")
_EPOCH = re.compile(r"1970\D|\d\d?\D\d\d?\D1970")
_WHICH_YEAR = "if its year comes first, pass --year-first, or else write it with four digits"
_SPREADSHEET_DAYS = range(36_526, 54_789)  # 2000 to 2049, as spreadsheets count
_SPREADSHEET_1970 = 25_569
_NO_YEAR = datetime(4, 1, 1)  # what the parser fills in from


class ShortYearError(ValueError):
    """A date with a year of two digits is unclear. That concerns its whole file, not one row."""


def parse_time(value: Any, order: Order | None = None) -> float | None:
    """Seconds since 1970, from a number or a written date. A date with no zone is in UTC."""
    if is_missing(value):
        return None
    if isinstance(value, str) and value.startswith("0000-00-00"):  # MySQL's way to write 0
        return 0
    if isinstance(value, str) and re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", value.strip()):
        value = date.fromisoformat(value.strip())
    if not isinstance(value, date):
        try:
            return parse_number(value)
        except ValueError:
            value = _parse_date(str(value).strip(), order)
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    return float((value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp())


def _parse_date(text: str, given: Order | None) -> datetime:
    order = _order(text, given) or given
    is_short = not re.search(r"(?<![\d+:])\d{4}", text)  # its year has two digits, if it has one
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning
            found = parser.parse(
                text,
                dayfirst=order == "day" and bool(is_short or _NUMERIC_DATE.search(text)),
                yearfirst=order == "year",
                default=_NO_YEAR,
            )
    except (ValueError, OverflowError, Warning):
        found = _NO_YEAR
    if found.year == _NO_YEAR.year:
        raise ValueError(f"{text!r:.40} is not a date; write it as 2024-01-31 18:00")
    if is_short and found.year > _this_year():
        raise ShortYearError(f"the date {text!r} would be in {found.year}; {_WHICH_YEAR}")
    return found


def _this_year() -> int:
    return date.today().year


def _readings(text: str) -> dict[Order, date]:
    """The days that a date in numbers can stand for. A year of two digits is never in the future."""
    if not (match := _NUMERIC_DATE.search(text)):
        return {}
    first, _, second, last = match.groups()
    orders: dict[Order, tuple[str, str, str]] = {
        "day": (last, second, first),
        "month": (last, first, second),
    }
    if len(first) == 2 and len(last) == 2:
        orders["year"] = (first, second, last)
    readings = {}
    for order, (year, month, day) in orders.items():
        is_short = len(year) == 2
        with suppress(ValueError):
            full_year = datetime.strptime(year, "%y").year if is_short else int(year)
            if not is_short or full_year <= _this_year():
                readings[order] = date(full_year, int(month), int(day))
    return readings


def _order(text: str, given: Order | None) -> Order | None:
    """Which part of a date in numbers comes first; None where that makes no difference."""
    if not (match := _NUMERIC_DATE.search(text)):
        return None
    readings = _readings(text)
    fault = ShortYearError if len(match[4]) == 2 else ValueError
    if given and readings and given not in readings:
        options = " or ".join(f"--{order}-first" for order in readings)
        raise fault(f"the date {text!r} cannot have its {given} first; it needs {options}")
    if len(readings) != 1 and len(set(readings.values())) < 2:
        return None
    if given:
        return given
    if len(readings) == 1:
        return next(iter(readings))
    if match[2] == "." and "day" in readings:
        return "day"
    options = " or ".join(f"--{order}-first" for order in readings)
    raise fault(f"the date {text!r} is ambiguous; pass {options}")


@dataclass
class Times:
    """Reads the times of one file, which keeps to one way of writing them."""

    order: Order | None
    counts_days: bool | None  # None until the first number shows it
    _example: tuple[Order, str] | None = None

    def look_ahead(self, cells: Iterable[Any]) -> None:
        """Take the order from ``cells`` with years of two digits, if only one order fits them all."""
        dates = (_NUMERIC_DATE.search(cell) for cell in cells if isinstance(cell, str))
        fitting = [set(_readings(match[0])) for match in dates if match and len(match[4]) == 2]
        if self.order is None and fitting and len(orders := set.intersection(*fitting)) == 1:
            self.order = orders.pop()

    def read(self, cell: Any) -> float | None:
        if isinstance(cell, str) and (order := _order(cell, self.order)) is not None:
            self._example = self._example or (order, cell)
            if order != self._example[0]:
                raise ValueError(
                    f"the dates {self._example[1]!r} and {cell!r} have their parts in two "
                    "orders; write them all as 2024-01-31"
                )
        time = parse_time(cell, self.order)
        if time is None or time <= 0:
            return time
        if time < DAY and _EPOCH.match(str(cell)):  # a time of 0, as it is written east of London
            return 0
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
        number = parse_time(text, self.order) or 0
        if 0 <= number < 1:  # a spreadsheet's fraction of a day
            return day + round(number * DAY)
        if number < 1e8:
            raise ValueError(f"{clock!r:.40} is not a time of day; write it as 18:00")
        return number
