"""Tables in which each comment's row is joined to its post's, so that two columns share a name.

The tool that joined them marked one or both: ``id`` and ``id_comment``, or ``id_x`` and ``id_y``.
Once it is known which side is the post's, they are read as ``post_id`` and ``comment_id`` are.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from debategraph.ingestion.columns.values import AmbiguousError, is_missing, parse_address
from debategraph.ingestion.settings import column_option
from debategraph.threads import bare_id

_POST_MARK = "posts?|submissions?|threads?"
_COMMENT_MARK = "comments?"
# The other marks do not say which side is which. They are of pandas, R, Polars and SQL.
_SUFFIXED = re.compile(
    rf"(?P<stem>.+?)[\W_]+(?P<mark>{_POST_MARK}|{_COMMENT_MARK}"
    r"|[xylrpsc12]|left|right|subm?|comm?|cmt)\)?",
    re.IGNORECASE,
)
_PREFIXED = re.compile(  # post_ and comment_ make usual names already
    r"(?P<mark>posts|submissions|threads|comments|[psc])[\W_]+(?P<stem>.+)", re.IGNORECASE
)
_OF_COMMENT = ("id", "author", "text", "created_utc", "score")
_OF_POST = ("thread_id", "selftext", "post_author", "post_created_utc", "post_score")

Side = dict[str, str]  # its columns, each with its name without the mark


@dataclass(frozen=True)
class Join:
    """The two sides of a joined table.

    Attributes:
        post: The post's columns; a guess while there are ``twins``.
        comment: The comment's columns.
        twins: For the id and the author, the post's and the comment's column, if that is a guess.
    """

    post: Side
    comment: Side
    twins: dict[str, tuple[str, str]]

    @property
    def is_idle(self) -> bool:
        """Whether it is unsettled and one side is unmarked, so that the marked one is left unread."""
        return bool(self.twins) and all(key == stem for key, stem in self.post.items())


def find_join(
    keys: Sequence[str], field_of: Callable[[str], str | None], named: Iterable[tuple[str, str]]
) -> Join | None:
    """The sides that ``keys`` fall into, or None if they are not those of a joined table.

    Args:
        keys: The names of the columns.
        field_of: The field that a name usually holds, if any.
        named: Pairs of a field and its column. One such column settles the sides of all.
    """
    sides: dict[str, Side] = defaultdict(dict)
    for key in keys:
        match = None if field_of(key) else _SUFFIXED.fullmatch(key) or _PREFIXED.fullmatch(key)
        if match and field_of(match["stem"]):
            sides[match["mark"].lower()][key] = match["stem"]
    if len(sides) == 1:
        [marked] = sides.values()
        if any(re.match(r"\w[\W_]", key) for key in marked):
            return None  # beside id, p_id may be the parent's
        sides[""] = {key: key for key in keys if key in marked.values()}
    if len(sides) != 2:
        return None
    (mark, first), (other_mark, second) = sorted(sides.items())
    fields = {field_of(stem) for stem in (first | second).values()}
    if re.fullmatch(_POST_MARK, other_mark) or re.fullmatch(_COMMENT_MARK, mark):
        first, second = second, first
    if any(re.fullmatch(f"{_POST_MARK}|{_COMMENT_MARK}", name) for name in sides):
        # Alone, author_posts is a count and user_comment a text.
        is_author = "author" in (first | second).values() and not other_mark.endswith("s")
        return Join(first, second, {}) if "id" in fields or len(fields) > 1 or is_author else None

    pairs = {field_of(first[a]): (a, b) for a in first for b in second if first[a] == second[b]}
    twins: dict[str, tuple[str, str]] = {
        field: pairs[field] for field in ("author", "id") if field in pairs
    }
    if not twins or "parent_id" in pairs:  # with two parents, comments were joined to comments
        return None
    for field, key in named:
        if key in first | second and field in _OF_POST + _OF_COMMENT:
            is_right = (key in first) == (field in _OF_POST)
            return Join(first, second, {}) if is_right else Join(second, first, {})
    return Join(first, second, twins)


def settling_column(
    join: Join, rows: Sequence[Mapping[str, Any]], fields: Sequence[Mapping[str, Any]]
) -> tuple[tuple[str, str], ...]:
    """A field of the comment and its column, as the values tell. Empty if it makes no difference.

    Args:
        join: One that has ``twins``.
        rows: The cells of the first rows.
        fields: For each row, the values of the fields that only one side has.

    Raises:
        AmbiguousError: If the sides differ, and nothing shows which is the post's.
    """
    field, pair = next(iter(join.twins.items()))
    if all(row.get(a) == row.get(b) for row in rows for a, b in join.twins.values()):
        return ()
    titles = [values.get("title") or values.get("selftext") for values in fields]
    threads = list(map(_thread, fields))
    signs = []  # of being the post's side, the surest first
    for number, side in enumerate((join.post, join.comment)):
        ids = [row.get(join.twins["id"][number]) for row in rows] if "id" in join.twins else []
        names_thread = sum(
            _bare(name) == thread for name, thread in zip(ids, threads, strict=False)
        )
        cells = [str([row.get(key) for key in side]) for row in rows]
        distinct = set(zip(map(str, titles), threads, cells, strict=True))
        signs.append((names_thread, -len(distinct) if any(titles) else 0))  # a post is repeated
    if signs[0] != signs[1]:
        return ((field, pair[signs[0] > signs[1]]),)
    if not any(titles) and join.is_idle:
        return ()
    raise AmbiguousError(
        f"it is not clear which of the columns {pair[0]!r} and {pair[1]!r} is the comment's and "
        f"which its post's; name the comment's, like {column_option(field, pair[1])}"
    )


def _thread(values: Mapping[str, Any]) -> str | None:
    address = parse_address(values.get("address"))
    parent = str(values.get("parent_id"))
    thread = values.get("thread_id") or (address and address.thread)
    return _bare(thread or (parent if parent.startswith("t3_") else None)) or None


def _bare(name: Any) -> str:
    return "" if is_missing(name) else bare_id(str(name).removesuffix(".0"))
