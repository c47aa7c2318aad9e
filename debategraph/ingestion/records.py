"""The records of one input become rows, whatever their fields are called."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from debategraph.ingestion.fields import OF_POST, Match, plain_name
from debategraph.ingestion.places import Place, Placer
from debategraph.ingestion.readers.flat import Flat, flatten
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.rows import Row, kept_json, mend_surrogates
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.times import ShortYearError, Times
from debategraph.ingestion.usage import Usage
from debategraph.ingestion.values import Numbers, is_missing
from debategraph.threads import bare_id

_EMPTY = (None, "")
REMEMBERED_POSTS = 100_000  # one that is forgotten, and repeated again, counts as a duplicate


class RecordReader:
    """Holds what one input has shown of itself so far.

    In a table an unreadable time or score is an error. In JSON it is counted and left empty.
    """

    def __init__(self, settings: ReadSettings, report: ReadReport, in_table: bool = False) -> None:
        self.settings, self.report, self.in_table = settings, report, in_table
        self.usage = Usage(settings.keep)
        self.scopes = 0
        self.placer = Placer(report)
        self._times = Times(settings.date_order, None if in_table else False)
        self._scores = Numbers()
        self._posts: set[str] = set()

    def flatten(self, record: dict[str, Any]) -> Flat:
        flat = flatten(record, self.settings, self.in_table)
        if self._times.order is None and flat.match.layout.day_first is not None:
            self._times.order = "day" if flat.match.layout.day_first else "month"
        return flat

    def look_ahead(self, records: Iterable[dict[str, Any]]) -> None:
        """Learn from the first ``records`` of a table how it writes its dates and its numbers."""
        values = [self.flatten(record).values() for record in records]
        times = (v.get(field) for v in values for field in ("created_utc", "post_created_utc"))
        self._times.look_ahead(times)
        self._scores.look_ahead(v.get(field) for v in values for field in ("score", "post_score"))

    def read(
        self, flat: Flat, above: Place | None = None, key: str | None = None
    ) -> tuple[Place, list[Row]]:
        """A record's row, behind that of its post if the record is the first to repeat one.

        Raises ValueError, with the cause, for a record that is no post or comment.
        """
        value, match = flat.values(), flat.match
        place = self.placer.place(flat, value, above, key)
        title, selftext = _text(value.get("title")), _text(value.get("selftext"))
        subreddit = _text(value.get("subreddit")) or place.subreddit
        row = Row(place.full_name, place.thread, place.parent, subreddit=subreddit)
        row.body, row.extra = self._body(flat, value), self._kept(flat)
        rows, thread = [row], bare_id(place.thread or "")
        if not match.has("text", "html") and not place.is_post:
            row.body, selftext = row.body or selftext, None
        if place.is_post:
            row.title, row.selftext = title, selftext
            value |= {f: value.get(t) for f, t in OF_POST.items() if value.get(f) in _EMPTY}
        elif not is_missing(title) and thread and thread not in self._posts:
            post = Row(f"t3_{thread}", place.thread, subreddit=subreddit, implied=True)
            post.title, post.selftext = title, selftext
            rows.insert(0, self._signed(post, value, match, "post_"))
        self._signed(row, value, match)
        if place.is_post or rows[1:]:
            self._posts = self._posts if len(self._posts) < REMEMBERED_POSTS else set()
            self._posts.add(thread)
        self.usage.add(flat, place.by_address)
        names_parent = match.has("parent_id", "path")
        self.usage.unlinked += not (place.is_post or above or names_parent)
        if names_parent or (flat.replies and not place.is_post):
            self.usage.has_parents = True
        self.report.repaired["lone_surrogate"] += sum(map(mend_surrogates, rows))
        return place, rows

    def _body(self, flat: Flat, value: dict[str, Any]) -> str | None:
        if html := _text(value.get("html")):
            from debategraph.ingestion.markup import markdown  # slow to import

            body: str | None = markdown(html).replace("&", "&amp;")  # entities are decoded later
        else:
            body = _text(value.get("text"))
            self.usage.in_html += bool(body and ("<p>" in body or "<br" in body))
        if body or value.get("title") or value.get("selftext"):
            return body
        marks = (str(flat.cells.get(key)).lower() for key in flat.match.fields.get("deleted", ()))
        return "[deleted]" if any(mark in ("true", "1") for mark in marks) else body

    def _kept(self, flat: Flat) -> str | None:
        """The user's own columns, as JSON."""
        keys = {
            name: name if name in flat.cells else flat.match.by_name.get(plain_name(name))
            for name in self.settings.keep
        }
        kept = {name: flat.cells[key] for name, key in keys.items() if key in flat.cells}
        return kept_json(kept) if keys else None

    def _signed(self, row: Row, value: dict[str, Any], match: Match, prefix: str = "") -> Row:
        """``row`` with the author, time and score of the fields that have this prefix."""
        row.author = _text(value.get(f"{prefix}author"))
        row.score = self._number(f"{prefix}score", match, self._scores.read, value)
        row.created_utc = day = self._number(f"{prefix}created_utc", match, self._times.read, value)
        if day and "time_of_day" in value and not prefix:
            row.created_utc = (
                self._number("time_of_day", match, partial(self._times.at, day), value) or day
            )
        return row

    def _number(
        self, field: str, match: Match, parse: Callable[[Any], float | None], value: dict[str, Any]
    ) -> float | None:
        try:
            return parse(value.get(field))
        except ValueError as error:
            key = (match.fields.get(field) or match.fields[f"post_{field}"])[0]
            if isinstance(error, ShortYearError):
                raise ShortYearError(f"column {key!r}: {error}") from error
            if self.in_table and field in ("created_utc", "score"):
                raise ValueError(f"column {key!r}: {error}") from error
            self.report.repaired[f"unreadable_{field}"] += 1
            self.usage.faults.setdefault(
                key, f"what is unreadable in {key!r} was left out: {error}"
            )
            return None


def _text(value: Any) -> str | None:
    if isinstance(value, dict):  # an author or a subreddit, written as an object
        return _text(value.get("name") or value.get("display_name") or value.get("id"))
    return None if value is None or value != value else str(value)
