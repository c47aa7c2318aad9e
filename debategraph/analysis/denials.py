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


def _against(pairs: Sequence[tuple[str, str]], task: str) -> Array:
    with progress(task, len(pairs)) as advance:
        return direction_model()(pairs, advance).probabilities[:, DIRECTIONS.index("con")].numpy()
