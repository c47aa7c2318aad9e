"""Tell which comments are in a language that a miner has not learned."""

from collections import Counter
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from debategraph.text.sentences import plain_words
from debategraph.threads import Thread

ENGLISH = ("en",)
SAMPLE_CHARACTERS = 200
# Probabilities among 140 languages. A text with no evidence at all gives each about 0.007.
LIKELY, SURE, UNLIKELY, RULED_OUT = 0.1, 0.7, 0.01, 0.001
LEAST_SHARE = 0.1


def mark_unreadable(thread: Thread, languages: Collection[str]) -> None:
    """Set each comment's ``unreadable``: whether it is in none of these languages (ISO 639 codes).

    A comment that is too short to tell, such as "lol", is taken to be in its parent's language.
    """
    for comment, parent in zip(thread.comments, thread.parents(), strict=True):
        probabilities = _probabilities(comment.text)
        known = sum(probabilities.get(language, 0) for language in languages)
        best = max(probabilities.values())
        if known >= max(best, LIKELY):
            comment.unreadable = False
        elif known < RULED_OUT or (known < UNLIKELY and best >= SURE):
            comment.unreadable = True
        else:
            comment.unreadable = parent >= 0 and thread.comments[parent].unreadable


def languages_of(texts: Iterable[str]) -> set[str]:
    """The languages that a tenth or more of these texts are in, of those that can be told."""
    counts = Counter(
        language
        for text in texts
        for language, probability in _probabilities(text).items()
        if probability >= SURE
    )
    return {name for name, count in counts.items() if count >= LEAST_SHARE * counts.total()}


def unpack_in_background() -> None:
    """Get the identifier ready on another core. It takes most of a second, largely without the GIL."""
    ThreadPoolExecutor(1).submit(_identifier)


def _probabilities(text: str) -> dict[str, float]:
    return dict(_identifier().rank(plain_words(text)[:SAMPLE_CHARACTERS]))


@cache
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages([name for name in identifier.labels if name != "zxx"])  # "no language"
    # That leaves its table in columns of float16, from which it gathers rows at half the speed.
    identifier.nb_ptc = np.ascontiguousarray(identifier.nb_ptc, np.float32)
    return identifier
