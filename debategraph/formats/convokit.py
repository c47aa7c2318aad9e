"""ConvoKit corpus folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.formats.archives import read_line_blocks
from debategraph.formats.ndjson import line_value
from debategraph.formats.nested import documents
from debategraph.formats.records import to_row
from debategraph.formats.report import ReadReport
from debategraph.formats.rows import Row
from debategraph.formats.settings import ReadSettings
from debategraph.threads import bare_id


def utterances_file(folder: Path) -> Path | None:
    return next(
        (p for p in (folder / "utterances.jsonl", folder / "utterances.json") if p.is_file()), None
    )


def read_convokit(path: Path, settings: ReadSettings, report: ReadReport) -> Iterator[Row]:
    """``path`` is the utterances. Titles come from ``conversations.json`` beside it."""
    beside = path.with_name("conversations.json")
    conversations: dict[str, Any] = next(documents(beside), {}) if beside.is_file() else {}
    for place, record in _utterances(path, report):
        try:
            meta = record.get("meta") or {}
            row = to_row(meta | record, settings, report)
        except (ValueError, TypeError, AttributeError) as error:
            report.reject("broken_line", f"{place}: {error}")
            continue
        row.annotation = meta.get("debategraph")
        if row.parent_id is None:
            about = conversations.get(row.link_id or row.id, {})
            about = about.get("meta", about)
            titled = {
                "id": row.id,
                "title": about.get("title"),
                "subreddit": about.get("subreddit"),
            }
            described = to_row(titled, ReadSettings(), report)
            row.id, row.title = f"t3_{bare_id(row.id)}", described.title or row.title
            row.subreddit = row.subreddit or described.subreddit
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
