"""Put a keyed hash in the place of each name: as an author, in a text, and in a kept column."""

import hmac
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa

from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.mentions import Mention, Names
from debategraph.ingestion.normalising import authors_among
from debategraph.ingestion.report import ReadReport

HASH_LENGTH = 16
_WITH_NAMES = ("author", "subreddit", "extra", "text", "title_length", "annotation")
# The plain name of a kept column whose cells are people, like link_author or approved_by.
_PERSON_COLUMN = re.compile(r"(author|user|speaker|screen|display)(full)?(name)?s?$|login$|edby$")


class Anonymiser:
    """Hides the ``authors``, as the input spells them, and whoever else a text marks as a person."""

    def __init__(self, salt: str, authors: Collection[str | None]) -> None:
        self._salt = salt.encode()
        self._names = Names(authors_among(authors))

    def table(self, table: pa.Table) -> pa.Table:
        """A table of whole threads without their names. Offsets move with the text."""
        rows = table.select(["thread_id", *_WITH_NAMES]).to_pylist()
        authors = defaultdict(set)
        for row in rows:
            if row["author"]:
                authors[row["thread_id"]].add(row["author"].lower())
        for row in rows:
            self._hide_in_row(row, authors[row["thread_id"]])
        for name in _WITH_NAMES:
            column = pa.array([row[name] for row in rows], table[name].type)
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    def hide_in_report(self, report: ReadReport) -> None:
        """Notes quote the input, and a file's name, a key or a keyword may be somebody's name."""
        report.notes, report.warnings = self._value(report.notes), self._value(report.warnings)
        for entry in (*report.files, *report.mappings, *report.selection):
            for key in entry.keys() & {"path", "unread", "keywords", "subreddits"}:
                entry[key] = self._value(entry[key])

    def _hide_in_row(self, row: dict[str, Any], present: Container[str]) -> None:
        if row["author"]:
            row["author"] = self._hash(row["author"])
        if (row["subreddit"] or "").startswith("u_"):  # the posts on somebody's own profile
            row["subreddit"] = "u_" + self._hash(row["subreddit"][2:])
        if row["extra"]:
            row["extra"] = json.dumps(self._value(json.loads(row["extra"]), present))
        mentions = list(self._names.mentions(row["text"], present))
        if not mentions:
            return
        moved = _mover(mentions)
        row["text"] = self._replaced(row["text"], mentions)
        row["title_length"] = moved(row["title_length"], True)
        if row["annotation"]:
            annotation = json.loads(row["annotation"]) | {"title_length": row["title_length"]}
            for adu in annotation.get("adus", ()):
                adu[:2] = moved(adu[0], False), moved(adu[1], True)
            row["annotation"] = json.dumps(annotation)

    def _value(self, value: Any, present: Container[str] = (), is_person: bool = False) -> Any:
        """A value of JSON, without the names in it."""
        if isinstance(value, list | tuple):
            return [self._value(item, present, is_person) for item in value]
        if isinstance(value, dict):
            return {
                self._value(key): self._value(item, present, _holds_people(key, is_person))
                for key, item in value.items()
            }
        if not isinstance(value, str):
            return value
        name = value.strip().removeprefix("/").removeprefix("u/")
        is_participant = name.lower() in present and not name.isdecimal()
        if is_participant or (is_person and name not in ("", "[deleted]")):
            return self._hash(name)
        return self._replaced(value, list(self._names.mentions(value, present)))

    def _replaced(self, text: str, mentions: Sequence[Mention]) -> str:
        parts = []
        done = 0
        for start, end, name in mentions:
            parts += [text[done:start], self._hash(name)]
            done = end
        return "".join([*parts, text[done:]])

    def _hash(self, name: str) -> str:
        """Reddit ignores the case of a name, so the hash does too."""
        key = name.lower().encode(errors="replace")
        return hmac.digest(self._salt, key, "sha256").hex()[:HASH_LENGTH]


def _holds_people(key: str, inside_person: bool) -> bool:
    return bool(_PERSON_COLUMN.search(plain_name(key))) or (inside_person and key == "name")


def _mover(mentions: Sequence[Mention]) -> Callable[[int, bool], int]:
    """Where an offset lies once ``mentions`` are hashes. A span that cuts a name takes its whole hash."""
    starts = [mention.start for mention in mentions]
    growth = [0, *accumulate(HASH_LENGTH - (end - start) for start, end, _ in mentions)]

    def moved(offset: int, is_end: bool) -> int:
        begun = bisect_left(starts, offset)
        if not begun or offset >= mentions[begun - 1].end:
            return offset + growth[begun]
        hash_start = starts[begun - 1] + growth[begun - 1]
        return hash_start + HASH_LENGTH if is_end else hash_start

    return moved
