"""A discussion as plain Python objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from debategraph.errors import unknown

Kind = Literal["claim", "premise"]
RelationType = Literal["Attack", "Support"]
Stance = Literal["disagree", "neutral", "agree"]
Place = tuple[int, int]  # (comment position, ADU position)
KINDS: tuple[Kind, ...] = ("claim", "premise")
RELATION_TYPES: tuple[RelationType, ...] = ("Attack", "Support")
STANCES: tuple[Stance, ...] = ("disagree", "neutral", "agree")


@dataclass(frozen=True, slots=True)
class ADU:
    """An argumentative discourse unit: the passage ``comment.text[start:end]``.

    Args:
        start: the offset of its first character in the comment's text.
        end: the offset after its last.
        kind: a ``claim`` takes a position, and a ``premise`` gives a reason.

    Example:
        >>> adu = dg.ADU(4, 18, "premise")
        >>> "No. It costs money."[adu.start : adu.end]
        'It costs money'
    """

    start: int
    end: int
    kind: Kind = "claim"

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("kind of ADU", self.kind, KINDS)


@dataclass(frozen=True, slots=True)
class Relation:
    """One ADU argues against or for another.

    Args:
        source: the ADU that argues, as its comment's position in the thread and its own position
            in that comment.
        target: the ADU that it is aimed at, in the same form.
        type: ``Attack`` or ``Support``.
        confidence: the miner's, from 0 to 1. An annotator's relation has 1.

    Example:
        >>> dg.Relation(source=(1, 0), target=(0, 0), type="Attack").is_inner
        False
    """

    source: Place
    target: Place
    type: RelationType
    confidence: float = 1.0

    def __post_init__(self) -> None:
        if self.type not in RELATION_TYPES:
            raise unknown("relation type", self.type, RELATION_TYPES)

    @property
    def is_inner(self) -> bool:
        """Whether both ends are in one comment."""
        return self.source[0] == self.target[0]


@dataclass(slots=True)
class Comment:
    """A post or a reply.

    Args:
        id: as in the dump, without Reddit's ``t1_`` or ``t3_``.
        parent_id: the id of what it answers; None for the post.
        author: None if deleted or unknown.
        text: a post's text opens with its title.
        created_utc: when it was posted, in Unix seconds.
        score: its votes.
        depth: 0 for the post, and 1 for a reply to it. It tells the post from a comment with the
            same id, and may be left out where ids are distinct.
        title_length: how many characters of ``text`` are the title.
        placeholder: whether it stands in for a post that the dump lacks.
        orphan: whether its parent is missing. It then hangs under the post, but is no reply to it.
        deleted: whether its text was deleted or removed.
        adus: its claims and premises.
        extra: the columns of the dump that were kept.
        stance: ``disagree``, ``neutral`` or ``agree``, towards its parent.
        stance_probabilities: those of the three stances in that order, if a model gave the stance.
        unreadable: whether it is in a language that the miner does not know.
        stance_from_table: whether a table gives its stance, or its lack of one, and not a miner.
        named_parent: what the dump names as its parent, where it had to be hung under the post
            instead; empty if the dump has it as a further post. Later input may bring that parent.

    Example:
        >>> reply = dg.Comment("c1", parent_id="p", text="No.", adus=[dg.ADU(0, 3)], score=5)
        >>> reply.column("score")
        5
    """

    id: str
    parent_id: str | None = None
    author: str | None = None
    text: str = ""
    created_utc: float | None = None
    score: float | None = None
    depth: int = 0
    title_length: int = 0
    placeholder: bool = False
    orphan: bool = False
    deleted: bool = False
    adus: list[ADU] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
    stance: Stance | None = None
    stance_probabilities: tuple[float, float, float] | None = None
    unreadable: bool = False
    stance_from_table: bool = False
    named_parent: str | None = field(default=None, compare=False)

    def column(self, name: str) -> Any:
        """Look up a value by the name of its column.

        Args:
            name: ``score``, ``created_utc``, ``depth``, or a column of the dump that was kept.

        Returns:
            The value, or None if the comment has none.
        """
        if name in ("score", "created_utc", "depth"):
            return getattr(self, name)
        return self.extra.get(name)

    @property
    def blank(self) -> bool:
        """Whether it is deleted or empty, so that there is nothing to read a stance from."""
        return self.deleted or not self.text.strip()

    @property
    def annotated(self) -> bool:
        """False for a long comment with no ADU and no stance, which annotators will have skipped."""
        return bool(self.adus or self.stance) or len(self.text) < 300


@dataclass(slots=True)
class Thread:
    """A post with its tree of replies.

    Args:
        id: the thread's id, which is usually the post's.
        comments: the post, and then the replies. A parent must come before its children.
        relations: the attacks and supports between the comments' ADUs.
        subreddit: the name of its forum.

    Example:
        >>> post = dg.Comment("p", author="ann", text="Buses should be free.")
        >>> reply = dg.Comment("c1", parent_id="p", author="bob", text="Who would pay?")
        >>> dg.Thread("p", [post, reply]).parents()
        [-1, 0]
    """

    id: str
    comments: list[Comment]
    relations: list[Relation] = field(default_factory=list)
    subreddit: str | None = None

    def parents(self) -> list[int]:
        """Find each comment's parent.

        Returns:
            For each comment, the position of its parent in ``comments``; -1 for the post.
        """
        position: dict[str | None, int] = {self.comments[0].id: 0}
        parents = [-1]
        for index, comment in enumerate(self.comments[1:], start=1):
            if comment.depth != 1 and comment.parent_id not in position:
                raise ValueError(
                    f"thread {self.id}: the parent {comment.parent_id!r} of comment "
                    f"{comment.id!r} must come before it"
                )
            parents.append(0 if comment.depth == 1 else position[comment.parent_id])
            position[comment.id] = index
        return parents


def posting_order(thread: Thread) -> list[int]:
    """The positions of its comments in the order in which they were posted."""
    return time_order([comment.created_utc for comment in thread.comments], thread.parents())


def time_order(times: Sequence[float | None], parents: Sequence[int]) -> list[int]:
    """The one order of a thread: by time, then as listed, and never a reply before its parent.

    A comment with no time (None or NaN) follows all those listed before it, unless a reply shows
    that it was earlier. So a comment that is appended to a thread moves none of the others.

    Args:
        times: When each comment was posted.
        parents: The position of each one's parent, or -1.
    """
    known = [math.inf if time is None or math.isnan(time) else time for time in times]
    first_reply = list(known)
    for child in reversed(range(len(known))):
        if (parent := parents[child]) >= 0:
            first_reply[parent] = min(first_reply[parent], first_reply[child])
    posted: list[float] = []
    latest = -math.inf
    for time, answered, parent in zip(known, first_reply, parents, strict=True):
        time = min(latest, answered) if time == math.inf else time
        posted.append(max(time, posted[parent]) if 0 <= parent < len(posted) else time)
        latest = max(latest, posted[-1])
    return sorted(range(len(posted)), key=posted.__getitem__)


def bare_id(name: str) -> str:
    """An id without Reddit's ``t1_`` (comment) or ``t3_`` (post) prefix."""
    return name[3:] if name.startswith(("t1_", "t3_")) else name
