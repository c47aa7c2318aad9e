"""Hand each source to the reader of its format, and count what comes back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.annotations import thread_messages, unrepaired
from debategraph.ingestion.archives import DamagedArchiveError
from debategraph.ingestion.earlier import earlier_messages
from debategraph.ingestion.messages import TOO_DEEP, Message, mend_surrogates
from debategraph.ingestion.readers.brat import read_brat_chain
from debategraph.ingestion.readers.chains import merge_chains
from debategraph.ingestion.readers.cmv_xml import read_cmv_chain
from debategraph.ingestion.readers.convokit import read_convokit
from debategraph.ingestion.readers.kialo import read_kialo
from debategraph.ingestion.readers.ndjson import read_ndjson
from debategraph.ingestion.readers.nested_json import read_json
from debategraph.ingestion.readers.objects import read_thread_objects
from debategraph.ingestion.readers.table import read_frame, read_table_file
from debategraph.ingestion.recognition import Source, source_name
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_messages
from debategraph.threads import Thread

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
            advice = "--keep-partial keeps what comes before that"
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
            "computer that saved it, like --timezone Europe/Berlin"
        )
    reader.usage.add_to(report, name, count, anonymous=bool(reader.settings.anonymise))
