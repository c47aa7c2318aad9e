"""Times as people and programs write them, one at a time and down a column."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, Literal

from dateutil import parser

from debategraph.ingestion.columns.values import AmbiguousError, is_missing, parse_number

Order = Literal["day", "month", "year"]  # the part of a date that comes first
DAY = 86_400
_NUMERIC_DATE = re.compile(r"(?<![\d/.:-])(\d{1,2})([/.-])(\d{1,2})\2(\d{2,4})(?!\d)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d\d[01]\d[0-3]\d$")
_PATTERNS: list[tuple[Order, str]] = [("day", "%d %m %Y"), ("day", "%d %m %y")]
_PATTERNS += [("month", "%m %d %Y"), ("month", "%m %d %y"), ("year", "%y %m %d")]
_OPTIONS = {"day": "`day_first=True`", "month": "`day_first=False`", "year": "`year_first=True`"}
_WHICH_YEAR = "if its year comes first, pass `year_first=True`, or else write it with four digits"
_SPREADSHEET_DAYS = range(36_526, 54_789)  # 2000 to 2049, as spreadsheets count
_SPREADSHEET_ZERO = datetime(1899, 12, 30)
_NO_YEAR = datetime(4, 1, 1)  # what the parser fills in from


def parse_time(value: Any, order: Order | None = None) -> float | None:
    """Seconds since 1970, from a number or a written date. A date with no zone is in UTC."""
    moment = _moment(value, order)
    return _seconds(moment, UTC) if isinstance(moment, datetime) else moment


def _seconds(moment: datetime, zone: tzinfo) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def _moment(value: Any, order: Order | None) -> datetime | float | None:
    if is_missing(value):
        return None
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime(*value.timetuple()[:3])
    text = str(value).strip()
    if text.startswith("0000-00-00"):  # MySQL's way to write 0
        return 0
    if isinstance(value, str) and _ISO_DATE.match(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    with suppress(ValueError):
        return parse_number(value)

    order = _order(text, order) or order
    is_short = not re.search(r"(?<![\d+:])\d{4}", text)  # its year has two digits, if it has one
    day_first = order == "day" and bool(is_short or _NUMERIC_DATE.search(text))
    moment = _NO_YEAR
    # The parser only warns of a zone that it does not know.
    with suppress(ValueError, OverflowError, Warning), warnings.catch_warnings(action="error"):
        moment = parser.parse(text, default=_NO_YEAR, dayfirst=day_first, yearfirst=order == "year")
    if moment.year == _NO_YEAR.year:
        raise ValueError(f"{text!r:.40} is not a date; write it as 2024-01-31 18:00")
    if is_short and moment.year > _this_year():
        raise AmbiguousError(f"the date {text!r} would be in {moment.year}; {_WHICH_YEAR}")
    return moment


def _this_year() -> int:
    return date.today().year


def _readings(match: re.Match[str]) -> dict[Order, date]:
    """The days that a date in numbers can stand for. A year of two digits is never in the future.

    dateutil cannot say this, since it silently swaps the parts of a date that does not fit.
    """
    readings = {}
    for order, pattern in _PATTERNS:
        with suppress(ValueError):
            day = datetime.strptime(" ".join(match.group(1, 3, 4)), pattern).date()
            if "%Y" in pattern or day.year <= _this_year():
                readings[order] = day
    if len(match[4]) != 2:
        readings.pop("year", None)
    return readings


def _order(text: str, stated: Order | None) -> Order | None:
    """Which part of a date in numbers comes first; None where that makes no difference."""
    match = _NUMERIC_DATE.search(text)
    if not match:
        return None
    readings = _readings(match)
    options = " or ".join(_OPTIONS[order] for order in readings)
    fault = AmbiguousError if len(match[4]) == 2 else ValueError
    if stated and readings and stated not in readings:
        raise fault(f"the date {text!r} cannot have its {stated} first; it needs {options}")
    if len(readings) == 1:
        return next(iter(readings))
    if len(set(readings.values())) < 2:
        return None
    if stated or (match[2] == "." and "day" in readings):
        return stated or "day"
    raise fault(f"the date {text!r} is ambiguous; pass {options}")


@dataclass
class TimeColumn:
    """Reads the times of one file, which keeps to one way of writing them.

    Attributes:
        order: The part that comes first in a date of numbers, if that is known.
        zone: The zone of dates that name none, if the user said.
        counts_days: Whether numbers are a spreadsheet's days; None until the first one shows it.
        is_local: Whether the tool that wrote the file is known to write local times.
        assumed_utc: Whether such a time was read as UTC, for want of a zone.
    """

    order: Order | None
    zone: tzinfo | None
    counts_days: bool | None
    is_local: bool = False
    assumed_utc: bool = False
    _example: tuple[Order, str] | None = None

    def look_ahead(self, cells: Iterable[Any]) -> None:
        """Take the order from ``cells`` with years of two digits, if only one order fits them all."""
        dates = (_NUMERIC_DATE.search(cell) for cell in cells if isinstance(cell, str))
        fitting = [set(_readings(match)) for match in dates if match and len(match[4]) == 2]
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
        moment = _moment(cell, self.order)
        if not isinstance(moment, datetime):
            if moment is None or moment <= 0:
                return moment
            if self.counts_days is None:
                self.counts_days = int(moment) in _SPREADSHEET_DAYS
            if not self.counts_days or moment >= 2 * _SPREADSHEET_DAYS.stop:
                return moment
            moment = _SPREADSHEET_ZERO + timedelta(seconds=round(moment * DAY))
        if moment.date() == date(1970, 1, 1):  # a time of 0, as it is written in some zone
            return 0
        self.assumed_utc |= self.is_local and not (moment.tzinfo or self.zone)
        return _seconds(moment, self.zone or UTC)

    def at(self, day: float, clock: Any) -> float:
        """A date with the time of day that a column beside it holds."""
        zone = self.zone or UTC
        if is_missing(clock) or not 0 < day < 1e11:
            return day
        midnight = datetime.fromtimestamp(day, zone).replace(tzinfo=None)
        if midnight.time() != datetime.min.time():
            return day
        text = re.sub(r"^(\d\d|[1-9])\.(\d\d)$", r"\1:\2", str(clock).strip())
        if re.match(r"\d\d? ?(:|h|[ap]m)", text, re.IGNORECASE):
            text = f"{midnight:%Y-%m-%d} {text}"
        number = _moment(text, self.order) or 0
        if isinstance(number, datetime):
            return _seconds(number, zone)
        if 0 <= number < 1:  # a spreadsheet's fraction of a day
            return day + round(number * DAY)
        if number < 1e8:
            raise ValueError(f"{clock!r:.40} is not a time of day; write it as 18:00")
        return number
