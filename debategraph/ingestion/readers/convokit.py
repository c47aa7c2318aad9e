"""ConvoKit corpus folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_line_blocks
from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.readers.documents import documents, line_value
from debategraph.ingestion.records import RecordReader
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.rows import Row, mend_surrogates
from debategraph.ingestion.times import ShortYearError
from debategraph.threads import bare_id

_TITLES = ("title", "optitle", "posttitle", "threadtitle")


def utterances_file(folder: Path) -> Path | None:
    return next(
        (p for p in (folder / "utterances.jsonl", folder / "utterances.json") if p.is_file()), None
    )


def read_convokit(path: Path, records: RecordReader) -> Iterator[Row]:
    """``path`` is the utterances. Titles come from ``conversations.json`` beside it."""
    beside = path.with_name("conversations.json")
    conversations: dict[str, Any] = next(documents(beside), {}) if beside.is_file() else {}
    for where, record in _utterances(path, records.report):
        try:
            meta = record.get("meta") or {}
            place, [*_, row] = records.read(records.flatten(record))
            about = conversations.get(place.thread or "", {})
            about = meta | about.get("meta", about)
        except ShortYearError as error:
            raise DebateGraphError(f"{where}: {error}") from error
        except (ValueError, TypeError, AttributeError) as error:
            records.report.reject("broken_line", f"{where}: {error}")
            continue
        row.annotation = meta.get("debategraph")
        if meta.get("timestamp_inferred"):
            row.created_utc = None
        if row.parent_id is None:
            texts = {plain_name(k): v for k, v in about.items() if v and isinstance(v, str)}
            row.id = f"t3_{bare_id(row.id)}"
            row.title = next((texts[name] for name in _TITLES if name in texts), row.title)
            row.subreddit = row.subreddit or texts.get("subreddit")
            mend_surrogates(row)
        yield row


def _utterances(path: Path, report: ReadReport) -> Iterator[tuple[str, Any]]:
    if path.suffix == ".json":
        yield from (
            (f"{path}, item {n}", item) for n, item in enumerate(next(documents(path), []), start=1)
        )
        return
    lines = (line for block in read_line_blocks(path) for line in block.splitlines())
    for number, line in enumerate(lines, start=1):
        place = f"{path}, line {number}"
        if (record := line_value(line, place, report)) is not None:
            yield place, record
