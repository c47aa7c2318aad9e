"""Where a record stands: its id, its thread and its parent, and whether it is the post.

Only Pushshift's plain lines skip this, since their keys say what they are. ``repair`` then sees to
it that each thread has exactly one post.
"""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from debategraph.ingestion.columns.fields import FlatRecord
from debategraph.ingestion.columns.values import (
    Address,
    AmbiguousError,
    is_missing,
    parse_address,
    parse_id,
    parse_key,
)
from debategraph.ingestion.report import ReadReport
from debategraph.threads import bare_id

_POST_KEYS = ("postid", "submissionid", "storyid")
_OF_COMMENT = ("id", "text", "author", "created_utc", "score")


@dataclass(slots=True)
class Placement:
    """A record's ids. With no ``id``, it stands for a thread whose post is not there."""

    id: str | None
    thread: str | None
    parent: str | None = None
    is_post: bool = False
    address: Address | None = None  # if the record's address on Reddit was of use


@dataclass(frozen=True, slots=True)
class Context:
    """What a record's position in its file says about it.

    Attributes:
        above: The record that holds this one.
        key: Its name there, in an object that is keyed by ids.
        scope: The number of the thread that holds it, among those of the file.
        title: The title of its thread, where that stands apart from the post.
        is_post: Whether it is the post, where the file says so outright.
    """

    above: Placement | None = None
    key: str | None = None
    scope: int | None = None
    title: str | None = None
    is_post: bool | None = None


class Placer:
    """Places the records of one input, in their order.

    Args:
        name: The thread of comments on something that the input never names, such as a video.
        report: Counts the ids that are made up.
    """

    def __init__(self, name: str, report: ReadReport) -> None:
        self.titles_are_the_posts = False  # set for a table whose rows repeat a few titles
        self._name = name
        self._report = report
        self._made_up = 0
        self._has_id_zero = False
        self._took_zero_for_none = False
        self._last_thread: str | None = None

    def place(self, record: FlatRecord, context: Context) -> Placement:
        """Raises ValueError, with the cause, if the record has no usable id."""
        values = record.values
        mapping = record.mapping
        above = context.above
        if _is_post_alone(record):
            values.update(
                {field: None for field in _OF_COMMENT if is_missing(values.get(field, 0))}
            )
        is_comment = self.titles_are_the_posts or _is_named_comment(record)
        is_titled = bool(values.get("title")) and not is_comment
        address = _address(record, is_titled)
        place = self._as_written(record, address)
        if mapping.layout.opener:
            return _in_numbered_thread(place, mapping.layout.opener)

        if context.title is not None and not place.id and mapping.name("thread_id") == "postid":
            place.id, place.thread = place.thread, None  # in a forum's topic, each entry is a post
        if above and above.id:
            place.thread = place.thread or above.thread
            place.parent = place.parent or ("t3_" if above.is_post else "t1_") + bare_id(above.id)
        if address:
            place.thread = place.thread or address.thread
            if not place.id or _same(place.id, address.comment):
                place.id = address.comment
        if place.parent and place.parent.startswith("t3_"):
            place.thread = place.thread or place.parent
        if above and not is_titled:
            place.thread = place.thread or above.thread
        if not place.thread and values.get("title") and is_comment:
            place.thread = _thread_of_title(place.parent, record)
        if not is_comment and _is_own_parent(place, record):
            place.id, place.parent = place.id or place.thread, None
        if not place.id:
            has_opening = (values.get("title") or values.get("selftext")) and not is_comment
            place.id = place.thread if has_opening and not place.parent else None
            place.id = place.id or context.key or self._made_up_id(place, record)

        if context.is_post is not None:
            place.is_post = context.is_post
        elif mapping.layout.only_comments or _is_in_outline(place, record):
            place.thread = place.thread or self._name
        else:
            place.is_post = self._is_post(place, record, is_comment)
        if place.is_post:
            place.thread = place.thread or place.id
        elif place.thread and not place.parent and _id(values.get("parent_id")) == "0":
            place.parent = "0"  # that comment may yet come; if not, ``repair`` takes the post
        self._last_thread = place.thread
        return place

    def _is_post(self, place: Placement, record: FlatRecord, is_comment: bool) -> bool:
        mapping = record.mapping
        title = record.values.get("title")
        name = place.id or ""
        if name.startswith(("t1_", "t3_")):
            return name.startswith("t3_")
        if place.parent and place.parent != name:
            return False
        if not place.thread:
            return True
        keyed_by_post = mapping.name("thread_id") in _POST_KEYS
        # A database numbers its posts and its comments separately, so equal numbers prove nothing.
        names_thread = _same(name, place.thread)
        if place.parent:  # it replies to itself, as some corpora write an opener
            is_first = place.thread != self._last_thread and not place.thread.startswith("t3_")
            is_named_first = names_thread and not name.isdecimal()
            return bool(title) or is_named_first or (is_first and not keyed_by_post)
        has_text = mapping.has("text", "html")
        if names_thread:
            is_numbered = keyed_by_post and name.isdecimal() and mapping.has("id")
            return not (is_numbered and (is_comment if mapping.has("title") else has_text))
        if is_missing(title) or is_comment:
            return False
        # A title makes a post, unless it is one that each comment repeats.
        if not has_text:
            return mapping.name("id") != "postid" or mapping.name("title") in ("title", "posttitle")
        is_repeated = keyed_by_post or mapping.name("thread_id") in ("id", "linkid", "videoid")
        return not is_repeated and mapping.name("title") == "title"

    def _as_written(self, record: FlatRecord, address: Address | None) -> Placement:
        values = record.values
        thread = _id(values.get("thread_id"), address and address.thread, of_thread=True)
        path = parse_id(values.get("path"))
        if path and values.get("id") == values["path"]:
            name = None  # 1.10 is then no number
        else:
            name = _id(values.get("id"), address and (address.comment or address.thread))
        parent = _id(values.get("parent_id"))
        if path:
            name, parent = _along(path, name)
        self._has_id_zero |= name == "0"
        means_post = parent in ("-1", record.mapping.layout.no_parent)
        if is_missing(parent) or means_post or (parent == "0" and not self._has_id_zero):
            self._took_zero_for_none |= parent == "0" and is_missing(thread) and name != "0"
            parent = None
        if name == "0" and is_missing(thread) and self._took_zero_for_none:
            raise AmbiguousError(
                "it has the id 0, but the parent 0 of earlier rows was taken to mean none; "
                "put this row first"
            )
        return Placement(name, None if is_missing(thread) else thread, parent, address=address)

    def _made_up_id(self, place: Placement, record: FlatRecord) -> str:
        """An id for a record that has no key for one, but whose place is known."""
        mapping = record.mapping
        is_placed = place.thread or place.parent
        heads_replies = record.replies and mapping.has("title", "selftext", "author")
        if mapping.has("id") or not (is_placed or heads_replies):
            raise ValueError(
                "no id, and no address on Reddit" if mapping.has("address") else "no id"
            )
        self._made_up += 1
        self._report.repaired["made_up_id"] += 1
        name = _digest(place.thread, place.parent, *record.values.values())
        return f"{self._made_up}-{name[:6]}" if is_placed else name


def _is_post_alone(record: FlatRecord) -> bool:
    """Whether it is a post's row in a table of comments, with NA for what only comments have."""
    values, mapping = record.values, record.mapping
    if not (mapping.has("id") and is_missing(values["id"]) and values.get("title")):
        return False
    return mapping.name("id") == "commentid" or (
        mapping.has("post_author") and is_missing(values.get("text"))
    )


def _is_own_parent(place: Placement, record: FlatRecord) -> bool:
    """Whether it is a post whose parent is itself, by its thread's id or with Reddit's prefix."""
    if not place.parent or place.parent.startswith("t1_") or not _same(place.parent, place.thread):
        return False
    values, mapping = record.values, record.mapping
    has_text = any(not is_missing(values.get(field)) for field in ("text", "html"))
    is_titled = not is_missing(values.get("title")) and not has_text
    if place.id:  # a database may number a comment like its post
        is_named = bool(values.get("title")) and not place.id.isdecimal()
        return _same(place.id, place.parent) and (is_titled or is_named)
    # Beside a text, the title is the record's own unless it is plainly repeated from the post.
    return is_titled or (
        mapping.name("title") == "title" and bool(values["title"]) and not mapping.has("selftext")
    )


def _is_in_outline(place: Placement, record: FlatRecord) -> bool:
    """Whether the id is a number like 1.2 in a file with no titles, where 1 answers an absent post."""
    fields = record.mapping.fields
    if "path" not in fields or "title" in fields or fields.get("id") not in (None, fields["path"]):
        return False
    return not place.thread and bool(re.fullmatch(r"\d{1,4}([._]\d+)*", place.id or ""))


def _thread_of_title(parent: str | None, record: FlatRecord) -> str | None:
    """The thread of a comment that repeats its post's title, but not its id."""
    mapping = record.mapping
    has_subjects = mapping.has("parent_id") and mapping.name("title") in ("title", "commenttitle")
    if has_subjects or (parent or "").startswith("t1_"):
        return None  # its parent leads to its thread
    post_fields = ("title", "selftext", "post_author", "post_created_utc")
    return _digest(*map(record.values.get, post_fields))


def _id(cell: Any, fallback: str | None = None, of_thread: bool = False) -> str | None:
    """``fallback`` is what an address says, which a spreadsheet cannot have rounded."""
    if address := parse_address(cell):
        return address.thread if of_thread else address.comment or address.thread
    try:
        return parse_key(cell)
    except ValueError:
        if fallback:
            return fallback
        raise


def _along(path: str, name: str | None) -> tuple[str, str | None]:
    """The id and the parent, from an outline's number (1_2_1) or the ids from the top (0.12.34)."""
    is_outline = name in (None, path)
    path = path.removesuffix(".")
    # Where dots part the steps, an underscore may belong to an id.
    separator = next((sign for sign in "/._" if sign in path), ".")
    if separator == "_" and not path.replace("_", "").isdecimal() and is_outline:
        return path, None
    above, _, last = path.rpartition(separator)
    if is_outline:
        return path, above or None
    if name != last:
        raise ValueError(
            f"the path {path} does not end in the id {name}; if it numbers an outline, name its "
            "column as the id too"
        )
    return last, above.rpartition(separator)[2] or None


def _in_numbered_thread(place: Placement, opener: str) -> Placement:
    """In a thread that numbers its own messages, the post takes the thread's id."""
    if not place.id:
        raise ValueError("no id")
    if place.id == opener:
        return Placement(place.thread or opener, place.thread, is_post=True)
    if place.parent in (None, opener):
        return Placement(place.id, place.thread, place.thread and f"t3_{place.thread}")
    return Placement(place.id, place.thread, f"t1_{place.parent}")


def _address(record: FlatRecord, is_titled: bool) -> Address | None:
    """The record's own address, unless its ids are of another numbering that links rows already.

    A post's ``url`` may also lead to any other thread.
    """
    name = str(record.values.get("id") or record.values.get("thread_id") or "")
    is_reply = not is_missing(record.values.get("parent_id"))
    for key in record.mapping.fields.get("address", ()):
        if address := parse_address(record.cells.get(key)):
            must_agree = name and (address.comment if is_reply else is_titled)
            if not must_agree or _same(name.strip(), address.comment or address.thread):
                return address
    return None


def _is_named_comment(record: FlatRecord) -> bool:
    """Whether the names of the columns say that it is a comment, as ``comment_body`` does."""
    mapping = record.mapping
    if mapping.name("id") == "commentid":
        return record.values["id"] not in (None, "")
    text = "html" if mapping.has("html") else "text"
    return mapping.name(text).startswith("comment") and not is_missing(record.values.get(text))


def _same(name: str | None, other: str | None) -> bool:
    return bare_id(name or "") == bare_id(other or "")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
