"""One post or comment on its way from a reader to the sort on disk, with any annotations that it has.

Each message carries its comment's ADUs, outgoing relations, stance and flags as one JSON text.
Corpora and ConvoKit exports store that text, so its keys are part of their formats.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.times import parse_time
from debategraph.threads import ADU, STANCES, Relation, Thread, bare_id

MAX_VALUE_NESTING = 100
TOO_DEEP = f"a value to read or keep is nested beyond the limit of {MAX_VALUE_NESTING} levels"


class Message(msgspec.Struct, gc=False):
    """The first fields have Pushshift's names, so that its lines decode straight into messages.

    Attributes:
        is_post: Whether it opens its thread.
        annotation: JSON that ``annotations`` writes. With one, the text is kept as it stands.
        extra: The columns that the user keeps, as JSON.
        scope: A number shared by the messages that their file holds together as one thread.
        rank: Its position in a thread whose order is to be kept.
        implied: Whether it is a post that is known only from what its comments repeat of it.
    """

    id: str
    link_id: str | None = None
    parent_id: str | None = None
    author: str | None = None
    body: str | None = None
    title: str | None = None
    selftext: str | None = None
    subreddit: str | None = None
    created_utc: float | None = None
    score: float | None = None
    # These are renamed so that no key of an archive decodes into them.
    is_post: bool = msgspec.field(default=False, name="debategraph.is_post")
    annotation: str | None = msgspec.field(default=None, name="debategraph.annotation")
    extra: str | None = msgspec.field(default=None, name="debategraph.extra")
    scope: int | None = msgspec.field(default=None, name="debategraph.scope")
    rank: int | None = msgspec.field(default=None, name="debategraph.rank")
    implied: bool = msgspec.field(default=False, name="debategraph.implied")


_NOT_TEXT = {"created_utc": "double", "score": "double", "scope": "int64", "rank": "int64"}
_NOT_TEXT |= {"is_post": "bool", "implied": "bool"}
SCHEMA = pa.schema((name, _NOT_TEXT.get(name, "string")) for name in Message.__struct_fields__)
_TEXTS = [name for name in SCHEMA.names if name not in _NOT_TEXT]
SURROGATE = re.compile("[\ud800-\udfff]")


def to_table(messages: Sequence[Message]) -> pa.Table:
    columns = [pa.array(list(map(attrgetter(f.name), messages)), f.type) for f in SCHEMA]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def to_json(values: dict[str, Any]) -> str:
    """Raises RecursionError for values that are nested deeper than later stages could follow."""
    level = list(values.values())
    for _ in range(MAX_VALUE_NESTING + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return json.dumps(values, default=_as_builtin)
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise RecursionError(TOO_DEEP)


def _as_builtin(value: Any) -> Any:
    """NumPy's values become Python's, and anything else becomes text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def mend_surrogates(message: Message) -> bool:
    """Put U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold. True if any."""
    mended = False
    for name in _TEXTS:
        text = getattr(message, name)
        if text and not text.isascii() and SURROGATE.search(text):
            setattr(message, name, SURROGATE.sub("\ufffd", text))
            mended = True
    return mended


FLAGS = ("placeholder", "orphan", "deleted")
LATER_FLAGS = ("unreadable", "stance_from_table")  # a build sets these, and not the reading


def check_annotations(thread: Thread) -> None:
    """Raise ValueError at the first ADU, stance or relation that does not fit its thread."""
    for comment in thread.comments:
        for adu in comment.adus:
            if not 0 <= adu.start < adu.end <= len(comment.text):
                raise ValueError(
                    f"comment {comment.id!r}: the ADU {adu.start}..{adu.end} is not a span of its "
                    f"{len(comment.text)} characters"
                )
        if comment.stance not in (None, *STANCES):
            raise ValueError(f"comment {comment.id!r}: the stances are {', '.join(STANCES)}")
        probabilities = comment.stance_probabilities
        if probabilities is None:
            continue
        if len(probabilities) != 3 or not all(0 <= p <= 1 for p in probabilities):
            raise ValueError(f"comment {comment.id!r}: needs three probabilities from 0 to 1")
    for number, relation in enumerate(thread.relations):
        if not 0 <= relation.confidence <= 1:
            raise ValueError(f"relation {number}: its confidence is not between 0 and 1")
        for position, index in (relation.source, relation.target):
            if not 0 <= position < len(thread.comments):
                raise ValueError(f"relation {number}: there is no comment at position {position}")
            comment = thread.comments[position]
            if not 0 <= index < len(comment.adus):
                raise ValueError(f"relation {number}: comment {comment.id!r} has no ADU {index}")


def thread_messages(
    thread: Thread, scope: int | None = None, annotated: bool = True, keep_order: bool = False
) -> Iterator[Message]:
    """One message for each comment.

    Args:
        thread: Its post comes first, and its other comments may be in any order.
        scope: The number of the thread in its file.
        annotated: Whether a comment with no ADU was found to have none, and not just never mined.
        keep_order: Whether the comments and the relations are to come back in this order.
    """
    names = [_full_name(position, bare_id(str(c.id))) for position, c in enumerate(thread.comments)]
    outgoing: dict[int, dict[int, Any]] = defaultdict(dict)
    for number, relation in enumerate(thread.relations):
        (source, source_adu), (target, target_adu) = relation.source, relation.target
        ends = source_adu, names[target], target_adu
        outgoing[source][number] = (*ends, relation.type, relation.confidence)

    post_id = bare_id(str(thread.comments[0].id))
    parent_names = {post_id: names[0]}  # until a comment takes the same id
    for position, comment in enumerate(thread.comments):
        annotation: dict[str, Any] = {}
        if annotated:
            annotation["adus"] = [(adu.start, adu.end, adu.kind) for adu in comment.adus]
            annotation["relations"] = list(outgoing[position].values())
        if keep_order and outgoing[position]:
            annotation["relation_ranks"] = list(outgoing[position])
        if comment.stance or comment.stance_probabilities is not None:
            annotation["stance"] = comment.stance, comment.stance_probabilities
        annotation["title_length"] = min(max(comment.title_length, 0), len(comment.text))
        annotation["flags"] = [flag for flag in (*FLAGS, *LATER_FLAGS) if getattr(comment, flag)]

        parent = bare_id(str(comment.parent_id))
        yield Message(
            id=names[position],
            link_id=str(thread.id),
            parent_id=names[0] if comment.depth == 1 else parent_names.get(parent, f"t1_{parent}"),
            author=comment.author,
            body=comment.text,
            subreddit=thread.subreddit,
            created_utc=parse_time(comment.created_utc),
            score=None if comment.score is None else float(comment.score),
            is_post=position == 0,
            annotation=to_json(annotation),
            extra=to_json(comment.extra) if comment.extra else None,
            scope=scope,
            rank=position if keep_order else None,
        )
        parent_names[bare_id(names[position])] = names[position]


def unrepaired(message: Message, named_parent: str | None, is_unknown: bool = False) -> Message:
    """Give a stored comment the parent that its dump named, which other input may now hold.

    If its parent ``is_unknown``, the new reading decides whether it is an orphan.
    """
    message.is_post |= named_parent == ""
    if named_parent or is_unknown:
        annotation = json.loads(message.annotation or "{}")
        flags = annotation["flags"]
        if is_unknown:
            flags[flags.index("orphan")] = "unknown_parent"
        elif "orphan" in flags:  # or else a program has found it a parent
            flags.remove("orphan")
            message.parent_id = named_parent
        message.annotation = json.dumps(annotation)
    return message


def restore_annotations(thread: Thread, annotations: Sequence[str | None]) -> None:
    """Give a stored thread what :func:`thread_messages` wrote for each of its comments."""
    parsed = {position: json.loads(text) for position, text in enumerate(annotations) if text}
    for position, annotation in parsed.items():
        comment = thread.comments[position]
        comment.adus = [ADU(*adu) for adu in annotation.get("adus", ())]
        for flag in LATER_FLAGS:
            setattr(comment, flag, flag in annotation.get("flags", ()))
        comment.stance, probabilities = annotation.get("stance", (None, None))
        comment.stance_probabilities = probabilities and tuple(probabilities)

    positions = {_full_name(position, c.id): position for position, c in enumerate(thread.comments)}
    ranked = []
    for source, annotation in parsed.items():
        relations = annotation.get("relations") or ()
        ranks = annotation.get("relation_ranks") or [0] * len(relations)
        for rank, (source_adu, name, target_adu, *rest) in zip(ranks, relations, strict=True):
            target = positions.get(name)
            if target is None or target_adu >= len(thread.comments[target].adus):
                raise DebateGraphError(
                    f"thread {thread.id} is given twice, with different annotations"
                )
            ranked.append((rank, Relation((source, source_adu), (target, target_adu), *rest)))
    thread.relations = [relation for _, relation in sorted(ranked, key=lambda pair: pair[0])]


def _full_name(position: int, name: str) -> str:
    return f"t1_{name}" if position else f"t3_{name}"
