"""The rows of label files: labelled ids, pairs of ids, and labelled texts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.fields import Names, find_columns, map_columns, plain_name
from debategraph.ingestion.columns.values import parse_id
from debategraph.ingestion.tables import read_table
from debategraph.labels.classes import is_number
from debategraph.storage.tables import returned_key, unguarded
from debategraph.threads import bare_id

_LABEL_COLUMNS = ("label", "class", "goldlabel", "category")
# The first name that a file has is taken. A bare `id` comes last, since labelling tools number their
# rows under that name.
_COLUMNS: Names = {
    "id": ("commentid", "nodeid", "id", "aduid"),
    "label": (*_LABEL_COLUMNS, "target"),
    "thread": ("threadid", "linkid"),
    "group": ("group",),
    "draw": ("auditdraw",),
    "split": ("split",),
}
_COLUMNS_OF_LEVEL: dict[str, Names] = {
    "adu": {"id": ("aduid", "nodeid", "id", "commentid")},  # beside an ADU's id is its comment's
    "edge": {
        "id": ("sourceid", "source"),
        "target": ("targetid", "target"),
        "label": _LABEL_COLUMNS,
    },
    "thread": {"id": ("threadid", "linkid", "postid", "submissionid", "id"), "thread": ()},
    "author": {"id": ("author", "authorid", "username", "user", "participant", "id")},
}
_ID_FIELDS = ("id", "thread", "target", "winner", "loser")
_TEXT_FIELDS = ("first text", "second text")
_NEVER_LABELS = ("note", "notes", "comments", "remarks", "reply", "sentence", "post", "index")


@dataclass(frozen=True)
class Label:
    """One row of a file.

    Attributes:
        place: The file and the line, for an error.
        id: What is labelled, with any ``t1_`` or ``t3_`` prefix.
        value: The label; empty if there is none.
        group: It keeps threads together in one split.
        draw: The mark that an audit gives the rows of its sample.
        target: An edge's far end.
        texts: In a table of texts, the text and perhaps a second one.
    """

    place: str
    id: str
    value: str
    thread: str | None = None
    group: str | None = None
    draw: str | None = None
    split: str | None = None
    target: str | None = None
    texts: tuple[str, str | None] = ("", None)


def read_labels(path: str | Path, column: str | None = None, level: str = "node") -> list[Label]:
    """The rows of a CSV, TSV, Excel or Parquet file that labels ids of this ``level``."""
    wanted = {**_COLUMNS, **_COLUMNS_OF_LEVEL.get(level, {})}
    if column:
        wanted["label"] = (column,)
    guessed = set[str]()

    def find(names: Sequence[str]) -> dict[str, str]:
        taken = find_columns(wanted, names)
        others = [name for name in names if name not in taken.values() and not _is_id(name)]
        if "label" not in taken and not column and len(others) == 1 and _may_be_labels(others[0]):
            taken["label"] = others[0]
            guessed.add(others[0])
        return taken

    ids = ["id", "target"] if level == "edge" else ["id"]
    id_columns = {"edge": "source_id, target_id", "author": "author"}.get(level, "id")
    needs = (
        f"the columns {id_columns} and {column or 'label (`LabelSettings.column` names another)'}"
    )
    if level == "comment":
        needs += " (for authors, edges or threads, give `node`)"
    labels = []
    for place, cells in _rows(path, find, [*ids, "label"], needs):
        if any(cells[key] is None for key in ids):
            raise DebateGraphError(f"{place}: no id")
        item, value = cells.pop("id") or "", unguarded(cells.pop("label") or "")
        labels.append(Label(place, item, value, **cells))  # type: ignore[arg-type]
    values = [label.value for label in labels if label.value]
    if not values:
        raise DebateGraphError(f"{path}: holds no label")
    if guessed and _are_free_text(values):
        raise DebateGraphError(
            f"{path}: has no column label, and {min(guessed)!r} holds free text; if that is the "
            "label, say so with `LabelSettings.column`"
        )
    return labels


def read_pairs(path: str | Path) -> list[tuple[Label, Label]]:
    """The rows of a file with the ids of a ``winner`` and a ``loser``, and perhaps a ``thread_id``."""
    sides = ("winner", "loser")
    find = partial(find_columns, {side: [side] for side in sides} | {"thread": _COLUMNS["thread"]})
    pairs = []
    for place, cells in _rows(path, find, sides, "the columns winner and loser"):
        winner, loser = (Label(place, cells[s] or "", s, cells.get("thread")) for s in sides)
        pairs.append((winner, loser))
    if not pairs:
        raise DebateGraphError(f"{path}: holds no pair")
    return pairs


def read_texts(path: str | Path, columns: Sequence[str], label: str | None = None) -> list[Label]:
    """The rows of a table with one or two ``columns`` of text, and perhaps a column ``label``.

    A row's ``id`` is the table's own, or its number from 1.
    """
    needed = dict(zip(_TEXT_FIELDS, columns, strict=False)) | ({"label": label} if label else {})
    optional = ["id"] if plain_name(label or "") == "split" else ["id", "split"]
    wanted = {key: [name] for key, name in needed.items()} | {name: [name] for name in optional}
    needs = f"the columns {', '.join(needed.values())}"
    rows: list[Label] = []
    for place, cells in _rows(path, partial(find_columns, wanted), needed, needs):
        first, second = map(cells.get, _TEXT_FIELDS)
        row_id, value = cells.get("id") or str(len(rows) + 1), cells.get("label") or ""
        rows.append(
            Label(place, row_id, value, split=cells.get("split"), texts=(first or "", second))
        )
    if not rows:
        raise DebateGraphError(f"{path}: has no rows")
    return rows


def _rows(
    path: str | Path,
    find: Callable[[Sequence[str]], dict[str, str]],
    required: Collection[str],
    needs: str,
) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Each row's place, and its cells by field. ``find`` gives each field's column in a header."""
    columns = cache(lambda names: find([name for name in names if name]))

    def is_header(names: list[str]) -> bool:
        return set(required) <= columns(tuple(names)).keys()

    # A sheet that Excel saved in another encoding will do, if its ids and labels are plain.
    for place, row in read_table(Path(path), is_header, needs, strict=_TEXT_FIELDS[0] in required):
        try:
            yield place, {key: _cell(key, row[name]) for key, name in columns(tuple(row)).items()}
        except ValueError as error:
            raise DebateGraphError(f"{place}: {error}") from error


def _cell(field: str, value: object) -> str | None:
    if field in _TEXT_FIELDS:
        return "" if value is None else str(value)
    cell = parse_id(str(value) if isinstance(value, bool) else value)
    if cell and "\ufffd" in cell:
        raise ValueError("not UTF-8; save the file as UTF-8")
    if cell and field in _ID_FIELDS:
        cell = returned_key(cell)
    return (bare_id(cell) if field == "thread" else cell) if cell else None


def _is_id(column: str) -> bool:
    return plain_name(column) in _COLUMNS["id"]


def _may_be_labels(column: str) -> bool:
    """False for a name that a dump or a sheet gives to something else."""
    may_label = {"text", "score", "subreddit", "deleted"}
    fields = map_columns(("text", column)).fields.keys() - may_label
    is_text = map_columns((column,)).has("text", "html")
    return not (fields or is_text or plain_name(column) in _NEVER_LABELS)


def _are_free_text(values: Sequence[str]) -> bool:
    """Classes recur, and have short names. Numbers need do neither, since bins may cut them."""
    words = [value for value in values if not is_number(value)]
    if len(set(words)) <= 0.8 * len(values):
        return False
    return len(words) >= 20 or 2 * sum(len(value.split()) > 3 for value in words) > len(words)
