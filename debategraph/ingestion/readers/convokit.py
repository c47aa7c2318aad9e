"""ConvoKit corpus folders: the utterances, with titles from ``conversations.json``."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_line_blocks
from debategraph.ingestion.columns.fields import plain_name
from debategraph.ingestion.columns.placement import Context
from debategraph.ingestion.columns.records import RecordReader
from debategraph.ingestion.columns.values import AmbiguousError, is_missing
from debategraph.ingestion.messages import Message
from debategraph.ingestion.readers.nested_json import documents, line_value
from debategraph.ingestion.report import ReadReport

UTTERANCES = ("utterances.jsonl", "utterances.json")
_TITLES = ("title", "optitle", "posttitle", "threadtitle")


def read_convokit(path: Path, reader: RecordReader) -> Iterator[Message]:
    """``path`` is the file of utterances."""
    beside = path.with_name("conversations.json")
    conversations: dict[str, Any] = next(documents(beside), {}) if beside.is_file() else {}
    for where, utterance in _utterances(path, reader.report):
        try:
            meta = utterance.get("meta") or {}
            record = reader.flatten(utterance)
            opens = is_missing(record.values.get("parent_id"))
            place, [*_, message] = reader.read(record, Context(is_post=True if opens else None))
            conversation = conversations.get(place.thread or "", {})
            about = meta | conversation.get("meta", conversation)
        except AmbiguousError as error:
            raise DebateGraphError(f"{where}: {error}") from error
        except (ValueError, TypeError, AttributeError) as error:
            reader.report.reject("broken_line", f"{where}: {error}")
            continue
        message.annotation = meta.get("debategraph")
        if meta.get("timestamp_inferred"):
            message.created_utc = None
        if message.is_post:
            texts = {plain_name(k): v for k, v in about.items() if v and isinstance(v, str)}
            message.title = next((texts[name] for name in _TITLES if name in texts), message.title)
            message.subreddit = message.subreddit or texts.get("subreddit")
        yield message


def _utterances(path: Path, report: ReadReport) -> Iterator[tuple[str, Any]]:
    if path.suffix == ".json":
        for number, utterance in enumerate(next(documents(path), []), start=1):
            yield f"{path}, item {number}", utterance
        return
    lines = (line for block in read_line_blocks(path) for line in block.splitlines())
    for number, line in enumerate(lines, start=1):
        where = f"{path}, line {number}"
        if (utterance := line_value(line, where, report)) is not None:
            yield where, utterance
