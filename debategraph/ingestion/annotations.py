"""Take a whole thread apart into messages, and put its annotations back afterwards.

Each message carries its comment's ADUs, outgoing relations, stance and flags as one JSON text.
Corpora and ConvoKit exports store that text, so its keys are part of their formats.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.messages import Message, to_json
from debategraph.ingestion.times import parse_time
from debategraph.threads import ADU, STANCES, Relation, Thread, bare_id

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


def unrepaired(message: Message, named_parent: str | None) -> Message:
    """Give a stored comment the parent that its dump named, which other input may now hold."""
    if named_parent == "":
        message.is_post = True
    elif named_parent:
        annotation = json.loads(message.annotation or "{}")
        if "orphan" in annotation["flags"]:  # or else a program has found it a parent
            annotation["flags"].remove("orphan")
            message.parent_id, message.annotation = named_parent, json.dumps(annotation)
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
