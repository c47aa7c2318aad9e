"""Threads that a program holds in memory, as input."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.readers.annotated import annotated_record, annotated_rows
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.rows import Row, mend_surrogates
from debategraph.threads import Comment, Thread


def read_thread_objects(threads: Iterable[Any], records: RecordReader) -> Iterator[Row]:
    """One thread at a time, so that an iterator is never held whole."""
    for number, thread in enumerate(threads, start=1):
        if not isinstance(thread, Thread):
            raise DebateGraphError(
                f"the threads, item {number}: is a {type(thread).__name__}, not a Thread"
            )
        try:
            _check(thread)
            record = msgspec.to_builtins(annotated_record(thread), enc_hook=_plain)
            mined = any(comment.adus or comment.stance for comment in thread.comments)
            rows = list(annotated_rows(record, number, mined))
        except (ValueError, TypeError, AttributeError) as error:
            cause = str(error).removeprefix(f"thread {thread.id}: ")
            raise DebateGraphError(f"thread {thread.id}: {cause}") from error
        records.report.repaired["lone_surrogate"] += sum(map(mend_surrogates, rows))
        records.usage.names.update(plain_name(k) for c in thread.comments for k in c.extra)
        yield from rows


def _check(thread: Thread) -> None:
    if not thread.comments or not all(isinstance(c, Comment) for c in thread.comments):
        raise ValueError("its comments must be a list of Comment objects, with the post first")
    if any(str(name).strip() == "" for name in (thread.id, *(c.id for c in thread.comments))):
        raise ValueError("an id is empty")
    for name, count in Counter(c.id for c in thread.comments[1:]).most_common(1):
        if count > 1:
            raise ValueError(f"{count} comments have the id {name!r}")
    for number, relation in enumerate(thread.relations):
        for position, _ in (relation.source, relation.target):
            if not 0 <= position < len(thread.comments):
                raise ValueError(f"relation {number}: there is no comment at position {position}")


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and anything else as text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)
