"""The stored corpus: Parquet files of repaired threads, and the report of their reading."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from debategraph.errors import DebateGraphError
from debategraph.ingestion.annotations import FLAGS, LATER_FLAGS, restore_annotations, unrepaired
from debategraph.ingestion.messages import Message
from debategraph.ingestion.prefetch import prefetched
from debategraph.storage.formats import CORPUS
from debategraph.storage.formulas import safe_key
from debategraph.threads import Comment, Thread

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


def _stored_rows(folder: Path) -> Iterator[dict[str, Any]]:
    for part in CORPUS.read(folder)["parts"]:
        try:
            with pq.ParquetFile(folder.absolute() / part, page_checksum_verification=True) as file:
                for batch in file.iter_batches(4096):
                    yield from batch.to_pylist()
        except (OSError, ValueError) as error:
            raise DebateGraphError(f"{folder / part}: cannot be read ({error})") from error
