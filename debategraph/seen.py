"""What a model was trained or tuned on, as fingerprints of text, so that no score includes it.

Ids alone are no use here: the same comment returns under another id, and unrelated ones share
theirs. Anonymising changes a text, though, so a comment also has aliases, which hold no name.
"""

import base64
import hashlib
import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Literal
from unicodedata import normalize

from debategraph.errors import DebateGraphError
from debategraph.storage.formats import TRAINED_ON
from debategraph.threads import Thread

Learner = Literal["model", "miner", "classifier"]  # the last gave a table of stances
FINGERPRINT_BYTES = 6
DISTINCTIVE = 32  # letters and digits; different people do write the same shorter text
_MENTION = re.compile(r"(?<!\w)(?:u/|@)[\w\\-]+")  # anonymising changes these
# What anonymising puts in the place of a name, an address, a phone number or an id.
STAND_IN = re.compile(
    r"(?:user_)?[0-9a-f]{16}(?:_bot)?(?![0-9a-f])|https://link\.invalid|\[(?:phone|id)\]"
)
_SHARED_ID = re.compile(r"t[0-9a-f]{16}")  # of a thread in a shared copy
# What anonymising leaves alone, but for the rare name that holds one of these.
_PAUSE = re.compile(r"[,;?]\s|\n")
_SHORT_WORD = re.compile(r"(?<!\S)[a-z]{1,4}(?=[,.!?]*(?!\S))")
_LEAST_SHORT_WORDS = 8  # fewer do not tell a comment that has no time from others
_SETS = ("labelled", "beside_labelled", "encoded")


class NothingToScoreError(DebateGraphError):
    """Nothing can be scored, once what was trained or tuned on is left out."""


def normalised(text: str) -> str:
    """The letters and digits of a text, in lower case, without entities and mentions of users."""
    text = normalize("NFKC", html.unescape(html.unescape(text))).casefold()
    return re.sub(r"[\W_]+", "", _MENTION.sub("", text)) or "".join(text.split())


def text_fingerprint(*texts: str | None) -> bytes:
    """Of one text, or of several that count as one, such as a premise and its hypothesis."""
    return _digest("".join(normalised(text or "") for text in texts))


def _digest(letters: str) -> bytes:
    return hashlib.blake2b(letters.encode(errors="replace"), digest_size=FINGERPRINT_BYTES).digest()


class ThreadFingerprints:
    """The fingerprints of a thread's comments.

    Attributes:
        comments: one for each comment: of its text, after its parent's if it is short.
        changed: for each, whether anonymising has replaced a part of that text.
    """

    def __init__(self, thread: Thread) -> None:
        self._thread = thread
        self._texts = ["" if c.blank else normalised(c.text) for c in thread.comments]
        self._parents = thread.parents()
        has_stand_in = [bool(STAND_IN.search(comment.text)) for comment in thread.comments]
        self.comments, self.changed = [], list(has_stand_in)
        for index, (text, parent) in enumerate(zip(self._texts, self._parents, strict=True)):
            has_parent = parent >= 0 and not thread.comments[index].orphan
            if len(text) < DISTINCTIVE and has_parent:
                text = self._texts[parent] + text
                self.changed[index] |= has_stand_in[parent]
            self.comments.append(_digest(text))

    def aliases(self, index: int, part: str) -> Iterator[bytes]:
        """What a record stores of a comment in its set ``part``, beside the fingerprint.

        A changed text looks for the alias that is marked ``any``, and an unchanged one for the one
        marked ``changed``. So two unchanged texts that merely share their ids never match.
        """
        by_id, by_words = self._keys[index]
        sides = ("any", "changed") if self.changed[index] else ("any",)
        if self._is_shared:
            keys = [(by_words, "changed")] if self.changed[index] else []
        else:
            keys = [(by_words, "any"), *((by_id, side) for side in sides)]
        return (_digest(f"{part} {side} {key}") for key, side in keys if key)

    def are_in(self, record: "TrainingRecord", *parts: str) -> list[bool]:
        """For each comment, whether one of these sets of the record holds it or an alias of it."""
        sets = [getattr(record, part) for part in parts]
        found = [any(fingerprint in known for known in sets) for fingerprint in self.comments]
        for index, (by_id, by_words) in enumerate(self._keys if record.aliases else ()):
            side = "any" if self.changed[index] else "changed"
            keys = [(by_words, side)] if self._is_shared else [(by_id, side), (by_words, "changed")]
            found[index] = found[index] or any(
                _digest(f"{part} {side} {key}") in record.aliases
                for part in parts
                for key, side in keys
            )
        return found

    @cached_property
    def _is_shared(self) -> bool:
        return bool(_SHARED_ID.fullmatch(self._thread.id))

    @cached_property
    def _keys(self) -> list[tuple[str, str]]:
        """Of each comment: one that ``--anonymise`` keeps, and one for a shared copy, whose ids differ."""
        comments, keys = self._thread.comments, []
        words = [_SHORT_WORD.findall(comment.text) for comment in comments]
        for comment, own, parent in zip(comments, words, self._parents, strict=True):
            time = None if comment.created_utc is None else float(comment.created_utc)
            by_id = [self._thread.id, comment.id, time, _PAUSE.findall(comment.text)]
            around = own + words[parent] if parent >= 0 else own
            is_telling = len(around) >= (_LEAST_SHORT_WORDS if time is None else 1)
            keys.append((repr(by_id), f"{time} {' '.join(around)}" if is_telling else ""))
        return keys

    def thread_is_among(self, found: Sequence[bool]) -> bool:
        """Whether the comments ``found`` are its post, a reply with its parent, or most of them.

        One comment is not enough, since a bot posts the same notice in every thread.
        """
        written = [i for i, text in enumerate(self._texts) if text]
        matched = [i for i in written if found[i]]
        distinctive = {i for i in matched if len(self._texts[i]) >= DISTINCTIVE}
        if 0 in distinctive or any(self._parents[i] in distinctive for i in distinctive):
            return True
        return 2 * len(matched) > len(written)


@dataclass(frozen=True, repr=False)
class TrainingRecord:
    """What a model, and all that it was made from, was trained or tuned on. ``a | b`` joins two.

    Attributes:
        labelled: the comments, or rows of a table, whose labels or annotations it learned.
        beside_labelled: the other comments of their threads.
        encoded: the comments of the threads that an encoder was trained on, with or without
            labels. It has seen their authors and relations.
        unknown: who was trained on more than this, of which there is no record.
        aliases: of the comments in all three sets, by which they are known across anonymising.
    """

    labelled: frozenset[bytes] = frozenset()
    beside_labelled: frozenset[bytes] = frozenset()
    encoded: frozenset[bytes] = frozenset()
    unknown: frozenset[Learner] = frozenset()
    aliases: frozenset[bytes] = frozenset()

    @classmethod
    def _of(cls, thread: ThreadFingerprints, **positions: Iterable[int]) -> "TrainingRecord":
        """From the positions of one thread's comments, by the name of their set."""
        sets, aliases = dict[str, Any](), set[bytes]()
        for part, indices in positions.items():
            indices = list(indices)
            sets[part] = frozenset(thread.comments[index] for index in indices)
            aliases.update(alias for index in indices for alias in thread.aliases(index, part))
        return cls(**sets, aliases=frozenset(aliases))

    @classmethod
    def of_labels(cls, threads: Iterable[tuple[Thread, Iterable[int]]]) -> "TrainingRecord":
        """From threads, each with the positions of its labelled comments."""
        records = []
        for thread, positions in threads:
            labelled = set(positions)
            others = set(range(len(thread.comments))) - labelled
            marks = ThreadFingerprints(thread)
            records.append(cls._of(marks, labelled=labelled, beside_labelled=others))
        record = cls.union(records)
        return replace(record, beside_labelled=record.beside_labelled - record.labelled)

    @classmethod
    def of_encoded(cls, threads: Iterable[Thread]) -> "TrainingRecord":
        """From the threads that an encoder is trained on."""
        return cls.union(
            cls._of(ThreadFingerprints(thread), encoded=range(len(thread.comments)))
            for thread in threads
        )

    @classmethod
    def unrecorded(cls, learner: Learner) -> "TrainingRecord":
        """Of a model or a miner that was trained without keeping one."""
        return cls(unknown=frozenset([learner]))

    @classmethod
    def union(cls, records: Iterable["TrainingRecord"]) -> "TrainingRecord":
        """Of any number of records, in time linear in their size."""
        parts = zip(*(vars(record).values() for record in records), strict=True)
        return cls(*(frozenset().union(*sets) for sets in parts))

    def __or__(self, other: "TrainingRecord") -> "TrainingRecord":
        return self.union([self, other])

    def __deepcopy__(self, memo: dict[int, Any]) -> "TrainingRecord":
        return self  # it is large, and never changes

    def learned(self, thread: ThreadFingerprints) -> list[bool]:
        """For each comment, whether its label was learned.

        What was recorded without aliases cannot be compared with an anonymised text. Such a text
        counts as learned if labels of its thread were.
        """
        learned = thread.are_in(self, "labelled")
        if any(thread.changed):
            known = thread.are_in(self, "labelled", "beside_labelled")
            parts = ("labelled", "beside_labelled")
            is_without_aliases = [
                found and all(self.aliases.isdisjoint(thread.aliases(i, part)) for part in parts)
                for i, found in enumerate(known)
            ]
            if thread.thread_is_among(is_without_aliases):
                rows = zip(learned, thread.changed, known, strict=True)
                return [own or (changed and not found) for own, changed, found in rows]
        return learned

    def has_labels_in(self, thread: ThreadFingerprints) -> bool:
        """Whether labels of this thread were learned."""
        return thread.thread_is_among(thread.are_in(self, "labelled", "beside_labelled"))

    def has_encoded(self, thread: ThreadFingerprints) -> bool:
        """Whether an encoder was trained on this thread."""
        return thread.thread_is_among(thread.are_in(self, "encoded"))

    def of_thread(self, thread: Thread, copy: Thread | None = None) -> "TrainingRecord":
        """What it says of one thread, in the fingerprints of that thread or of its ``copy``.

        The result holds nothing of any other text, so it betrays no name that the copy hides.
        """
        marks = ThreadFingerprints(thread)
        found = {part: marks.are_in(self, part) for part in _SETS[1:]}
        found["labelled"] = self.learned(marks)
        positions = {part: compress(range(len(flags)), flags) for part, flags in found.items()}
        record = self._of(ThreadFingerprints(copy) if copy else marks, **positions)
        return replace(record, unknown=self.unknown)

    def notes(self, left_out: int, total: int, items: str, learner: Learner = "model") -> list[str]:
        """Sentences for beside a score: how many ``items`` were left out, and what is unknown."""
        notes = []
        if left_out:
            who = "the model or its miner" if learner == "model" else "the miner"
            notes.append(
                f"Left out {left_out:,} of {total:,} {items}, which {who} was trained or tuned on"
            )
        for name in sorted(self.unknown):
            notes.append(
                f"What the {name} was trained on is unknown, since it or one that it started from "
                "has no record; a score may include that data"
            )
        return notes

    def write(self, folder: Path) -> None:
        """Put the record into a folder that the caller is staging."""
        packed = {name: b"".join(sorted(getattr(self, name))) for name in (*_SETS, "aliases")}
        content = {name: base64.b64encode(data).decode() for name, data in packed.items()}
        TRAINED_ON.write(folder, {"unknown": sorted(self.unknown)} | content)

    @classmethod
    def read(cls, folder: Path, learner: Learner) -> "TrainingRecord":
        """The record in the folder of a ``learner``; :meth:`unrecorded` if there is none."""
        path = folder / TRAINED_ON.file
        if not path.exists():
            return cls.unrecorded(learner)
        stored = TRAINED_ON.read_as(folder, _Stored)
        size = FINGERPRINT_BYTES
        sets = {}
        for name in (*_SETS, "aliases"):
            packed = getattr(stored, name)
            if len(packed) % size:
                raise DebateGraphError(f"{path}: damaged ({name} is cut short)")
            sets[name] = frozenset(packed[i : i + size] for i in range(0, len(packed), size))
        return cls(**sets, unknown=stored.unknown)


@dataclass
class _Stored:
    labelled: bytes
    beside_labelled: bytes
    encoded: bytes
    unknown: frozenset[Learner]
    aliases: bytes = b""  # since version 2
