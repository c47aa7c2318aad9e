"""From inputs to a stored corpus, or straight to threads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from debategraph.corpus.grouping import group_by_thread
from debategraph.corpus.repair import repair
from debategraph.corpus.selection import in_subreddits, period, select
from debategraph.corpus.sources import read_rows, source_name
from debategraph.corpus.store import corpus_threads, write_corpus
from debategraph.errors import DebateGraphError
from debategraph.formats.records import plain_name
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row
from debategraph.formats.settings import ReadSettings
from debategraph.outputs import staged_folder
from debategraph.progress import progress
from debategraph.storage import CORPUS
from debategraph.threads import Thread


def ingest(
    *inputs: Any,
    output: str | Path,
    settings: ReadSettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Store the inputs as a corpus in the folder ``output``, and return its report."""
    settings, report = settings or ReadSettings(), ReadReport()
    period(settings)  # a mistyped date must not wait for the reading

    def batches() -> Iterator[list[Row]]:
        with progress("Reading rows", None) as advance:
            for rows in read_rows(inputs, settings, report):
                advance(len(rows))
                yield in_subreddits(rows, settings, report)
        for name in (*dict(settings.columns).values(), *settings.keep) if report.columns else ():
            if plain_name(name) not in report.columns and name not in (
                "score",
                "created_utc",
                "depth",
            ):
                raise DebateGraphError(
                    f"{', '.join(map(source_name, inputs))}: no row has the column {name!r}"
                )

    with (
        staged_folder(output, overwrite, CORPUS.files, inputs) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        seed = settings.sample_seed if settings.sample else None
        grouped = group_by_thread(batches(), Path(scratch), seed)
        # The first table takes all the reading, which Ctrl-C can stop only in this thread.
        trees = (repair(table, report) for table in chain(list(islice(grouped, 1)), grouped))
        write_corpus(select(trees, settings, report), folder, report)
        if not report.threads:
            raise DebateGraphError(_why_nothing(inputs, report))
    return CORPUS.read(Path(output))


def _why_nothing(inputs: Sequence[Any], report: ReadReport) -> str:
    names = ", ".join(map(source_name, inputs))
    dropped = ", ".join(f"{n:,} rows {reason}" for reason, n in (+report.dropped).items())
    return f"{names}: no thread to keep ({dropped or '; '.join(report.notes[:3]) or 'no rows'})"


@contextmanager
def as_corpus(
    inputs: Sequence[Any], settings: ReadSettings, scratch: Path | None = None
) -> Iterator[Path]:
    """The inputs as a corpus folder: the one given if it serves as it is, or a temporary one."""
    only = Path(inputs[0]) if len(inputs) == 1 and isinstance(inputs[0], str | Path) else None
    if only and CORPUS.describes(only) and settings == ReadSettings(keep=settings.keep):
        yield only
        return
    with TemporaryDirectory(prefix="corpus-", dir=scratch) as folder:
        ingest(*inputs, output=Path(folder, "corpus"), settings=settings)
        yield Path(folder, "corpus")


def read_threads(*inputs: Any, **settings: Any) -> Iterator[Thread]:
    """Yield the threads of any readable files, folders or corpus, one at a time.

    Rows may come in any order and from any number of files: they are grouped on disk first.
    Keyword arguments are the fields of :class:`~debategraph.ReadSettings`.
    """
    with as_corpus(inputs, ReadSettings(**settings)) as folder:
        yield from corpus_threads(folder)
