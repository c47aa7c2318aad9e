"""Say how the input was understood, and warn where the result looks wrong."""

from collections.abc import Iterable, Iterator
from typing import Any

from debategraph.ingestion.columns.fields import ColumnMapping, plain_name
from debategraph.ingestion.columns.flattening import FlatRecord
from debategraph.ingestion.report import REASONS, ReadReport
from debategraph.ingestion.settings import FIELDS, column_option
from debategraph.wording import many

MAX_KEYS = 1000  # an object that is keyed by ids has no end of them
MAX_MAPPINGS = 50
_FAULTS = {
    "broken_line": 'the notes name the lines; other keys are named like `columns={"text": "KEY"}`',
    "not_a_row": 'if their text is in another column, name it with `columns={"text": "NAME"}`',
    "duplicate": 'if they are not copies, name the column of ids with `columns={"id": "NAME"}`',
    "unread_key": 'name the key that holds them with `columns={"replies": "KEY"}`',
    "more_stub": "the tool that saved the thread did not fetch them",
}


class ColumnUsage:
    """Which columns or keys of one input were taken for what, and which were left unread."""

    def __init__(self, keep: tuple[str, ...]) -> None:
        self.layout = ""
        self.names: set[str] = set()  # the plain names that the user may ask for
        self.has_parents = False  # whether any record has a key for its parent, or for replies
        self.has_doubtful_parents = False  # whether such a key may only name the thread
        self.in_html = 0  # texts with tags
        self.faults: dict[str, str] = {}  # by key
        self._keep = list(map(plain_name, keep))
        self._fields: dict[str, dict[str, None]] = {}
        self._keys: dict[str, None] = {}
        self._seen: set[tuple[ColumnMapping, bool]] = set()

    def add(self, record: FlatRecord, by_address: bool) -> None:
        """Note a record that was read, and whether its address was of use."""
        mapping = record.mapping
        if (mapping, by_address) in self._seen:
            return
        if len(self._seen) < MAX_KEYS:
            self._seen.add((mapping, by_address))
        self.layout = self.layout or mapping.layout.name
        for field, keys in mapping.fields.items():
            if by_address or field != "address":
                self.take(field, keys)
        self.take("kept", [mapping.keys[name] for name in self._keep if name in mapping.keys])
        self.meet([*record.cells, *record.replies, *record.lists])
        self.names.update(mapping.keys, map(plain_name, record.cells))

    def take(self, field: str, keys: Iterable[str]) -> None:
        for key in keys:
            self._fields.setdefault(field, {})[key] = None

    def meet(self, keys: Iterable[str]) -> None:
        if len(self._keys) < MAX_KEYS:
            self._keys.update(dict.fromkeys(keys))

    def advice(self) -> str:
        """How to get in a file of which nothing could be read."""
        keys = self._unread()[:20]
        if not keys:
            return ""
        advice = f"its keys are {', '.join(keys)}; name them like "
        advice += '`columns={"text": "KEY", "id": "KEY"}`'
        if "text" in map(plain_name, keys):
            advice += (
                "; in a bare list of turns, give each turn an id and a parent_id, as "
                '"Other sources" in docs/input.md shows'
            )
        return f" ({advice})"

    def add_to(self, report: ReadReport, path: str, rows: int, anonymous: bool) -> None:
        """Record how the file was read. Files that were read alike share an entry."""
        report.columns |= self.names
        for fault in self.faults.values():
            report.warn(f"{path}: {fault}")
        if not self._fields:
            return
        if not self.has_parents:
            (report.in_doubt if self.has_doubtful_parents else report.without_parents).add(path)
        fields = {f: list(self._fields[f]) for f in (*FIELDS, "kept") if f in self._fields}
        entry = next((entry for entry in report.mappings if entry["fields"] == fields), None)
        if entry is None:
            entry = {"path": path, "layout": self.layout, "fields": fields, "unread": []}
            entry |= {"files": 0, "rows": 0, "in_html": 0}
            if len(report.mappings) < MAX_MAPPINGS:
                report.mappings.append(entry)
        # An inner key may be a person's name.
        unread = [key.partition(".")[0] if anonymous else key for key in self._unread()]
        entry["unread"] = list(dict.fromkeys(entry["unread"] + unread))[:200]
        entry["files"] += 1
        entry["rows"] += rows
        entry["in_html"] += self.in_html

    def _unread(self) -> list[str]:
        taken = {key for keys in self._fields.values() for key in keys}
        return [key for key in self._keys if key and key not in taken]


def add_warnings(report: ReadReport) -> None:
    """Call this once every row is counted."""
    warnings = list(_of_result(report))
    for entry in report.mappings:
        if entry["rows"] * 10 < report.rows:
            continue  # a stray file says nothing of the whole
        files = entry["path"] + (f" and {entry['files'] - 1:,} more" if entry["files"] > 1 else "")
        if "author" not in entry["fields"]:
            advice = f"if a column holds them, name it with {column_option('author')}"
            warnings.append(f"{files}: no authors found; {advice}")
        if 2 * entry["in_html"] > entry["rows"]:
            advice = f"{column_option('html', entry['fields']['text'][0])} converts it"
            warnings.append(f"{files}: the text looks like HTML; {advice}")
    has_author_column = any("author" in entry["fields"] for entry in report.mappings)
    if has_author_column and not report.before_filters["with_author"]:
        advice = f"name another column with {column_option('author')}"
        warnings.append(f"no authors: every row names nobody; {advice}")
    report.warnings[:0] = warnings


def fault_lines(report: dict[str, Any]) -> list[str]:
    """What a stored ``report`` says of faults in the input, as lines to print."""
    lines = [f"warning: {warning}" for warning in report.get("warnings", ())]
    for reason in ("broken_line", "not_a_row", "unread_key"):
        if count := report["dropped"].get(reason):
            lines.append(f"warning: dropped {many(count, 'row')} as {reason.replace('_', ' ')}")
    if lines or report["repaired"].get("damaged_file"):
        lines += [f"note: {note}" for note in report["notes"][:5]]
    return lines


def _of_result(report: ReadReport) -> Iterator[str]:
    parent, thread = column_option("parent_id"), column_option("thread_id")
    comments = report.before_filters["comments"]
    orphans = report.repaired["missing_parent"]
    faults = {reason: report.dropped[reason] for reason in _FAULTS}
    if 2 * sum(faults.values()) > report.rows:
        reason = max(faults, key=faults.__getitem__)
        yield (
            f"most rows were dropped, {faults[reason]:,} of {report.rows:,} as "
            f"{REASONS[reason]}; {_FAULTS[reason]}"
        )
    if not comments and report.mappings:
        yield (
            "no reply found, so every row is a post; add the file of comments, or name what links "
            f"them with {parent}, {thread} or {column_option('replies', 'KEY')}"
        )
    if unknown := report.repaired["unknown_parent"]:
        yield (
            f"no reply links found for {many(unknown, 'comment')}, kept as orphans with no stance "
            f"towards anyone; if a column holds the parent, name it with {parent}, or if all "
            "answer the post, pass `replies_to_post=True`"
        )
    if 2 * orphans > comments and not report.before_filters["cut_short"]:
        yield (
            f"{orphans:,} of {comments:,} comments reply to one that is not there; unless the "
            f"input is a sample, name the right columns with {column_option('id')} and {parent}"
        )
    demoted = report.repaired["second_post"]
    if 2 * demoted > comments:
        yield (
            f"{demoted:,} rows look like further posts of a thread, and were read as replies to "
            f"the oldest; if that is wrong, use {thread} or {parent}"
        )
