"""What every layer's settings share: checks, and updates from a file or the command line."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeVar

import msgspec

from debategraph.errors import DebateGraphError, check_known

S = TypeVar("S")


def at_least(settings: object, least: int, *names: str) -> None:
    for name in names:
        if (value := getattr(settings, name)) is not None and not least <= value < math.inf:
            raise DebateGraphError(f"{name} must be a number of at least {least}, not {value}")


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise DebateGraphError(f"threshold must lie between 0 and 1, not {threshold}")


def updated(settings: S, values: Mapping[str, Any]) -> S:
    """``settings`` with ``values`` from a file or the command line, checked by name and type."""
    names = [declared.name for declared in fields(settings)]  # type: ignore[arg-type]
    check_known("setting", values, names)
    changes = {name: value for name, value in values.items() if value is not None}
    try:
        return msgspec.convert(
            msgspec.to_builtins(settings) | changes, type(settings), strict=False
        )
    except msgspec.ValidationError as error:
        raise DebateGraphError(f"bad setting: {error}") from error
