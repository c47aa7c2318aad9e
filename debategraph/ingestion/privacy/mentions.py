"""Find people's names in a text, in time linear in its length, and replace passages of it."""

import re
from bisect import bisect_left
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate, product
from typing import Any, NamedTuple

from ahocorasick_rs import AhoCorasick

from debategraph.seen import STAND_IN

MOST_WORDS = 6  # of a name or a phone number


class Replacement(NamedTuple):
    """``new`` takes the place of ``text[start:end]``."""

    start: int
    end: int
    new: str


def merged(replacements: Iterable[Replacement]) -> list[Replacement]:
    """In order. Of those that overlap, the first and longest takes in the others."""
    kept: list[Replacement] = []
    for replacement in sorted(replacements, key=lambda r: (r.start, -r.end)):
        if kept and replacement.start < kept[-1].end:
            kept[-1] = kept[-1]._replace(end=max(kept[-1].end, replacement.end))
        else:
            kept.append(replacement)
    return kept


def is_anonymised_form(text: str, original: str) -> bool:
    """Whether ``text`` is ``original``, apart from the names and addresses that were replaced in it."""
    first, *others = STAND_IN.split(text)
    if not original.startswith(first):
        return False
    done = len(first)
    for number, kept in enumerate(others, start=1):
        if hidden := STAND_IN.match(original, done):
            end = hidden.end()
        elif number == len(others):
            end = len(original) - len(kept)
        else:
            end = original.find(kept, done + 1)
        is_short = end > done and len(original[done:end].split()) <= MOST_WORDS
        if not (is_short and original.startswith(kept, end)):
            return False
        done = end + len(kept)
    return done == len(original)


def replaced(text: str, replacements: Sequence[Replacement]) -> str:
    """The ``replacements`` are in order, and do not overlap."""
    parts = []
    done = 0
    for start, end, new in replacements:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])


def offset_mover(replacements: Sequence[Replacement]) -> Callable[[int, bool], int]:
    """Where an offset lies afterwards. A span that cuts a passage takes all that replaces it."""
    starts = [replacement.start for replacement in replacements]
    growth = [0, *accumulate(len(new) - (end - start) for start, end, new in replacements)]

    def moved(offset: int, is_end: bool) -> int:
        begun = bisect_left(starts, offset)
        if not begun or offset >= replacements[begun - 1].end:
            return offset + growth[begun]
        new_start = starts[begun - 1] + growth[begun - 1]
        return new_start + len(replacements[begun - 1].new) if is_end else new_start

    return moved


LONGEST_NAME = 100  # characters

# A token is a word, a mark with any Markdown escape, or a character of a script that has no spaces.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"{_LETTER}+|\\?\S")
_TOKEN_START = re.compile(rf"(?<!{_LETTER})\S|(?!{_LETTER})\S")
# Whatever follows one of these is somebody's name, whether or not they wrote.
_BEFORE_ANY_NAME = re.compile(
    rf"(?<!{_LETTER})(?:u\\?/|r/u\\?_|@(?=[\w\\-])|originally posted by[ *]+|\[quote=\"?)"
    r"|(?:(?<!\w)|\.com|\.org|\.net)/(?:users?|profile|members?)/(?:\d+/(?=\w))?"
    r"|\b(?:twitter|x)\.com/|/user\?id=|/compose/?\?to=",
    re.IGNORECASE,
)
# Each of those marks holds one of these, which are much quicker to look for.
_HINTS = ["u/", "u\\/", "r/u", "@", "posted by", "[quote=", "/user", "/profile", "/member"]
_HINTS += ["twitter.com/", "x.com/", "/compose"]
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

# Words are not joined by underscores, so these are taken for names. Reddit's ids and boards are
# not, nor what forums write for an emoticon.
_JOINED = re.compile(
    r"(?<![a-z\d])(?<![a-z\d][_-])(?<!\br/)(?!t[1345]\\?_)"
    r"(?:[a-z\d]++-)*+[a-z\d]++(?:\\?_)++[a-z\d]++(?:(?:\\?[_-])++[a-z\d]++)*+",
    re.IGNORECASE | re.ASCII,
)
_REST = r"(?:[^\s()<>\[\]]|\([^\s()]*\))*(?<![.,;:!?*\"'])"
_AT, _DOT = r"(?:@| ?[\[(]at[\])] ?)", r"(?:\.| ?[\[(]dot[\])] ?)"
# Any address may hold a name or an id, and none can be told from the harmless ones.
_ADDRESS = re.compile(
    r"(?<=\]\()[^\s()]++(?:\([^\s()]*\)[^\s()]*+)?"  # of a link in Markdown
    rf"|(?:https?://|www\.){_REST}"
    rf"|(?<![\w.+\\-])[\w.+\\-]++{_AT}[\w-]+(?:{_DOT}[\w-]+)+"
    rf"|(?<![\w.-])(?:[\w-]++\.)+[a-z]{{2,}}/{_REST}"
    rf"|(?:/?\b(?:r|u|user)/[\w-]++/(?=\w)|(?<!\w)/comments/){_REST}",
    re.IGNORECASE,
)
_ADDRESS_HINT = re.compile(r"[/@]|\]\(|www\.|at[\])]", re.IGNORECASE)
_GAP = r"[ \xa0.()/–-]{0,3}"
_DATE = r"(?:\d\d[./-]){1,2}(?:19|20)\d\d\b|\d{4}-\d\d-\d\d"
_PHONE = re.compile(
    r"(?<![a-z\d+$€£])(?<!\d[.,/-])(?:"
    rf"\(?\+\d(?:{_GAP}\d){{7,14}}"  # with a country's code
    rf"|(?<!\d )(?!{_DATE})\(?0\d(?:{_GAP}\d){{7,12}}"  # national
    r"|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"  # North American
    r")(?![a-z\d])"
    r"|\b(?:call|ring|text|dial|(?:tele)?phone|tel|mobile|cell|fax|whatsapp)\b"
    r"(?:[ .:#]+(?:me|us|him|her|them|at|on|is|number|no)\b){0,3}[ .:#]+"
    rf"(?!{_DATE})(?P<after_cue>\(?\d(?:{_GAP}\d){{6,14}})(?![a-z\d])",
    re.IGNORECASE,
)
_PHONE_HINT = re.compile(rf"\d(?:{_GAP}\d){{6}}")


class Mention(NamedTuple):
    """``text[start:end]`` stands for the person who is called ``name``."""

    start: int
    end: int
    name: str


def addresses(text: str) -> list[tuple[int, int]]:
    """The spans of its links, permalinks and e-mail addresses."""
    return [m.span() for m in _ADDRESS.finditer(text)] if _ADDRESS_HINT.search(text) else []


def phone_numbers(text: str) -> list[tuple[int, int]]:
    """The spans of numbers that are written as phone numbers are, or follow a word like "call"."""
    if not _PHONE_HINT.search(text):
        return []
    return [match.span(match.lastgroup or 0) for match in _PHONE.finditer(text)]


def handles(text: str) -> list[Mention]:
    """The words like ``real_ann``, which name somebody whether or not they are a known author."""
    matches = _JOINED.finditer(text) if "_" in text else ()
    return [
        Mention(*match.span(), match[0].replace("\\", ""))
        for match in matches
        if not match[0][0].isdigit() and "emoticon_" not in match[0]
    ]


class Names:
    """The names of the known authors, ready to be looked for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_tokens = {_tokens(n): n for n in sorted(names) if len(n) <= LONGEST_NAME}
        self._prefixes = {key[:n] for key in self._by_tokens for n in range(1, len(key))}
        openings = {opening for name in self._by_tokens.values() for opening in _openings(name)}
        self._search = AhoCorasick([*_HINTS, *openings])

    def mentions(self, text: str, present: Container[str] = ()) -> Iterator[Mention]:
        """The names in ``text``, in order. ``present`` are its thread's authors, in lower case."""
        folded = text.casefold().encode(errors="replace").decode()
        hits = self._search.find_matches_as_indexes(folded, overlapping=True)
        if not hits:
            return
        marked = set()
        if any(pattern < len(_HINTS) for pattern, _, _ in hits):
            marked = {mark.end() for mark in _BEFORE_ANY_NAME.finditer(text)}
        if len(folded) == len(text):
            starts = {start for pattern, start, _ in hits if pattern >= len(_HINTS)}
        else:  # a letter like ß folds into two, and moves the offsets
            starts = {token.start() for token in _TOKEN.finditer(text)}
        done = 0
        for start in sorted(starts | marked):
            if start < done or not _TOKEN_START.match(text, start):
                continue
            mention = self._marked(text, start) if start in marked else self._known(text, start)
            if mention and (start in marked or _is_meant(text, mention, present)):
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
            if key not in self._prefixes:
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
    if not all(map(is_ordinary, words)):
        return True
    before = text[max(mention.start - _NEARBY, 0) : mention.start]
    after = text[mention.end : mention.end + _NEARBY]
    opens_sentence = _SENTENCE_START.search(before)
    if _CREDITED.search(before) or (opens_sentence and _SPEAKS.match(after)):
        return True
    is_present = mention.name.lower() in present
    if len(words) > 1:
        return is_present or (written == mention.name and not written.islower())
    is_also_name = written.istitle() and bool(_dictionary().dic.homonyms(written))  # like John
    if not (is_present or is_also_name) or len(written) < 3:
        return False
    if opens_sentence:
        return bool(_ADDRESSED.match(after))
    if _GREETED.search(before) and _CLAUSE_END.match(after):
        return True
    return written.istitle() and not _TITLE_CASE.match(after)


@cache
def is_ordinary(word: str) -> bool:
    """The dictionary knows "will" in lower case, but "Sarah" only with its capital."""
    if (word.isascii() and len(word) < 3) or word.lower() in _WEB_WORDS:
        return True
    return word.isascii() and word.isalpha() and bool(_dictionary().lookup(word.lower()))


@cache
def _dictionary() -> Any:
    from spylls.hunspell import Dictionary  # slow to load

    return Dictionary.from_files("en_US")


def _openings(name: str) -> set[str]:
    """The first two tokens of a name, as they may be written. A space ends them early."""
    spellings = []
    for token in _tokens("".join(name.split()[:1]))[:2]:
        spellings.append([token] if token.isalnum() else [token, f"\\{token}"])
    return {"".join(parts) for parts in product(*spellings)} - {""}


def _tokens(name: str) -> tuple[str, ...]:
    return tuple(map(_plain, _TOKEN.findall(name)))


def _plain(token: str) -> str:
    return token.removeprefix("\\").casefold()
