"""The claims that are nearest in meaning to a text."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from debategraph.analysis.meanings import Meanings
from debategraph.analysis.passages import claims_and_answers
from debategraph.errors import DebateGraphError
from debategraph.graph.dataset import DebateDataset, as_dataset


class ClaimIndex:
    """The claims of some graphs, loaded once for many searches. They are kept in temporary files."""

    def __init__(self, *graphs: str | Path | DebateDataset) -> None:
        dataset = as_dataset(*graphs)
        self._meanings = Meanings(dataset.features, queries=True)
        self._claims, _ = claims_and_answers(dataset, self._meanings)

    def __len__(self) -> int:
        return len(self._claims.rows)

    def search(self, text: str, k: int = 10) -> pa.Table:
        """The ``k`` claims with the highest cosine to ``text``, by exact search.

        The columns are ``similarity``, ``text``, ``thread_id``, ``id``, ``comment_id``, ``author``,
        the thread's ``title``, and as lists the passages that ``attacks`` and ``supports`` come from.
        """
        _check(text, k)
        cosines = self._claims.vectors @ self._meanings.of_text(text.strip())
        best = np.argsort(-cosines, kind="stable")[:k]
        rows = pa.concat_tables(self._claims.rows.slice(row, 1) for row in best).combine_chunks()
        return rows.add_column(0, "similarity", pa.array(cosines[best]))


def search(*graphs: str | Path | DebateDataset, text: str, k: int = 10) -> pa.Table:
    """One :meth:`ClaimIndex.search`. For several, keep the index."""
    _check(text, k)  # before the loading
    return ClaimIndex(*graphs).search(text, k)


def _check(text: str, k: int) -> None:
    if not text.strip():
        raise DebateGraphError("the text to search for is empty")
    if k < 1:
        raise DebateGraphError(f"k must be at least 1, not {k}")
