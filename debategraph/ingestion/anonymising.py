"""Put a keyed hash in the place of each name: as an author, in a text, and in a kept column."""

import hmac
import json
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Any

import pyarrow as pa

from debategraph.ingestion.fields import plain_name
from debategraph.ingestion.mentions import Names
from debategraph.ingestion.messages import Message
from debategraph.ingestion.normalising import authors_among
from debategraph.ingestion.replacing import Replacement, offset_mover, replaced
from debategraph.ingestion.report import ReadReport

HASH_LENGTH = 16
NAME_WORDS, NAME_CHARACTERS = 5, 40  # the most of an earlier author's name, where it has no mark
_HASH = re.compile(rf"[0-9a-f]{{{HASH_LENGTH}}}")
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


class LaterNames:
    """Anonymises new rows beside earlier ones, whose names are known only by their hashes.

    It must ``meet`` the earlier rows and then the new ones, before they are grouped.
    """

    def __init__(self, salt: str) -> None:
        self._salt = salt
        self._hashes = set[str | None]()  # of the earlier authors
        self._recognised = dict[str, str]()  # by hash, the names that new texts give them

    def meet(self, messages: Sequence[Message], are_hidden: bool) -> None:
        """New rows have their authors hashed at once, so that a copy of an earlier row is told as one."""
        if are_hidden:
            self._hashes.update(message.author for message in messages)
            return
        people = set(authors_among({message.author for message in messages}))
        phrases = set[str]()
        for message in messages:
            name = re.sub("^/?u/", "", (message.author or "").strip(" "))
            message.author = keyed_hash(self._salt, name) if name in people else None
            for text in (message.body, message.title, message.selftext, message.extra):
                phrases.update(_possible_names(text or ""))
        for phrase in phrases:
            if (hashed := keyed_hash(self._salt, phrase)) in self._hashes:
                # Of two spellings, the one with capitals is the likelier.
                self._recognised[hashed] = min(phrase, self._recognised.get(hashed, phrase))

    def anonymiser(self, authors: Collection[str | None]) -> Anonymiser:
        """For the texts of all the rows. ``authors`` are as they were read, hashed or not."""
        new = authors_among(set(authors) - self._hashes)
        by_hash = self._recognised | {keyed_hash(self._salt, name): name for name in sorted(new)}
        return _TextAnonymiser(self._salt, by_hash)


class _TextAnonymiser(Anonymiser):
    """For rows whose authors are hashes already. It leaves every hash as it is."""

    def __init__(self, salt: str, by_hash: dict[str, str]) -> None:
        super().__init__(salt, by_hash.values())
        self._by_hash = by_hash

    def pseudonym(self, name: str) -> str:
        hashed = super().pseudonym(name)
        return name if _HASH.match(name) and hashed not in self._by_hash else hashed

    def replacements(self, text: str, present: Container[str] = ()) -> list[Replacement]:
        every = super().replacements(text, present)
        return [r for r in every if text[r.start : r.end].replace("\\", "") != r.new]

    def _present(self, authors: set[str]) -> Container[str]:
        return {self._by_hash[author].lower() for author in authors if author in self._by_hash}


def _possible_names(text: str) -> Iterator[str]:
    text = text.replace("\\", "")
    yield from re.findall(r"[\w-]+", text)
    words = [word.span() for word in re.finditer(r"[^\W_]+", text)]
    for first, (start, _) in enumerate(words):
        for _, end in words[first : first + NAME_WORDS]:
            if end - start <= NAME_CHARACTERS:
                yield text[start:end]
