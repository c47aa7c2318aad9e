"""Put a keyed hash in the place of each name, and a mark in that of each address and phone number.

Reading with ``anonymise`` and exporting with ``share`` both hide people in this way, and differ in the key.
"""

import hashlib
import hmac
import json
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from debategraph.errors import DebateGraphError
from debategraph.ingestion.columns.fields import plain_name
from debategraph.ingestion.messages import Message
from debategraph.ingestion.privacy.mentions import (
    Names,
    Replacement,
    addresses,
    handles,
    merged,
    offset_mover,
    phone_numbers,
    replaced,
)
from debategraph.ingestion.repair.grouping import authors_among
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.store import EarlierBuild
from debategraph.stances import is_bot
from debategraph.threads import Comment


def is_anonymised(report: Mapping[str, Any]) -> bool:
    return any(options.get("anonymised") for options in report.get("selection", []))


def salt_check(salt: str) -> str:
    """Slow, and so short that it catches a mistyped salt but cannot confirm a guessed one."""
    return hashlib.pbkdf2_hmac("sha256", salt.encode(), b"debategraph", 100_000, 2).hex()


def check_hashed_alike(
    name: str, reports: Sequence[Mapping[str, Any]], salt: str | None, has_dumps: bool = False
) -> None:
    """Refuse to hash names twice, or to join threads in which one person would have two names.

    Args:
        name: that of the inputs, for the error.
        reports: those of the corpora or graphs among them.
        salt: the one that is asked for now, if any.
        has_dumps: whether there is other input, whose names are not hashed.
    """
    hashed = list(filter(is_anonymised, reports))
    if not hashed:
        return
    checks = {report["salt_check"] for report in hashed if "salt_check" in report}
    if has_dumps or len(hashed) < len(reports) or len(checks) > 1:
        raise DebateGraphError(
            f"{name}: only some of these are anonymised, or with different salts, so one person "
            "would have two names; add the dumps themselves to anonymised graphs, as in "
            "`debategraph build GRAPHS DUMP -o NEW --anonymise SALT`"
        )
    if salt:
        raise DebateGraphError(
            f"{name}: is anonymised already, and later input would not match names that are hashed "
            "twice; leave out `anonymise`, or export with `share=True` for new names"
        )


def check_same_names(
    earlier: EarlierBuild, corpora: Sequence[Mapping[str, Any]], salt: str | None, check: str | None
) -> None:
    """Refuse to add input to an ``earlier`` build in which one person would have another name.

    ``corpora`` are the reports of the corpora among the new input, and ``check`` is its salt's.
    """
    for report in earlier.reports:
        if any(map(is_anonymised, corpora)) and (salt or not is_anonymised(report)):
            raise DebateGraphError(
                f"{earlier.name}: the new corpus is anonymised already, so its names would "
                "not match; add the dump itself"
            )
        if is_anonymised(report) and (not check or report.get("salt_check", check) != check):
            raise DebateGraphError(
                f"{earlier.name}: its names are hashed, so new input needs `anonymise` with "
                f"the same salt{', which this is not' if check else ''}"
            )


HASH_LENGTH = 16
# What takes the place of a passage must match ``seen.STAND_IN``.
BOT = "_bot"  # a bot is known by its name, and its replies must go on having no stance
LINK = "https://link.invalid"  # still a link to the miner, and one that leads nowhere
PHONE = "[phone]"
NAME_WORDS, NAME_CHARACTERS = 5, 40  # the most of an earlier author's name, where it has no mark
_PSEUDONYM = re.compile(rf"([0-9a-f]{{{HASH_LENGTH}}})(?:{BOT})?")
_WITH_NAMES = ("author", "subreddit", "extra", "text", "title_length", "annotation")
# The plain name of a kept column whose cells are people, like link_author or approved_by.
_PERSON_COLUMN = re.compile(r"(author|user|speaker|screen|display)(full)?(name)?s?$|login$|edby$")
_PHONE_COLUMN = re.compile(r"(phone|^mobile|^tel|^fax)(number|no)?$")


class Anonymiser:
    """Hides the ``authors``, as the input spells them, and whoever else a text marks as a person."""

    def __init__(self, salt: str, authors: Collection[str | None]) -> None:
        self._salt = salt
        names = authors_among(authors)
        # A text calls ann@example.org by her name alone.
        self._names = Names({*names, *(name.partition("@")[0] or name for name in names)})
        self._bots = {keyed_hash(salt, name) for name in names if _is_bots(name)}
        if hashes := {match[1] for name in names if (match := _PSEUDONYM.fullmatch(name))}:
            _check_hashed_once(hashes, (keyed_hash(salt, name) for name in names))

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
        """The same for every spelling of a name."""
        hashed = keyed_hash(self._salt, name)
        return hashed + BOT if hashed in self._bots or _is_bots(name) else hashed

    def subreddit(self, name: str | None) -> str | None:
        """It holds a name if it is somebody's own profile."""
        return "u_" + self.pseudonym(name[2:]) if name and name.startswith("u_") else name

    def replacements(
        self, text: str, present: Container[str] = (), is_prose: bool = True
    ) -> list[Replacement]:
        """What hides the people in ``text``. ``present`` are its thread's authors, in lower case.

        Only in prose is a word with underscores taken for a name: in a column it is a category.
        """
        mentions = [*self._names.mentions(text, present), *(handles(text) if is_prose else ())]
        names = [Replacement(start, end, self.pseudonym(name)) for start, end, name in mentions]
        every = merged([*self._marks(text), *names])
        return [r for r in every if text[r.start : r.end].replace("\\", "") != r.new]

    def _marks(self, text: str) -> list[Replacement]:
        """For the passages that get no hash."""
        links = [Replacement(*span, LINK) for span in addresses(text)]
        return links + [Replacement(*span, PHONE) for span in phone_numbers(text)]

    def _present(self, authors: set[str]) -> Container[str]:
        """The names of a thread's authors, from its column of them."""
        return authors

    def _hide_in_row(self, row: dict[str, Any], present: Container[str]) -> None:
        if row["author"]:
            row["author"] = self.pseudonym(row["author"])
        row["subreddit"] = self.subreddit(row["subreddit"])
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
        """A value of JSON, without the names, addresses and phone numbers in it."""
        if isinstance(value, list | tuple):
            return [self.value(item, present, is_person) for item in value]
        if isinstance(value, dict):
            return {
                self.value(key): PHONE
                if item and item is not True and _PHONE_COLUMN.search(plain_name(key))
                else self.value(item, present, _holds_people(key, is_person))
                for key, item in value.items()
            }
        if not isinstance(value, str):
            return value
        name = value.strip().removeprefix("/").removeprefix("u/")
        is_participant = name.lower() in present and not name.isdecimal()
        if is_participant or (is_person and name not in ("", "[deleted]")):
            return self.pseudonym(name)
        return replaced(value, self.replacements(value, present, is_prose=False))


def keyed_hash(salt: str, name: str) -> str:
    """Reddit ignores the case of a name, so the hash does too."""
    key = name.lower().encode(errors="replace")
    return hmac.digest(salt.encode(), key, "sha256").hex()[:HASH_LENGTH]


def _is_bots(name: str) -> bool:
    return is_bot(Comment("", author=name))


def _check_hashed_once(authors: set[str], hashes_of_authors: Iterable[str]) -> None:
    """Exported threads do not say that they are anonymised, but a person who is there twice shows it."""
    if not authors.isdisjoint(hashes_of_authors):
        raise DebateGraphError(
            "some of the input's names have been hashed once more than the others, so one person "
            "would be two; build the original dumps together, with `anonymise`"
        )


def _holds_people(key: str, inside_person: bool) -> bool:
    return bool(_PERSON_COLUMN.search(plain_name(key))) or (inside_person and key == "name")


class LaterNames:
    """Anonymises new rows beside earlier ones, whose names are known only by their hashes.

    It must ``meet`` the earlier rows and then the new ones, before they are grouped.
    """

    def __init__(self, salt: str) -> None:
        self._salt = salt
        self._hashes = set[str]()  # of the earlier authors
        self._bots = set[str]()  # those of them that are marked as bots
        self._recognised = dict[str, str]()  # by hash, the names that new texts give them

    def meet(self, messages: Sequence[Message], are_hidden: bool) -> None:
        """Every author becomes a bare hash at once, so that a copy of an earlier row is told as one."""
        if are_hidden:
            for message in messages:
                if message.author:
                    hashed = message.author.removesuffix(BOT)
                    self._hashes.add(hashed)
                    if hashed != message.author:
                        self._bots.add(hashed)
                    message.author = hashed
            return
        people = set(authors_among({message.author for message in messages}))
        _check_hashed_once(self._hashes, (name.removesuffix(BOT) for name in people))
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
        earlier = self._hashes | {hashed + BOT for hashed in self._bots}
        new = {keyed_hash(self._salt, n): n for n in sorted(authors_among(set(authors) - earlier))}
        twice = (keyed_hash(self._salt, hashed) for hashed in new)
        _check_hashed_once(self._hashes, twice)
        return _TextAnonymiser(self._salt, self._recognised | new, self._bots)


class _TextAnonymiser(Anonymiser):
    """For rows whose authors are hashes already. A hash stays, and is marked if it is a bot's."""

    def __init__(self, salt: str, by_hash: dict[str, str], bots: set[str]) -> None:
        super().__init__(salt, by_hash.values())
        self._by_hash = by_hash
        self._bots |= bots

    def pseudonym(self, name: str) -> str:
        if not _PSEUDONYM.match(name) or keyed_hash(self._salt, name) in self._by_hash:
            return super().pseudonym(name)
        return name + BOT if name in self._bots else name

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
