"""Tell a statement from a question or the mere name of a subject, by its form."""

import re

from debategraph.text.sentences import WORD

LEAST_WORDS = 3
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
