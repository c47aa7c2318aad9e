"""Which column of a table, or key of JSON, holds which field of a message.

A JSON object is flattened to dotted paths, so that its fields are found as a table's are.
The user's ``columns`` decide first, then a known layout, then the usual names below.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from debategraph.ingestion.columns.joins import Join, find_join
from debategraph.ingestion.columns.layouts import KEYED_LISTS, LAYOUTS, Layout
from debategraph.ingestion.columns.values import is_missing

Columns = tuple[tuple[str, str], ...]  # pairs of a field and the column that the user names for it
Fields = dict[str, tuple[str, ...]]
Names = Mapping[str, Sequence[str]]  # for each field, the names that its column may have


def _combined(prefixes: str, suffixes: Iterable[str]) -> str:
    return " ".join(prefix + suffix for suffix in suffixes for prefix in prefixes.split())


_PEOPLE = "author speaker user username by creator redditor commenter poster owner"
_ACCOUNT = ("_screen_name", "_username", "_handle", "_acct", "_login")
# For each field, the names that it goes by, the likeliest first.
_NAMES = {
    "id": "id utterance_id message_id reply_id",
    "thread_id": "link_id thread_id conversation_id submission_id post_id story_id discussion_id "
    "root thread video_id parent_submission_id",
    "parent_id": "parent_id reply_to parent parent_comment_id in_reply_to reply_to_id "
    "in_reply_to_id parent_comment parent_post_id comment_on is_reply_to is_reply_to_id "
    "in_reply_to_status_id in_reply_to_tweet_id replied_to replied_to_id reply_to_message_id "
    "referenced_tweets.replied_to.id",
    # An account's name comes before a display name, which several people may share.
    "author": f"{_combined('author user account', _ACCOUNT)} screen_name author "
    f"{_combined(_PEOPLE, ['', *_ACCOUNT])} handle {_combined(_PEOPLE, ['_name', '_display_name'])}",
    "server": _combined("author creator account user", ["_actor_id", "_ap_id", "_instance"])
    + " author_server creator_server account_server account_host",
    "text": "body full_text text content comment message",
    "title": "title",
    "selftext": "selftext",
    "subreddit": "subreddit forum community subreddit_display_name subreddit_name community_name",
    "created_utc": "created_utc timestamp created_at created datetime created_date date_created "
    "creation_date posted_at published published_at date_utc date created_time posted_time time",
    "score": "score upvotes ups votes",
    "address": "permalink full_link link url address",
    "deleted": "deleted removed is_deleted",
    "opener_id": "main_pid first_post_id topic_first_post_id main_post_id",
}
_AUTHOR_IDS = ("user_id", "author_id", "speaker_id", "creator_id")
# A comment's row may repeat these fields of its post, with one of these prefixes.
POST_FIELDS = {
    "title": "title",
    "text": "selftext",
    "selftext": "selftext",
    "author": "post_author",
    "server": "post_server",
    "created_utc": "post_created_utc",
    "score": "post_score",
}
_POST_PREFIXES = ("post", "submission", "link", "thread", "story")
# If the user names a column for one of these fields, its rival is left empty.
_RIVALS = {"text": "html", "html": "text", "path": "parent_id", "parent_id": "path"}
_ENVELOPES = ("meta", "comment", "post", "submission")  # the user need not name these in a path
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


def find_columns(wanted: Names, columns: Sequence[str]) -> dict[str, str]:
    """For each key of ``wanted``, the column with the first of its names that the table has."""
    taken = {}
    for key, names in wanted.items():
        for name in names:
            if column := column_named(name, columns):
                taken[key] = column
                break
    return taken


def _usual_names() -> dict[str, tuple[int, str]]:
    """For each plain name, its rank and its field."""
    bare = [(field, name) for field, names in _NAMES.items() for name in names.split()]
    ranked = [(field, "comment" + name) for field, name in bare] + bare
    ranked += [("author", prefix + name) for prefix in ("comment", "") for name in _AUTHOR_IDS]
    of_post = POST_FIELDS | {"subreddit": "subreddit", "address": "address"}
    for prefix in _POST_PREFIXES:
        ranked += [(of_post[field], prefix + name) for field, name in bare if field in of_post]
    usual: dict[str, tuple[int, str]] = {}
    for rank, (field, name) in enumerate(ranked):
        usual.setdefault(plain_name(name), (rank, field))
    return usual


_USUAL = _usual_names()
_MARKS = [(layout, set(map(plain_name, layout.marks.split()))) for layout in LAYOUTS]


@dataclass(frozen=True, eq=False)
class ColumnMapping:
    """How a table, or all JSON records with one set of keys, are read.

    Attributes:
        keys: Every key, by its plain name.
        fields: The keys of each field, of which the first with a value counts.
        layout: The known layout that fits, or an empty one.
        join: The two sides, if posts were joined to their comments.
        aliases: The plain names under which the keys of those sides are read.
    """

    keys: dict[str, str]
    fields: Fields
    layout: Layout
    join: Join | None
    aliases: dict[str, str]

    def name(self, field: str) -> str:
        """The plain name of a field's key; empty if it has none."""
        return _name(self.fields, field, self.aliases)

    def has(self, *fields: str) -> bool:
        """Whether any of these fields has a key."""
        return not self.fields.keys().isdisjoint(fields)


def _name(fields: Fields, field: str, aliases: dict[str, str]) -> str:
    key = fields[field][0] if fields.get(field) else ""
    return aliases.get(key, plain_name(key))


@lru_cache(maxsize=256)
def map_columns(
    keys: tuple[str, ...], columns: Columns = (), spare: tuple[str, ...] = ()
) -> ColumnMapping:
    """The mapping of ``keys``, which are a table's columns or the dotted paths of a JSON object.

    The ``spare`` ones among them are guessed to hold only the fields that no other holds.
    """
    ordered = sorted(keys, key=lambda key: "." in key or key.startswith("_"))
    by_name = {plain_name(key): key for key in reversed(ordered)}
    present = set(by_name)
    enveloped: dict[str, str] = {}
    for key in ordered:
        outer, dot, inner = key.partition(".")
        present.add(plain_name(outer))
        if dot and outer in _ENVELOPES:
            enveloped.setdefault(plain_name(inner), key)

    by_user: Fields = {}
    for field, name in reversed(columns):
        if column := column_named(name, ordered) or enveloped.get(plain_name(name)):
            by_user[field] = (*by_user.get(field, ()), column)
    named = [(field, key) for field, chosen in by_user.items() for key in chosen]
    join = find_join(ordered, _usual_field, named)
    aliases = _aliases(join, ordered) if join and not join.is_idle else {}
    if aliases:  # a layout's marks may be among the names that both sides have
        present.update(plain_name(re.sub(r"[._][xy]$", "", key)) for key in keys)
    layout = next((layout for layout, marks in _MARKS if marks <= present), Layout())

    fields = {_RIVALS[field]: () for field in by_user if field in _RIVALS} | by_user
    for field, names in layout.fields.items():
        matches = [by_name[name] for name in map(plain_name, names.split()) if name in by_name]
        if matches or not names:
            fields.setdefault(field, tuple(key for key in matches if key not in _taken(by_user)))
    if fields.get("html"):
        fields.setdefault("text", ())
    taken = _taken(fields) | set(layout.ignored.split())
    free = {aliases.get(key, name): key for name, key in by_name.items() if key not in taken}
    _guess(fields, {name: key for name, key in free.items() if key not in spare}, aliases)
    if spare:
        _guess(fields, {name: key for name, key in free.items() if key in spare}, aliases)
    fields = {field: chosen for field, chosen in fields.items() if chosen}
    return ColumnMapping(enveloped | by_name, fields, layout, join, aliases)


def _usual_field(name: str) -> str | None:
    return _USUAL.get(plain_name(name), (0, None))[1]


def _aliases(join: Join, keys: Sequence[str]) -> dict[str, str]:
    aliases = {key: "post" + plain_name(stem) for key, stem in join.post.items()}
    for key, stem in join.comment.items():
        is_posts = _usual_field(stem) == "title" and stem in join.post.values()
        aliases[key] = "" if is_posts else "comment" + plain_name(stem)
    names = {aliases.get(key, plain_name(key)): key for key in keys}
    if "id" in names and "commentid" not in names and "thread_id" in map(_usual_field, names):
        aliases[names["id"]] = "commentid"  # the post's id was the key of the join
    return aliases


def _taken(fields: Fields) -> set[str]:
    return {key for keys in fields.values() for key in keys}


def _guess(fields: Fields, free: dict[str, str], aliases: dict[str, str]) -> None:
    """Fill the fields that are still open from the ``free`` keys that have a usual name."""
    usual = defaultdict(list)
    for name in sorted(free.keys() & _USUAL.keys(), key=_USUAL.__getitem__):
        usual[_USUAL[name][1]].append(name)
    if "commentid" in free and usual["title"]:  # then "text" is the post's, and "comment" its own
        usual["text"].sort(key=lambda name: not name.startswith("comment"))
    if "selftext" in free and len(usual["selftext"]) > 1:
        usual["text"].append("selftext")  # beside post_self_text, it is the comment's

    def take(field: str, names: Iterable[str], most: int = 1) -> None:
        """Give a field that is still open the first of ``names`` that no other field has."""
        available = [name for name in names if name in free]
        if available and field not in fields:
            fields[field] = tuple(map(free.pop, available[:most]))

    def named(field: str) -> str:
        return _name(fields, field, aliases)

    for field in _NAMES:
        take(field, usual[field], 4 if field in ("address", "deleted") else 1)
    if not named("text"):
        take("html", ["html", "commenthtml"])
    if not named("parent_id"):
        take("path", ["path", "commentpath", "outline", "outlinenumber"])
    if named("id") == "commentid" or named("parent_id").startswith("parentcomment"):
        take("thread_id", ["parentpostid"])  # it is still free only beside another parent
    take("time_of_day", ["timeofday"])
    if named("thread_id"):
        take("id", ["postid"])  # on a message board, each message is a post
    if named("parent_id") or not (named("thread_id") and named("title")):
        take("id", ["fullname", "name"])
    if named("text") and not (named("parent_id") or named("path") or named("address")):
        take("id", ["commentnumber", "number", "numbering"])
    if named("title") and not named("id"):
        take("thread_id", ["topicid"])
    if named("id") and named("title"):
        take("thread_id", ["id"])  # a post's id and title beside each comment_id
    if named("text") and named("title") and named("thread_id") == "linkid":
        # A post that was joined to no comment has no link_id.
        of_post = ("postid", "submissionid", "id" if named("id") == "commentid" else "postid")
        fields["thread_id"] += tuple(free.pop(name) for name in of_post if name in free)

    rows_are_posts = not (named("text") or named("html")) or named("id") == "postid"
    for field, post_field in POST_FIELDS.items():
        if rows_are_posts and field not in TEXTS:
            take(field, usual[post_field])
        elif named("title") or named("selftext"):
            take(post_field, usual[post_field])
            if named(field).startswith("comment"):  # beside comment_author, author is the post's
                take(post_field, [name for name in usual[field] if not name.startswith("comment")])
    day = named("created_utc")
    if day and "time" not in day and day != "createdutc":
        take("time_of_day", [day.replace("date", "time"), "commenttime", "time", "createdtime"])


OPENED_LEVELS = 4  # deeper objects, and lists, are opened only where the user names a path
_REPLIES = re.compile(
    r"(comments|replies|children)\W*$|(^|\.)(kids|answers|responses|posts|messages)$", re.IGNORECASE
)


@dataclass(slots=True)
class FlatRecord:
    """A record's contents by their paths.

    Attributes:
        cells: The plain values.
        replies: What stands under a key like ``comments``.
        lists: Other lists of objects, which may be further records.
        mapping: Which path holds which field.
        values: The value of each field.
    """

    cells: dict[str, Any]
    replies: dict[str, Any]
    lists: dict[str, list[Any]]
    mapping: ColumnMapping
    values: dict[str, Any]

    def is_true(self, keys: Iterable[str]) -> bool:
        return any(str(self.cells.get(key)).lower() in ("true", "1") for key in keys)


def flatten(
    record: dict[str, Any],
    columns: Columns,
    keep: tuple[str, ...],
    in_table: bool,
    partition: dict[str, str],
) -> FlatRecord:
    """Flatten ``record``, with the paths that the user names in ``columns`` and ``keep``.

    It gains those cells of its file's ``partition`` that it lacks.
    """
    cells: dict[str, Any] = {}
    replies: dict[str, Any] = {}
    lists: dict[str, list[Any]] = {}
    named, on_the_way, named_replies = _named_paths(columns, keep)

    def add(prefix: str, entries: Iterable[tuple[Any, Any]], level: int) -> None:
        for key, value in entries:
            path = f"{prefix}{key}"
            if not isinstance(value, (dict, list)):
                cells[path] = value
                continue
            name = plain_name(path)
            if name in named_replies or (name not in on_the_way and _REPLIES.search(path)):
                replies[path] = value
            elif isinstance(value, dict) and (level < OPENED_LEVELS or name in on_the_way):
                add(f"{path}.", value.items(), level + 1)
            elif path in KEYED_LISTS and value and all(isinstance(v, dict) for v in value):
                add(f"{path}.", ((v.get(KEYED_LISTS[path]), v) for v in value), level + 1)
            elif name in on_the_way:
                add(f"{path}.", enumerate(value), level + 1)
            elif isinstance(value, list) and value and isinstance(value[0], dict | list):
                lists[path] = value
            else:
                cells[path] = value
            if named and (name in named or plain_name(str(key)) in named):
                cells[path] = value

    if in_table and set(map(type, record.values())) == {str}:
        cells = record  # a row of CSV is flat already
    else:
        add("", record.items(), 0)
    spare = tuple(key for key in partition if key not in cells)
    if spare:
        cells = cells | {key: partition[key] for key in spare}
    keys = [*cells, *replies, *lists]
    if not in_table:
        keys.sort()  # so that records that only shuffle their keys share a mapping
    mapping = map_columns(tuple(keys), columns, spare)
    values = _values(cells, mapping)
    if "path" in values and _is_other_path(values, mapping, columns):
        keys.remove(mapping.fields["path"][0])
        mapping = map_columns(tuple(keys), columns, spare)
        values = _values(cells, mapping)
    for key in mapping.layout.ignored.split():
        replies.pop(key, None)
    return FlatRecord(cells, replies, lists, mapping, values)


def _values(cells: dict[str, Any], mapping: ColumnMapping) -> dict[str, Any]:
    values = dict(mapping.layout.defaults)
    for field, keys in mapping.fields.items():
        for key in keys:
            values[field] = cells.get(key)
            is_blank = values[field] in (None, "")
            if not (is_blank or (field == "thread_id" and is_missing(values[field]))):
                break
    return values


def _is_other_path(values: dict[str, Any], mapping: ColumnMapping, columns: Columns) -> bool:
    """A key that is merely called ``path`` may hold a file's. The way from the post ends in the id."""
    if "path" in mapping.layout.fields or "path" in dict(columns) or "id" not in values:
        return False
    path = str(values["path"])
    return str(values["id"]) not in (path, re.split(r"[._/]", path)[-1])


@lru_cache(maxsize=16)
def _named_paths(columns: Columns, keep: tuple[str, ...]) -> tuple[set[str], set[str], set[str]]:
    """As plain names: what the user named, what lies on the way to it, and what holds replies."""
    names = [*(name for _, name in columns), *keep]
    steps = (name[: step.start()] for name in names for step in re.finditer(r"[.\[]", name))
    replies = (name for field, name in columns if field == "replies")
    return set(map(plain_name, names)), set(map(plain_name, steps)), set(map(plain_name, replies))
