"""A discussion as plain Python objects."""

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
    """An argumentative discourse unit: ``comment.text[start:end]``."""

    start: int
    end: int
    kind: Kind = "claim"

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise unknown("kind of ADU", self.kind, KINDS)


@dataclass(frozen=True, slots=True)
class Relation:
    """``source`` argues against or for ``target``."""

    source: Place
    target: Place
    type: RelationType
    confidence: float = 1.0

    def __post_init__(self) -> None:
        if self.type not in RELATION_TYPES:
            raise unknown("relation type", self.type, RELATION_TYPES)

    @property
    def is_inner(self) -> bool:
        return self.source[0] == self.target[0]


@dataclass(slots=True)
class Comment:
    """A post or a reply. A post's text opens with its title, ``title_length`` characters long.

    A ``placeholder`` stands in for a post that the dump lacks. An ``orphan`` hangs under the
    root because its parent is missing, and is not a reply to it. ``depth`` tells a reply to the
    post from a reply to a comment with the same id; it may be left out where ids are distinct.
    ``stance`` is a reply's towards its parent. If a model gave it, ``stance_probabilities`` are
    those of disagree, neutral and agree. An ``unreadable`` comment is in a language that the
    miner does not know.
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

    def column(self, name: str) -> Any:
        """``score``, ``created_utc``, ``depth``, or a column of the dump that was kept."""
        return (
            getattr(self, name)
            if name in ("score", "created_utc", "depth")
            else self.extra.get(name)
        )

    @property
    def blank(self) -> bool:
        """Deleted or empty: there is nothing to read a stance from."""
        return self.deleted or not self.text.strip()

    @property
    def annotated(self) -> bool:
        """In annotated data, a long comment with no ADU and no stance was skipped, not found empty."""
        return bool(self.adus or self.stance) or len(self.text) < 300


@dataclass(slots=True)
class Thread:
    """A reply tree. The root is ``comments[0]``, and parents come before their children."""

    id: str
    comments: list[Comment]
    relations: list[Relation] = field(default_factory=list)
    subreddit: str | None = None

    def parents(self) -> list[int]:
        """The position of each comment's parent; -1 for the root."""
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


def bare_id(name: str) -> str:
    """An id without Reddit's ``t1_`` (comment) or ``t3_`` (post) prefix."""
    return name[3:] if name.startswith(("t1_", "t3_")) else name
