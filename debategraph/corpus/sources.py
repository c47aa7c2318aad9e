"""Recognise each input from its content, and hand it to its reader."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

from debategraph.corpus.store import corpus_rows
from debategraph.errors import DebateGraphError
from debategraph.formats import kialo
from debategraph.formats.archives import DamagedArchiveError, read_head
from debategraph.formats.brat import read_brat_chain
from debategraph.formats.chains import merged_rows
from debategraph.formats.cmv_xml import read_cmv_chain
from debategraph.formats.convokit import read_convokit, utterances_file
from debategraph.formats.ndjson import read_ndjson
from debategraph.formats.nested import read_documents
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row, in_batches
from debategraph.formats.settings import ReadSettings
from debategraph.formats.table_rows import is_header, is_label_header, read_frame, read_table_file
from debategraph.formats.tables import find_header
from debategraph.storage import CORPUS, GRAPHS

_READERS: dict[str, Callable[[Any, ReadSettings, ReadReport], Iterable[Row]]] = {
    "corpus": lambda folder, *_: corpus_rows(folder),
    "convokit": read_convokit,
    "frame": read_frame,
    "json": read_documents,
    "kialo": kialo.read_kialo,
    "table": read_table_file,
}
_CHAIN_READERS = {"brat": read_brat_chain, "cmv-xml": read_cmv_chain}
_RECORD_LINE = re.compile(r'^\{[ \t]*".*\}[ \t]*$', re.MULTILINE)


def read_rows(
    inputs: Iterable[Any], settings: ReadSettings, report: ReadReport
) -> Iterator[list[Row]]:
    """Every row of every input, in batches."""
    sources = [source for item in inputs for source in _sources(item, settings, report)]
    for kind, group in groupby(sources, key=lambda source: source[0]):
        items = [item for _, item in group]
        if kind in _CHAIN_READERS:  # a thread's chains lie in several files
            chains = (_CHAIN_READERS[kind](path, report) for path in dict.fromkeys(items))
            streams = [(items[0].parent, in_batches(merged_rows(chains, report)))]
        elif kind == "ndjson":
            streams = [(path, read_ndjson(path, settings, report)) for path in items]
        else:
            streams = [(item, in_batches(_READERS[kind](item, settings, report))) for item in items]
        for item, batches in streams:
            yield from _counted(batches, source_name(item), kind, settings, report)


def source_name(item: Any) -> str:
    return str(item) if isinstance(item, str | PathLike) else "the table"


def _counted(
    batches: Iterable[list[Row]], name: str, kind: str, settings: ReadSettings, report: ReadReport
) -> Iterator[list[Row]]:
    count, broken, notes = 0, report.dropped["broken_line"], len(report.notes)
    try:
        for rows in batches:
            count += len(rows)
            yield rows
    except DamagedArchiveError as error:
        if not settings.keep_partial:
            raise DebateGraphError(
                f"{error}; --keep-partial keeps what comes before that"
            ) from error
        report.repaired["damaged_file"] += 1
        report.note(f"{error}; kept its first {count:,} rows")
    if not count and report.dropped["broken_line"] > broken:
        cause = report.notes[notes] if len(report.notes) > notes else name
        raise DebateGraphError(f"{cause}; nothing in the file is a post or a comment")
    report.rows += count
    report.files.append({"path": name, "format": kind, "rows": count})


def _sources(
    item: Any, settings: ReadSettings, report: ReadReport, named: bool = True
) -> Iterator[tuple[str, Any]]:
    """A file that was not ``named``, but found in a folder, is passed over if it is of no known kind."""
    if not isinstance(item, str | PathLike):
        yield "frame", item
    elif not (path := Path(item)).exists():
        raise DebateGraphError(f"{path}: no such file or folder")
    elif CORPUS.describes(path):
        yield "corpus", path
    elif GRAPHS.describes(path):
        raise DebateGraphError(
            f"{path}: holds graphs, not a dump; `export` turns them back into threads"
        )
    elif utterances := (path if path.name == "utterances.jsonl" else utterances_file(path)):
        yield "convokit", utterances
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and entry.suffix != ".partial":
                yield from _sources(entry, settings, report, named=False)
    elif not path.is_file():
        raise DebateGraphError(f"{path}: is a pipe or a device; save it to a file first")
    elif path.suffix in (".txt", ".ann") and path.with_suffix(".ann").exists():
        yield "brat", path.with_suffix(".ann")
    elif not (head := _head(path, settings, report)):
        report.note(f"{path}: empty")
    elif not named and find_header(head.splitlines(), partial(is_label_header, settings)):
        report.note(f"{path}: passed over, as a table of labels")
    elif kind := _kind(head, settings) or ("table" if named or "\0" in head[:4] else None):
        yield kind, path  # the table reader says best what an unknown file lacks
    else:
        report.note(f"{path}: passed over, as no known format")


def _head(path: Path, settings: ReadSettings, report: ReadReport) -> str:
    try:
        return read_head(path).decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    except DamagedArchiveError as error:
        if not settings.keep_partial:
            raise
        report.repaired["damaged_file"] += 1
        report.note(str(error))
        return ""


def _kind(head: str, settings: ReadSettings) -> str | None:
    if head.startswith("{"):
        return "ndjson" if "\n" not in head.strip() or _RECORD_LINE.search(head) else "json"
    if re.match(r"\[\s*[\[{\]]", head):
        return "json"
    if head.startswith("<") and "<thread" in head:
        return "cmv-xml"
    if head.startswith("PAR1") or find_header(head.splitlines(), partial(is_header, settings)):
        return "table"
    if kialo.HEADER.search(head):
        return "kialo"
    return "ndjson" if _RECORD_LINE.search(head) else None
