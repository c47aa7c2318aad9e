"""The sheet of an audit: replies for a person to label, and their labels as they come back."""

import re
from collections import defaultdict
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
_DRAW = re.compile(
    r"audit v(?P<version>\d+), seed (?P<seed>-?\d+), row (?P<row>\d+), from (?P<size>\d+)"
)


@dataclass(frozen=True)
class Item:
    """A reply to label, with what a person needs to judge it."""

    thread_id: str
    id: str
    title: str
    parent: str
    reply: str


@dataclass(frozen=True)
class FilledSheet:
    """What a sheet holds when it comes back.

    Attributes:
        labels: each label with the number of its stance.
        warnings: why they may not be a random sample.
        populations: how many replies the rows say that they were drawn from.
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
            "title": [_fitted(item.title) for item in items],
            "parent": [_fitted(item.parent) for item in items],
            "reply": [_fitted(item.reply) for item in items],
            "label": pa.nulls(len(items), pa.string()),
            "notes": pa.nulls(len(items), pa.string()),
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


def read_filled(path: Path, column: str | None = None) -> FilledSheet:
    classes = Classes(STANCES)
    labels = []
    for label in read_labels(path, column):
        stance = classes.index(label.value, label.place)
        if stance >= 0:
            labels.append((label, stance))
    if not labels:
        raise DebateGraphError(f"{path}: holds no label")
    draws = list(filter(None, (_DRAW.match(label.draw or "") for label, _ in labels)))
    rows_by_seed = defaultdict(set)
    for draw in draws:
        if int(draw["version"]) > VERSION:
            raise DebateGraphError(
                f"{path}: format version {draw['version']}, but this release reads up to {VERSION}; "
                "upgrade debategraph"
            )
        rows_by_seed[draw["seed"]].add(int(draw["row"]))
    warnings = []
    skipped = sum(max(rows) - len(rows) for rows in rows_by_seed.values())
    if skipped:
        warnings.append(
            f"{many(skipped, 'row')} skipped before the last label; if the hard ones were passed "
            "over, the model looks better than it is"
        )
    if len(draws) < len(labels):
        warnings.append(
            f"{many(len(labels) - len(draws), 'label')} not marked as drawn by audit; the shares "
            "and intervals hold only for a simple random sample of the replies"
        )
    return FilledSheet(labels, warnings, {int(draw["size"]) for draw in draws})


def _fitted(text: str) -> str:
    """Cut a text to fit a cell, whose limit counts UTF-16 units. A character may take two."""
    text = readable(text)
    most = CELL_CHARACTERS // 2 - 100
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters]"
