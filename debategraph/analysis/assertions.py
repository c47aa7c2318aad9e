"""Tell a claim with content from a question, the mere name of a subject, or a retort, by its words."""

import re
from itertools import takewhile

from debategraph.analysis.general_words import GENERAL_WORDS
from debategraph.text.quotations import phrase_of
from debategraph.text.sentences import WORD, plain_words

LEAST_WORDS = 3
SHORT_CLAIM = 20  # words
NEEDED_AFTER_PRONOUN = 4  # words that name a subject; chosen on claims from five communities
_QUESTION = re.compile(r"\?[\W_]*\Z")
_OPENS_QUESTION = re.compile(
    r"\W*(?:who|what|when|where|why|how|which|is|are|was|were|do|does|did|can|could|should|would"
    r"|will|has|have)\b",
    re.IGNORECASE,
)
_AUXILIARY = re.compile(
    r"\b(?:am|is|are|was|were|has|have|had|do|does|did|can|cannot|could|will|would|shall|should"
    r"|may|might|must|ought|needs?)\b|\wn['’]t\b|\b(?:it|that|there)['’]s\b|\w['’]re\b",
    re.IGNORECASE,
)
_STATES_A_VIEW = re.compile(r"\bCMV\b|\b(?:I (?:think|believe)|unpopular opinion)\b", re.IGNORECASE)
_FULL_STOP = re.compile(r"(?<!\.)\.\s*\Z")
_ADDRESSES = re.compile(r"\b(?:you|your|youre|yours|yourself|u|ur)\b", re.IGNORECASE)
_ADVISES = re.compile(r"\byou (?:should|must|ought)\b", re.IGNORECASE)
_REPORTS_TALK = re.compile(
    r"\bI(?:['’]\w+)? (?:\w+ ){0,2}(?:said|stated|asked|wrote|posted|meant|claim|saying|asking)\b",
    re.IGNORECASE,
)
_DENIES_EXISTENCE = re.compile(r"\bthere(?: is| are|['’]s) no\b", re.IGNORECASE)
_HANDLE = re.compile(r"\b[^\W_]+_\w+")  # a user's or an emoji's name
_WHOLE_SENTENCE = re.compile(r"[^a-z].*(?<!\.)[.!]\W?", re.DOTALL)
_PERSONAL = {"i", "im", "me", "my", "you", "your"}
_PRONOUNS = {"it", "its", "this", "that", "thats", "these", "those", "they", "he", "she", "i", "im"}
_HEDGE = re.compile(
    r"\bI (?:do |don['’]t |do not |would )?(?:think|believe|say|argue|contend|guess|feel)(?: that)?\b",
    re.IGNORECASE,
)


def is_question(text: str) -> bool:
    return bool(_QUESTION.search(text[-20:]))


def is_subject(text: str) -> bool:
    """Whether it only asks or names something, as "Death penalty?" and "nuclear power" do."""
    return is_question(text) or len(WORD.findall(text)) < LEAST_WORDS


def title_asserts(title: str) -> bool:
    """Most titles name a subject, so one must show that it is a sentence to count as a claim."""
    if is_subject(title):
        return False
    if _STATES_A_VIEW.search(title) or _FULL_STOP.search(title):
        return True
    return bool(_AUXILIARY.search(title)) and not _OPENS_QUESTION.match(title)


def has_content(text: str) -> bool:
    """Whether it states something about a subject that it names, and so can be read on its own.

    That takes two words which are not general ones. One is enough as the subject of a statement
    ("Evolution is a fact"), and it takes more after a pronoun ("That is an old myth"). What speaks
    to its reader is about the exchange, unless it gives advice.
    """
    if is_question(text) or text.endswith(":") or _REPORTS_TALK.search(text):
        return False
    text = _HEDGE.sub("", text)
    count = len(subject_words(text))
    if _ADDRESSES.search(text):
        return bool(_ADVISES.search(text)) and count >= 2
    opening = takewhile(lambda word: not _names_subject(word), _words(text))
    if _PRONOUNS.intersection(opening):
        return count >= NEEDED_AFTER_PRONOUN
    verb = _AUXILIARY.search(text)
    if not verb:
        return count >= 2 and not text.istitle()  # which would be a heading
    if count == 1:
        return bool(subject_words(text[: verb.end()]) or _DENIES_EXISTENCE.search(text))
    return count >= 2


def plainness(text: str) -> float:
    """How well a claim can stand for others: 1 for a short, whole and impersonal sentence.

    Each way in which it falls short of that halves it.
    """
    words = _words(_HEDGE.sub("", text))
    faults = [
        not _WHOLE_SENTENCE.fullmatch(text),
        not _AUXILIARY.search(text),
        not _PERSONAL.isdisjoint(words),
        not _PRONOUNS.isdisjoint(words[:1]),
        len(words) > SHORT_CLAIM,
        len(words) > 2 * SHORT_CLAIM,
    ]
    return 0.5 ** sum(faults)


def subject_words(text: str) -> list[str]:
    """Its words that are not general ones, in lower case."""
    return list(filter(_names_subject, _words(text)))


def _names_subject(word: str) -> bool:
    return word not in GENERAL_WORDS and len(word) > 1 and not word.isdigit()


def _words(text: str) -> list[str]:
    """In lower case, with "it's" as "it" and "won't" as "not"."""
    words = phrase_of(_HANDLE.sub("", plain_words(text)))
    return ["not" if word.endswith("n't") else word.partition("'")[0] for word in words]
