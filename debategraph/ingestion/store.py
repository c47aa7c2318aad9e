"""The stored corpus, as Parquet files with the report of their reading; and earlier threads as a source."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import prefetched
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.messages import (
    FLAGS,
    LATER_FLAGS,
    Message,
    restore_annotations,
    thread_messages,
    unrepaired,
)
from debategraph.ingestion.report import ReadReport
from debategraph.storage.formats import CORPUS
from debategraph.storage.tables import safe_key, unguarded
from debategraph.threads import Comment, Thread
from debategraph.wording import many

_OF_COMMENT = ["id", "parent_id", "author", "text", "created_utc", "score", "depth", *FLAGS]
_OF_COMMENT += ["title_length"]
_COLUMNS = ["thread_id", *_OF_COMMENT, "subreddit", "annotation", "extra"]
_COLUMNS += ["unknown_parent", "named_parent"]  # an older corpus lacks these
TABLES_PER_FILE = 32


def write_parts(tables: Iterable[pa.Table], folder: Path) -> list[str]:
    """Store tables of whole threads, and return the names of the files."""
    (folder / "comments").mkdir()
    stream = prefetched(table.select(_COLUMNS) for table in tables if len(table))
    parts = []
    for number, first in enumerate(stream):
        parts.append(f"comments/part-{number:05}.parquet")
        with pq.ParquetWriter(
            folder / parts[-1],
            first.schema,
            compression="lz4",
            use_dictionary=["subreddit"],
            write_statistics=["thread_id", "created_utc"],
            write_page_checksum=True,
        ) as writer:
            for table in chain([first], islice(stream, TABLES_PER_FILE - 1)):
                writer.write_table(table)
    return parts


def corpus_threads(folder: Path) -> Iterator[Thread]:
    """The threads of a stored corpus, one at a time."""
    for thread_id, group in groupby(_stored_rows(folder), itemgetter("thread_id")):
        rows = list(group)
        comments = [
            Comment(
                **{name: row[name] for name in _OF_COMMENT},
                extra=json.loads(row["extra"]) if row["extra"] else {},
                named_parent=row.get("named_parent"),
            )
            for row in rows
        ]
        subreddit = next((row["subreddit"] for row in rows if row["subreddit"]), None)
        thread = Thread(thread_id, comments, subreddit=subreddit)
        restore_annotations(thread, [row["annotation"] for row in rows])
        yield _with_safe_keys(thread)


def _with_safe_keys(thread: Thread) -> Thread:
    """Every output is made from these threads, so that all of them spell an id or a name alike."""
    thread.id = safe_key(thread.id)
    for comment in thread.comments:
        comment.id = safe_key(comment.id)
        comment.parent_id = comment.parent_id and safe_key(comment.parent_id)
        comment.author = comment.author and safe_key(comment.author)
    return thread


def corpus_messages(folder: Path) -> Iterator[Message]:
    """A corpus as input again, to filter it or to merge it with other input."""
    rank = 0
    for row in _stored_rows(folder):
        depth = row["depth"]
        rank = rank + 1 if depth else 0
        annotation = json.loads(row["annotation"] or "{}")
        flags = [flag for flag in FLAGS if row[flag]]
        if row.get("unknown_parent"):  # the new reading decides whether it is an orphan
            flags[flags.index("orphan")] = "unknown_parent"
        flags += [flag for flag in LATER_FLAGS if flag in annotation.get("flags", ())]
        annotation |= {"title_length": row["title_length"], "flags": flags}
        message = Message(
            id=("t1_" if depth else "t3_") + row["id"],
            link_id=row["thread_id"],
            parent_id=("t1_" if depth > 1 else "t3_") + row["parent_id"] if depth else None,
            body=row["text"],
            is_post=depth == 0,
            annotation=json.dumps(annotation),
            rank=rank,
            **{k: row[k] for k in ("author", "subreddit", "created_utc", "score", "extra")},
        )
        yield unrepaired(message, row.get("named_parent"))


def corpus_batches(
    folder: Path, rows: int, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """So many stored ``rows`` at a time, checked for damage; by default with all their columns."""
    for part in CORPUS.read(folder)["parts"]:
        try:
            with pq.ParquetFile(folder.absolute() / part, page_checksum_verification=True) as file:
                yield from file.iter_batches(rows, columns=columns)
        except (OSError, ValueError) as error:
            raise DebateGraphError(f"{folder / part}: cannot be read ({error})") from error


def _stored_rows(folder: Path) -> Iterator[dict[str, Any]]:
    for batch in corpus_batches(folder, 4096):
        yield from batch.to_pylist()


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
            is_unnamed = comment.orphan and not comment.named_parent
            lost += is_unnamed and not named_no_parents
            yield unrepaired(message, comment.named_parent, is_unnamed and named_no_parents)
    if lost:
        reader.report.warn(
            f"{earlier.name}: does not record the absent parents of {many(lost, 'orphan')}, which "
            "stay orphans even if those have come; to join them, name the earlier dumps too"
        )


def _with_plain_ids(comment: Comment) -> Comment:
    parent_id = comment.parent_id and unguarded(comment.parent_id)
    return replace(comment, id=unguarded(comment.id), parent_id=parent_id)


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
