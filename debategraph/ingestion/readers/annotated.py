"""Annotated threads: JSON Lines with ADUs and relations, one thread a line."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import TEXTS, match_fields
from debategraph.ingestion.rows import Row, kept_json
from debategraph.ingestion.times import parse_time
from debategraph.ingestion.values import parse_id
from debategraph.threads import ADU, KINDS, RELATION_TYPES, STANCES, Relation, Thread, bare_id

FLAGS = ("placeholder", "orphan", "deleted")
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _ADU(msgspec.Struct):
    start: int
    end: int
    kind: str = "claim"


class _Relation(msgspec.Struct):
    source: tuple[str | int, int]
    target: tuple[str | int, int]
    type: str
    confidence: Probability = 1.0


class _Comment(msgspec.Struct):
    id: str | int
    text: str
    parent_id: str | int | None = None
    author: str | None = None
    adus: list[_ADU] | None = None
    created_utc: float | str | None = None
    score: float | None = None
    title_length: Annotated[int, msgspec.Meta(ge=0)] = 0
    placeholder: bool = False
    orphan: bool = False
    deleted: bool = False
    unreadable: bool = False
    extra: dict[str, Any] = {}
    stance: str | None = None
    stance_probabilities: dict[str, Probability] | None = None


class _Thread(msgspec.Struct):
    id: str | int
    comments: list[_Comment]
    relations: list[_Relation] = []
    subreddit: str | None = None


def is_annotated(record: dict[str, Any]) -> bool:
    """Unlike a post with its comments, an annotated thread has no text of its own."""
    comments = record.get("comments")
    return isinstance(comments, list) and (
        "relations" in record
        or any(isinstance(comment, dict) and "adus" in comment for comment in comments)
        or (
            bool(comments)
            and not match_fields(tuple(record)).has(*TEXTS)
            and "id" in record
            and all(isinstance(c, dict) and {"text", "parent_id"} <= c.keys() for c in comments)
        )
    )


def annotated_rows(
    record: dict[str, Any], scope: int | None = None, mined: bool = True
) -> Iterator[Row]:
    """The rows of one annotated thread. Raises ValueError with the first fault.

    In a thread that was never ``mined``, having no ADU does not count as an annotation.
    """
    thread = msgspec.convert(record, _Thread, strict=False)
    root = next((c for c in thread.comments if c.parent_id is None), None)
    replies = {bare_id(str(c.id)): c for c in thread.comments if c is not root}

    def full_name(name: str | int) -> str:
        bare = bare_id(str(name))
        is_root = root is not None and bare == bare_id(str(root.id))
        is_reply = bare in replies and not str(name).startswith("t3_")
        return f"t3_{bare}" if is_root and not is_reply else f"t1_{bare}"

    outgoing = defaultdict(list)
    for number, relation in enumerate(thread.relations):
        for name, index in (relation.source, relation.target):
            owner = root if full_name(name)[1] == "3" else replies.get(bare_id(str(name)))
            if owner is None or not 0 <= index < len(owner.adus or ()):
                raise ValueError(f"relation {number}: comment {name!r} has no ADU {index}")
        if (kind := relation.type.capitalize()) not in RELATION_TYPES:
            raise ValueError(f"relation {number}: {relation.type!r} is not Attack or Support")
        (source, i), (target, j) = relation.source, relation.target
        outgoing[full_name(source)].append((i, full_name(target), j, kind, relation.confidence))

    for comment in thread.comments:
        name = ("t3_" if comment is root else "t1_") + bare_id(str(comment.id))
        adus = [_checked(adu, comment) for adu in comment.adus or ()] if mined else None
        flags = [flag for flag in (*FLAGS, "unreadable") if getattr(comment, flag)]
        title_length = min(comment.title_length, len(comment.text))
        parent = None if comment.parent_id is None else full_name(comment.parent_id)
        if root is None and parent and parent[3:] == bare_id(str(thread.id)):
            parent = parent[3:]
        yield Row(
            id=name,
            link_id=parse_id(thread.id),
            parent_id=parent,
            author=comment.author,
            body=comment.text,
            subreddit=thread.subreddit,
            created_utc=parse_time(comment.created_utc),
            score=comment.score,
            annotation=annotation(adus, outgoing[name], title_length, flags, _stance(comment)),
            extra=kept_json(comment.extra) if comment.extra else None,
            scope=scope,
        )


def annotation(
    adus: Any, relations: Any, title_length: int, flags: list[str], stance: Any = None
) -> str:
    """What a row carries beside its text, as JSON that opens with ``adus`` if it was annotated."""
    parts = {} if adus is None else {"adus": adus, "relations": relations}
    parts |= {"stance": stance} if stance else {}
    return json.dumps(parts | {"title_length": title_length, "flags": flags})


def _stance(comment: _Comment) -> tuple[str, list[float] | None] | None:
    if not comment.stance:
        return None
    given = comment.stance_probabilities
    if (stance := comment.stance.lower()) not in STANCES or (given and set(given) != set(STANCES)):
        raise ValueError(f"comment {comment.id!r}: the stances are {', '.join(STANCES)}")
    return stance, [given[name] for name in STANCES] if given else None


def _checked(adu: _ADU, comment: _Comment) -> tuple[int, int, str]:
    if not 0 <= adu.start < adu.end <= len(comment.text):
        raise ValueError(
            f"comment {comment.id!r}: the ADU {adu.start}..{adu.end} is not a span of its "
            f"{len(comment.text)} characters"
        )
    if adu.kind.lower() not in KINDS:
        raise ValueError(f"comment {comment.id!r}: the kind {adu.kind!r} is not claim or premise")
    return adu.start, adu.end, adu.kind.lower()


def restore_annotations(thread: Thread, annotations: list[str | None]) -> None:
    """Give a stored thread the ADUs and relations that :func:`annotated_rows` put in its rows."""
    position = {f"t{1 if i else 3}_{c.id}": i for i, c in enumerate(thread.comments)}
    parsed = [(i, json.loads(text)) for i, text in enumerate(annotations) if text]
    for index, given in parsed:
        comment = thread.comments[index]
        comment.adus = [ADU(*adu) for adu in given.get("adus", ())]
        comment.unreadable = "unreadable" in given.get("flags", ())
        comment.stance, probabilities = given.get("stance", (None, None))
        comment.stance_probabilities = probabilities and tuple(probabilities)
    for index, given in parsed:
        for source, name, target, kind, confidence in given.get("relations", ()):
            if name not in position or target >= len(thread.comments[position[name]].adus):
                raise DebateGraphError(
                    f"thread {thread.id} is given twice, with different annotations"
                )
            relation = Relation((index, source), (position[name], target), kind, confidence)
            thread.relations.append(relation)


def annotated_record(thread: Thread) -> dict[str, Any]:
    """A thread in the annotated form. A post keeps ``t3_`` only if a comment shares its id."""
    names = [comment.id for comment in thread.comments]
    if names[0] in names[1:]:
        names[0] = f"t3_{names[0]}"
    comments = []
    for name, parent, comment in zip(names, thread.parents(), thread.comments, strict=True):
        known = {k: v for k in ("created_utc", "score") if (v := getattr(comment, k)) is not None}
        marks = {
            k: v
            for k in ("title_length", *FLAGS, "unreadable", "extra", "stance")
            if (v := getattr(comment, k))
        }
        if comment.stance_probabilities:
            marks["stance_probabilities"] = dict(
                zip(STANCES, comment.stance_probabilities, strict=True)
            )
        parent_id = names[parent] if parent >= 0 else None
        fixed = {"id": name, "parent_id": parent_id, "author": comment.author, "text": comment.text}
        adus = [{"start": a.start, "end": a.end, "kind": a.kind} for a in comment.adus]
        comments.append(fixed | {"adus": adus} | known | marks)
    relations = [
        {
            "source": [names[relation.source[0]], relation.source[1]],
            "target": [names[relation.target[0]], relation.target[1]],
            "type": relation.type,
            "confidence": relation.confidence,
        }
        for relation in thread.relations
    ]
    record = {"id": thread.id, "comments": comments, "relations": relations}
    return record | ({"subreddit": thread.subreddit} if thread.subreddit else {})
