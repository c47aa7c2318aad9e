"""A plain table of texts, or of pairs of texts, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from debategraph.data.label_splits import read_splits
from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import column_named, plain_name
from debategraph.ingestion.tables import read_table
from debategraph.ingestion.values import parse_id


@dataclass(frozen=True)
class TextRow:
    """``id`` is the table's own, or the row's number from 1. Only a labelled row has a ``split``."""

    place: str
    id: str
    texts: tuple[str, str | None]
    label: str
    split: str | None = None


def read_texts(path: str | Path, columns: Sequence[str], label: str | None = None) -> list[TextRow]:
    """The rows of a table, with the texts of one or two ``columns`` and the column ``label``."""
    needed = [*columns, label] if label else list(columns)

    def is_header(names: list[str]) -> bool:
        return all(column_named(name, names) for name in needed)

    rows, split_cells = [], []
    table = read_table(Path(path), is_header, f"the columns {', '.join(needed)}")
    for number, (place, record) in enumerate(table, start=1):
        cells = {
            name: record.get(column_named(name, list(record)) or name)
            for name in ("id", "split", *needed)
        }
        texts = {name: "" if cell is None else str(cell) for name, cell in cells.items()}
        pair = texts[columns[0]], texts[columns[1]] if len(columns) > 1 else None
        row_id = parse_id(cells["id"]) or str(number)
        rows.append(TextRow(place, row_id, pair, texts[label].strip() if label else ""))
        if label and texts[label] and plain_name(label) != "split":
            split_cells.append((place, place, texts["split"]))  # each row is a thread of its own
    if not rows:
        raise DebateGraphError(f"{path}: has no rows")
    splits = read_splits(split_cells)
    return [replace(row, split=splits.get(row.place)) for row in rows]
