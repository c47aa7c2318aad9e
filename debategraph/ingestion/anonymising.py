"""Put a keyed hash in the place of each name: as an author, in a text, and in a kept column."""

import hmac
import json
import re
from collections import defaultdict
from collections.abc import Collection, Container
from typing import Any

import pyarrow as pa

from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.mentions import Names
from debategraph.ingestion.normalising import authors_among
from debategraph.ingestion.replacing import Replacement, offset_mover, replaced
from debategraph.ingestion.report import ReadReport

HASH_LENGTH = 16
_WITH_NAMES = ("author", "subreddit", "extra", "text", "title_length", "annotation")
# The plain name of a kept column whose cells are people, like link_author or approved_by.
_PERSON_COLUMN = re.compile(r"(author|user|speaker|screen|display)(full)?(name)?s?$|login$|edby$")


class Anonymiser:
    """Hides the ``authors``, as the input spells them, and whoever else a text marks as a person."""

    def __init__(self, salt: str, authors: Collection[str | None]) -> None:
        self._salt = salt
        self._names = Names(authors_among(authors))

    def table(self, table: pa.Table) -> pa.Table:
        """A table of whole threads without their names. Offsets move with the text."""
        rows = table.select(["thread_id", *_WITH_NAMES]).to_pylist()
        authors = defaultdict(set)
        for row in rows:
            if row["author"]:
                authors[row["thread_id"]].add(row["author"].lower())
        for row in rows:
            self._hide_in_row(row, self._present(authors[row["thread_id"]]))
        for name in _WITH_NAMES:
            column = pa.array([row[name] for row in rows], table[name].type)
            table = table.set_column(table.column_names.index(name), name, column)
        return table

    def hide_in_report(self, report: ReadReport) -> None:
        """Notes quote the input, and a file's name, a key or a keyword may be somebody's name."""
        report.notes, report.warnings = self.value(report.notes), self.value(report.warnings)
        for entry in (*report.files, *report.mappings, *report.selection):
            for key in entry.keys() & {"path", "unread", "keywords", "subreddits"}:
                entry[key] = self.value(entry[key])

    def pseudonym(self, name: str) -> str:
        return keyed_hash(self._salt, name)

    def replacements(self, text: str, present: Container[str] = ()) -> list[Replacement]:
        """A pseudonym for each name in ``text``. ``present`` are its thread's authors, in lower case."""
        mentions = self._names.mentions(text, present)
        return [Replacement(start, end, self.pseudonym(name)) for start, end, name in mentions]

    def _present(self, authors: set[str]) -> Container[str]:
        """The names of a thread's authors, from its column of them."""
        return authors

    def _hide_in_row(self, row: dict[str, Any], present: Container[str]) -> None:
        if row["author"]:
            row["author"] = self.pseudonym(row["author"])
        if (row["subreddit"] or "").startswith("u_"):  # the posts on somebody's own profile
            row["subreddit"] = "u_" + self.pseudonym(row["subreddit"][2:])
        if row["extra"]:
            row["extra"] = json.dumps(self.value(json.loads(row["extra"]), present))
        replacements = self.replacements(row["text"], present)
        if not replacements:
            return
        moved = offset_mover(replacements)
        row["text"] = replaced(row["text"], replacements)
        row["title_length"] = moved(row["title_length"], True)
        if row["annotation"]:
            annotation = json.loads(row["annotation"]) | {"title_length": row["title_length"]}
            for adu in annotation.get("adus", ()):
                adu[:2] = moved(adu[0], False), moved(adu[1], True)
            row["annotation"] = json.dumps(annotation)

    def value(self, value: Any, present: Container[str] = (), is_person: bool = False) -> Any:
        """A value of JSON, without the names in it."""
        if isinstance(value, list | tuple):
            return [self.value(item, present, is_person) for item in value]
        if isinstance(value, dict):
            return {
                self.value(key): self.value(item, present, _holds_people(key, is_person))
                for key, item in value.items()
            }
        if not isinstance(value, str):
            return value
        name = value.strip().removeprefix("/").removeprefix("u/")
        is_participant = name.lower() in present and not name.isdecimal()
        if is_participant or (is_person and name not in ("", "[deleted]")):
            return self.pseudonym(name)
        return replaced(value, self.replacements(value, present))


def keyed_hash(salt: str, name: str) -> str:
    """Reddit ignores the case of a name, so the hash does too."""
    key = name.lower().encode(errors="replace")
    return hmac.digest(salt.encode(), key, "sha256").hex()[:HASH_LENGTH]


def _holds_people(key: str, inside_person: bool) -> bool:
    return bool(_PERSON_COLUMN.search(plain_name(key))) or (inside_person and key == "name")
