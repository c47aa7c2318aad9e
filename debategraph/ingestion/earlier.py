"""The threads of an earlier build as a source, so that they and new input are read as one dump."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from debategraph.ingestion.annotations import thread_messages, unrepaired
from debategraph.ingestion.messages import Message
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.report import ReadReport
from debategraph.storage.formulas import unguarded
from debategraph.threads import Comment, Thread
from debategraph.wording import many

# These repairs are undone and made again, and so counted again.
_REPEATED = {
    "missing_parent",
    "unknown_parent",
    "cycle",
    "missing_post",
    "second_post",
    "deleted_text",
}
_PLACING = {"thread_id", "address", "replies", "path"}  # the fields that tell a row's thread


@dataclass
class EarlierBuild:
    """Stored threads, with the ``reports`` of how they were read.

    Attributes:
        annotated: whether they keep their ADUs and relations, which a miner would replace.
        whole: whether they are all the threads that those reports count.
    """

    name: str
    threads: Iterable[Thread]
    reports: list[dict[str, Any]]
    annotated: bool
    whole: bool


def earlier_messages(earlier: EarlierBuild, reader: RecordReader) -> Iterator[Message]:
    """The rows that the threads were made from, as far as they were kept."""
    named_no_parents = any(old["repaired"].get("unknown_parent") for old in earlier.reports)
    fields = [mapping["fields"] for old in earlier.reports for mapping in old.get("mappings", [])]
    named_no_threads = bool(fields) and all(_PLACING.isdisjoint(names) for names in fields)
    lost = 0
    for thread in earlier.threads:
        comments = list(map(_with_plain_ids, thread.comments))
        thread = replace(thread, id=unguarded(thread.id), comments=comments)
        if not earlier.annotated:
            thread.relations = []
        messages = thread_messages(thread, reader.new_scope(), earlier.annotated, keep_order=True)
        # Such a thread is named after an absent parent, which may prove to be a reply in another.
        is_fragment = named_no_threads and comments[0].placeholder
        is_fragment = is_fragment and not any(comment.orphan for comment in comments)
        for comment, message in zip(comments, messages, strict=True):
            if comment.placeholder and len(comments) > 1:
                continue  # it was no row, and is made again if the post is still absent
            if is_fragment:
                message.link_id, message.parent_id = None, comment.parent_id
            if comment.orphan and not comment.named_parent:
                if named_no_parents:
                    message.annotation = _with_unknown_parent(message.annotation or "")
                else:
                    lost += 1
            yield unrepaired(message, comment.named_parent)
    if lost:
        reader.report.warn(
            f"{earlier.name}: does not record the absent parents of {many(lost, 'orphan')}, which "
            "stay orphans even if those have come; to join them, name the earlier dumps too"
        )


def _with_plain_ids(comment: Comment) -> Comment:
    parent_id = comment.parent_id and unguarded(comment.parent_id)
    return replace(comment, id=unguarded(comment.id), parent_id=parent_id)


def _with_unknown_parent(text: str) -> str:
    annotation = json.loads(text)
    annotation["flags"][annotation["flags"].index("orphan")] = "unknown_parent"
    return json.dumps(annotation)


def continue_report(report: ReadReport, earlier: EarlierBuild) -> None:
    """Make it the account of all the input: in the place of the graphs, it gets their own dumps."""
    if not earlier.whole:
        return
    report.files = [file for file in report.files if file["format"] != "graphs"]
    for old in reversed(earlier.reports):
        report.rows += sum(old["dropped"].values())
        report.dropped.update(old["dropped"])
        report.repaired.update({k: n for k, n in old["repaired"].items() if k not in _REPEATED})
        report.files[:0] = old["files"]
        report.mappings[:0] = old.get("mappings", [])
        report.notes[:0] = old["notes"]
        paths = tuple(file["path"] for file in old["files"])
        report.warnings += [text for text in old.get("warnings", []) if text.startswith(paths)]
