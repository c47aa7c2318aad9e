"""What can be counted in a comment: its size, its form, and the words it shares with its parent.

The choice follows Tan et al. (2016), who found these to mark persuasive replies.
"""

import math
import re
from functools import cache
from importlib.metadata import distribution
from runpy import run_path

from debategraph.text.sentences import LINK, WORD
from debategraph.text.turns import Turn

_PATTERNS = {
    "characters": r"\S",
    "paragraphs": r"\S[^\S\n]*+(?:\n[^\S\n]*+\n|\s*+\Z)",
    "links": LINK.pattern,
    "list_items": r"(?m)^[^\S\n]*(?:[*+-]|\d+[.)]) ",
    "emphases": r"\*\w[^*\n]*\*",
    "questions": r"\?+",
    "exclamations": r"!+",
    "commas": r"[,;:]",
    "numbers": r"\d+",
    "i": r"\b(?:i|me|my|mine)\b",
    "we": r"\b(?:we|us|our)\b",
    "you": r"\b(?:you|your|yours)\b",
    "definite_articles": r"\bthe\b",
    "indefinite_articles": r"\ban?\b",
    "hedges": r"\b(?:could|might|may|maybe|perhaps|probably|seems?|likely|often|usually)\b",
    "examples": r"\b(?:for example|for instance|e\.g|such as)\b",
}
_SIZES = ["words", "distinct_content_words", "distinct_stop_words", "sentences", "quotes"]
_OVERLAPS = [
    f"{kind}_{share}" for kind in ("content", "stop") for share in ("own", "parent", "both")
]
COUNT_NAMES = (*_PATTERNS, *_SIZES, *_OVERLAPS, "orphan", "blank")
_HABITS = {
    "curly_quotes": r"[’“”]",
    "straight_quotes": r"\w'\w|\"",
    "no_apostrophe": r"\b(?:dont|im|ive|cant|thats|didnt|doesnt|isnt)\b",
    "small_i": r"\bi\b",
    "capital_i": r"\bI\b",
    "small_start": r"(?:\A|[.?!] |\n)[a-z]",
    "capital_start": r"\A[A-Z]",
    "open_end": r"\w\s*\Z",
    "two_spaces": r"[.?!]  \w",
    "one_space": r"[.?!] \w",
    "trailing_space": r"\S \n",
    "ellipsis": r"\.\.|…",
    "faces": r"[:;]-?[)(DP]|[\U0001f300-\U0001faff]",
    "laughter": r"(?i)\b(?:lol|haha|lmao)",
    "dashes": r" - |--|[–—]",
    "thanks": r"(?i)\bthank",
    "says_op": r"\bOP\b",
}
HABIT_NAMES = tuple(_HABITS)


def style_features(text: str) -> list[float]:
    """Whether the text shows each of the typing habits in ``HABIT_NAMES``."""
    return [float(bool(re.search(pattern, text))) for pattern in _HABITS.values()]


def count_features(turn: Turn) -> list[float]:
    """The values of ``COUNT_NAMES``: counts as ``log(1 + n)``, and shares as they are."""
    text, stop_words = turn.comment.text.lower(), _stop_words()
    words = WORD.findall(text)
    content, stop = set(words) - stop_words, set(words) & stop_words
    counts = [len(re.findall(pattern, text)) for pattern in _PATTERNS.values()]
    counts += [len(words), len(content), len(stop), len(turn.sentences), len(turn.quotes)]

    parent_words = turn.parent.vocabulary if turn.parent else set()
    shares = _overlap(content, parent_words - stop_words)
    shares += _overlap(stop, parent_words & stop_words)
    return [*map(math.log1p, counts), *shares, float(turn.comment.orphan), float(not words)]


@cache
def _stop_words() -> frozenset[str]:
    """scikit-learn's, from their own file: importing the package takes a tenth of a small build."""
    path = distribution("scikit-learn").locate_file("sklearn/feature_extraction/_stop_words.py")
    return run_path(str(path))["ENGLISH_STOP_WORDS"]


def _overlap(reply: set[str], parent: set[str]) -> list[float]:
    """The shared words as a share of the reply's, of the parent's, and of both together."""
    shared = len(reply & parent)
    sizes = len(reply), len(parent), len(reply) + len(parent) - shared
    return [shared / max(size, 1) for size in sizes]
