"""What can be counted in a comment: its size, its form, and the words it shares with its parent.

The choice follows Tan et al. (2016), who found these to mark persuasive replies.
"""

import math
import re
from collections import Counter

from debategraph.text.sentences import LINK, WORD
from debategraph.text.turns import Turn

_PATTERNS = {
    "paragraphs": r"\S[^\S\n]*+(?:\n[^\S\n]*+\n|\s*+\Z)",
    "links": LINK.pattern,
    "list_items": r"(?m)^[^\S\n]*(?:[*+-]|\d+[.)]) ",
    "emphases": r"\*\w[^*\n]*\*",
    "questions": r"\?+",
    "exclamations": r"!+",
    "commas": r"[,;:]",
    "numbers": r"\d+",
}
_WORDS = {
    "i": "i me my mine",
    "we": "we us our",
    "you": "you your yours",
    "definite_articles": "the",
    "indefinite_articles": "a an",
    "hedges": "could might may maybe perhaps probably seem seems likely often usually",
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_EXAMPLES = re.compile(r"\b(?:for example|for instance|e\.g|such as)\b")
_SIZES = ["words", "distinct_content_words", "distinct_stop_words", "sentences", "quotes"]
_OVERLAPS = [
    f"{kind}_{share}" for kind in ("content", "stop") for share in ("own", "parent", "both")
]
COUNT_NAMES = (
    "characters",
    *_PATTERNS,
    *_WORDS,
    "examples",
    *_SIZES,
    *_OVERLAPS,
    "orphan",
    "blank",
)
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
    # Slow to import, and only a build needs it.
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    text = turn.comment.text.lower()
    words = WORD.findall(text)
    content, stop = set(words) - ENGLISH_STOP_WORDS, set(words) & ENGLISH_STOP_WORDS
    kinds = Counter(map(_KIND_OF_WORD.get, re.findall(r"\w+", text)))
    counts = [sum(map(len, text.split()))]
    counts += [len(re.findall(pattern, text)) for pattern in _PATTERNS.values()]
    counts += [*(kinds[kind] for kind in _WORDS), len(_EXAMPLES.findall(text))]
    counts += [len(words), len(content), len(stop), len(turn.sentences), len(turn.quotes)]

    parent_words = turn.parent.vocabulary if turn.parent else set()
    shares = _overlap(content, parent_words - ENGLISH_STOP_WORDS)
    shares += _overlap(stop, parent_words & ENGLISH_STOP_WORDS)
    return [*map(math.log1p, counts), *shares, float(turn.comment.orphan), float(not words)]


def _overlap(reply: set[str], parent: set[str]) -> list[float]:
    """The shared words as a share of the reply's, of the parent's, and of both together."""
    shared = len(reply & parent)
    sizes = len(reply), len(parent), len(reply) + len(parent) - shared
    return [shared / max(size, 1) for size in sizes]
