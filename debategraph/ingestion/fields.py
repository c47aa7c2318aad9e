"""Which column or key holds which field: by the user's word, a known layout, or the usual names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from debategraph.ingestion.layouts import LAYOUTS, Layout

Columns = tuple[tuple[str, str], ...]
Fields = dict[str, tuple[str, ...]]

_PERSON = "author speaker user username by creator redditor commenter poster owner"
# For each field, the names that it goes by, the likeliest first.
_NAMES = {
    "id": "id utterance_id message_id reply_id",
    "thread_id": "link_id thread_id conversation_id submission_id post_id story_id discussion_id "
    "root thread",
    "parent_id": "parent_id reply_to parent parent_comment_id in_reply_to reply_to_id "
    "in_reply_to_id parent_comment parent_post_id",
    "author": " ".join(
        person + part
        for part in ("", "_username", "_login", "_name", "_screen_name", "_display_name")
        for person in _PERSON.split()
    ),
    "text": "body text content comment message",
    "title": "title",
    "selftext": "selftext",
    "subreddit": "subreddit forum community subreddit_display_name subreddit_name community_name",
    "created_utc": "created_utc timestamp created_at created datetime created_date date_created "
    "creation_date posted_at published published_at date_utc date created_time posted_time time",
    "score": "score upvotes ups votes",
    "address": "permalink full_link link url address",
    "deleted": "deleted removed is_deleted",
}
_ID_OF_AUTHOR = ("user_id", "author_id", "speaker_id", "creator_id")
# A comment's row may repeat these fields of its post, under these prefixes.
OF_POST = {
    "title": "title",
    "text": "selftext",
    "selftext": "selftext",
    "author": "post_author",
    "created_utc": "post_created_utc",
    "score": "post_score",
}
_POST_PREFIXES = ("post", "submission", "link", "thread", "story")
_RIVALS = {"text": "html", "html": "text", "path": "parent_id", "parent_id": "path"}
# What a user names may stand inside one of these without its prefix.
_ENVELOPES = ("meta", "comment", "post", "submission")
TEXTS = frozenset({"text", "html", "title", "selftext"})


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """``Parent ID``, ``parent-id``, ``parentId`` and ``parent.id`` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def column_named(name: str, columns: Sequence[str]) -> str | None:
    """The one of ``columns`` that is spelt as ``name``, or else the first with its plain name."""
    if name in columns:
        return name
    return next((column for column in columns if plain_name(column) == plain_name(name)), None)


def _usual_names() -> dict[str, tuple[int, str]]:
    """For each plain name, its rank and its field."""
    own = [(field, name) for field, names in _NAMES.items() for name in names.split()]
    of_post = OF_POST | {"subreddit": "subreddit", "address": "address"}
    ranked = [(field, "comment" + name) for field, name in own] + own
    ranked += [("author", prefix + name) for prefix in ("comment", "") for name in _ID_OF_AUTHOR]
    ranked += [(of_post[f], p + name) for p in _POST_PREFIXES for f, name in own if f in of_post]
    return {plain_name(name): (rank, f) for rank, (f, name) in reversed(list(enumerate(ranked)))}


_USUAL = _usual_names()
_MARKS = [(layout, set(map(plain_name, layout.marks.split()))) for layout in LAYOUTS]


@dataclass(frozen=True, eq=False)
class Match:
    """How records with one set of keys are read. Of a field's keys, the first with a value counts."""

    by_name: dict[str, str]
    fields: Fields
    layout: Layout

    def name(self, field: str) -> str:
        """The plain name of a field's key; empty if it has none."""
        return plain_name(self.fields[field][0]) if field in self.fields else ""

    def has(self, *fields: str) -> bool:
        return not self.fields.keys().isdisjoint(fields)


@lru_cache(maxsize=256)
def match_fields(keys: tuple[str, ...], columns: Columns = ()) -> Match:
    """``keys`` are a table's columns, or the dotted paths of a JSON object."""
    ordered = sorted(keys, key=lambda key: "." in key or key.startswith("_"))
    by_name = {plain_name(key): key for key in reversed(ordered)}
    parted = [(key, *key.partition(".")[::2]) for key in ordered if "." in key]
    present = by_name.keys() | {plain_name(outer) for _, outer, _ in parted}
    layout = next((layout for layout, marks in _MARKS if marks <= present), Layout())
    inner = {plain_name(rest): key for key, outer, rest in parted[::-1] if outer in _ENVELOPES}

    given: Fields = {}
    for field, name in reversed(columns):
        if key := column_named(name, ordered) or inner.get(plain_name(name)):
            given[field] = (*given.get(field, ()), key)
    fields = {_RIVALS[field]: () for field in given if field in _RIVALS} | given
    for field, names in layout.fields.items():
        found = tuple(key for name in names.split() if (key := by_name.get(plain_name(name))))
        if found or not names:
            fields.setdefault(field, tuple(k for k in found if k not in _taken(given)))
    if fields.get("html"):
        fields.setdefault("text", ())
    taken = _taken(fields)
    _guess(fields, {name: key for name, key in by_name.items() if key not in taken})
    return Match(inner | by_name, {f: found for f, found in fields.items() if found}, layout)


def _taken(fields: Fields) -> set[str]:
    return {key for keys in fields.values() for key in keys}


def _guess(fields: Fields, free: dict[str, str]) -> None:
    """Fill the fields that are still open from the ``free`` keys that have a usual name."""
    usual = defaultdict(list)
    for name in sorted(free.keys() & _USUAL.keys(), key=_USUAL.__getitem__):
        usual[_USUAL[name][1]].append(name)
    if "commentid" in free and usual["title"]:  # then "text" is the post's, and "comment" its own
        usual["text"].sort(key=lambda name: not name.startswith("comment"))

    def take(field: str, names: Iterable[str], most: int = 1) -> None:
        if field not in fields and (found := [name for name in names if name in free][:most]):
            fields[field] = tuple(map(free.pop, found))

    def named(field: str) -> str:
        return plain_name(keys[0]) if (keys := fields.get(field)) else ""

    for field in _NAMES:
        take(field, usual[field], 4 if field in ("address", "deleted") else 1)
    if not named("text"):
        take("html", ["html", "commenthtml"])
    if not named("parent_id"):
        take("path", ["path", "commentpath"])
    take("time_of_day", ["timeofday"])
    if named("thread_id"):
        take("id", ["postid"])  # on a message board, each message is a post
    if named("parent_id") or not (named("thread_id") and named("title")):
        take("id", ["fullname", "name"])
    if named("id") and named("title"):
        take("thread_id", ["id"])  # a post's id and title beside each comment_id

    rows_are_posts = not (named("text") or named("html")) or named("id") == "postid"
    for field, twin in OF_POST.items():
        if rows_are_posts and field not in TEXTS:
            take(field, usual[twin])
        elif named("title") or named("selftext"):
            # Beside comment_author, a bare author is the post's.
            bare = [name for name in usual[field] if not name.startswith("comment")]
            take(twin, usual[twin] + (bare if named(field).startswith("comment") else []))
    if (day := named("created_utc")) and "time" not in day and day != "createdutc":
        take("time_of_day", [day.replace("date", "time"), "commenttime", "time", "createdtime"])
