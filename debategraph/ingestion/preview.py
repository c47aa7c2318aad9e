"""A quick look at how the inputs would be read, from their first rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from debategraph.ingestion.readers.annotated import FLAGS
from debategraph.ingestion.reading import kept_threads
from debategraph.ingestion.recognition import recognise
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.sources import read_rows
from debategraph.ingestion.store import corpus_threads, write_corpus
from debategraph.threads import Comment, Thread

MOST_FILES = 50
MOST_ROWS = 10_000
SHOWN_COMMENTS = 12
SHOWN_CHARACTERS = 100


def preview(inputs: Sequence[Any], settings: ReadSettings) -> tuple[dict[str, Any], Thread]:
    """The report of the first rows, and one of their threads. Filters do not apply to so few."""
    reading = (
        "columns",
        "keep",
        "day_first",
        "year_first",
        "replies_to_post",
        "keep_partial",
        "anonymise",
    )
    settings, report = ReadSettings(**{k: getattr(settings, k) for k in reading}), ReadReport()
    found = [list(islice(recognise(item, settings, report), MOST_FILES + 1)) for item in inputs]
    sources = [source for some in found for source in some][:MOST_FILES]
    most = MOST_ROWS // max(len(sources), 1)
    report.found["cut_short"] += sum(map(len, found)) > MOST_FILES
    with TemporaryDirectory(prefix="corpus-") as name:
        folder, batches = Path(name), read_rows(sources, settings, report, most)
        write_corpus(kept_threads(inputs, batches, folder, settings, report), folder, report)
        thread = max(corpus_threads(folder), key=_how_telling)
    if report.found["cut_short"]:
        note = f"only the start was read: at most {most:,} rows a file, and {MOST_FILES} files"
        report.notes.insert(0, note)
    return report.as_dict(), thread


def _how_telling(thread: Thread) -> tuple[int, bool, int]:
    depth = max(comment.depth for comment in thread.comments)
    return min(depth, 2), not thread.comments[0].placeholder, len(thread.comments)


def thread_lines(thread: Thread) -> list[str]:
    """The start of a thread, with each reply set in below its parent."""
    shown = [line for c in islice(_in_reading_order(thread), SHOWN_COMMENTS) for line in _lines(c)]
    more = len(thread.comments) - SHOWN_COMMENTS
    heading = f"Thread {thread.id}" + (f" in {thread.subreddit}" if thread.subreddit else "")
    lines = [f"{heading}, as it was understood:", *shown, *[f"  and {more:,} more"] * (more > 0)]
    return ["".join(c if c.isprintable() else " " for c in line) for line in lines]


def _in_reading_order(thread: Thread) -> Iterator[Comment]:
    replies, stack = defaultdict(list), [0]
    for index, parent in enumerate(thread.parents()):
        replies[parent].append(index)
    while stack:
        yield thread.comments[index := stack.pop()]
        stack += reversed(replies[index])


def _lines(comment: Comment) -> list[str]:
    facts = [comment.id, f"by {comment.author}" if comment.author else "no author"]
    if comment.created_utc is not None and 0 <= comment.created_utc < 1e11:
        facts.append(f"{datetime.fromtimestamp(comment.created_utc, UTC):%Y-%m-%d %H:%M}")
    facts += [] if comment.score is None else [f"score {comment.score:g}"]
    facts += [flag for flag in FLAGS if getattr(comment, flag)]
    indent, text = "  " * (comment.depth + 1), " ".join(comment.text.split())
    text = text[:SHOWN_CHARACTERS] + "..." * (len(text) > SHOWN_CHARACTERS)
    return [indent + ", ".join(facts), *[f"{indent}| {text}"] * bool(text)]
