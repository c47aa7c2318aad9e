"""Recognise each input from its content, and hand it to its reader."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.io.archives import read_head
from debategraph.io.brat import read_brat_chain
from debategraph.io.chains import merged_rows
from debategraph.io.cmv_xml import read_cmv_chain
from debategraph.io.corpus import corpus_rows
from debategraph.io.ndjson import read_ndjson
from debategraph.io.report import ReadReport
from debategraph.io.rows import Row, in_batches
from debategraph.settings import ReadSettings
from debategraph.storage import CORPUS

_READERS: dict[str, Callable[[Any, ReadSettings, ReadReport], Iterable[list[Row]]]] = {
    "corpus": lambda folder, *_: in_batches(corpus_rows(folder)),
    "ndjson": read_ndjson,
}
_CHAIN_READERS = {"brat": read_brat_chain, "cmv-xml": read_cmv_chain}


def read_rows(
    inputs: Iterable[Any], settings: ReadSettings, report: ReadReport
) -> Iterator[list[Row]]:
    """Every row of every input, in batches."""
    sources = [source for item in inputs for source in _sources(Path(item), report)]
    for kind, group in groupby(sources, key=lambda source: source[0]):
        paths = [path for _, path in group]
        if kind in _CHAIN_READERS:  # a thread's chains lie in several files
            chains = (_CHAIN_READERS[kind](path, report) for path in dict.fromkeys(paths))
            yield from _counted(
                in_batches(merged_rows(chains, report)), paths[0].parent, kind, report
            )
        else:
            for path in paths:
                yield from _counted(_READERS[kind](path, settings, report), path, kind, report)


def _counted(
    batches: Iterable[list[Row]], path: Path, kind: str, report: ReadReport
) -> Iterator[list[Row]]:
    count, rejected, notes = 0, report.dropped.total(), len(report.notes)
    for rows in batches:
        count += len(rows)
        yield rows
    if not count and report.dropped.total() > rejected:
        cause = report.notes[notes] if len(report.notes) > notes else path
        raise DebateGraphError(f"{cause}; nothing in the file is a post or a comment")
    report.rows += count
    report.files.append({"path": str(path), "format": kind, "rows": count})


def _sources(path: Path, report: ReadReport) -> Iterator[tuple[str, Path]]:
    if not path.exists():
        raise DebateGraphError(f"{path}: no such file or folder")
    if CORPUS.describes(path):
        yield "corpus", path
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith("."):
                yield from _sources(entry, report)
    elif path.suffix in (".txt", ".ann") and path.with_suffix(".ann").exists():
        yield "brat", path.with_suffix(".ann")
    elif not (head := read_head(path)):
        report.note(f"{path}: empty")
    elif head.startswith(b"<") and b"<thread" in head:
        yield "cmv-xml", path
    else:
        yield "ndjson", path
