"""A plain table of texts, or of pairs of texts, with or without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import column_named, plain_name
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
    needed = [*columns, *([label] if label else [])]
    wanted, rows = set(map(plain_name, needed)), []
    table = read_table(
        Path(path),
        lambda names: wanted <= set(map(plain_name, names)),
        f"the columns {', '.join(needed)}",
    )
    for number, (place, record) in enumerate(table, start=1):
        cells = {n: record.get(column_named(n, list(record)) or n) for n in ("id", *needed)}
        texts = ["" if (cell := cells[name]) is None else str(cell) for name in columns]
        value = cells[label] if label else None
        name, second = parse_id(cells.get("id")) or str(number), texts[1] if texts[1:] else None
        rows.append(
            TextRow(place, name, (texts[0], second), "" if value is None else str(value).strip())
        )
    if not rows:
        raise DebateGraphError(f"{path}: has no rows")
    return rows
