"""Find people's names in a text, in time linear in its length."""

import gzip
import re
from collections.abc import Container, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

LONGEST_NAME = 100  # characters

# A token is a word, a mark with any Markdown escape, or a character of a script that has no spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+|\\?\S")
# Whatever follows one of these is somebody's name, whether or not they wrote.
_BEFORE_ANY_NAME = re.compile(
    rf"(?<!{_LETTER})(?:u\\?/|r/u\\?_|@(?=[\w\\-])|originally posted by[ *]+|\[quote=\"?)"
    r"|(?:(?<!\w)|\.com|\.org|\.net)/(?:users?|profile|members?)/(?:\d+/(?=\w))?"
    r"|\b(?:twitter|x)\.com/|/user\?id=|/compose/?\?to=",
    re.IGNORECASE,
)
_HANDLE = re.compile(r"(?:\\?[_-]|[^\W_])+(?:\.[a-z0-9](?:\\?[_-]|[^\W_])*)*")
_NEARBY = 24  # characters of context in which an ordinary word shows itself to be a name
_CREDITED = re.compile(r"\b(?:posted by|quote from|quoting)[ :*]+$", re.IGNORECASE)
_SPEAKS = re.compile(r"\**,? (?:wrote|writes|said|says)\**:")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])[\s>*_\"“(-]*$")
_ADDRESSED = re.compile(r"[,:]|['’]s\b| (?:is|was|has|said|says|wrote|thinks|makes|claims)\b")
_GREETED = re.compile(r"\b(?:thanks|thank you|sorry|hi|hello|hey|dear),? $", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,.!?]|\s*$")
_TITLE_CASE = re.compile(r" [A-Z][a-z]")
_WEB_WORDS = ("http", "https", "www", "com", "org", "reddit", "online", "lol", "edit", "okay")


class Mention(NamedTuple):
    """``text[start:end]`` stands for the person who is called ``name``."""

    start: int
    end: int
    name: str


class Names:
    """The names of the known authors, ready to be looked for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_tokens = {_tokens(n): n for n in sorted(names) if len(n) <= LONGEST_NAME}
        self._openings = {key[:n] for key in self._by_tokens for n in range(1, len(key))}
        self._first_tokens = {key[0] for key in self._by_tokens if key}

    def mentions(self, text: str, present: Container[str] = ()) -> Iterator[Mention]:
        """The names in ``text``, in order. ``present`` are its thread's authors, in lower case."""
        marked = {mark.end() for mark in _BEFORE_ANY_NAME.finditer(text)}
        done = 0
        for token in _TOKEN.finditer(text):
            if (start := token.start()) < done:
                continue
            if start in marked:
                mention = self._marked(text, start)
            elif _plain(token[0]) in self._first_tokens:
                mention = self._known(text, start)
                if mention and not _is_meant(text, mention, present):
                    continue
            else:
                continue
            if mention:
                done = mention.end
                yield mention

    def _known(self, text: str, start: int) -> Mention | None:
        """The longest known name that begins at ``start``."""
        longest = None
        key: tuple[str, ...] = ()
        for token in _TOKEN.finditer(text, start):
            key = (*key, _plain(token[0]))
            if key in self._by_tokens:
                longest = Mention(start, token.end(), self._by_tokens[key])
            if key not in self._openings:
                break
        return longest

    def _marked(self, text: str, start: int) -> Mention | None:
        known, handle = self._known(text, start), _HANDLE.match(text, start)
        # Underscores after a known name close Markdown's emphasis.
        if not handle or (known and not text[known.end : handle.end()].strip("\\_-")):
            return known
        return Mention(start, handle.end(), handle[0].replace("\\", ""))


def _is_meant(text: str, mention: Mention, present: Container[str]) -> bool:
    """Whether a known name with no mark before it is the person, and not a word or a number."""
    written = text[mention.start : mention.end]
    if not any(map(str.isalpha, written)):
        return False
    words = written.split()
    if not all(map(_is_ordinary, words)):
        return True
    before = text[max(mention.start - _NEARBY, 0) : mention.start]
    after = text[mention.end : mention.end + _NEARBY]
    opens_sentence = _SENTENCE_START.search(before)
    if _CREDITED.search(before) or (opens_sentence and _SPEAKS.match(after)):
        return True
    is_present = mention.name.lower() in present
    if len(words) > 1:
        return is_present or (written == mention.name and not written.islower())
    if not is_present or len(written) < 3:
        return False
    if opens_sentence:
        return bool(_ADDRESSED.match(after))
    if _GREETED.search(before) and _CLAUSE_END.match(after):
        return True
    return written.istitle() and not _TITLE_CASE.match(after)


def _is_ordinary(word: str) -> bool:
    return (word.isascii() and len(word) < 3) or word.lower() in _english_words()


@cache
def _english_words() -> frozenset[str]:
    packed = Path(__file__).with_name("english_words.txt.gz").read_bytes()
    return frozenset([*gzip.decompress(packed).decode().split(), *_WEB_WORDS])


def _tokens(name: str) -> tuple[str, ...]:
    return tuple(map(_plain, _TOKEN.findall(name)))


def _plain(token: str) -> str:
    return token.removeprefix("\\").casefold()
