"""Is a comment about a proposition's subject? By its own words, or as part of a debate on it.

A cosine alone cannot say: "Gambling should be legalized" is near to much that is written about
marijuana. So it also counts whether the thread uses the proposition's key words, and whether the
direction model finds a side. Nothing that was posted after a comment counts.
"""

import math
import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from debategraph.scores import Array
from debategraph.studies.assertions import subject_words
from debategraph.threads import Thread, posting_order

USUAL_SHARE = 0.25  # a term that so many of a thread's comments use is fully in use there
# An ADU's cosine to a term, from which it counts as using the term in part, and in full.
SYNONYM = (0.45, 0.6)
LONG_STEM = 5  # letters; a shorter one starts other words too, as "bus" does "business"
_ENDING = "(?:ies|ing|ed|es|s|e|y)"
Encoder = Callable[[str], Array]


class Relevance(NamedTuple):
    """The log odds that a comment is on the subject, before the direction model has read it.

    The weights began as those of logistic regressions, and were then adjusted on the tuning threads
    of ``benchmarks.positions``.

    Attributes:
        alone: by its own words.
        in_thread: as a reply in its thread.
        thread: that the thread so far is a debate on the subject.
    """

    alone: float = -math.inf
    in_thread: float = -math.inf
    thread: float = -math.inf

    def given(self, p_neither: float) -> float:
        """The log odds once the model has read it. They are highest for ``p_neither`` 0."""
        takes_a_side = math.log((1.01 - p_neither) / (p_neither + 0.01))
        return max(self.alone + 0.9 * takes_a_side, self.in_thread + 0.3 * takes_a_side)


class Term:
    """Key words that stand together in a proposition, as "death penalty" does, or one alone."""

    def __init__(self, words: list[str], encode: Encoder) -> None:
        self._patterns = [_any_form(word) for word in words]
        self._vectors = np.stack([encode(text) for text in (" ".join(words), *words)])

    def spelt_in(self, text: str) -> bool:
        return all(pattern.search(text) for pattern in self._patterns)

    def used_in(self, text: str, meanings: Array) -> float:
        """From 0 to 1: whether a comment has it, or has an ADU that says it in other words.

        That ADU must be as near to the whole term as to any part, since deaths are no death penalty.
        """
        cosines = meanings @ self._vectors.T
        whole = cosines[cosines[:, 0] >= cosines.max(1) - 1e-6, 0].max(initial=0)
        return max(float(self.spelt_in(text)), float(np.interp(whole, SYNONYM, (0, 1))))


class Subject:
    """A proposition's vector and its terms. ``encode`` gives a text its unit ``meaning`` vector."""

    def __init__(self, proposition: str, encode: Encoder) -> None:
        tokens = proposition.split()
        is_key = [bool(subject_words(token)) for token in tokens]
        runs = [list(run) for key, run in groupby(range(len(tokens)), is_key.__getitem__) if key]
        runs = runs or [[0]]  # "People are good" has only general words

        def without(places: list[int]) -> Array:
            return encode(
                " ".join(token for i, token in enumerate(tokens) if i not in places) or "."
            )

        self.vector = encode(proposition)
        phrases = [" ".join(tokens[i] for i in run).lower() for run in runs]
        self._terms = [Term(subject_words(text) or [text], encode) for text in phrases]
        # A term matters as much as the proposition's meaning changes without it.
        change = np.maximum([1 - without(run) @ self.vector for run in runs], 0.01) ** 2
        self._weights = change / change.sum()
        # For each key word: the proposition without it, its term, and whether it qualifies the next.
        self._broader = np.stack([without([i]) for run in runs for i in run])
        self._term_of = [n for n, run in enumerate(runs) for _ in run]
        self._qualifies = np.array([i != run[-1] for run in runs for i in run])

    def relevance(self, thread: Thread, meanings: list[Array]) -> dict[int, Relevance]:
        """By each comment's position. ``meanings`` are those of its ADUs, ``[ADUs, dim]``."""
        post = thread.comments[0]
        in_title = [term.spelt_in(post.text[: post.title_length]) for term in self._terms]
        named_by_post = float(self._used(post.text, meanings[0]) @ self._weights)
        uses, summed_gains = np.zeros(len(self._terms)), np.zeros(len(self._broader))
        summed_nearest, result = 0.0, {}
        for count, i in enumerate(posting_order(thread), start=1):
            cosines = meanings[i] @ self.vector
            nearest, mean = float(cosines.max()), float(cosines.mean())
            used = self._used(thread.comments[i].text, meanings[i])
            gains = (meanings[i] @ self._broader.T).max(0) - nearest
            uses += used
            summed_nearest += nearest
            summed_gains += gains
            in_use = np.maximum(in_title, np.minimum(1, uses / count / USUAL_SHARE))
            unused = 1 - np.maximum(in_use, used)[self._term_of]
            # A debate on guns is nearer to "Glue guns should be banned" once "glue" is left out.
            too_narrow = summed_gains * unused > 0.07 * summed_nearest + 0.03
            if (too_narrow & self._qualifies).any():
                result[i] = Relevance()
                continue
            named = float(used @ self._weights)
            misfit = max(0.0, float((gains * unused).max()) - 0.05)
            # Squared, since half of the terms are far less than half of the subject.
            terms = 3.3 * float(in_use @ self._weights) ** 2 + 3.1 * named_by_post**2
            debate = terms + 6.5 * summed_nearest / count - 4.8
            if i == 0:
                # One sentence may leave its subject unsaid. A long post on it hardly does.
                unsaid = 1.5 * math.log(len(cosines)) * (1 - named)
                alone = 9.6 * mean + 1.8 * named - unsaid - 20 * misfit - 5.7
                result[i] = Relevance(alone, thread=debate)
            else:
                alone = 9.6 * nearest + 4 * named - 20 * misfit - 12.5
                result[i] = Relevance(alone, debate + 4.8 * mean - 10 * misfit - 2.4, debate)
        return result

    def _used(self, text: str, meanings: Array) -> Array:
        return np.array([term.used_in(text, meanings) for term in self._terms])


def _any_form(word: str) -> re.Pattern[str]:
    """Finds "gun" for "guns", and "legalization" for "legalized"."""
    stem = re.sub(f"(?<=...){_ENDING}$", "", word)
    ending = r"\w*" if len(stem) >= LONG_STEM else f"{_ENDING}?"
    return re.compile(rf"\b{re.escape(stem)}{ending}\b", re.IGNORECASE)
