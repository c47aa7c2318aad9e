"""Thread objects that a program holds in memory. They are checked, and keep their order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.annotations import check_annotations
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.times import parse_time
from debategraph.threads import Comment, Thread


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
