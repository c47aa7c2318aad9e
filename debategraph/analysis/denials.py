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
    """For each pair of texts, whether the direction model finds the first to be against the second."""
    asked = [(a, b) for a, b in pairs if phrase_of(a) != phrase_of(b)]
    if not asked:  # and so the model need not be loaded
        return np.zeros(len(pairs), bool)
    model = direction_model()
    with progress("Telling claims from denials", len(asked)) as advance:
        against = model(asked, advance).probabilities[:, DIRECTIONS.index("con")]
    denied = set(compress(asked, against >= LEAST_CON))
    return np.array([pair in denied for pair in pairs], bool)
