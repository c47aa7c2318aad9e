"""The ``split`` column of labels: what is for training, for validation and for testing."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.tables import read_table

SPLITS = ("train", "validation", "test")
_SPELLINGS = {"training": "train", "testing": "test"}
_SPELLINGS |= dict.fromkeys(("dev", "val", "valid"), "validation")


def read_splits(rows: Iterable[tuple[str, str, str | None]]) -> dict[str, str]:
    """The split of each thread, by its name in ``SPLITS``; empty if no row names one.

    Args:
        rows: of each label, its thread, its place in the file, and its cell in the column.
    """
    splits: dict[str, str] = {}
    places: dict[str, str] = {}
    for thread, place, cell in rows:
        places.setdefault(thread, place)
        if not (name := (cell or "").strip().lower()):
            continue
        if (name := _SPELLINGS.get(name, name)) not in SPLITS:
            raise DebateGraphError(f"{place}: {unknown('split', name, SPLITS)}")
        if splits.setdefault(thread, name) != name:
            raise DebateGraphError(
                f"{place}: thread {thread} is in another split too; its comments give each other "
                "away, so keep each thread in one split"
            )
    for thread, place in places.items():
        if splits and thread not in splits:
            raise DebateGraphError(f"{place}: the labels here name no split, but others do")
    return splits


def table_splits(path: str | Path, columns: Sequence[str], label: str) -> list[str | None]:
    """The split of each row that ``read_texts`` gives; None without the column or without a label."""
    wanted = {plain_name(name) for name in (*columns, label)}
    table = read_table(Path(path), lambda names: wanted <= set(map(plain_name, names)), label)
    rows = [(place, {plain_name(k): v for k, v in row.items()}) for place, row in table]
    splits = read_splits(
        (str(number), place, None if row.get("split") is None else str(row["split"]))
        for number, (place, row) in enumerate(rows)
        if row[plain_name(label)] not in (None, "") and plain_name(label) != "split"
    )
    return [splits.get(str(number)) for number in range(len(rows))]
