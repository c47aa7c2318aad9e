"""Tell a claim with content from a question, the mere name of a subject, or a retort, by its words."""

import re

from debategraph.analysis.general_words import GENERAL_WORDS
from debategraph.text.quotations import phrase_of
from debategraph.text.sentences import WORD, plain_words

LEAST_WORDS = 3
# Words that name a subject, for a claim to have content; chosen on claims from five communities.
NEEDED_AFTER_PRONOUN = 4
NEEDED_IN_ADVICE = 2
NEEDED_IN_ADDRESS = 5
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
_ADVISES = re.compile(r"\byou (?:should|must|ought|need to|have to)\b", re.IGNORECASE)
_PRONOUNS = {"it", "its", "this", "that", "thats", "these", "those", "they", "he", "she", "i", "im"}
_HEDGE = re.compile(
    r"\bI (?:do |don['’]t |do not )?(?:think|believe|say|mean|guess|feel)(?: that)?\b", re.IGNORECASE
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

    That takes words which are not general ones. One is enough in a plain statement such as
    "Evolution is a fact". It takes more if a pronoun comes before them, or if the text speaks to
    its reader: "That is a myth" and "You are a bigot" are about the exchange.
    """
    if is_question(text):
        return False
    text = _HEDGE.sub("", plain_words(text))
    words = _words(text)
    naming = [i for i, word in enumerate(words) if _names_subject(word)]
    if not naming:
        return False
    if _ADDRESSES.search(text):
        needed = NEEDED_IN_ADVICE if _ADVISES.search(text) else NEEDED_IN_ADDRESS
    elif _PRONOUNS.intersection(words[: naming[0]]):
        needed = NEEDED_AFTER_PRONOUN
    else:
        needed = 1 if _AUXILIARY.search(text) else 2
    return len(naming) >= needed


def subject_words(text: str) -> list[str]:
    """Its words that are not general ones, in lower case."""
    return list(filter(_names_subject, _words(plain_words(text))))


def _names_subject(word: str) -> bool:
    return word not in GENERAL_WORDS and len(word) > 1 and not word.isdigit()


def _words(text: str) -> list[str]:
    """In lower case, with "it's" as "it" and "won't" as "not"."""
    return ["not" if word.endswith("n't") else word.partition("'")[0] for word in phrase_of(text)]
