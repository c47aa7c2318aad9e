"""Find the files among the inputs, and tell the format of each from its content."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import DamagedArchiveError, read_head
from debategraph.ingestion.earlier import EarlierBuild
from debategraph.ingestion.fields import Columns
from debategraph.ingestion.readers import kialo
from debategraph.ingestion.readers.convokit import UTTERANCES
from debategraph.ingestion.readers.table import is_dump_header, is_label_header
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.tables import PARQUET_MAGIC, WORKBOOK_MAGIC, find_header, read_sheets
from debategraph.ingestion.values import ADDRESS
from debategraph.storage.formats import CORPUS, GRAPHS
from debategraph.threads import Thread

_RECORD_LINE = re.compile(r'^\{[ \t]*".*\}[ \t]*$', re.MULTILINE)
_REDDIT_EXPORT = ("posts.csv", "comments.csv")
_OF_PARTITIONED_TABLE = ("_SUCCESS", "_metadata", "_common_metadata")  # they hold no rows
_OTHER_XML = (
    "XML other than CMV's is not read; load it with pandas.read_xml, and save a table with the "
    'columns id, parent_id and text, as "Other sources" in docs/input.md does for Stack Exchange'
)


class Source(NamedTuple):
    """One thing to read. A file that was only ``in_folder`` may prove to be no dump."""

    format: str
    item: Any  # a path, or the object itself
    in_folder: bool = False


def recognise(item: Any, settings: ReadSettings, report: ReadReport) -> Iterator[Source]:
    """The sources in a path, a table, a thread, or an iterable of threads."""
    if isinstance(item, str | PathLike):
        yield from _files(Path(item), settings, report, in_folder=False)
    elif isinstance(item, EarlierBuild):
        yield Source("graphs", item)
    elif isinstance(item, Thread):
        yield Source("threads", [item])
    elif _is_frame(item):
        yield Source("frame", item)
    elif isinstance(item, Iterable):
        rest = iter(item)
        if first := list(islice(rest, 1)):  # whatever makes them starts before our progress bar
            yield Source("threads", chain(first, rest))
    else:
        raise DebateGraphError(f"an input is a path, a table or threads, not {item!r:.40}")


def source_name(item: Any) -> str:
    if isinstance(item, str | PathLike):
        return str(item)
    if isinstance(item, EarlierBuild):
        return item.name
    return "the table" if _is_frame(item) else "the threads"


def _is_frame(item: Any) -> bool:
    is_columns = isinstance(item, Mapping) and not any(isinstance(v, str) for v in item.values())
    return is_columns or hasattr(item, "columns") or hasattr(item, "__arrow_c_stream__")


def _files(
    path: Path, settings: ReadSettings, report: ReadReport, in_folder: bool
) -> Iterator[Source]:
    utterances = [path / name for name in UTTERANCES if (path / name).is_file()]
    if not path.exists():
        raise DebateGraphError(f"{path}: no such file or folder")
    if GRAPHS.describes(path):
        raise DebateGraphError(
            f"{path}: holds graphs, not a dump; `export` turns them back into threads"
        )
    if CORPUS.describes(path):
        yield Source("corpus", path)
    elif utterances or path.name == UTTERANCES[0]:
        yield Source("convokit", utterances[0] if utterances else path)
    elif (path / "comment_headers.csv").is_file():  # the rest holds private messages and the like
        report.note(
            f"{path}: of Reddit's data export, only {' and '.join(_REDDIT_EXPORT)} are read"
        )
        yield from (Source("table", path / n) for n in _REDDIT_EXPORT if (path / n).is_file())
    elif path.is_dir():
        for entry in sorted(path.iterdir()):
            is_hidden = entry.name.startswith(".") or entry.name in _OF_PARTITIONED_TABLE
            if not is_hidden and entry.suffix != ".partial":
                yield from _files(entry, settings, report, in_folder=True)
    elif not path.is_file():
        raise DebateGraphError(f"{path}: is a pipe or a device; save it to a file first")
    elif path.suffix in (".txt", ".ann") and path.with_suffix(".ann").exists():
        yield Source("brat", path.with_suffix(".ann"))
    else:
        yield from _file(path, settings, report, in_folder)


def _file(
    path: Path, settings: ReadSettings, report: ReadReport, in_folder: bool
) -> Iterator[Source]:
    try:
        head = read_head(path)
    except DamagedArchiveError as error:
        if not settings.keep_partial:
            raise
        report.repaired["damaged_file"] += 1
        report.note(str(error))
        return
    text = re.sub(r"\r\n?", "\n", head.decode(errors="replace"))
    format = "table" if head.startswith(PARQUET_MAGIC) else _text_format(text, settings.columns)
    if not head:
        report.note(f"{path}: empty")
    elif not format and text.startswith("<?xml"):
        if not in_folder:
            raise DebateGraphError(f"{path}: {_OTHER_XML}")
        report.note(f"{path}: passed over, as {_OTHER_XML}")
    elif not in_folder:
        yield Source(format or "table", path)  # the table reader says best what a file lacks
    elif find_header(text.split("\n"), partial(is_label_header, settings.columns)):
        report.note(f"{path}: passed over, as a table of labels")
    elif format or (head.startswith(WORKBOOK_MAGIC) and _has_dump_sheet(path, settings.columns)):
        yield Source(format or "table", path, in_folder)
    else:
        report.note(f"{path}: passed over, as no known format")


def _text_format(head: str, columns: Columns) -> str | None:
    if head.startswith("{"):
        return "ndjson" if "\n" not in head.strip() or _RECORD_LINE.search(head) else "json"
    if re.match(r"\[\s*[\[{\]]", head):
        return "json"
    if head.startswith("<") and "<thread" in head:
        return "cmv-xml"
    if kialo.HEADER.match(head):
        return "kialo"
    is_header = partial(is_dump_header, columns, has_addresses=bool(ADDRESS.search(head)))
    if find_header(head.split("\n"), is_header):
        return "table"
    if kialo.HEADER.search(head):
        return "kialo"
    return "ndjson" if _RECORD_LINE.search(head) else None


def _has_dump_sheet(path: Path, columns: Columns) -> bool:
    def is_header(names: list[str]) -> bool:
        return is_dump_header(columns, names, False) and not is_label_header(columns, names)

    with suppress(DebateGraphError):
        return bool(read_sheets(path, is_header, "a dump's columns"))
    return False
