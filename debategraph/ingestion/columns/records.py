"""Turn the records of one input into messages, whatever their fields are called."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from debategraph.ingestion.columns.fields import (
    POST_FIELDS,
    TEXTS,
    ColumnMapping,
    FlatRecord,
    flatten,
    plain_name,
)
from debategraph.ingestion.columns.joins import settling_column
from debategraph.ingestion.columns.placement import Context, Placement, Placer
from debategraph.ingestion.columns.times import TimeColumn
from debategraph.ingestion.columns.values import AmbiguousError, ScoreColumn, is_missing, markdown
from debategraph.ingestion.messages import Message, to_json
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import FIELDS, ReadSettings
from debategraph.threads import bare_id

REMEMBERED_POSTS = 100_000  # one that is forgotten, and repeated again, counts as a duplicate
MAX_KEYS = 1000  # an object that is keyed by ids has no end of them
MAX_MAPPINGS = 50
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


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


class RecordReader:
    """Reads the records of one input, and remembers what that input has shown of itself.

    Args:
        name: What messages and the report call the input.
        settings: The user's options.
        report: Counts what is dropped and repaired.
        in_table: In a table an unreadable time or score is an error. In JSON it is left empty.
        path: The input's file, if it has one.
    """

    def __init__(
        self,
        name: str,
        settings: ReadSettings,
        report: ReadReport,
        in_table: bool,
        path: Path | None,
    ) -> None:
        self.name = name
        self.settings = settings
        self.report = report
        self.in_table = in_table
        self.columns = settings.columns  # a table's first rows may add to them
        self.usage = ColumnUsage(settings.keep)
        self.placer = Placer(Path(name).name.partition(".")[0] or "comments", report)
        self.times = TimeColumn(settings.date_order, settings.zone, None if in_table else False)
        self.scores = ScoreColumn()
        self._partition = _partition(path) if path else {}
        self._scopes = 0
        self._posts: set[str] = set()

    def new_scope(self) -> int:
        """A number for the next thread that the input holds in one piece."""
        self._scopes += 1
        return self._scopes

    def flatten(self, record: dict[str, Any]) -> FlatRecord:
        flat = flatten(record, self.columns, self.settings.keep, self.in_table, self._partition)
        if not self.in_table and self.settle_join([flat]):  # JSON is read without looking ahead
            return self.flatten(record)
        layout = flat.mapping.layout
        if self.times.order is None and layout.day_first is not None:
            self.times.order = "day" if layout.day_first else "month"
        self.times.is_local |= layout.local_time
        return flat

    def settle_join(self, records: Sequence[FlatRecord]) -> bool:
        """Learn which of two joined sides is the post's. True if records are now read otherwise."""
        mapping = records[0].mapping
        if not (mapping.join and mapping.join.twins and mapping.has(*TEXTS)):
            return False
        both = mapping.join.post | mapping.join.comment
        one_sided = [field for field, keys in mapping.fields.items() if keys[0] not in both]
        fields = [{field: record.values[field] for field in one_sided} for record in records]
        column = settling_column(mapping.join, [record.cells for record in records], fields)
        self.columns = column + self.columns  # those of the user come last, and so count first
        return bool(column)

    def is_skipped(self, record: FlatRecord) -> bool:
        """Whether its layout says that the record is no message."""
        for key, pattern in record.mapping.layout.skip.items():
            cell = record.cells.get(key)
            if not is_missing(cell) and re.fullmatch(pattern, str(cell).removesuffix(".0")):
                return True
        return False

    def read(self, record: FlatRecord, context: Context) -> tuple[Placement, list[Message]]:
        """A record's message, behind that of its post if the record is the first to repeat one.

        Raises ValueError, with the cause, for a record that is no post or comment.
        """
        place = self.placer.place(record, context)
        values, mapping = record.values, record.mapping
        thread = bare_id(place.thread or "")
        title = _text(record, "title")
        selftext = _text(record, "selftext")
        subreddit = _text(record, "subreddit")
        if not subreddit and place.address and bare_id(place.address.thread) == thread:
            subreddit = place.address.subreddit

        message = Message(place.id or "", place.thread, place.parent, subreddit=subreddit)
        message.body = self._body(record)
        message.extra = self._kept(record)
        message.scope = context.scope
        messages = [message]
        if not place.is_post and not mapping.has("text", "html"):
            message.body, selftext = message.body or selftext, None
        repeats_post = not is_missing(title) or (mapping.aliases and not is_missing(selftext))
        if place.is_post:
            message.is_post = True
            message.title = title or context.title
            message.selftext = selftext
            for field, post_field in POST_FIELDS.items():
                if values.get(field) in (None, ""):
                    values[field] = values.get(post_field)
        elif repeats_post and thread and thread not in self._posts:
            post = Message(f"t3_{thread}", place.thread, is_post=True, implied=True)
            post.title = title
            post.selftext = selftext
            post.subreddit = subreddit
            post.scope = context.scope
            self._set_author_score_time(post, record, "post_")
            messages.insert(0, post)
        self._set_author_score_time(message, record)

        if messages[0].is_post:
            if len(self._posts) >= REMEMBERED_POSTS:
                self._posts.clear()
            self._posts.add(thread)
        self.usage.add(record, by_address=place.address is not None)
        if self._may_name_thread(record, place):
            self.usage.has_doubtful_parents = True
        elif "parent_id" in values or "path" in values or (record.replies and not place.is_post):
            self.usage.has_parents = True
        return place, messages

    def _may_name_thread(self, record: FlatRecord, place: Placement) -> bool:
        """Whether the column of parents may be the thread's under another name."""
        mapping = record.mapping
        if not mapping.has("parent_id") or mapping.layout.name or "parent_id" in dict(self.columns):
            return False
        if mapping.name("parent_id") in ("parentpostid", "commenton"):
            return mapping.name("id") != "postid"  # on a message board, each message is a post
        is_reddits = str(record.values["parent_id"]).startswith(("t1_", "t3_"))
        return place.address is not None and not mapping.has("thread_id") and not is_reddits

    def _body(self, record: FlatRecord) -> str | None:
        if record.is_true(record.mapping.layout.hidden.split()):
            return "[deleted]"
        if html := _text(record, "html"):
            body: str | None = markdown(html).replace("&", "&amp;")  # entities are decoded later
        else:
            body = _text(record, "text")
            self.usage.in_html += bool(body and ("<p>" in body or "<br" in body))
        if body or record.values.get("title") or record.values.get("selftext"):
            return body
        return "[deleted]" if record.is_true(record.mapping.fields.get("deleted", ())) else body

    def _kept(self, record: FlatRecord) -> str | None:
        """The columns that the user keeps, as JSON."""
        kept = {}
        for name in self.settings.keep:
            key = name if name in record.cells else record.mapping.keys.get(plain_name(name))
            if key in record.cells:
                kept[name] = record.cells[key]
        return to_json(kept) if self.settings.keep else None

    def _set_author_score_time(
        self, message: Message, record: FlatRecord, prefix: str = ""
    ) -> None:
        """Give ``message`` the author, score and time of the fields that have this prefix."""
        message.author = _account(
            _text(record, f"{prefix}author"), record.values.get(f"{prefix}server")
        )
        message.score = self._number(record, f"{prefix}score", self.scores.read)
        time = self._number(record, f"{prefix}created_utc", self.times.read)
        if time and "time_of_day" in record.values and not prefix:
            time = self._number(record, "time_of_day", partial(self.times.at, time)) or time
        message.created_utc = time

    def _number(
        self, record: FlatRecord, field: str, parse: Callable[[Any], float | None]
    ) -> float | None:
        try:
            return parse(record.values.get(field))
        except ValueError as error:
            key = (record.mapping.fields.get(field) or record.mapping.fields[f"post_{field}"])[0]
            if isinstance(error, AmbiguousError):
                raise AmbiguousError(f"column {key!r}: {error}") from error
            if self.in_table and field in ("created_utc", "score"):
                raise ValueError(f"column {key!r}: {error}") from error
            self.report.repaired[f"unreadable_{field}"] += 1
            fault = f"what is unreadable in {key!r} was left out: {error}"
            self.usage.faults.setdefault(key, fault)
            return None


def _partition(path: Path) -> dict[str, str]:
    """The columns that Arrow, Spark or DuckDB moved into folders, like ``subreddit=NAME``."""
    folders = (re.fullmatch(r"([^=]+)=(.*)", folder.name) for folder in path.absolute().parents)
    pairs = [folder.groups() for folder in takewhile(bool, folders) if folder]
    return {unquote(key): "" if cell == _NO_VALUE else unquote(cell) for key, cell in pairs[::-1]}


def _account(name: str | None, server: Any) -> str | None:
    """``name@host``, since each server has its own names. ``server`` may be any address on it."""
    if is_missing(server) or not name or is_missing(name) or re.search(r".@|^\[", name):
        return name  # it has its server already, or is a notice like [deleted]
    host = re.sub(r"^\w+://", "", str(server).strip()).partition("/")[0]
    return f"{name.strip().removeprefix('@')}@{host.lower()}"


def _text(record: FlatRecord, field: str) -> str | None:
    value = record.values.get(field)
    if isinstance(value, dict):  # an author or a subreddit, written as an object
        value = value.get("name") or value.get("display_name") or value.get("id")
    if value is None or value != value:  # NaN
        return None
    characters = record.mapping.layout.characters
    return str(value).translate(characters) if characters else str(value)
