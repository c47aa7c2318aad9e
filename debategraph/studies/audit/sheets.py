"""The sheet of an audit: replies for a person to label, and their labels as they come back."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.fields import column_named
from debategraph.ingestion.privacy.mentions import is_anonymised_form
from debategraph.ingestion.tables import read_table
from debategraph.labels.classes import Classes
from debategraph.labels.files import Label, read_labels
from debategraph.seen import text_fingerprint
from debategraph.storage.spreadsheets import (
    AUDIT_COLUMNS,
    CELL_CHARACTERS,
    GUIDE,
    write_for_spreadsheets,
    write_workbook,
)
from debategraph.storage.tables import unguarded
from debategraph.threads import STANCES
from debategraph.wording import many, readable

VERSION = 2  # which added the groups
_WIDTHS = {"title": 30, "parent": 70, "reply": 70, "notes": 30, "audit_draw": 44}
_DRAW = re.compile(r"audit v(\d+), seed (-?\d+), row (\d+), from (\d+)(?:, by (.+))?")
_FILLED_BY_US = {"id", "thread_id", "title", "parent", "reply", "audit_draw"}
# What is left of letters beyond ASCII when a sheet is saved or opened in the wrong encoding.
_GARBLED = re.compile("\ufffd|[Â-ô][\x80-¿ŒœŠšŸŽžƒˆ˜‘-›€™]|‚Ä|√")
Cells = dict[str, str]


@dataclass(frozen=True)
class Item:
    """A reply to label, with what a person needs to judge it."""

    thread_id: str
    id: str
    title: str
    parent: str
    reply: str


@dataclass(frozen=True)
class Draw:
    """How a row was drawn: by which groups, if any, and from how many replies.

    With the format's version it stands in every row, where it outlives sorting and saving as CSV.
    """

    seed: int
    row: int
    population: int
    by: str | None = None

    def __str__(self) -> str:
        mark = f"audit v{VERSION}, seed {self.seed}, row {self.row}, from {self.population}"
        return f"{mark}, by {self.by}" if self.by else mark

    @classmethod
    def of(cls, label: Label) -> "Draw | None":
        match = _DRAW.match(label.draw or "")
        if not match:
            return None
        version, seed, row, population = map(int, match.groups()[:4])
        if version > VERSION:
            raise DebateGraphError(
                f"{label.place}: format version {version}, but this release reads up to {VERSION}; "
                "upgrade debategraph"
            )
        return cls(seed, row, population, match[5])


@dataclass(frozen=True)
class FilledSheet:
    """What a sheet holds when it comes back.

    Attributes:
        labels: each label with the number of its stance.
        skipped: the rows without a label that come before the last one with a label.
        deleted: how many more such rows are no longer in the sheet.
        draw: that of the last row; None unless the rows are marked as coming from one seed.
        warnings: why the labels may not be a random sample.
        texts: by a row's place, the ``parent`` and the ``reply`` that its coder read, if it has them.
    """

    labels: list[tuple[Label, int]]
    skipped: list[Label]
    deleted: int
    draw: Draw | None
    warnings: list[str]
    texts: dict[str, Cells]

    def was_edited(self, label: Label, item: Item) -> bool:
        """Whether the graphs now have another reply or parent than the one that was labelled."""
        cells = self.texts.get(label.place, {})
        return not all(_shows(cell, getattr(item, name)) for name, cell in cells.items())


@dataclass(frozen=True)
class EarlierSheet:
    """A sheet to top up.

    Attributes:
        rows, cells: its rows up to the last that someone has worked on, and all that they hold.
        untouched: how many rows follow those. They are drawn afresh.
        draw: that of its last row.
        next_row: the number of the first row to draw.
    """

    rows: list[Label]
    cells: list[Cells]
    untouched: int
    draw: Draw
    next_row: int


def write_sheet(
    items: Sequence[Item], first: Draw, path: Path, earlier: Sequence[Cells] = ()
) -> None:
    """The ids get Reddit's prefixes, so that no spreadsheet takes one for a number or a date."""
    rows = list(earlier)
    for row, item in enumerate(items, start=first.row):
        rows.append(
            {
                "id": f"t1_{item.id}",
                "thread_id": f"t3_{item.thread_id}",
                "title": _fitted(item.title),
                "parent": _fitted(item.parent),
                "reply": _fitted(item.reply),
                "audit_draw": str(replace(first, row=row)),
            }
        )
    names = dict.fromkeys([*AUDIT_COLUMNS, *(name for cells in earlier for name in cells)])
    table = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(names, pa.string())))
    if path.suffix.lower() == ".xlsx":
        write_workbook(table, path, _WIDTHS, {"label": STANCES}, GUIDE)
    else:
        write_for_spreadsheets([table], path)


def read_filled(path: Path, column: str | None = None) -> FilledSheet:
    classes = Classes(STANCES)
    rows = read_labels(path, column)
    stances = [classes.index(row.value, row.place) for row in rows]
    labels = [(row, stance) for row, stance in zip(rows, stances, strict=True) if stance >= 0]
    if not labels:
        raise DebateGraphError(f"{path}: holds no label")
    draws = {row: draw for row in rows if (draw := Draw.of(row))}
    marked = [draws[label] for label, _ in labels if label in draws]
    labelled_rows = defaultdict(set)
    for draw in marked:
        labelled_rows[draw.seed].add(draw.row)
    last = {seed: max(numbers) for seed, numbers in labelled_rows.items()}
    skipped = [
        row
        for row, draw in draws.items()
        if draw.row < last.get(draw.seed, 0) and draw.row not in labelled_rows[draw.seed]
    ]
    missing = sum(last[seed] - len(numbers) for seed, numbers in labelled_rows.items())
    warnings = []
    if missing:
        warnings.append(
            f"{many(missing, 'row')} skipped before the last label; if the hard ones were passed "
            "over, the model looks better than it is"
        )
    if len(marked) < len(labels):
        warnings.append(
            f"{many(len(labels) - len(marked), 'label')} not marked as drawn by audit; the shares "
            "and intervals hold only for a simple random sample of the replies"
        )
    last_draw = _last_draw(path, list(draws.values()))
    deleted, texts = max(missing - len(skipped), 0), _texts(path) if draws else {}
    return FilledSheet(labels, skipped, deleted, last_draw, warnings, texts)


def _texts(path: Path) -> dict[str, Cells]:
    def is_header(names: list[str]) -> bool:
        return bool(column_named("audit_draw", names))

    texts = {}
    for place, record in read_table(path, is_header, "the column audit_draw", strict=False):
        columns = {name: column_named(name, list(record)) for name in ("parent", "reply")}
        cells = {name: record[column] for name, column in columns.items() if column}
        texts[place] = {name: cell for name, cell in cells.items() if isinstance(cell, str)}
    return texts


def _shows(cell: str, text: str) -> bool:
    """Whether a cell has the words of a text, whatever saving or anonymising has done to either."""
    text = _fitted(text)
    is_latin = all(letter < "\u0370" for letter in cell if letter.isalpha())
    is_garbled = _GARBLED.search(cell) or (is_latin and cell.count("?") > text.count("?"))

    def plain(text: str) -> str:
        text = re.sub(r"[^ -~\n\r\t]|\?", "", text) if is_garbled else text
        return " ".join(unguarded(text.replace("_x000D_", "")).split())

    shown, stored = plain(cell), plain(text)
    if not shown or text_fingerprint(shown) == text_fingerprint(stored):
        return True
    return is_anonymised_form(stored, shown) or is_anonymised_form(shown, stored)


def read_earlier(path: Path) -> EarlierSheet:
    """Every column comes along, since a second coder's labels or notes may be in any."""

    def is_header(names: list[str]) -> bool:
        if not (column_named("id", names) and column_named("audit_draw", names)):
            return False
        for name in names:
            if name and names.count(name) > 1:
                raise DebateGraphError(f"{path}: two columns are named {name!r}; rename one")
        return True

    cells = []
    for _, record in read_table(path, is_header, "the columns id and audit_draw of an audit"):
        ours = {column_named(name, list(record)): name for name in AUDIT_COLUMNS}
        filled = {name: str(value) for name, value in record.items() if value not in (None, "")}
        cells.append({ours.get(name, name): unguarded(value) for name, value in filled.items()})
    rows = read_labels(path, "audit_draw")
    draws = []
    for row in rows:
        if not (draw := Draw.of(row)):
            raise DebateGraphError(f"{row.place}: not drawn by audit, so it cannot be topped up")
        draws.append(draw)
    last_draw = _last_draw(path, draws)
    if not last_draw:
        raise DebateGraphError(f"{path}: holds the draws of several seeds; top up one of them")
    worked_on = [d.row for d, c in zip(draws, cells, strict=True) if c.keys() - _FILLED_BY_US]
    last = max(worked_on, default=0)
    kept = [i for i, draw in enumerate(draws) if draw.row <= last]
    kept.sort(key=lambda i: draws[i].row)
    return EarlierSheet(
        rows=[rows[i] for i in kept],
        cells=[cells[i] for i in kept],
        untouched=len(rows) - len(kept),
        draw=last_draw,
        next_row=last + 1,
    )


def _last_draw(path: Path, draws: Sequence[Draw]) -> Draw | None:
    """A plain draw may be topped up by groups. Other mixtures with groups give no known weights."""
    seeds = {draw.seed for draw in draws}
    groupings = {draw.by for draw in draws if draw.by}
    if groupings and (len(groupings) > 1 or len(seeds) > 1):
        raise DebateGraphError(
            f"{path}: mixes a draw by {min(groupings)} with another draw; use each by itself, and "
            "add rows with `top_up`"
        )
    return max(draws, key=lambda draw: (bool(draw.by), draw.row)) if len(seeds) == 1 else None


def _fitted(text: str) -> str:
    """Cut a text to fit a cell, whose limit counts UTF-16 units. A character may take two."""
    text = readable(text)
    most = CELL_CHARACTERS // 2 - 100
    return text if len(text) <= most else f"{text[:most]}\n[{len(text) - most:,} more characters]"
