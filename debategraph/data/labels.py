"""Label files: a label for each id, and the classes that the labels name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unicodedata import normalize

from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.fields import column_named, map_columns, plain_name
from debategraph.ingestion.tables import read_table
from debategraph.ingestion.values import is_missing, parse_id, parse_number
from debategraph.storage.formulas import returned_key, unguarded
from debategraph.threads import bare_id

_LABEL_COLUMNS = ("label", "class", "goldlabel", "category")
# For each field of a row, the names that its column may have. The first that a file has is taken.
_COLUMNS: dict[str, Sequence[str]] = {
    "id": ("id", "commentid", "aduid", "nodeid"),
    "label": (*_LABEL_COLUMNS, "target"),
    "thread": ("threadid", "linkid"),
    "group": ("group",),
    "draw": ("auditdraw",),
    "split": ("split",),
}
# What differs from that when other things than comments or ADUs are labelled.
_COLUMNS_OF: dict[str, dict[str, Sequence[str]]] = {
    "edge": {
        "id": ("sourceid", "source"),
        "target": ("targetid", "target"),
        "label": _LABEL_COLUMNS,
    },
    "thread": {"id": ("threadid", "linkid", "id"), "thread": ()},
    "author": {"id": ("author", "authorid", "username", "user", "participant", "id")},
}
_NEVER_LABELS = ("note", "notes", "comments", "remarks", "reply", "sentence", "post", "index")


@dataclass(frozen=True)
class Label:
    """One row. ``id`` keeps a ``t1_`` or ``t3_`` prefix; ``group`` ties threads together in splits.

    ``draw`` is the mark that an audit gives the rows of its sample, and ``target`` an edge's far end.
    """

    place: str
    id: str
    value: str
    thread: str | None = None
    group: str | None = None
    draw: str | None = None
    split: str | None = None
    target: str | None = None


def read_labels(path: str | Path, column: str | None = None, of: str = "node") -> list[Label]:
    """The rows of a CSV, TSV, Excel or Parquet file. An empty label has the value ``""``."""
    wanted = _COLUMNS | _COLUMNS_OF.get(of, {})
    if column:
        wanted["label"] = (column,)
    ids = ["id", "target"] if of == "edge" else ["id"]

    @cache
    def columns(names: tuple[str, ...]) -> dict[str, str]:
        named = [name for name in names if name]
        taken = find_columns(wanted, named)
        others = [name for name in named if name not in taken.values()]
        if "label" not in taken and not column and len(others) == 1 and _may_be_labels(others[0]):
            taken["label"] = others[0]
        return taken

    labels = []
    id_columns = {"edge": "source_id, target_id", "author": "author"}.get(of, "id")
    needs = f"the columns {id_columns} and "
    needs += column or "label (--label-column names another)"
    if of == "comment":
        needs += " (for authors, edges or threads, give --node)"

    def is_header(names: list[str]) -> bool:
        return {*ids, "label"} <= columns(tuple(names)).keys()

    # A sheet that Excel saved in another encoding will do, if its ids and labels are plain.
    for place, row in read_table(Path(path), is_header, needs, strict=False):
        taken = columns(tuple(row))
        try:
            cells = {key: parse_id(_plain(row[name])) for key, name in taken.items()}
        except ValueError as error:
            raise DebateGraphError(f"{place}: {error}") from error
        if any(cells[key] is None for key in ids):
            raise DebateGraphError(f"{place}: no id")
        if any("\ufffd" in (cell or "") for cell in cells.values()):
            raise DebateGraphError(f"{place}: not UTF-8; save the file as UTF-8")
        for key in cells.keys() & {"id", "thread", "target"}:
            cells[key] = returned_key(cells[key] or "") or None
        item, value = cells.pop("id") or "", unguarded(cells.pop("label") or "")
        thread = cells.pop("thread", None)
        labels.append(Label(place, item, value, thread and bare_id(thread), **cells))
    if not any(label.value for label in labels):
        raise DebateGraphError(f"{path}: holds no label")
    is_guessed = not column and plain_name(taken["label"]) not in wanted["label"]
    if is_guessed and _are_free_text([label.value for label in labels if label.value]):
        raise DebateGraphError(
            f"{path}: has no column label, and {taken['label']!r} holds free text; if that is the "
            "label, say so with --label-column"
        )
    return labels


def find_columns(wanted: Mapping[str, Sequence[str]], columns: Sequence[str]) -> dict[str, str]:
    """For each key of ``wanted``, the column with the first of its names that the table has."""
    taken = {}
    for key, names in wanted.items():
        for name in names:
            if column := column_named(name, columns):
                taken[key] = column
                break
    return taken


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


def read_pairs(path: Path) -> list[tuple[Label, Label]]:
    """The rows of a file with the ids of a ``winner`` and a ``loser``, and perhaps a ``thread_id``."""
    sides = ("winner", "loser")
    pairs = []
    for place, row in read_table(
        path, lambda n: {*sides} <= {*map(plain_name, n)}, "the columns winner and loser"
    ):
        cells = {
            plain_name(name): returned_key(parse_id(_plain(value)) or "") or None
            for name, value in row.items()
            if plain_name(name) in (*sides, "threadid")
        }
        thread = cells.get("threadid")
        winner, loser = (
            Label(place, cells[side] or "", side, thread and bare_id(thread)) for side in sides
        )
        pairs.append((winner, loser))
    if not pairs:
        raise DebateGraphError(f"{path}: holds no pair")
    return pairs


def _plain(value: object) -> object:
    return str(value) if isinstance(value, bool) else value


class Classes:
    """The classes in their order. Letter case, and ``2`` against ``2.0``, make no difference."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = [name.strip() for name in names]
        self._index = {_key(name): i for i, name in enumerate(self.names)}
        if len(self._index) < max(len(self.names), 2):
            raise DebateGraphError(f"two or more different classes are needed, not {self.names}")

    @classmethod
    def found_in(cls, values: Iterable[str], ordered: bool) -> "Classes":
        """Numbers give their own order; words have none, which an ``ordered`` head needs."""
        names = {_key(value): value for value in sorted(set(values)) if not _unlabelled(value)}
        if all(isinstance(key, float) for key in names):
            return cls([names[key] for key in sorted(names)])
        if ordered:
            listed = ",".join(list(names.values())[:8])
            raise DebateGraphError(f"this head needs the classes in order: --classes {listed}")
        return cls(sorted(names.values(), key=str.casefold))

    def index(self, value: str, place: str) -> int:
        """The number of a label's class; -1 for an empty cell, or ``NA`` if that is no class."""
        if _key(value) in self._index or _unlabelled(value):
            return self._index.get(_key(value), -1)
        raise DebateGraphError(f"{place}: {unknown('label', value, self.names)}")


def is_number(label: str) -> bool:
    return isinstance(_key(label), float)


def _unlabelled(value: str) -> bool:
    return is_missing(value) and value.strip().lower() != "none"  # "none" is often a class


def _key(name: str) -> str | float:
    """What all spellings of one class have in common: its number, or its words in lower case."""
    try:
        number = None if name.strip().isalpha() else parse_number(name)
    except ValueError:
        number = None
    return " ".join(normalize("NFKC", name).casefold().split()) if number is None else number
