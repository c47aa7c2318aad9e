"""Tell a claim from its denial, which vectors of meaning put side by side."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from debategraph.evaluation.scores import Array
from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTIONS
from debategraph.progress import progress
from debategraph.text.quotations import phrase_of

LEAST_CON = 0.4  # chosen on the development set of Perspectrum (benchmarks.analysis)
# The best of many pairs needs more, since one of them may pass by chance. Chosen on forum threads.
CLEARLY_CON = 0.8


def contradict(pairs: Sequence[tuple[str, str]]) -> Array:
    """For each pair of texts, whether the direction model finds the two to be against each other.

    A denial holds both ways. So where the first may be against the second, the reverse is asked too.
    """
    asked = [(a, b) for a, b in pairs if phrase_of(a) != phrase_of(b)]
    if not asked:  # and so the model need not be loaded
        return np.zeros(len(pairs), bool)
    against = _against(asked, "Telling claims from denials")
    doubted = against >= LEAST_CON / 2
    reverse = _against([(b, a) for a, b in compress(asked, doubted)], "Checking the denials")
    against[doubted] = (against[doubted] + reverse) / 2
    denied = set(compress(asked, against >= LEAST_CON))
    return np.array([pair in denied for pair in pairs], bool)


def most_opposed(pairs: Sequence[tuple[str, str]]) -> int | None:
    """The position of the pair whose texts are most surely against each other, if any clearly are."""
    if not pairs:  # and so the model need not be loaded
        return None
    against = _against(pairs, "Comparing claims")
    likely = against >= CLEARLY_CON
    reverse = _against([(b, a) for a, b in compress(pairs, likely)], "Comparing claims")
    against[likely] = np.minimum(against[likely], reverse)
    return int(against.argmax()) if against.max() >= CLEARLY_CON else None


def _against(pairs: Sequence[tuple[str, str]], task: str) -> Array:
    with progress(task, len(pairs)) as advance:
        return direction_model()(pairs, advance).probabilities[:, DIRECTIONS.index("con")].numpy()
