"""From inputs to a stored corpus, or straight to threads."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.anonymising import Anonymiser
from debategraph.ingestion.checks import add_warnings, fault_lines
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.grouping import group_by_thread
from debategraph.ingestion.locations import without_locations
from debategraph.ingestion.recognition import Source, recognise
from debategraph.ingestion.repair import repair
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.rows import Row
from debategraph.ingestion.selection import in_subreddits, period, select
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.sources import read_rows, source_name
from debategraph.ingestion.store import corpus_threads, write_corpus
from debategraph.progress import console, progress
from debategraph.storage.formats import CORPUS
from debategraph.storage.outputs import staged_folder
from debategraph.threads import Thread

_OWN = ("score", "created_utc", "depth")  # what every comment has without being kept


def ingest(
    *inputs: Any,
    output: str | Path,
    settings: ReadSettings | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Store the inputs as a corpus in the folder ``output``, and return its report.

    An input is a file, a folder, a corpus, a pandas or Arrow table, a :class:`~debategraph.Thread`,
    or a list or iterator of threads. The report's ``warnings`` say where the result looks wrong.
    """
    settings, report = settings or ReadSettings(), ReadReport()
    period(settings)  # a mistyped date must not wait for the reading

    with (
        staged_folder(output, CORPUS, overwrite, inputs=inputs) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        sources = [source for item in inputs for source in recognise(item, settings, report)]
        report.selection = _selection(sources, settings)
        batches = read_rows(sources, settings, report)
        write_corpus(kept_threads(inputs, batches, Path(scratch), settings, report), folder, report)
    return CORPUS.read(Path(output))


def _selection(sources: Sequence[Source], settings: ReadSettings) -> list[dict[str, Any]]:
    """The options of the readings behind any corpus, then those of this one unless it only copies."""
    corpora = [folder for kind, folder in sources if kind == "corpus"]
    earlier = [entry for folder in corpora for entry in CORPUS.read(folder).get("selection", [])]
    applied = settings.applied()
    if not applied and len(corpora) == len(sources):
        return earlier
    return [*earlier, applied]


def kept_threads(
    inputs: Sequence[Any],
    batches: Iterable[tuple[str, list[Row]]],
    scratch: Path,
    settings: ReadSettings,
    report: ReadReport,
) -> Iterator[pa.Table]:
    """Tables of the repaired threads that pass the filters. The report is whole when they end."""
    authors: set[str | None] = set()  # also of the threads that are left out, whom others may name

    def wanted() -> Iterator[tuple[str, list[Row]]]:
        with progress("Reading rows", None) as advance:
            for source, rows in batches:
                advance(len(rows))
                if settings.anonymise:
                    authors.update(row.author for row in rows)
                yield source, in_subreddits(rows, settings, report)
        named = [name for _, name in settings.columns] + [n for n in settings.keep if n not in _OWN]
        for name in named if report.mappings else ():
            if plain_name(name) not in report.columns:
                raise DebateGraphError(f"{_names(inputs)}: no row has the column {name!r}")

    def kept(trees: Iterable[pa.Table]) -> Iterator[pa.Table]:
        selected = select(trees, settings, report)
        anonymiser = Anonymiser(settings.anonymise, authors) if settings.anonymise else None
        yield from map(anonymiser.table, selected) if anonymiser else selected
        if not report.threads:
            raise DebateGraphError(_why_nothing(inputs, report))
        add_warnings(report)
        if anonymiser:
            anonymiser.hide_in_report(report)

    grouped = group_by_thread(
        wanted(), scratch, report, settings.sample_seed if settings.sample else None
    )
    # The first table takes all the reading, which Ctrl-C can stop only in this thread.
    tables = chain(list(islice(grouped, 1)), grouped)
    return kept(repair(table, report, settings.replies_to_post) for table in tables)


def _names(inputs: Sequence[Any]) -> str:
    return ", ".join(dict.fromkeys(map(source_name, inputs)))


def _why_nothing(inputs: Sequence[Any], report: ReadReport) -> str:
    dropped = ", ".join(f"{n:,} rows {reason}" for reason, n in (+report.dropped).items())
    cause = dropped or "; ".join(report.notes[:3]) or "no rows"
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
            corpus = Path(
                stack.enter_context(TemporaryDirectory(prefix="corpus-", dir=scratch)), "corpus"
            )
            ingest(*inputs, output=corpus, settings=settings)
        for line in fault_lines(without_locations(CORPUS.read(corpus))):
            console.print(line)
        yield corpus


def read_threads(*inputs: Any, **settings: Any) -> Iterator[Thread]:
    """Yield the threads of any readable files, folders or corpus, one at a time.

    Rows may come in any order and from any number of files: they are grouped on disk first.
    Keyword arguments are the fields of :class:`~debategraph.ReadSettings`. Where the result looks
    wrong, or a row cannot be read, a warning goes to standard error.
    """
    with as_corpus(inputs, ReadSettings(**settings)) as folder:
        yield from corpus_threads(folder)
