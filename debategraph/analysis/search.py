"""The claims that are nearest in meaning to a text."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from debategraph.analysis.assertions import is_subject
from debategraph.analysis.denials import contradict
from debategraph.analysis.meanings import Meanings
from debategraph.analysis.passages import claims_and_answers
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.errors import DebateGraphError
from debategraph.evaluation.probes import Array

SAME_SUBJECT = 0.35  # below this cosine, an inference model takes a change of subject for a denial
MOST_READ = 30  # claims that are checked for each one that is wanted


class ClaimIndex:
    """The claims of some graphs, loaded once for many searches. They are kept in temporary files.

    Args:
        graphs: folders written by ``build``, or a dataset.
        min_confidence: of the relations that are listed; by default where six in ten are right.
    """

    def __init__(
        self, *graphs: str | Path | DebateDataset, min_confidence: float | None = None
    ) -> None:
        dataset = as_dataset(*graphs)
        self._meanings = Meanings(dataset.features, queries=True)
        self._claims, _ = claims_and_answers(dataset, self._meanings, min_confidence)

    def __len__(self) -> int:
        return len(self._claims.rows)

    def search(self, text: str, k: int = 10, denials: bool = False) -> pa.Table:
        """The claims with the highest cosine to a text, by exact search.

        Args:
            text: a claim, a question or a subject. Those that deny a claim are left out.
            k: the most claims to return.
            denials: return only those that deny it instead.

        Returns:
            The columns ``similarity``, ``text``, ``thread_id``, ``id``, ``comment_id``, ``author``,
            the thread's ``title``, and as lists the passages that ``attacks`` and ``supports`` come from.
        """
        _check(text := text.strip(), k, denials)
        cosines = self._claims.vectors @ self._meanings.of_text(text)
        ranked = np.argsort(-cosines, kind="stable")
        related = 0 if is_subject(text) else np.count_nonzero(cosines >= SAME_SUBJECT)
        best = self._on_one_side(text, ranked[: min(related, MOST_READ * k)], k, denials)
        if not denials and related <= MOST_READ * k:
            best += ranked[related : related + k - len(best)].tolist()
        # Slices, since ``take`` would first join all the chunks of the table.
        rows = [self._claims.rows.slice(row, 1) for row in best]
        found = pa.concat_tables([self._claims.rows.slice(0, 0), *rows]).combine_chunks()
        return found.add_column(0, "similarity", pa.array(cosines[best]))

    def _on_one_side(self, text: str, candidates: Array, k: int, denials: bool) -> list[int]:
        """The first ``k`` of these rows that deny the text, or else that do not."""
        found: list[int] = []
        for start in range(0, len(candidates), k):
            rows = candidates[start : start + k]
            claims = [self._claims.rows["text"][row].as_py() for row in rows.tolist()]
            found += rows[contradict([(claim, text) for claim in claims]) == denials].tolist()
            if len(found) >= k:
                break
        return found[:k]


def search(
    *graphs: str | Path | DebateDataset,
    text: str,
    k: int = 10,
    denials: bool = False,
    min_confidence: float | None = None,
) -> pa.Table:
    """One :meth:`ClaimIndex.search`, with the same arguments and result. For several, keep the index."""
    _check(text, k, denials)  # before the loading
    return ClaimIndex(*graphs, min_confidence=min_confidence).search(text, k, denials)


def _check(text: str, k: int, denials: bool) -> None:
    if not text.strip():
        raise DebateGraphError("the text to search for is empty")
    if k < 1:
        raise DebateGraphError(f"k must be at least 1, not {k}")
    if denials and is_subject(text):
        raise DebateGraphError(f"{text!r} asserts nothing that could be denied; give a whole claim")
