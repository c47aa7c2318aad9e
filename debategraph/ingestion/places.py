"""Where a record stands: its id, its thread, its parent, and whether it is the post."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from debategraph.ingestion.addresses import Address, parse_address
from debategraph.ingestion.fields import Match
from debategraph.ingestion.readers.flat import Flat
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.values import is_missing, parse_id, parse_key
from debategraph.threads import bare_id

_POST_KEYS = ("postid", "submissionid", "storyid")


@dataclass(slots=True)
class Place:
    """One with no ``id`` stands for a thread whose post is not there."""

    id: str | None
    thread: str | None
    parent: str | None = None
    is_post: bool = False
    subreddit: str | None = None
    by_address: bool = False

    @property
    def full_name(self) -> str:
        return ("t3_" if self.is_post else "t1_") + bare_id(self.id or "")


class Placer:
    """Places the records of one input, in their order."""

    def __init__(self, report: ReadReport) -> None:
        self.only_comments = False  # set where the input as a whole shows that
        self._report = report
        self._made_up = 0
        self._has_id_zero = False

    def place(
        self, flat: Flat, value: dict[str, Any], above: Place | None = None, key: str | None = None
    ) -> Place:
        """``above`` is the record that holds this one, and ``key`` its name there, if it has one."""
        match = flat.match
        if match.name("id") == "commentid" and is_missing(value["id"]) and value.get("title"):
            value = value | {"id": None}  # a post's row has NA for what only comments have
        is_comment = self.only_comments or _is_named_comment(match, value)
        is_titled = bool(value.get("title")) and not is_comment
        address = _address(flat, value, is_titled)
        place = self._as_written(value, address)
        if match.layout.opener:
            return _numbered(place, match.layout.opener)
        if above and above.id:
            place.thread = place.thread or above.thread
            place.parent = place.parent or above.full_name
        if address:
            place.by_address, place.thread = True, place.thread or address.thread
            if not place.id or _same(place.id, address.comment):
                place.id = address.comment
            place.subreddit = address.subreddit if _same(place.thread, address.thread) else None
        if place.parent and place.parent.startswith("t3_"):
            place.thread = place.thread or place.parent
        if above and not is_titled:
            place.thread = place.thread or above.thread
        if not place.id:
            opens = bool(value.get("title") or value.get("selftext")) and not is_comment
            named = (opens and not place.parent and place.thread) or key
            place.id = named or self._made_up_id(place, flat, value)
        if not place.thread and value.get("title") and is_comment:
            place.thread = _thread_of_title(place.parent, match, value)
        place.is_post = _is_post(place, match, value.get("title"), is_comment)
        place.thread = place.thread or (place.id if place.is_post else None)
        return place

    def _as_written(self, value: dict[str, Any], address: Address | None) -> Place:
        thread = _id(value.get("thread_id"), address and address.thread, of_thread=True)
        name = _id(value.get("id"), address and (address.comment or address.thread))
        parent = _id(value.get("parent_id"))
        if path := parse_id(value.get("path")):
            name, parent = _along(path, name)
        self._has_id_zero |= name == "0"
        if is_missing(parent) or parent == "-1" or (parent == "0" and not self._has_id_zero):
            parent = None
        return Place(name, None if is_missing(thread) else thread, parent)

    def _made_up_id(self, place: Place, flat: Flat, value: dict[str, Any]) -> str:
        """For a record that has no key for an id, but has a place."""
        is_placed = place.thread or place.parent
        heads_replies = flat.replies and flat.match.has("title", "selftext", "author")
        if flat.match.has("id") or not (is_placed or heads_replies):
            raise ValueError("no id" + ", and no address on Reddit" * flat.match.has("address"))
        self._made_up += 1
        self._report.repaired["made_up_id"] += 1
        name = _digest(place.thread, place.parent, *value.values())
        return f"{self._made_up}-{name[:6]}" if is_placed else name


def _thread_of_title(parent: str | None, match: Match, value: dict[str, Any]) -> str | None:
    """The thread of a comment that repeats its post's title, but not its id."""
    has_subjects = match.has("parent_id") and match.name("title") in ("title", "commenttitle")
    if has_subjects or (parent or "").startswith("t1_"):
        return None  # its parent leads to its thread
    return _digest(*map(value.get, ("title", "selftext", "post_author", "post_created_utc")))


def _id(cell: Any, instead: str | None = None, of_thread: bool = False) -> str | None:
    """``instead`` is what an address says, which a spreadsheet cannot have rounded."""
    if address := parse_address(cell):
        return address.thread if of_thread else address.comment or address.thread
    try:
        return parse_key(cell)
    except ValueError:
        if instead:
            return instead
        raise


def _along(path: str, name: str | None) -> tuple[str | None, str | None]:
    """The id and the parent, from an outline's number (1_2_1) or the ids from the top (0.12.34)."""
    above, last = re.fullmatch(r"(?:(.*)[._/])?(.*)", path, re.DOTALL).groups()  # type: ignore[union-attr]
    if name in (None, path):
        return path, above
    if name != last:
        raise ValueError(
            f"the path {path} does not end in the id {name}; if it numbers an outline, name its "
            "column as the id too"
        )
    return name, above and re.split(r"[._/]", above)[-1]


def _numbered(place: Place, opener: str) -> Place:
    """In a thread that numbers its own rows, the post takes the thread's id."""
    if not place.id:
        raise ValueError("no id")
    if place.id == opener:
        return Place(place.thread or opener, place.thread, is_post=True)
    parent = None if place.parent in (None, opener) else f"t1_{place.parent}"
    return Place(place.id, place.thread, parent or (place.thread and f"t3_{place.thread}"))


def _address(flat: Flat, value: dict[str, Any], is_titled: bool) -> Address | None:
    """The record's own address, unless its ids are of another numbering that links rows already.

    A post's ``url`` may also lead to any other thread.
    """
    name = str(value.get("id") or value.get("thread_id") or "")
    is_reply = not is_missing(value.get("parent_id"))
    for key in flat.match.fields.get("address", ()):
        if address := parse_address(flat.cells.get(key)):
            must_agree = name and (address.comment if is_reply else is_titled)
            if not must_agree or _same(name.strip(), address.comment or address.thread):
                return address
    return None


def _is_named_comment(match: Match, value: dict[str, Any]) -> bool:
    """Whether the names of the columns say so, as ``comment_body`` does."""
    if match.name("id") == "commentid":
        return value["id"] not in (None, "")
    text = "html" if match.has("html") else "text"
    return match.name(text).startswith("comment") and not is_missing(value.get(text))


def _is_post(place: Place, match: Match, title: Any, is_comment: bool) -> bool:
    name, has_text = place.id or "", match.has("text", "html")
    if name.startswith(("t1_", "t3_")):
        return name.startswith("t3_")
    if place.parent:
        return bool(title) and place.parent == name
    if not place.thread:
        return True
    keyed_by_post = match.name("thread_id") in _POST_KEYS
    if _same(name, place.thread):  # but a database numbers its posts and its comments separately
        is_numbered = keyed_by_post and name.isdecimal() and match.has("id")
        return not (is_numbered and (is_comment if match.has("title") else has_text))
    if is_missing(title) or is_comment:
        return False
    # A title makes a post, unless it is one that each comment repeats.
    if not has_text:
        return match.name("id") != "postid" or match.name("title") in ("title", "posttitle")
    repeats = keyed_by_post or match.name("thread_id") in ("id", "linkid")
    return not repeats and match.name("title") == "title"


def _same(name: str | None, other: str | None) -> bool:
    return bare_id(name or "") == bare_id(other or "")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
