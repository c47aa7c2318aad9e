"""Where a record stands: its id, its thread, its parent, and whether it is the post."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from debategraph.formats.addresses import Address, parse_address
from debategraph.formats.fields import Match
from debategraph.formats.flat import Flat
from debategraph.formats.report import ReadReport
from debategraph.formats.values import is_missing, parse_key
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
        self._report = report
        self._made_up = 0
        self._has_id_zero = False

    def place(
        self, flat: Flat, value: dict[str, Any], above: Place | None = None, key: str | None = None
    ) -> Place:
        """``above`` is the record that holds this one, and ``key`` its name there, if it has one."""
        match, address = flat.match, _address(flat, value)
        place = self._as_written(value, match, address)
        if match.layout.opener:
            return _numbered(place, match.layout.opener)
        if above and above.id:
            place.thread = place.thread or above.thread
            place.parent = place.parent or above.full_name
        if address:
            place.by_address = True
            place.id, place.thread = place.id or address.comment, place.thread or address.thread
            place.subreddit = address.subreddit if _same(place.thread, address.thread) else None
        is_titled = bool(value.get("title")) and not _is_comment(match, value)
        if above and not (place.thread or is_titled or (place.parent or "").startswith("t3_")):
            place.thread = above.thread
        if not place.id:
            place.id = self._missing_id(place, flat, value, key)
        if not place.thread and value.get("title") and _is_comment(match, value):
            place.thread = _thread_of_title(place.parent, match, value)
        place.is_post = _is_post(place, match, value)
        place.thread = place.thread or (place.id if place.is_post else None)
        return place

    def _as_written(self, value: dict[str, Any], match: Match, address: Address | None) -> Place:
        thread = _id(value.get("thread_id"), address and address.thread, of_thread=True)
        name = _id(value.get("id"), address and (address.comment or address.thread))
        parent = _id(value.get("parent_id"))
        if path := _id(value.get("path")):
            name, parent = _along(path, name)
        self._has_id_zero |= name == "0"
        if is_missing(parent) or parent == "-1" or (parent == "0" and not self._has_id_zero):
            parent = None
        if match.name("id") == "commentid" and is_missing(name) and is_missing(value.get("text")):
            name = None  # the row of a post, with NA for what comments have
        return Place(name, None if is_missing(thread) else thread, parent)

    def _missing_id(self, place: Place, flat: Flat, value: dict[str, Any], key: str | None) -> str:
        opens = bool(value.get("title") or value.get("selftext"))
        if place.thread and opens and not place.parent and not _is_comment(flat.match, value):
            return place.thread
        if key:
            return key
        holds_replies = flat.replies and (opens or flat.match.has("author"))
        if flat.match.has("id") or not (place.thread or place.parent or holds_replies):
            raise ValueError("no id")
        self._made_up += 1
        self._report.repaired["made_up_id"] += 1
        name = _digest(place.thread, place.parent, *value.values())
        return f"{self._made_up}-{name[:6]}" if place.thread or place.parent else name


def _thread_of_title(parent: str | None, match: Match, value: dict[str, Any]) -> str | None:
    """The thread of a comment that repeats its post's title, but not its id."""
    if parent and parent.startswith(("t1_", "t3_")):
        return parent if parent.startswith("t3_") else None
    if match.has("parent_id") and match.name("title") in ("title", "commenttitle"):
        return None  # each message has a subject line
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


def _address(flat: Flat, value: dict[str, Any]) -> Address | None:
    """The record's own address. A post's ``url`` may lead to any other thread."""
    match = flat.match
    for key in match.fields.get("address", ()):
        if not (address := parse_address(flat.cells.get(key))):
            continue
        name = str(value.get("id") or value.get("thread_id") or "")
        may_lead_away = name and value.get("title") and not _is_comment(match, value)
        is_own = _same(name, address.comment or address.thread) or "permalink" in key.lower()
        if is_own or not may_lead_away or value.get("parent_id"):
            return address
    return None


def _is_comment(match: Match, value: dict[str, Any]) -> bool:
    """Whether the names of the columns say so, as ``comment_body`` does."""
    text = "html" if match.has("html") else "text"
    if match.name("id") == "commentid":
        return not is_missing(value.get("id"))
    return match.name(text).startswith("comment") and not is_missing(value.get(text))


def _is_post(place: Place, match: Match, value: dict[str, Any]) -> bool:
    name, title = place.id or "", value.get("title")
    if name.startswith(("t1_", "t3_")):
        return name.startswith("t3_")
    if place.parent:
        return bool(title) and place.parent == name
    keyed_by_post = match.name("thread_id") in _POST_KEYS
    if not place.thread or _same(name, place.thread):
        # A database numbers its posts and its comments separately.
        numbered = keyed_by_post and place.thread and name.isdecimal() and match.has("id")
        is_comment = _is_comment(match, value) if match.has("title") else match.has("text", "html")
        return not (numbered and is_comment)
    if is_missing(title) or _is_comment(match, value):
        return False
    if not match.has("text", "html"):
        return match.name("id") != "postid" or match.name("title") in ("title", "posttitle")
    repeats = keyed_by_post or match.name("thread_id") in ("id", "linkid")
    return not repeats and match.name("title") == "title"


def _same(name: str | None, other: str | None) -> bool:
    return bare_id(name or "") == bare_id(other or "")


def _digest(*parts: Any) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:10]
