"""Hand each input to its reader, and account for what comes back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from os import PathLike
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import DamagedArchiveError
from debategraph.ingestion.checks import add_usage
from debategraph.ingestion.readers.brat import read_brat_chain
from debategraph.ingestion.readers.chains import merged_rows
from debategraph.ingestion.readers.cmv_xml import read_cmv_chain
from debategraph.ingestion.readers.convokit import read_convokit
from debategraph.ingestion.readers.kialo import read_kialo
from debategraph.ingestion.readers.ndjson import read_ndjson
from debategraph.ingestion.readers.nested import read_documents
from debategraph.ingestion.readers.objects import read_thread_objects
from debategraph.ingestion.readers.table_rows import read_frame, read_table_file
from debategraph.ingestion.recognition import Source, is_frame
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.rows import TOO_DEEP, Row, in_batches
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_rows

_READERS: dict[str, Callable[[Any, RecordReader], Iterable[Row]]] = {
    "corpus": lambda folder, _: corpus_rows(folder),
    "convokit": read_convokit,
    "frame": read_frame,
    "json": read_documents,
    "kialo": read_kialo,
    "table": read_table_file,
    "threads": read_thread_objects,
}
_CHAIN_READERS = {"brat": read_brat_chain, "cmv-xml": read_cmv_chain}


def read_rows(
    sources: Sequence[Source], settings: ReadSettings, report: ReadReport, most: int | None = None
) -> Iterator[tuple[str, list[Row]]]:
    """Every row of every source, or the first ``most`` of each, in batches with the source's name."""
    unnamed = Counter[str]()
    for kind, item in _joined(sources):
        records = RecordReader(settings, report, in_table=kind in ("table", "frame"))
        name = source_name(item)
        if kind in _CHAIN_READERS:
            chains = (_CHAIN_READERS[kind](path, report) for path in item)
            name, batches = str(item[0].parent), in_batches(merged_rows(chains, report))
        elif kind == "ndjson":
            batches = read_ndjson(item, records)
        else:
            batches = in_batches(_READERS[kind](item, records))
        if kind in ("frame", "threads"):
            unnamed[name] += 1
            name += f" {unnamed[name]}" if unnamed[name] > 1 else ""
        yield from ((name, rows) for rows in _counted(batches, name, kind, records, most))


def source_name(item: Any) -> str:
    if isinstance(item, str | PathLike):
        return str(item)
    return "the table" if is_frame(item) else "the threads"


def _joined(sources: Iterable[Source]) -> Iterator[Source]:
    """Neighbours that are read as one: threads in memory, and the files of a thread's chains."""
    for kind, group in groupby(sources, key=lambda source: source[0]):
        items = [item for _, item in group]
        if kind in _CHAIN_READERS:
            yield kind, list(dict.fromkeys(items))
        elif kind == "threads":
            yield kind, chain.from_iterable(items)
        else:
            yield from ((kind, item) for item in items)


def _counted(
    batches: Iterable[list[Row]], name: str, kind: str, records: RecordReader, most: int | None
) -> Iterator[list[Row]]:
    report = records.report
    count, broken, notes = 0, report.dropped["broken_line"], len(report.notes)
    try:
        for rows in batches:
            kept = rows if most is None else rows[: most - count]
            count += len(kept)
            yield kept
            if count == most:
                report.found["cut_short"] += 1
                break
    except RecursionError as error:
        raise DebateGraphError(f"{name}: {TOO_DEEP}") from error
    except DamagedArchiveError as error:
        if not records.settings.keep_partial:
            raise DebateGraphError(
                f"{error}; --keep-partial keeps what comes before that"
            ) from error
        report.repaired["damaged_file"] += 1
        report.note(f"{error}; kept its first {count:,} rows")
    if not count and report.dropped["broken_line"] > broken:
        cause = report.notes[notes] if len(report.notes) > notes else name
        keys = ", ".join(records.usage.unread()[:20])
        advice = f" (its keys are {keys}; name them like --column text=KEY)" if keys else ""
        raise DebateGraphError(f"{cause}; nothing in the file is a post or a comment{advice}")
    report.rows += count
    report.files.append({"path": name, "format": kind, "rows": count})
    if records.usage.fields and not records.usage.has_parents:
        report.without_parents.add(name)
    add_usage(report, name, count, records.usage, bool(records.settings.anonymise))
