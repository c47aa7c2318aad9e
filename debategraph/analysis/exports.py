"""Threads in other tools' formats, written one thread at a time."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from debategraph.ingestion.annotations import FLAGS, thread_messages
from debategraph.ingestion.readers.annotated import annotated_record
from debategraph.threads import Place, Thread

Threads = Callable[[], Iterable[Thread]]  # some formats need two passes
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_GRAPHML_KEYS = {
    "node": dict.fromkeys(("type", "thread_id", "source_id", "author", "text"), "string")
    | {"kind": "string", "start": "int", "end": "int", "score": "double", "created_utc": "double"}
    | {"stance": "string"}
    | dict.fromkeys(FLAGS, "boolean"),
    "edge": {"type": "string", "confidence": "double", "orphan": "boolean"},
}


def write_jsonl(threads: Threads, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(annotated_record(thread)) + "\n" for thread in threads())


def write_graphml(threads: Threads, path: Path) -> None:
    """Comments and ADUs as nodes; RepliesTo, PartOf, Attack and Support as edges."""
    with path.open("w", encoding="utf-8") as file:
        file.write(
            '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
        )
        for scope, keys in _GRAPHML_KEYS.items():
            for name, kind in keys.items():
                file.write(
                    f'<key id="{scope}_{name}" for="{scope}" attr.name="{name}" attr.type="{kind}"/>\n'
                )
        file.write('<graph edgedefault="directed">\n')
        for thread in threads():
            for ends, values in _elements(thread):
                tag, names = ("node", ["id"]) if len(ends) == 1 else ("edge", ["source", "target"])
                attributes = " ".join(
                    f"{name}={quoteattr(end)}" for name, end in zip(names, ends, strict=True)
                )
                data = "".join(
                    f'<data key="{tag}_{k}">{_xml(v)}</data>'
                    for k, v in values.items()
                    if v is not None
                )
                file.write(_NOT_XML.sub("\ufffd", f"<{tag} {attributes}>{data}</{tag}>\n"))
        file.write("</graph>\n</graphml>\n")


def _xml(value: Any) -> str:
    """A parser drops a bare carriage return, which would shift every offset behind it."""
    return str(value).lower() if isinstance(value, bool) else escape(str(value), {"\r": "&#13;"})


def _elements(thread: Thread) -> Iterator[tuple[list[str], dict[str, Any]]]:
    for i, (comment, parent) in enumerate(zip(thread.comments, thread.parents(), strict=True)):
        node = _name(thread, i)
        shared = {"thread_id": thread.id, "source_id": comment.id, "author": comment.author}
        own = {k: getattr(comment, k) for k in ("text", "score", "created_utc", "stance", *FLAGS)}
        yield [node], {"type": "comment"} | own | shared
        if parent >= 0:
            yield [node, _name(thread, parent)], {"type": "RepliesTo", "orphan": comment.orphan}
        for j, adu in enumerate(comment.adus):
            span = {"text": comment.text[adu.start : adu.end], "start": adu.start, "end": adu.end}
            yield [_adu_name(thread, (i, j))], {"type": "adu", "kind": adu.kind} | span | shared
            yield [_adu_name(thread, (i, j)), node], {"type": "PartOf"}
    for r in thread.relations:
        yield (
            [_adu_name(thread, r.source), _adu_name(thread, r.target)],
            {"type": r.type, "confidence": r.confidence},
        )


def _name(thread: Thread, index: int) -> str:
    return f"{thread.id}/{'t1' if index else 't3'}_{thread.comments[index].id}"


def _adu_name(thread: Thread, place: Place) -> str:
    return f"{_name(thread, place[0])}:{place[1]}"


def write_aif(threads: Threads, path: Path) -> None:
    """AIF JSON as AIFdb reads it: an I-node for each ADU, and an RA or CA node for each relation."""
    schemes = {"Support": ("RA", "Default Inference"), "Attack": ("CA", "Default Conflict")}
    with path.open("w", encoding="utf-8") as file:
        with _streamed(file, '{"nodes": [', "],\n") as add:
            for thread in threads():
                for i, comment in enumerate(thread.comments):
                    for j, adu in enumerate(comment.adus):
                        add(
                            {
                                "nodeID": _adu_name(thread, (i, j)),
                                "type": "I",
                                "text": comment.text[adu.start : adu.end],
                            }
                        )
                for k, relation in enumerate(thread.relations):
                    kind, text = schemes[relation.type]
                    add({"nodeID": f"{thread.id}/{k}", "type": kind, "text": text})
        with _streamed(file, '"edges": [', '],\n"locutions": []}\n') as add:
            for thread in threads():
                for k, relation in enumerate(thread.relations):
                    scheme = f"{thread.id}/{k}"
                    add(
                        {
                            "edgeID": f"{scheme}/in",
                            "fromID": _adu_name(thread, relation.source),
                            "toID": scheme,
                        }
                    )
                    add(
                        {
                            "edgeID": f"{scheme}/out",
                            "fromID": scheme,
                            "toID": _adu_name(thread, relation.target),
                        }
                    )


@contextmanager
def _streamed(file: Any, opening: str, closing: str) -> Iterator[Callable[[Any], None]]:
    """Yield a function that adds one item to a JSON list."""
    separator = "\n"

    def add(item: Any) -> None:
        nonlocal separator
        file.write(separator + json.dumps(item))
        separator = ",\n"

    file.write(opening)
    yield add
    file.write(closing)


def write_convokit(threads: Threads, folder: Path) -> None:
    """Annotations travel in ``meta.debategraph``. An id that recurs gets its thread before it."""
    conversations, speakers, used = {}, dict[str, Any](), set[str]()
    with (folder / "utterances.jsonl").open("w", encoding="utf-8") as file:
        for thread in threads():
            if not used.isdisjoint(comment.id for comment in thread.comments):
                thread = _renamed(thread)
            record = annotated_record(thread)
            used.update(comment.id for comment in thread.comments)
            root = record["comments"][0]["id"]
            conversations[root] = {
                "meta": {"title": thread.comments[0].text[: thread.comments[0].title_length]}
            }
            for utterance in _utterances(thread, record):
                speakers[utterance["speaker"]] = {"meta": {}}
                print(json.dumps(utterance), file=file)
    text, number, flag = ([str(kind)] for kind in (str, float, bool))
    index = {
        "utterances-index": dict.fromkeys(("subreddit", "stance", "debategraph"), text)
        | {"score": number, "timestamp_inferred": flag},
        "conversations-index": {"title": text},
    } | {"speakers-index": {}, "overall-index": {}, "version": 1, "vectors": []}
    for name, content in {
        "conversations": conversations,
        "speakers": speakers,
        "corpus": {},
        "index": index,
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")


def _utterances(thread: Thread, record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """ConvoKit sorts by time, so a comment with none gets its parent's, and a post the earliest."""
    known = [c.created_utc for c in thread.comments if c.created_utc is not None]
    times: list[float | None] = []
    for comment, parent, named, row in zip(
        thread.comments, thread.parents(), record["comments"], thread_messages(thread), strict=True
    ):
        inferred = row.created_utc is None and bool(known)
        times.append((times[parent] if times else min(known)) if inferred else row.created_utc)
        yield {
            "id": named["id"],
            "conversation_id": record["comments"][0]["id"],
            "reply-to": named["parent_id"],
            "speaker": row.author or "[deleted]",
            "timestamp": None if times[-1] is None else int(times[-1]),
            "text": row.body,
            "meta": {
                "score": row.score,
                "subreddit": row.subreddit,
                "stance": comment.stance,
                "timestamp_inferred": inferred,
                "debategraph": row.annotation,
            },
        }


def _renamed(thread: Thread) -> Thread:
    comments = [
        replace(c, id=f"{thread.id}/{c.id}", parent_id=c.parent_id and f"{thread.id}/{c.parent_id}")
        for c in thread.comments
    ]
    return replace(thread, comments=comments)
