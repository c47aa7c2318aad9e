"""Threads in other tools' formats: JSON lines, GraphML, AIF, ConvoKit and pairs, one thread at a time.

NetworkX's own writer needs the whole corpus in memory.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TextIO
from xml.sax.saxutils import escape, quoteattr

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.messages import FLAGS, thread_messages
from debategraph.ingestion.readers.annotated import annotated_record
from debategraph.stances import awaiting_stances, reasons_for_no_stance
from debategraph.storage.spreadsheets import PAIR_COLUMNS, write_for_spreadsheets
from debategraph.studies.replies import adu_places, passage, title
from debategraph.threads import Place, Thread
from debategraph.wording import printable

Element = tuple[list[str], dict[str, Any]]  # a node's name or an edge's two ends, and attributes
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_TYPES = {pa.string(): "string", pa.int64(): "int", pa.float64(): "double"}


def write_elements(
    elements: Iterable[Element],
    node_types: Mapping[str, str],
    edge_types: Mapping[str, str],
    path: Path,
) -> None:
    """Write a directed graph. The two mappings give each attribute's GraphML type."""
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, types in (("node", node_types), ("edge", edge_types)):
            file.writelines(
                f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>\n'
                for name, kind in types.items()
            )
        file.write('<graph edgedefault="directed">\n')
        file.writelines(_xml(names, attributes) for names, attributes in elements)
        file.write("</graph>\n</graphml>\n")


def write_author_network(
    authors: pa.RecordBatchReader, pairs: pa.RecordBatchReader, path: Path
) -> None:
    """The tables ``authors`` and ``author_pairs`` as nodes and edges, weighted by their replies."""

    def elements() -> Iterator[Element]:
        for batch in authors:
            for row in batch.to_pylist():
                name = printable(row.pop("author"))
                yield [name], row | {"label": name}
        for batch in pairs:
            for row in batch.to_pylist():
                ends = [printable(row.pop("source")), printable(row.pop("target"))]
                yield ends, row | {"weight": row["replies"]}

    node_types = {field.name: _TYPES[field.type] for field in list(authors.schema)[1:]}
    edge_types = {field.name: _TYPES[field.type] for field in list(pairs.schema)[2:]}
    write_elements(
        elements(), {"label": "string"} | node_types, {"weight": "double"} | edge_types, path
    )


def _xml(names: list[str], attributes: dict[str, Any]) -> str:
    if len(names) == 1:
        tag = "node"
        line = f"<node id={quoteattr(names[0])}>"
    else:
        tag = "edge"
        line = f"<edge source={quoteattr(names[0])} target={quoteattr(names[1])}>"
    for name, value in attributes.items():
        if value is not None:
            line += f'<data key="{tag}_{name}">{_text(value)}</data>'
    return _NOT_XML.sub("\ufffd", f"{line}</{tag}>\n")


def _text(value: Any) -> str:
    if not isinstance(value, str):  # a number, true or false
        return str(value).lower()
    # A parser drops a bare carriage return, which would shift every offset behind it.
    return escape(value, {"\r": "&#13;"})


Threads = Callable[[], Iterable[Thread]]  # a function, since AIF needs two passes
_NODE_ATTRIBUTES = {
    **dict.fromkeys(("type", "thread_id", "source_id", "author", "text", "kind"), "string"),
    **dict.fromkeys(("start", "end"), "int"),
    **dict.fromkeys(("score", "created_utc"), "double"),
    "stance": "string",
    **dict.fromkeys(FLAGS, "boolean"),
}
_EDGE_ATTRIBUTES = {"type": "string", "confidence": "double", "orphan": "boolean"}
_COMMENT_FIELDS = ("text", "score", "created_utc", "stance", *FLAGS)
_PAIRS = pa.schema(dict.fromkeys(PAIR_COLUMNS, pa.string()))
_AIF_SCHEMES = {
    "Support": {"type": "RA", "text": "Default Inference"},
    "Attack": {"type": "CA", "text": "Default Conflict"},
}
_CONVOKIT_INDEX = {
    "utterances-index": {
        **{name: [str(str)] for name in ("subreddit", "stance", "debategraph")},
        "score": [str(float)],
        "timestamp_inferred": [str(bool)],
    },
    "conversations-index": {"title": [str(str)]},
    "speakers-index": {},
    "overall-index": {},
    "version": 1,
    "vectors": [],
}


def write_pairs(threads: Threads, path: Path) -> None:
    """Each reply that a table could give a stance and has not, with its parent.

    The ids get Reddit's prefixes, so that no program takes one for a number or a date.
    """
    tables = (pa.Table.from_pylist(list(_pairs(thread)), _PAIRS) for thread in threads())
    if not write_for_spreadsheets(tables, path):
        raise DebateGraphError(
            "no reply is left to label; if a table gave them all a stance, export the pairs from "
            "the graphs that the miner made, or from the dump"
        )


def _pairs(thread: Thread) -> Iterator[dict[str, str]]:
    parents = thread.parents()
    for index, reason in reasons_for_no_stance(awaiting_stances(thread, keep=True)).items():
        if reason == "not_in_table":
            yield {
                "thread_id": f"t3_{thread.id}",
                "id": f"t1_{thread.comments[index].id}",
                "title": title(thread),
                "parent": thread.comments[parents[index]].text,
                "reply": thread.comments[index].text,
            }


def write_graphml(threads: Threads, path: Path) -> None:
    """Comments and ADUs as nodes; RepliesTo, PartOf, Attack and Support as edges."""
    elements = chain.from_iterable(map(_elements, threads()))
    write_elements(elements, _NODE_ATTRIBUTES, _EDGE_ATTRIBUTES, path)


def _elements(thread: Thread) -> Iterator[Element]:
    for i, (comment, parent) in enumerate(zip(thread.comments, thread.parents(), strict=True)):
        node = _name(thread, i)
        origin = {"thread_id": thread.id, "source_id": comment.id, "author": comment.author}
        fields = {name: getattr(comment, name) for name in _COMMENT_FIELDS}
        yield [node], {"type": "comment"} | fields | origin
        if parent >= 0:
            yield [node, _name(thread, parent)], {"type": "RepliesTo", "orphan": comment.orphan}
        for j, adu in enumerate(comment.adus):
            span = {"text": passage(thread, (i, j)), "start": adu.start, "end": adu.end}
            yield [_adu_name(thread, (i, j))], {"type": "adu", "kind": adu.kind} | span | origin
            yield [_adu_name(thread, (i, j)), node], {"type": "PartOf"}
    for relation in thread.relations:
        ends = [_adu_name(thread, relation.source), _adu_name(thread, relation.target)]
        yield ends, {"type": relation.type, "confidence": relation.confidence}


def _name(thread: Thread, index: int) -> str:
    return f"{thread.id}/{'t1' if index else 't3'}_{thread.comments[index].id}"


def _adu_name(thread: Thread, place: Place) -> str:
    return f"{_name(thread, place[0])}:{place[1]}"


def write_aif(threads: Threads, path: Path) -> None:
    """AIF JSON as AIFdb reads it: an I-node for each ADU, and an RA or CA node for each relation."""
    with path.open("w", encoding="utf-8") as file:
        file.write('{"nodes": [')
        _write_json_items(chain.from_iterable(map(_aif_nodes, threads())), file)
        file.write('],\n"edges": [')
        _write_json_items(chain.from_iterable(map(_aif_edges, threads())), file)
        file.write('],\n"locutions": []}\n')


def _aif_nodes(thread: Thread) -> Iterator[dict[str, str]]:
    for place in adu_places(thread):
        yield {"nodeID": _adu_name(thread, place), "type": "I", "text": passage(thread, place)}
    for number, relation in enumerate(thread.relations):
        yield {"nodeID": f"{thread.id}/{number}"} | _AIF_SCHEMES[relation.type]


def _aif_edges(thread: Thread) -> Iterator[dict[str, str]]:
    for number, relation in enumerate(thread.relations):
        node = f"{thread.id}/{number}"
        yield {"edgeID": f"{node}/in", "fromID": _adu_name(thread, relation.source), "toID": node}
        yield {"edgeID": f"{node}/out", "fromID": node, "toID": _adu_name(thread, relation.target)}


def _write_json_items(items: Iterable[object], file: TextIO) -> None:
    for number, item in enumerate(items):
        file.write((",\n" if number else "\n") + json.dumps(item))


def write_convokit(threads: Threads, folder: Path) -> None:
    """Annotations travel in ``meta.debategraph``. An id that recurs gets its thread before it."""
    conversations = {}
    speakers: dict[str, Any] = {}
    used_ids = set[str]()
    with (folder / "utterances.jsonl").open("w", encoding="utf-8") as file:
        for thread in threads():
            if not used_ids.isdisjoint(comment.id for comment in thread.comments):
                thread = _renamed(thread)
            used_ids.update(comment.id for comment in thread.comments)
            record = annotated_record(thread)
            post = thread.comments[0]
            meta = {"title": post.text[: post.title_length]}
            conversations[record["comments"][0]["id"]] = {"meta": meta}
            for utterance in _utterances(thread, record):
                speakers[utterance["speaker"]] = {"meta": {}}
                print(json.dumps(utterance), file=file)
    files = {
        "conversations": conversations,
        "speakers": speakers,
        "corpus": {},
        "index": _CONVOKIT_INDEX,
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content), encoding="utf-8")


def _utterances(thread: Thread, record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """ConvoKit sorts by time, so a comment with none gets its parent's, and a post the earliest."""
    known = [c.created_utc for c in thread.comments if c.created_utc is not None]
    times: list[float | None] = []
    for comment, parent, named, row in zip(
        thread.comments, thread.parents(), record["comments"], thread_messages(thread), strict=True
    ):
        time = row.created_utc
        inferred = time is None and bool(known)
        if inferred:
            time = times[parent] if parent >= 0 else min(known)
        times.append(time)
        yield {
            "id": named["id"],
            "conversation_id": record["comments"][0]["id"],
            "reply-to": named["parent_id"],
            "speaker": row.author or "[deleted]",
            "timestamp": None if time is None else int(time),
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
