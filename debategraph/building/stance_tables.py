"""A table of replies' stances, from a classifier or a language model, in the place of the miner's."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.columns.fields import find_columns, plain_name
from debategraph.ingestion.columns.values import is_missing, parse_key, parse_number
from debategraph.ingestion.privacy.mentions import is_anonymised_form
from debategraph.ingestion.tables import read_table
from debategraph.labels.classes import stance_numbers
from debategraph.seen import TrainingRecord
from debategraph.stances import awaiting_stances, reasons_for_no_stance
from debategraph.storage.tables import returned_key
from debategraph.threads import STANCES, Comment, RelationType, Thread, bare_id

TRAINED_ON_COLUMN = "trained_on"
SUM_TOLERANCE = 0.02  # three probabilities that were rounded to two digits stay within it
_NAMES = {
    "id": ("id", "comment_id", "reply_id"),
    "thread": ("thread_id", "link_id"),
    "stance": ("stance", "label"),
    "trained_on": (TRAINED_ON_COLUMN,),
    "draw": ("audit_draw",),
    "ours": ("no_stance",),  # it marks the comments of `tables`, which hold the miner's answers
}
_NEVER_STANCES = ("id", "thread_id", "parent_id", "author", "parent_author", "subreddit", "text")
_NEEDS = "the columns id and stance (or label), or id and p_disagree, p_neutral and p_agree"
_LINK_TYPES: dict[str, RelationType] = {"disagree": "Attack", "agree": "Support"}


@dataclass(frozen=True, slots=True)
class _Row:
    place: str
    id: str
    thread: str | None
    probabilities: tuple[float, float, float]
    stance: int
    trained_on: bool


class _RivalColumns:
    """Refuses a second column of stances that differs from the one which would be read."""

    def __init__(self) -> None:
        self._with_stances = set[str]()
        self._differing = dict[str, str]()  # the first place for each column

    def check(self, place: str, cells: dict[str, Any], columns: dict[str, str]) -> None:
        taken = columns.get("stance")
        stance = stance_numbers([str(cells[taken]).strip()]) if taken else None
        for name, cell in cells.items():
            may_rival = name not in _NEVER_STANCES if "ours" in columns else _is_label(name)
            if name == taken or not may_rival:
                continue
            if other := stance_numbers([str(cell).strip()]):
                self._with_stances.add(name)
            if other != stance:
                self._differing.setdefault(name, place)
            if name in self._with_stances and name in self._differing:
                raise DebateGraphError(
                    f"{self._differing[name]}: the columns {taken or 'p_agree'!r} and {name!r} give "
                    "different stances; keep only the one to use, and call it label"
                )


class StanceTable:
    """The rows of a CSV, TSV, Excel or Parquet file that give a stance. Empty ones are passed over.

    Attributes:
        source: what a manifest says of the file.
        record: after :meth:`check`, what the table's maker was trained on, of those threads.
        counts: after that too, the rows that are ``used``, that are of a comment which can have
            ``no_stance``, and that have an ``unknown_id``.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.record = TrainingRecord.unrecorded("classifier")
        self.counts = dict.fromkeys(("used", "no_stance", "unknown_id"), 0)
        # By the comment's id, and then by the thread that the row names, if any.
        self._rows: dict[str, dict[str | None, list[_Row]]] = defaultdict(dict)
        rivals = _RivalColumns()
        for place, cells in read_table(self.path, _is_header, _NEEDS, strict=False):
            columns = _columns(tuple(cells))
            if "draw" in columns:
                raise DebateGraphError(
                    f"{path}: is an audit's sheet, whose labels check the stances and cannot also "
                    "give them; `train --labels` and `predict` make a table from it"
                )
            if "trained_on" in columns:
                self.record = TrainingRecord()
            rivals.check(place, cells, columns)
            try:
                row = _row(place, {key: cells[name] for key, name in columns.items()})
            except ValueError as error:
                raise DebateGraphError(f"{place}: {error}") from error
            if row:
                self._rows[bare_id(row.id)].setdefault(row.thread, []).append(row)
        if not self._rows:
            raise DebateGraphError(f"{path}: holds no stance")
        with self.path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.source = {"table": self.path.name, "fingerprint": digest[:12]}

    def check(self, threads: Iterable[Thread], filtered: bool) -> None:
        """Find every row's comment. Only if the threads were ``filtered`` may some be absent."""
        thread_of: dict[_Row, str] = {}
        records = [self.record]
        for thread in threads:
            no_stance = reasons_for_no_stance(awaiting_stances(thread))
            trained_on = []
            for index, rows in self._matches(thread).items():
                is_used = index > 0 and no_stance.get(index) in (None, "not_in_table")
                self.counts["used" if is_used else "no_stance"] += len(rows)
                for row in rows:
                    if thread_of.setdefault(row, thread.id) != thread.id:
                        raise DebateGraphError(
                            f"{row.place}: several comments have the id {row.id!r}; add a column "
                            "thread_id"
                        )
                    if (row.stance, row.probabilities) != (rows[0].stance, rows[0].probabilities):
                        raise DebateGraphError(
                            f"{row.place}: {row.id!r} already has another stance"
                        )
                if any(row.trained_on for row in rows):
                    trained_on.append(index)
            if trained_on:
                records.append(TrainingRecord.of_labels([(thread, trained_on)]))
        self.record = TrainingRecord.union(records)
        absent = [
            row
            for by_thread in self._rows.values()
            for rows in by_thread.values()
            for row in rows
            if row not in thread_of
        ]
        if absent and not (filtered and thread_of):
            more = f", and {len(absent) - 1:,} more rows are like it" if absent[1:] else ""
            raise DebateGraphError(
                f"{absent[0].place}: no comment has the id {absent[0].id!r}{more}"
            )
        if not self.counts["used"]:
            raise DebateGraphError(
                f"{self.path}: none of its rows is of a reply that can have a stance"
            )
        self.counts["unknown_id"] = len(absent)

    def applied(self, thread: Thread, keep: bool) -> Thread:
        """A copy with the table's stances. Where it has none, an earlier table's stay if we ``keep`` them."""
        labelled = awaiting_stances(thread, keep)
        for index, (row, *_) in self._matches(thread).items():
            if index > 0:
                labelled.comments[index].stance = STANCES[row.stance]
                labelled.comments[index].stance_probabilities = row.probabilities
        return _without_meaningless(labelled)

    def _matches(self, thread: Thread) -> dict[int, list[_Row]]:
        """By position. A bare id that the post and a reply share is the reply's."""
        reply_ids = {comment.id for comment in thread.comments[1:]}
        matches = {}
        for index, comment in enumerate(thread.comments):
            by_thread = self._rows.get(comment.id, {})
            spellings = [f"t1_{comment.id}" if index else f"t3_{comment.id}"]
            if index or comment.id not in reply_ids:
                spellings.append(comment.id)
            rows = [*by_thread.get(thread.id, ()), *by_thread.get(None, ())]
            if rows := [row for row in rows if row.id in spellings]:
                matches[index] = rows
        return matches


def with_earlier_stances(thread: Thread, earlier: Thread | None) -> Thread:
    """A copy with the stances that a table gave before, where neither of the two texts was edited."""
    labelled = awaiting_stances(thread)
    before = {pair[0].id: pair for pair in _with_parents(earlier)} if earlier else {}
    for reply, parent in _with_parents(labelled):
        if reply.id not in before:
            continue
        old, old_parent = before[reply.id]
        texts = (reply.text, old.text), (parent.text, old_parent.text)
        if old.stance_from_table and all(is_anonymised_form(*pair) for pair in texts):
            reply.stance, reply.stance_probabilities = old.stance, old.stance_probabilities
    return _without_meaningless(labelled)


def with_links_of_stances(thread: Thread) -> Thread:
    """A copy in which a reply's links to its parent have the type of its stance, as a miner's do.

    A neutral reply loses them. Those of a reply with no stance stay, and so do an annotator's,
    which are certain.
    """
    parents = thread.parents()
    relations = []
    for relation in thread.relations:
        source, target = relation.source[0], relation.target[0]
        stance = thread.comments[source].stance
        if target != parents[source] or stance is None or relation.confidence == 1:
            relations.append(relation)
        elif stance != "neutral":
            relations.append(replace(relation, type=_LINK_TYPES[stance]))
    relations.sort(key=lambda relation: relation.source[0])
    return replace(thread, relations=relations)


def _without_meaningless(thread: Thread) -> Thread:
    for index in reasons_for_no_stance(thread):
        thread.comments[index].stance = thread.comments[index].stance_probabilities = None
    return thread


def _with_parents(thread: Thread) -> Iterable[tuple[Comment, Comment]]:
    for reply, parent in zip(thread.comments[1:], thread.parents()[1:], strict=True):
        yield reply, thread.comments[parent]


def _is_header(names: list[str]) -> bool:
    columns = _columns(tuple(names))
    return "id" in columns and ("stance" in columns or len(columns.keys() & STANCES) > 1)


@cache
def _is_label(name: str) -> bool:
    return plain_name(name) in _NAMES["stance"]


@cache
def _columns(names: tuple[str, ...]) -> dict[str, str]:
    """The column for each key of ``_NAMES``, and for each stance that of its probability."""
    columns = find_columns(_NAMES, names)
    if "ours" in columns and plain_name(columns.get("stance", "")) == "label":
        return columns  # the labels are the user's, and the probabilities the miner's
    for name in names:
        if numbers := stance_numbers([plain_name(name).removeprefix("p")]):
            columns.setdefault(STANCES[numbers[0]], name)
    return columns


def _row(place: str, cells: dict[str, Any]) -> _Row | None:
    """A stance wins over probabilities that favour another, as after someone has corrected it."""
    probabilities = _probabilities([parse_number(cells.get(stance)) for stance in STANCES])
    if not is_missing(cells.get("stance")):
        word = str(cells["stance"]).strip()
        if not (numbers := stance_numbers([word])):
            raise unknown("stance", word, STANCES)
        stance = numbers[0]
        if not probabilities or probabilities[stance] < max(probabilities):
            probabilities = [float(number == stance) for number in range(len(STANCES))]
    elif probabilities:
        stance = probabilities.index(max(probabilities))
    else:
        return None
    if not (name := parse_key(cells["id"])):
        raise ValueError("no id")
    thread = parse_key(cells.get("thread"))
    disagree, neutral, agree = probabilities
    return _Row(
        place,
        returned_key(name),
        thread and bare_id(returned_key(thread)),
        (disagree, neutral, agree),
        stance,
        bool(parse_number(cells.get("trained_on"))),
    )


def _probabilities(values: list[float | None]) -> list[float]:
    """Empty if there are none. A stance without a column has 0."""
    if all(value is None for value in values):
        return []
    numbers = [value or 0.0 for value in values]
    total = sum(numbers)
    if min(numbers) < 0 or abs(total - 1) > SUM_TOLERANCE:
        listed = ", ".join(f"{number:g}" for number in numbers)
        raise ValueError(f"probabilities lie between 0 and 1 and add up to 1, unlike {listed}")
    return [round(number / total, 6) for number in numbers]
