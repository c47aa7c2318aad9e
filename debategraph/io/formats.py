"""Recognise each input from its content, and hand it to its reader."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from debategraph.errors import DebateGraphError
from debategraph.io.archives import DamagedArchiveError, read_head
from debategraph.io.corpus import corpus_rows
from debategraph.io.ndjson import read_ndjson
from debategraph.io.report import ReadReport
from debategraph.io.rows import Row, in_batches
from debategraph.settings import ReadSettings
from debategraph.storage import CORPUS

Reader = Callable[[ReadSettings, ReadReport], Iterable[list[Row]]]


def read_rows(
    inputs: Iterable[str | Path], settings: ReadSettings, report: ReadReport
) -> Iterator[list[Row]]:
    """Every row of every input, in batches."""
    sources = [source for item in inputs for source in _sources(Path(item), report)]
    for name, kind, reader in sources:
        count, rejected, notes = 0, report.dropped.total(), len(report.notes)
        try:
            for rows in reader(settings, report):
                count += len(rows)
                yield rows
        except DamagedArchiveError as error:
            raise DebateGraphError(str(error)) from error
        if not count and report.dropped.total() > rejected:
            cause = report.notes[notes] if len(report.notes) > notes else name
            raise DebateGraphError(f"{cause}; nothing in the file is a post or a comment")
        report.rows += count
        report.files.append({"path": name, "format": kind, "rows": count})


def _sources(path: Path, report: ReadReport) -> Iterator[tuple[str, str, Reader]]:
    if not path.exists():
        raise DebateGraphError(f"{path}: no such file or folder")
    if CORPUS.describes(path):
        yield str(path), "corpus", lambda *_: in_batches(corpus_rows(path))
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith("."):
                yield from _sources(entry, report)
    elif not read_head(path):
        report.note(f"{path}: empty")
    else:
        yield str(path), "ndjson", partial(read_ndjson, path)
