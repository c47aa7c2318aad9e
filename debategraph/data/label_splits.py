"""The ``split`` column of labels: what is for training, for validation and for testing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from debategraph.errors import DebateGraphError, unknown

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
        name = _split_name(cell, place)
        if not name:
            continue
        if splits.setdefault(thread, name) != name:
            raise DebateGraphError(
                f"{place}: thread {thread} is in another split too; its comments give each other "
                "away, so keep each thread in one split"
            )
    for thread, place in places.items():
        if splits and thread not in splits:
            raise DebateGraphError(f"{place}: the labels here name no split, but others do")
    return splits


def read_row_splits(
    rows: Sequence[tuple[tuple[str, int], str, str | None]],
) -> tuple[dict[tuple[str, int], str], frozenset[str]]:
    """The split of each labelled item, and the threads whose items are in several splits.

    Both are empty if no row names a split. A row without one takes that of its thread's other rows.

    Args:
        rows: of each label, its thread and position, its place in the file, and its cell.
    """
    names = [_split_name(cell, place) for _, place, cell in rows]
    of_thread: dict[str, set[str]] = defaultdict(set)
    for ((thread, _), _, _), name in zip(rows, names, strict=True):
        if name:
            of_thread[thread].add(name)
    if not of_thread:
        return {}, frozenset()
    splits: dict[tuple[str, int], str] = {}
    for (item, place, _), name in zip(rows, names, strict=True):
        choices = {name} if name else of_thread[item[0]]
        if len(choices) != 1:
            raise DebateGraphError(f"{place}: the labels here name no split, but others do")
        [split] = choices
        if splits.setdefault(item, split) != split:
            raise DebateGraphError(f"{place}: this label is in the split {splits[item]} too")
    return splits, frozenset(thread for thread, used in of_thread.items() if len(used) > 1)


def _split_name(cell: str | None, place: str) -> str:
    """One of ``SPLITS``, or an empty string for an empty cell."""
    name = (cell or "").strip().lower()
    name = _SPELLINGS.get(name, name)
    if name and name not in SPLITS:
        raise DebateGraphError(f"{place}: {unknown('split', name, SPLITS)}")
    return name
