"""Find the files among the inputs, tell each one's format from its content, and hand it to its reader."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, groupby, islice
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import DamagedArchiveError, read_head
from debategraph.ingestion.columns.fields import Columns
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.columns.values import ADDRESS
from debategraph.ingestion.messages import (
    TOO_DEEP,
    Message,
    mend_surrogates,
    thread_messages,
    unrepaired,
)
from debategraph.ingestion.readers import kialo
from debategraph.ingestion.readers.annotated import merge_chains, read_thread_objects
from debategraph.ingestion.readers.brat import read_brat_chain
from debategraph.ingestion.readers.cmv_xml import read_cmv_chain
from debategraph.ingestion.readers.convokit import UTTERANCES, read_convokit
from debategraph.ingestion.readers.kialo import read_kialo
from debategraph.ingestion.readers.ndjson import read_ndjson
from debategraph.ingestion.readers.nested_json import read_json
from debategraph.ingestion.readers.table import (
    is_dump_header,
    is_label_header,
    read_frame,
    read_table_file,
)
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import EarlierBuild, corpus_messages, earlier_messages
from debategraph.ingestion.tables import PARQUET_MAGIC, WORKBOOK_MAGIC, find_header, read_sheets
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


BATCH_SIZE = 2048
SIDE_FILE_RECORDS = 20  # a file with more unreadable records may be the dump itself
# A reader yields whole threads, messages, or lists of messages that are known to be valid UTF-8.
_READERS: dict[str, Callable[[Any, RecordReader], Iterable[Thread | Message | list[Message]]]] = {
    "brat": lambda paths, reader: merge_chains(read_brat_chain, paths, reader.report),
    "cmv-xml": lambda paths, reader: merge_chains(read_cmv_chain, paths, reader.report),
    "convokit": read_convokit,
    "corpus": lambda folder, _: corpus_messages(folder),
    "frame": read_frame,
    "graphs": earlier_messages,
    "json": read_json,
    "kialo": lambda path, reader: read_kialo(path, reader.report),
    "ndjson": read_ndjson,
    "table": read_table_file,
    "threads": read_thread_objects,
}


def read_messages(
    sources: Sequence[Source], settings: ReadSettings, report: ReadReport, most: int | None = None
) -> Iterator[tuple[str, list[Message]]]:
    """The messages of all sources, or the first ``most`` of each, in batches with its name."""
    uses = Counter[str]()
    for name, source in _joined(sources):
        uses[name] += 1
        if source.format in ("frame", "threads") and uses[name] > 1:
            name = f"{name} {uses[name]}"
        path = source.item if isinstance(source.item, Path) else None
        reader = RecordReader(name, settings, report, source.format in ("table", "frame"), path)
        for batch in _counted(source, reader, most):
            yield name, batch


def _joined(sources: Iterable[Source]) -> Iterator[tuple[str, Source]]:
    """Each source with its name. Neighbouring threads, or files of reply chains, become one."""
    for format, group in groupby(sources, key=lambda source: source.format):
        if format in ("brat", "cmv-xml"):
            paths = list(dict.fromkeys(source.item for source in group))
            yield str(paths[0].parent), Source(format, paths)
        elif format == "threads":
            items = [source.item for source in group]
            yield source_name(items), Source(format, chain.from_iterable(items))
        else:
            yield from ((source_name(source.item), source) for source in group)


def _batches(source: Source, reader: RecordReader) -> Iterator[list[Message]]:
    batch: list[Message] = []
    try:
        for item in _READERS[source.format](source.item, reader):
            if not isinstance(item, list):
                item = [item] if isinstance(item, Message) else _taken_apart(item, source, reader)
                reader.report.repaired["lone_surrogate"] += sum(map(mend_surrogates, item))
            batch += item
            if len(batch) >= BATCH_SIZE:
                yield batch
                batch = []
    except DamagedArchiveError:
        yield batch  # the user may want what comes before the damage
        raise
    yield batch


def _taken_apart(thread: Thread, source: Source, reader: RecordReader) -> list[Message]:
    """A file of whole threads is annotated data. An object may never have been mined."""
    is_object = source.format == "threads"
    annotated = not is_object or any(comment.adus or comment.stance for comment in thread.comments)
    messages = thread_messages(thread, reader.new_scope(), annotated, keep_order=is_object)
    return list(map(unrepaired, messages, (comment.named_parent for comment in thread.comments)))


def _counted(source: Source, reader: RecordReader, most: int | None) -> Iterator[list[Message]]:
    """The batches of one source. After the last, the report says how that source was read."""
    name, report = reader.name, reader.report
    broken_before = report.dropped["broken_line"]
    notes_before = len(report.notes)
    count = 0
    try:
        for batch in _batches(source, reader):
            kept = batch if most is None else batch[: most - count]
            count += len(kept)
            yield kept
            if count == most:
                report.before_filters["cut_short"] += 1
                break
    except RecursionError as error:
        raise DebateGraphError(f"{name}: {TOO_DEEP}") from error
    except DamagedArchiveError as error:
        if not reader.settings.keep_partial:
            advice = "`keep_partial=True` keeps what comes before that"
            raise DebateGraphError(f"{error}; {advice}") from error
        report.repaired["damaged_file"] += 1
        report.note(f"{error}; kept its first {count:,} rows")

    broken = report.dropped["broken_line"] - broken_before
    if broken and not count:
        cause = report.notes[notes_before] if len(report.notes) > notes_before else name
        fault = f"nothing in the file is a post or a comment{reader.usage.advice()}"
        if not source.in_folder:
            raise DebateGraphError(f"{cause}; {fault}")
        report.reject("broken_line", count=-broken)  # a side file's lines are no rows
        del report.notes[notes_before:]
        say = report.warn if broken > SIDE_FILE_RECORDS else report.note
        say(f"{name}: passed over, as {fault}")
        return
    report.rows += count
    report.files.append({"path": name, "format": source.format, "rows": count})
    if reader.times.assumed_utc:
        report.warn(
            f"{name}: its tool writes local times, which were read as UTC; name the zone of the "
            'computer that saved it, like `timezone="Europe/Berlin"`'
        )
    reader.usage.add_to(report, name, count, anonymous=bool(reader.settings.anonymise))
