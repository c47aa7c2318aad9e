"""The entry points: from inputs to a stored corpus, straight to threads, or to a dry run's preview."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.fields import plain_name
from debategraph.ingestion.messages import FLAGS, Message
from debategraph.ingestion.privacy.anonymising import (
    Anonymiser,
    LaterNames,
    check_hashed_alike,
    check_same_names,
    is_anonymised,
    salt_check,
)
from debategraph.ingestion.repair.grouping import group_by_thread
from debategraph.ingestion.repair.trees import repair
from debategraph.ingestion.report import ReadReport, add_warnings, fault_lines, without_locations
from debategraph.ingestion.selection import in_subreddits, period, select
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.sources import Source, read_messages, recognise, source_name
from debategraph.ingestion.store import EarlierBuild, continue_report, corpus_threads, write_parts
from debategraph.progress import log, progress
from debategraph.storage.formats import CORPUS
from debategraph.storage.outputs import staged_folder
from debategraph.threads import Comment, Thread

_BUILT_IN = ("score", "created_utc", "depth")  # what every comment has without being kept


def ingest(
    *inputs: Any,
    output: str | Path,
    settings: ReadSettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Group the inputs into repaired threads, and store them as a corpus.

    Args:
        *inputs: Files, folders, corpora, pandas or Arrow tables, :class:`~debategraph.Thread`
            objects, or lists or iterators of threads.
        output: The folder to write.
        settings: How to read the inputs, and which threads to keep.
        overwrite: Whether to replace an earlier corpus in that folder.

    Returns:
        The report, which the corpus holds as ``report.json``. It counts every row as kept or
        dropped, and its ``warnings`` say where the result looks wrong.

    Example:
        >>> report = dg.ingest("comments.zst", "submissions.zst", output="corpus")
        >>> report["threads"], report["comments"]
        (6, 60)
    """
    settings = settings or ReadSettings()
    report = ReadReport()
    period(settings)  # a mistyped date must not wait for the reading

    with staged_folder(output, CORPUS, overwrite, inputs=inputs) as folder:
        sources = [source for item in inputs for source in recognise(item, settings, report)]
        _record_options(sources, settings, report)
        read_into(folder, inputs, sources, settings, report)
    return CORPUS.read(Path(output))


def _record_options(sources: Sequence[Source], settings: ReadSettings, report: ReadReport) -> None:
    """Record the options in the report. A corpus among the inputs hands on its own."""
    corpora = [CORPUS.read(source.item) for source in sources if source.format == "corpus"]
    builds = [source.item for source in sources if source.format == "graphs"]
    report.selection = [options for corpus in corpora for options in corpus.get("selection", [])]
    applied = settings.applied()
    if applied or len(corpora) < len(sources):  # a mere copy is no further reading
        report.selection.append(applied)
    listed = settings.thread_ids or [name for old in corpora for name in old.get("thread_ids", [])]
    report.thread_ids = list(dict.fromkeys(listed)) or None

    checks = {corpus.get("salt_check") for corpus in corpora}
    if settings.anonymise:
        report.salt_check = salt_check(settings.anonymise)
    elif len(checks) == 1 and len(corpora) + len(builds) == len(sources):
        report.salt_check = checks.pop()
    for earlier in builds:
        check_same_names(earlier, corpora, settings.anonymise, report.salt_check)
    if not builds:
        name = _names([source.item for source in sources])
        check_hashed_alike(name, corpora, settings.anonymise, len(corpora) < len(sources))


def read_into(
    folder: Path,
    inputs: Sequence[Any],
    sources: Sequence[Source],
    settings: ReadSettings,
    report: ReadReport,
    most: int | None = None,
) -> None:
    """Write the corpus of ``sources``, or of the first ``most`` rows of each, and fill the report."""
    authors: set[str | None] = set()  # also of the threads that are left out, whom others may name
    earlier = next((source.item for source in sources if source.format == "graphs"), None)
    later_names = None
    if settings.anonymise and earlier and any(map(is_anonymised, earlier.reports)):
        later_names = LaterNames(settings.anonymise)

    def batches() -> Iterator[tuple[str, list[Message]]]:
        with progress("Reading rows", None) as advance:
            for name, messages in read_messages(sources, settings, report, most):
                advance(len(messages))
                if settings.anonymise:
                    authors.update(message.author for message in messages)
                messages = in_subreddits(messages, settings, report)
                if later_names and earlier:
                    later_names.meet(messages, are_hidden=name == earlier.name)
                yield name, messages
        _check_named_columns(inputs, settings, report, earlier)

    # Thread objects, and one corpus alone, keep their order unless the first ids are asked for.
    formats = [source.format for source in sources]
    keep_order = (set(formats) == {"threads"} or formats == ["corpus"]) and not settings.max_threads
    seed = settings.sample_seed if settings.sample else None
    with TemporaryDirectory(dir=folder) as scratch:
        grouped = group_by_thread(batches(), Path(scratch), report, seed, keep_order)
        # The first table takes all the reading, which Ctrl-C can stop only in this thread.
        first = list(islice(grouped, 1))
        trees = (repair(table, report, settings.replies_to_post) for table in chain(first, grouped))
        kept = select(trees, settings, report)
        if settings.anonymise:
            if later_names:
                anonymiser: Anonymiser = later_names.anonymiser(authors)
            else:
                anonymiser = Anonymiser(settings.anonymise, authors)
            kept = map(anonymiser.table, kept)
        parts = write_parts(kept, folder)
    if not report.threads:
        raise DebateGraphError(_why_nothing(inputs, report))
    add_warnings(report)
    if settings.anonymise:
        anonymiser.hide_in_report(report)
    if earlier:
        continue_report(report, earlier)
    CORPUS.write(folder, report.as_dict() | {"parts": parts})


def _check_named_columns(
    inputs: Sequence[Any], settings: ReadSettings, report: ReadReport, earlier: EarlierBuild | None
) -> None:
    """Refuse a name that no row has. One that stored threads were read with was in their rows."""
    readings = report.selection[:-1]
    for old in earlier.reports if earlier else []:
        readings += old.get("selection", [])
    for options in readings:
        report.columns.update(map(plain_name, options.get("keep", [])))
        report.columns.update(plain_name(name) for _, name in options.get("columns", []))
    named = [name for _, name in settings.columns]
    named += [name for name in settings.keep if name not in _BUILT_IN]
    for name in named:
        if report.mappings and plain_name(name) not in report.columns:
            raise DebateGraphError(f"{_names(inputs)}: no row has the column {name!r}")


def _names(inputs: Sequence[Any]) -> str:
    return ", ".join(dict.fromkeys(map(source_name, inputs)))


def _why_nothing(inputs: Sequence[Any], report: ReadReport) -> str:
    dropped = ", ".join(f"{n:,} rows {reason}" for reason, n in (+report.dropped).items())
    cause = dropped or "; ".join([*report.warnings, *report.notes][:3]) or "no rows"
    return f"{_names(inputs)}: no thread to keep ({cause})"


@contextmanager
def as_corpus(
    inputs: Sequence[Any], settings: ReadSettings, scratch: Path | None = None
) -> Iterator[Path]:
    """The inputs as a corpus folder: the one given if it serves as it is, or a temporary one.

    Its warnings are said at once, before any long work is done on it.
    """
    only = Path(inputs[0]) if len(inputs) == 1 and isinstance(inputs[0], str | Path) else None
    with ExitStack() as stack:
        if only and CORPUS.describes(only) and settings == ReadSettings(keep=settings.keep):
            corpus = only
        else:
            temporary = stack.enter_context(TemporaryDirectory(prefix="corpus-", dir=scratch))
            corpus = Path(temporary, "corpus")
            ingest(*inputs, output=corpus, settings=settings)
        for line in fault_lines(without_locations(CORPUS.read(corpus))):
            log.warning(line)
        yield corpus


def read_threads(*inputs: Any, **settings: Any) -> Iterator[Thread]:
    """Read the threads of any inputs, one at a time.

    Rows may come in any order and from any number of files, since they are grouped on disk first.
    Where the result looks wrong, or a row cannot be read, a warning goes to standard error.

    Args:
        *inputs: Anything that :func:`~debategraph.ingest` takes.
        **settings: The fields of :class:`~debategraph.ReadSettings`.

    Returns:
        An iterator of :class:`~debategraph.Thread` objects.

    Example:
        >>> threads = dg.read_threads("comments.zst", "submissions.zst", max_threads=2)
        >>> [thread.id for thread in threads]
        ['demo1', 'demo2']
    """
    with as_corpus(inputs, ReadSettings(**settings)) as folder:
        yield from corpus_threads(folder)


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
