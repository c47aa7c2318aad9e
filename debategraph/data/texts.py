"""A plain table of texts, or of pairs of texts, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import column_named
from debategraph.ingestion.tables import read_table
from debategraph.ingestion.values import parse_id


@dataclass(frozen=True)
class TextRow:
    """``id`` is the table's own, or the row's number from 1."""

    place: str
    id: str
    texts: tuple[str, str | None]
    label: str


def read_texts(path: str | Path, columns: Sequence[str], label: str | None = None) -> list[TextRow]:
    """The rows of a table, with the texts of one or two ``columns`` and the column ``label``."""
    needed = [*columns, label] if label else list(columns)

    def is_header(names: list[str]) -> bool:
        return all(column_named(name, names) for name in needed)

    rows = []
    table = read_table(Path(path), is_header, f"the columns {', '.join(needed)}")
    for number, (place, record) in enumerate(table, start=1):
        cells = {n: record.get(column_named(n, list(record)) or n) for n in ("id", *needed)}
        texts = {name: "" if cell is None else str(cell) for name, cell in cells.items()}
        pair = texts[columns[0]], texts[columns[1]] if len(columns) > 1 else None
        name = parse_id(cells["id"]) or str(number)
        rows.append(TextRow(place, name, pair, texts[label].strip() if label else ""))
    if not rows:
        raise DebateGraphError(f"{path}: has no rows")
    return rows
