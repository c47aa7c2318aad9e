"""Annotated threads: our own JSON Lines, Thread objects in memory, and merged reply chains.

In brat and CMV XML a file is one reply chain, and the chains of a thread merge here.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.fields import TEXTS, map_columns, plain_name
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.columns.times import parse_time
from debategraph.ingestion.columns.values import parse_id
from debategraph.ingestion.messages import FLAGS, LATER_FLAGS, check_annotations
from debategraph.ingestion.report import ReadReport
from debategraph.threads import (
    KINDS,
    RELATION_TYPES,
    STANCES,
    Comment,
    Relation,
    RelationType,
    Thread,
    bare_id,
)

_OPTIONAL = ("title_length", *FLAGS, *LATER_FLAGS, "extra", "stance")  # written only if set


class _Link(msgspec.Struct):
    """A relation as the file has it, with ids in the place of positions."""

    source: tuple[str | int, int]
    target: tuple[str | int, int]
    type: str
    confidence: float = 1.0


class _Line(msgspec.Struct):
    id: str | int
    comments: list[dict[str, Any]]
    relations: list[_Link] = []
    subreddit: str | None = None


def is_annotated(record: dict[str, Any]) -> bool:
    """Unlike a post with its comments, an annotated thread has no text of its own."""
    comments = record.get("comments")
    if not isinstance(comments, list):
        return False
    keys = [comment.keys() if isinstance(comment, dict) else set() for comment in comments]
    if "relations" in record or any("adus" in names for names in keys):
        return True
    are_linked = bool(keys) and all(names >= {"text", "parent_id"} for names in keys)
    return are_linked and "id" in record and not map_columns(tuple(record)).has(*TEXTS)


def annotated_thread(record: dict[str, Any]) -> Thread:
    """The thread that a record holds. Raises ValueError with the first fault."""
    parsed = msgspec.convert(record, _Line, strict=False)
    comments = list(map(_comment, parsed.comments))
    absent = Comment(str(parsed.id), placeholder=True)
    post = next((comment for comment in comments if comment.parent_id is None), absent)
    comments = [post, *(comment for comment in comments if comment is not post)]
    positions = {bare_id(comment.id): position for position, comment in enumerate(comments)}
    positions[f"t3_{bare_id(post.id)}"] = 0

    def position_of(name: str | int | None) -> int | None:
        return positions.get(str(name), positions.get(bare_id(str(name))))

    for comment in comments[1:]:
        if comment.parent_id is None or position_of(comment.parent_id) == 0:
            comment.depth = 1
    relations = []
    for number, link in enumerate(parsed.relations):
        ends = []
        for name, index in (link.source, link.target):
            if (position := position_of(name)) is None:
                raise ValueError(f"relation {number}: comment {name!r} has no ADU {index}")
            ends.append((position, index))
        kind: Any = link.type.capitalize()
        if kind not in RELATION_TYPES:
            raise ValueError(f"relation {number}: {link.type!r} is not Attack or Support")
        relations.append(Relation(ends[0], ends[1], kind, link.confidence))
    thread = Thread(parse_id(parsed.id) or comments[0].id, comments, relations, parsed.subreddit)
    check_annotations(thread)
    return thread


def _comment(entry: dict[str, Any]) -> Comment:
    """Ids may be numbers, times may be dates, and kinds and stances may have capitals."""
    name = entry.get("id")
    if name is None or "text" not in entry:
        raise ValueError("a comment needs an id and a text")
    fields: dict[str, Any] = entry | {key: parse_id(entry.get(key)) for key in ("id", "parent_id")}
    fields["depth"] = 0
    fields["created_utc"] = parse_time(entry.get("created_utc"))
    stance = fields["stance"] = str(entry.get("stance") or "").lower() or None
    probabilities = msgspec.convert(entry.get("stance_probabilities") or {}, dict[str, Any])
    if stance not in (None, *STANCES) or (probabilities and probabilities.keys() != set(STANCES)):
        raise ValueError(f"comment {name!r}: the stances are {', '.join(STANCES)}")
    fields["stance_probabilities"] = [probabilities[s] for s in STANCES if probabilities] or None
    fields["adus"] = []
    for adu in msgspec.convert(entry.get("adus") or [], list[dict[str, Any]]):
        kind = str(adu.get("kind", "claim")).lower()
        if kind not in KINDS:
            raise ValueError(f"comment {name!r}: the kind {adu['kind']!r} is not claim or premise")
        fields["adus"].append(adu | {"kind": kind})
    try:
        return msgspec.convert(fields, Comment, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"comment {name!r}: {error}") from error


def annotated_record(thread: Thread) -> dict[str, Any]:
    """A thread in the annotated form. A post keeps ``t3_`` only if a comment shares its id."""
    names = [comment.id for comment in thread.comments]
    if names[0] in names[1:]:
        names[0] = f"t3_{names[0]}"
    comments = []
    for name, parent, comment in zip(names, thread.parents(), thread.comments, strict=True):
        entry: dict[str, Any] = {"id": name, "parent_id": names[parent] if parent >= 0 else None}
        entry |= {"author": comment.author, "text": comment.text}
        entry["adus"] = [{"start": a.start, "end": a.end, "kind": a.kind} for a in comment.adus]
        for key in ("created_utc", "score"):
            if getattr(comment, key) is not None:
                entry[key] = getattr(comment, key)
        entry |= {key: getattr(comment, key) for key in _OPTIONAL if getattr(comment, key)}
        if probabilities := comment.stance_probabilities:
            entry["stance_probabilities"] = dict(zip(STANCES, probabilities, strict=True))
        comments.append(entry)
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


def read_thread_objects(threads: Iterable[Any], reader: RecordReader) -> Iterator[Thread]:
    """One thread at a time, so that an iterator is never held whole."""
    for number, thread in enumerate(threads, start=1):
        if not isinstance(thread, Thread):
            raise DebateGraphError(
                f"the threads, item {number}: is a {type(thread).__name__}, not a Thread"
            )
        try:
            _check(thread)
        except (ValueError, TypeError, AttributeError) as error:
            cause = str(error).removeprefix(f"thread {thread.id}: ")
            raise DebateGraphError(f"thread {thread.id}: {cause}") from error
        for comment in thread.comments:
            reader.report.columns.update(plain_name(str(key)) for key in comment.extra)
        yield thread


def _check(thread: Thread) -> None:
    if not thread.comments or not all(isinstance(c, Comment) for c in thread.comments):
        raise ValueError("its comments must be a list of Comment objects, with the post first")
    for comment in thread.comments:
        if not str(thread.id).strip() or not str(comment.id).strip():
            raise ValueError("an id is empty")
        names = (comment.author, thread.subreddit)
        if not isinstance(comment.text, str) or not all(isinstance(n, str | None) for n in names):
            raise ValueError(f"comment {comment.id!r}: a text, author or subreddit is no string")
        parse_time(comment.created_utc)  # these two raise for what is no time or no number
        float(comment.score or 0)
    for name, count in Counter(c.id for c in thread.comments[1:]).most_common(1):
        if count > 1:
            raise ValueError(f"{count} comments have the id {name!r}")
    thread.parents()  # raises if a reply comes before its parent
    check_annotations(thread)


def write_jsonl(threads: Callable[[], Iterable[Thread]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(annotated_record(thread)) + "\n" for thread in threads())


_SUPPORTS = {"support", "supports", "agreement", "partial_agreement", "understand"}
_ATTACKS = ("attack", "rebut", "undercut", "disagree")


def relation_type(name: str) -> RelationType:
    if name.lower() in _SUPPORTS:
        return "Support"
    if any(stem in name.lower() for stem in _ATTACKS):
        return "Attack"
    raise ValueError(f"the relation {name!r} is neither a support nor an attack")


def merge_chains(
    read_chain: Callable[[Path, ReadReport], Thread], paths: Iterable[Path], report: ReadReport
) -> Iterator[Thread]:
    """Chains of one thread repeat its first comments. Each keeps its most annotated copy."""
    by_thread: dict[str, list[Thread]] = {}
    for path in paths:
        chain = read_chain(path, report)
        by_thread.setdefault(chain.id, []).append(chain)
    return (_merge(chains, report) for chains in by_thread.values())


def _merge(chains: list[Thread], report: ReadReport) -> Thread:
    kept: dict[str, Comment] = {}
    for comment in (comment for chain in chains for comment in chain.comments):
        if (rival := kept.get(comment.id)) is not None:
            report.reject("duplicate")
        if rival is None or len(comment.adus) > len(rival.adus):
            kept[comment.id] = replace(comment, parent_id=(rival or comment).parent_id)
    position = {name: i for i, name in enumerate(kept)}
    relations = []
    for chain in chains:
        for relation in chain.relations:
            source, target = (chain.comments[end[0]] for end in (relation.source, relation.target))
            if source.adus is not kept[source.id].adus:
                continue
            match = _counterpart(target, relation.target[1], kept[target.id])
            if match is None:
                report.repaired["unresolved_link"] += 1
                continue
            ends = (position[source.id], relation.source[1]), (position[target.id], match)
            relations.append(Relation(*ends, relation.type))
    return Thread(chains[0].id, list(kept.values()), relations)


def _counterpart(copy: Comment, index: int, kept: Comment) -> int | None:
    """The ADU of the kept copy that overlaps this copy's most."""
    if copy.adus is kept.adus:
        return index
    adu = copy.adus[index]
    start = kept.text.find(copy.text[adu.start : adu.end], max(adu.start - 50, 0))
    start = adu.start if start < 0 else start
    end = start + adu.end - adu.start
    overlaps = [min(end, other.end) - max(start, other.start) for other in kept.adus]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) > 0 else None
