"""Is a comment about a proposition's subject? By its own words, or as part of a debate on it.

A cosine alone cannot say: "Gambling should be legalized" is near to much that is written about
marijuana. So it also counts whether the thread uses the proposition's key words, and whether the
direction model finds a side. Nothing that was posted after a comment counts.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from debategraph.analysis.assertions import subject_words
from debategraph.evaluation.scores import Array
from debategraph.text.sentences import WORD
from debategraph.threads import Thread, posting_order

USUAL_SHARE = 0.25  # a key word that so many of a thread's comments use is fully in use there
# An ADU's cosine to a key word, from which it counts as using the word in part, and in full.
SYNONYM = (0.4, 0.55)
LONG_STEM = 5  # letters; a shorter one starts other words too, as "bus" does "business"
_ENDING = "(?:ies|ing|ed|es|s|e|y)"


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


class Subject:
    """A proposition's vector and key words. ``encode`` gives a text its unit ``meaning`` vector."""

    def __init__(self, proposition: str, encode: Callable[[str], Array]) -> None:
        self.vector = encode(proposition)
        words = list(dict.fromkeys(subject_words(proposition) or WORD.findall(proposition)))
        self._patterns = [_any_form(word) for word in words]
        self._words = np.stack([encode(word) for word in words])
        self._without = np.stack([encode(word.sub("", proposition)) for word in self._patterns])
        # A word matters as much as the proposition's meaning changes without it.
        change = np.maximum(1 - self._without @ self.vector, 0.01) ** 2
        self._weights = change / change.sum()

    def relevance(self, thread: Thread, meanings: list[Array]) -> dict[int, Relevance]:
        """By each comment's position. ``meanings`` are those of its ADUs, ``[ADUs, dim]``."""
        post = thread.comments[0]
        in_title = self._spelt(post.text[: post.title_length])
        named_by_post = float(self._used(post.text, meanings[0]) @ self._weights)
        uses, summed_nearest, result = np.zeros(len(self._words)), 0.0, {}
        for count, i in enumerate(posting_order(thread), start=1):
            cosines = meanings[i] @ self.vector
            nearest, mean = float(cosines.max()), float(cosines.mean())
            used = self._used(thread.comments[i].text, meanings[i])
            named = float(used @ self._weights)
            uses += used
            summed_nearest += nearest
            in_use = np.maximum(in_title, np.minimum(1, uses / count / USUAL_SHARE))
            # "Guns should be banned" is far nearer to "Glue guns should be banned" without "glue".
            gains = (meanings[i] @ self._without.T).max(0) - nearest
            broader = max(0.0, float((gains * (1 - np.maximum(in_use, used))).max()) - 0.05)
            # Squared, since "death" without "penalty" is far less than half of the subject.
            words = 3.3 * float(in_use @ self._weights) ** 2 + 3.1 * named_by_post**2
            debate = words + 6.5 * summed_nearest / count - 4.8
            if i == 0:
                result[i] = Relevance(9.6 * mean + 1.8 * named - 20 * broader - 6.3, thread=debate)
            else:
                alone = 9.6 * nearest + 4 * named - 20 * broader - 12.5
                result[i] = Relevance(alone, debate + 4.8 * mean - 10 * broader - 2.4, debate)
        return result

    def _used(self, text: str, meanings: Array) -> Array:
        """From 0 to 1 for each key word: whether a comment has it, or says the same in others."""
        meant = np.interp((meanings @ self._words.T).max(0), SYNONYM, (0, 1))
        return np.maximum(self._spelt(text), meant)

    def _spelt(self, text: str) -> Array:
        return np.array([bool(pattern.search(text)) for pattern in self._patterns])


def _any_form(word: str) -> re.Pattern[str]:
    """Finds "gun" for "guns", and "legalization" for "legalized"."""
    stem = re.sub(f"(?<=...){_ENDING}$", "", word)
    ending = r"\w*" if len(stem) >= LONG_STEM else f"{_ENDING}?"
    return re.compile(rf"\b{re.escape(stem)}{ending}\b", re.IGNORECASE)
