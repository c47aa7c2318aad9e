"""Recognise each input from its content."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.addresses import ADDRESS
from debategraph.ingestion.archives import DamagedArchiveError, read_head
from debategraph.ingestion.readers import kialo
from debategraph.ingestion.readers.convokit import utterances_file
from debategraph.ingestion.readers.table_rows import is_header, is_label_header
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.tables import find_header
from debategraph.storage.formats import CORPUS, GRAPHS
from debategraph.threads import Thread

Source = tuple[str, Any]  # its kind, and its path or the object itself
_RECORD_LINE = re.compile(r'^\{[ \t]*".*\}[ \t]*$', re.MULTILINE)
_OF_EXPORT = ("posts.csv", "comments.csv")


def recognise(item: Any, settings: ReadSettings, report: ReadReport) -> Iterator[Source]:
    """The sources in a path, a table, a thread, or an iterable of threads."""
    if isinstance(item, str | PathLike):
        yield from _files(Path(item), settings, report)
    elif isinstance(item, Thread):
        yield "threads", [item]
    elif is_frame(item):
        yield "frame", item
    elif not isinstance(item, Iterable):
        raise DebateGraphError(f"an input is a path, a table or threads, not {item!r:.40}")
    elif first := list(islice(rest := iter(item), 1)):
        yield "threads", chain(first, rest)  # whatever makes them starts before our progress bar


def is_frame(item: Any) -> bool:
    is_columns = isinstance(item, Mapping) and not any(isinstance(v, str) for v in item.values())
    return is_columns or any(hasattr(item, name) for name in ("columns", "__arrow_c_stream__"))


def _files(
    path: Path, settings: ReadSettings, report: ReadReport, named: bool = True
) -> Iterator[Source]:
    """A file that was not ``named``, but found in a folder, is passed over if it is of no known kind."""
    if not path.exists():
        raise DebateGraphError(f"{path}: no such file or folder")
    elif CORPUS.describes(path):
        yield "corpus", path
    elif GRAPHS.describes(path):
        raise DebateGraphError(
            f"{path}: holds graphs, not a dump; `export` turns them back into threads"
        )
    elif utterances := (path if path.name == "utterances.jsonl" else utterances_file(path)):
        yield "convokit", utterances
    elif (path / "comment_headers.csv").is_file():  # the rest holds private messages and the like
        report.note(f"{path}: of Reddit's data export, only {' and '.join(_OF_EXPORT)} are read")
        yield from (("table", path / name) for name in _OF_EXPORT if (path / name).is_file())
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            if not entry.name.startswith(".") and entry.suffix != ".partial":
                yield from _files(entry, settings, report, named=False)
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
    if kialo.HEADER.match(head):
        return "kialo"
    fits = partial(is_header, settings, addressed=bool(ADDRESS.search(head)))
    if head.startswith("PAR1") or find_header(head.splitlines(), fits):
        return "table"
    if kialo.HEADER.search(head):
        return "kialo"
    return "ndjson" if _RECORD_LINE.search(head) else None
