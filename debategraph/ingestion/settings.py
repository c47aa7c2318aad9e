"""How input is read, and which threads are kept."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import tzinfo
from typing import Any, Literal
from zoneinfo import ZoneInfo

from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.columns.values import parse_address, parse_id
from debategraph.settings import at_least
from debategraph.threads import bare_id

FIELDS = (
    "id",
    "thread_id",
    "parent_id",
    "author",
    "text",
    "title",
    "selftext",
    "subreddit",
    "created_utc",
    "score",
    "time_of_day",
    "html",
    "address",
    "path",
    "replies",
    "deleted",
    "post_author",
    "post_created_utc",
    "post_score",
    "opener_id",
    "server",
    "post_server",
)
KEYWORD_PLACES = ("thread", "post", "title")
_FIELD_ALIASES = {
    "body": "text",
    "link_id": "thread_id",
    "thread": "thread_id",
    "parent": "parent_id",
    "time": "created_utc",
    "permalink": "address",
    "url": "address",
}


@dataclass(frozen=True)
class ReadSettings:
    """How to read the input, and which threads to keep.

    Args:
        columns: Pairs of a field and the column that holds it, for names that are not recognised.
            A dict will do. In JSON a column is a key, or a path of keys like ``user.name``.
        keep: Columns of the dump to carry along, as labels or info scores.
        day_first: How to read a date like 01/02/2024. With None, such a date is refused.
        keep_partial: Keep what comes before the damage in a truncated archive.
        subreddits: Keep the threads of these subreddits.
        since: Keep the threads that began on or after this date.
        until: Keep the threads that began before this date.
        min_comments: Keep the threads with at least this many comments.
        max_comments: Keep the threads with at most this many comments.
        sample: Keep this many threads, drawn at random.
        sample_seed: The seed of that draw.
        max_threads: Keep this many threads, the first in the order of their ids.
        anonymise: A secret salt, with which each author's name becomes a hash, in the text too.
        keywords: Keep the threads that have one of these words or phrases, in any letter case.
            ``*`` stands for any letters.
        keywords_in: Where to look for them: in the whole ``thread``, its ``post`` or its ``title``.
        thread_ids: Keep these threads, by their ids or Reddit addresses.
        replies_to_post: In a file that names no parents, every comment answers the post. Otherwise
            such comments are orphans, which answer nobody that is known.
        year_first: Read a date like 24-01-15 as 2024-01-15.
        timezone: The zone of the input's dates that name none, like ``Europe/Berlin``. By default
            they are in UTC.

    Example:
        >>> settings = dg.ReadSettings(min_comments=11)
        >>> dg.ingest("comments.zst", output="lively", settings=settings)["threads"]
        1
    """

    columns: tuple[tuple[str, str], ...] = ()
    keep: tuple[str, ...] = ()
    day_first: bool | None = None
    keep_partial: bool = False
    subreddits: tuple[str, ...] = ()
    since: str | None = None
    until: str | None = None
    min_comments: int = 0
    max_comments: int | None = None
    sample: int | None = None
    sample_seed: int = 0
    max_threads: int | None = None
    anonymise: str | None = field(default=None, repr=False)
    keywords: tuple[str, ...] = ()
    keywords_in: str = "thread"
    thread_ids: tuple[str, ...] = ()
    replies_to_post: bool = False
    year_first: bool = False
    timezone: str | None = None

    def __post_init__(self) -> None:
        pairs = self.columns.items() if isinstance(self.columns, Mapping) else self.columns
        columns = [(_FIELD_ALIASES.get(k.lower(), k.lower()), v) for k, v in pairs]
        for name, _column in columns:
            if name not in FIELDS:
                raise unknown("field", name, FIELDS)
        subreddits = [n.lower().strip("/ ").removeprefix("r/") for n in _as_tuple(self.subreddits)]
        vars(self).update(  # the class is frozen
            columns=tuple(columns),
            keep=_as_tuple(self.keep),
            subreddits=tuple(subreddits),
            keywords=_as_tuple(self.keywords),
            thread_ids=tuple(map(_thread_id, _as_tuple(self.thread_ids))),
        )
        if not all(word.replace("*", "").strip() for word in self.keywords):
            raise DebateGraphError("a keyword is empty, and would keep every thread")
        if self.keywords_in not in KEYWORD_PLACES:
            raise unknown("place for keywords", self.keywords_in, KEYWORD_PLACES)
        if self.keywords_in != "thread" and not self.keywords:
            raise DebateGraphError("`keywords_in` needs `keywords`")
        at_least(self, 1, "max_threads", "sample")
        at_least(self, 0, "min_comments", "max_comments")
        if self.anonymise == "":
            raise DebateGraphError("anonymising needs a salt; an empty one would hide nothing")
        if self.year_first and self.day_first is not None:
            raise DebateGraphError("`year_first` excludes `day_first=True` and `day_first=False`")
        try:
            _ = self.zone
        except (KeyError, ValueError, OSError) as error:
            raise DebateGraphError(
                f"unknown time zone {self.timezone!r}; name one like Europe/Berlin or UTC"
            ) from error

    @property
    def zone(self) -> tzinfo | None:
        """The zone of dates that name none; None if the user did not say."""
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def date_order(self) -> Literal["day", "month", "year"] | None:
        """The part that comes first in a date of numbers; None if the user did not say."""
        if self.day_first is None:
            return "year" if self.year_first else None
        return "day" if self.day_first else "month"

    def applied(self) -> dict[str, Any]:
        """The settings that differ from their defaults, in a form that may be shared.

        Returns:
            The values by field. A ``sample`` comes with its seed, ``thread_ids`` is their number,
            and ``anonymised: True`` stands for the salt.
        """
        defaults = asdict(ReadSettings())
        chosen = {name: value for name, value in asdict(self).items() if value != defaults[name]}
        chosen.pop("sample_seed", None)
        if self.sample:
            chosen["sample_seed"] = self.sample_seed
        if self.thread_ids:
            chosen["thread_ids"] = len(set(self.thread_ids))
        if chosen.pop("anonymise", None):
            chosen["anonymised"] = True
        return chosen


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _thread_id(name: object) -> str:
    address = parse_address(name)
    return bare_id(address.thread if address else parse_id(name) or "")


def column_option(field: str, column: str = "NAME") -> str:
    """The argument that names the column of a field, as a message shows it."""
    return f"`columns={json.dumps({field: column}, ensure_ascii=False)}`"
