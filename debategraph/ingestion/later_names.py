"""Anonymise new rows beside earlier ones, whose names are known only by their hashes."""

import re
from collections.abc import Collection, Container, Iterator, Sequence

from debategraph.ingestion.anonymising import HASH_LENGTH, Anonymiser, keyed_hash
from debategraph.ingestion.messages import Message
from debategraph.ingestion.normalising import authors_among
from debategraph.ingestion.replacing import Replacement

NAME_WORDS, NAME_CHARACTERS = 5, 40  # the most of an earlier author's name, where it has no mark
_HASH = re.compile(rf"[0-9a-f]{{{HASH_LENGTH}}}")


class LaterNames:
    """Meets the earlier rows and then the new ones, before they are grouped."""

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
