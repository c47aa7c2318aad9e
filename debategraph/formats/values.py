"""Ids, times and numbers, as people and programs write them."""

import math
import re
import warnings
from datetime import UTC, date, datetime
from typing import Any

from dateutil import parser

_MISSING = {"", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "\\n"}
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2\d{2,4}\b")
_GROUPED = re.compile(r"[-+]?\d{1,3}([, '’\xa0\u202f])\d{3}(\1\d{3})*(\.\d+)?")


def is_missing(value: Any) -> bool:
    """Whether a cell that is not free text holds no value."""
    if isinstance(value, str):
        return value.strip().lower() in _MISSING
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


def parse_number(value: Any) -> float | None:
    """A number, with or without thousands separators or a decimal comma."""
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
    if match := _NUMERIC_DATE.match(text):
        first, second = int(match[1]), int(match[3])
        if day_first is None and match[2] != "." and first != second and max(first, second) <= 12:
            raise ValueError(f"the date {text!r} is ambiguous; pass --day-first or --month-first")
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning
            return parser.parse(
                text,
                dayfirst=bool(match) and day_first is not False,
                default=datetime(1970, 1, 1),
            )
    except (ValueError, OverflowError, Warning) as error:
        raise ValueError(f"{text!r:.40} is not a date; write it as 2024-01-31 18:00") from error
