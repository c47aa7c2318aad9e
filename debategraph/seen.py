"""What a model was trained or tuned on, as fingerprints of text, so that no score includes it.

Ids are no use here: the same comment returns under another id, and unrelated ones share theirs.
"""

import base64
import hashlib
import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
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
    """``comments`` has one for each comment: of its text, after its parent's if it is short."""

    def __init__(self, thread: Thread) -> None:
        self._texts = ["" if c.blank else normalised(c.text) for c in thread.comments]
        self._parents = thread.parents()
        self.comments = []
        for comment, text, parent in zip(thread.comments, self._texts, self._parents, strict=True):
            if len(text) < DISTINCTIVE and parent >= 0 and not comment.orphan:
                text = self._texts[parent] + text
            self.comments.append(_digest(text))

    def thread_is_in(self, *known: frozenset[bytes]) -> bool:
        """Whether they hold its post, a reply with its parent, or most of its comments.

        One comment is not enough, since a bot posts the same notice in every thread.
        """
        written = [i for i, text in enumerate(self._texts) if text]
        matched = [i for i in written if any(self.comments[i] in part for part in known)]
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
    """

    labelled: frozenset[bytes] = frozenset()
    beside_labelled: frozenset[bytes] = frozenset()
    encoded: frozenset[bytes] = frozenset()
    unknown: frozenset[Learner] = frozenset()

    @classmethod
    def of_labels(cls, threads: Iterable[tuple[Thread, Iterable[int]]]) -> "TrainingRecord":
        """From threads, each with the positions of its labelled comments."""
        labelled = set[bytes]()
        every = set[bytes]()
        for thread, positions in threads:
            comments = ThreadFingerprints(thread).comments
            labelled.update(comments[position] for position in positions)
            every.update(comments)
        return cls(frozenset(labelled), frozenset(every - labelled))

    @classmethod
    def of_encoded(cls, threads: Iterable[Thread]) -> "TrainingRecord":
        """From the threads that an encoder is trained on."""
        return cls(encoded=frozenset(f for t in threads for f in ThreadFingerprints(t).comments))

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

    def has_labels_in(self, thread: ThreadFingerprints) -> bool:
        """Whether labels of this thread were learned."""
        return thread.thread_is_in(self.labelled, self.beside_labelled)

    def has_encoded(self, thread: ThreadFingerprints) -> bool:
        """Whether an encoder was trained on this thread."""
        return thread.thread_is_in(self.encoded)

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
        packed = {name: b"".join(sorted(getattr(self, name))) for name in _SETS}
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
        for name in _SETS:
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
