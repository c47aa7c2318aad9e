"""The dry run: a quick look at how the inputs would be read, from their first rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from debategraph.ingestion.annotations import FLAGS
from debategraph.ingestion.reading import read_into
from debategraph.ingestion.recognition import recognise
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.threads import Comment, Thread

MOST_FILES = 50
MOST_ROWS = 10_000
SHOWN_COMMENTS = 12
SHOWN_CHARACTERS = 100
_NOT_FILTERS = "columns keep day_first year_first timezone replies_to_post keep_partial anonymise"


def preview(inputs: Sequence[Any], settings: ReadSettings) -> tuple[dict[str, Any], Thread]:
    """The report of the first rows, and one of their threads. Filters do not apply to so few."""
    settings = ReadSettings(**{name: getattr(settings, name) for name in _NOT_FILTERS.split()})
    report = ReadReport()
    every_source = (source for item in inputs for source in recognise(item, settings, report))
    sources = list(islice(every_source, MOST_FILES))
    report.before_filters["cut_short"] += next(every_source, None) is not None
    most = MOST_ROWS // max(len(sources), 1)
    with TemporaryDirectory(prefix="corpus-") as folder:
        read_into(Path(folder), inputs, sources, settings, report, most)
        thread = max(corpus_threads(Path(folder)), key=_how_telling)
    if report.before_filters["cut_short"]:
        note = f"only the start was read: at most {most:,} rows a file, and {MOST_FILES} files"
        report.notes.insert(0, note)
    return report.as_dict(), thread


def _how_telling(thread: Thread) -> tuple[int, bool, int]:
    depth = max(comment.depth for comment in thread.comments)
    return min(depth, 2), not thread.comments[0].placeholder, len(thread.comments)


def thread_lines(thread: Thread) -> list[str]:
    """The start of a thread, with each reply set in below its parent."""
    heading = f"Thread {thread.id}" + (f" in {thread.subreddit}" if thread.subreddit else "")
    lines = [f"{heading}, as it was understood:"]
    for comment in islice(_in_reading_order(thread), SHOWN_COMMENTS):
        lines += _lines(comment)
    if len(thread.comments) > SHOWN_COMMENTS:
        lines.append(f"  and {len(thread.comments) - SHOWN_COMMENTS:,} more")
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _in_reading_order(thread: Thread) -> Iterator[Comment]:
    replies = defaultdict(list)
    for index, parent in enumerate(thread.parents()):
        replies[parent].append(index)
    stack = [0]
    while stack:
        index = stack.pop()
        yield thread.comments[index]
        stack += reversed(replies[index])


def _lines(comment: Comment) -> list[str]:
    facts = [comment.id, f"by {comment.author}" if comment.author else "no author"]
    if comment.created_utc is not None and 0 <= comment.created_utc < 1e11:
        facts.append(f"{datetime.fromtimestamp(comment.created_utc, UTC):%Y-%m-%d %H:%M}")
    if comment.score is not None:
        facts.append(f"score {comment.score:g}")
    facts += [flag for flag in FLAGS if getattr(comment, flag)]
    indent = "  " * (comment.depth + 1)
    lines = [indent + ", ".join(facts)]
    text = " ".join(comment.text.split())
    if text:
        ellipsis = "..." if len(text) > SHOWN_CHARACTERS else ""
        lines.append(f"{indent}| {text[:SHOWN_CHARACTERS]}{ellipsis}")
    return lines
