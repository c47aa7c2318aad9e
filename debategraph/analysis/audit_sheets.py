"""The sheet of an audit: replies for a person to label, and their labels as they come back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from debategraph.data.labels import Classes, Label, read_labels
from debategraph.errors import DebateGraphError
from debategraph.storage.spreadsheets import (
    CELL_CHARACTERS,
    GUIDE,
    write_for_spreadsheets,
    write_workbook,
)
from debategraph.threads import STANCES
from debategraph.wording import many, readable

VERSION = 1
_WIDTHS = {"title": 30, "parent": 70, "reply": 70, "notes": 30, "audit_draw": 44}
_DRAW = re.compile(r"audit v(\d+), seed (-?\d+), row (\d+), from (\d+)")


@dataclass(frozen=True)
class Item:
    thread_id: str
    id: str
    title: str
    parent: str
    reply: str


@dataclass(frozen=True)
class Filled:
    """Each label with the number of its stance, why they may not be a random sample, and how many
    replies the sheet says that they were drawn from.
    """

    labels: list[tuple[Label, int]]
    warnings: list[str]
    populations: set[int]


def write_sheet(items: Sequence[Item], seed: int, population: int, path: Path) -> None:
    """The ids get Reddit's prefixes, so that no spreadsheet takes one for a number or a date.

    The format's version and the draw stand in every row, where they outlive sorting and saving as CSV.
    """
    table = pa.table(
        {
            "id": [f"t1_{item.id}" for item in items],
            "thread_id": [f"t3_{item.thread_id}" for item in items],
            **{
                name: [_fitted(getattr(i, name)) for i in items]
                for name in ("title", "parent", "reply")
            },
            **dict.fromkeys(("label", "notes"), pa.nulls(len(items), pa.string())),
            "audit_draw": [
                f"audit v{VERSION}, seed {seed}, row {n + 1}, from {population}"
                for n in range(len(items))
            ],
        }
    )
    if path.suffix.lower() == ".xlsx":
        write_workbook(table, path, _WIDTHS, {"label": STANCES}, GUIDE)
    else:
        write_for_spreadsheets([table], path)


def read_filled(path: Path, column: str | None = None) -> Filled:
    classes, rows = Classes(STANCES), read_labels(path, column)
    labels = [(row, k) for row in rows if (k := classes.index(row.value, row.place)) >= 0]
    if not labels:
        raise DebateGraphError(f"{path}: holds no label")
    draws = [_DRAW.match(label.draw or "") for label, _ in labels]
    if newer := [draw[1] for draw in draws if draw and int(draw[1]) > VERSION]:
        raise DebateGraphError(
            f"{path}: format version {newer[0]}, but this release reads up to {VERSION}; upgrade "
            "debategraph"
        )
    drawn = {(draw[2], int(draw[3])) for draw in draws if draw}
    last = dict(sorted(drawn))  # by seed
    warnings = []
    if skipped := sum(last.values()) - len(drawn):
        warnings.append(
            f"{many(skipped, 'row')} skipped before the last label; if the hard ones were passed "
            "over, the model looks better than it is"
        )
    if foreign := draws.count(None):
        warnings.append(
            f"{many(foreign, 'label')} not marked as drawn by audit; the shares and intervals hold "
            "only for a simple random sample of the replies"
        )
    return Filled(labels, warnings, {int(draw[4]) for draw in draws if draw})


def _fitted(text: str) -> str:
    """A cell's limit counts UTF-16 units, of which a character may take two."""
    text, most = readable(text), CELL_CHARACTERS // 2 - 100
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters]"
