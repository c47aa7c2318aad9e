"""The claims that are nearest in meaning to a text."""

import numpy as np
import pyarrow as pa

from debategraph.data.store import Graphs, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.scores import Array
from debategraph.studies.assertions import is_subject
from debategraph.studies.claims.passages import QueryEncoder, claims_and_answers, contradict

SAME_SUBJECT = 0.35  # below this cosine, an inference model takes a change of subject for a denial
MOST_CHECKED = 30  # claims, for each one that is wanted


class ClaimIndex:
    """The claims of some graphs, loaded once for many searches. They are kept in temporary files.

    Args:
        graphs: folders written by ``build``, or datasets. They must hold ``meaning`` vectors, as
            a default build does, and the miner that gave those must still be at hand.
        min_confidence: the least confidence of the attacks and supports that are listed. By
            default it is the one from which six in ten are right.

    Example:
        >>> index = dg.ClaimIndex("graphs")
        >>> index.search("buses", k=1)["thread_id"].to_pylist()
        ['demo1']
    """

    def __init__(self, *graphs: Graphs, min_confidence: float | None = None) -> None:
        store = open_graphs(*graphs)
        self._encode = QueryEncoder(store.features)
        self._claims, _ = claims_and_answers(store, min_confidence)

    def __len__(self) -> int:
        """The number of claims."""
        return len(self._claims.rows)

    def search(self, text: str, k: int = 10, denials: bool = False) -> pa.Table:
        """Find the claims with the highest cosine to a text, by exact search.

        Args:
            text: a claim, a question or a subject. The claims that deny a claim are left out.
            k: the most claims to return.
            denials: return only the claims that deny it instead.

        Returns:
            A row for each claim, the nearest first: its ``similarity``, ``text``, ``thread_id``,
            ``id``, ``comment_id`` and ``author``, its thread's ``title``, and the lists of the
            passages that answer it, ``attacks`` and ``supports``.
        """
        text = text.strip()
        _check(text, k, denials)
        cosines = self._claims.vectors @ self._encode(text)
        ranked = np.argsort(-cosines, kind="stable")
        # Only a statement can be denied, and only by the claims on its own subject.
        deniable = 0 if is_subject(text) else np.count_nonzero(cosines >= SAME_SUBJECT)
        checked = min(deniable, MOST_CHECKED * k)
        best = self._on_one_side(text, ranked[:checked], k, denials)
        if not denials and checked == deniable:  # the rest are too far from it to deny it
            best += ranked[checked : checked + k - len(best)].tolist()
        # Slices, since ``take`` would first join all the chunks of the table.
        rows = [self._claims.rows.slice(row, 1) for row in best]
        table = pa.concat_tables([self._claims.rows.slice(0, 0), *rows]).combine_chunks()
        return table.add_column(0, "similarity", pa.array(cosines[best]))

    def _on_one_side(self, text: str, candidates: Array, k: int, denials: bool) -> list[int]:
        """The first ``k`` of these rows that deny the text, or else that do not."""
        kept: list[int] = []
        for start in range(0, len(candidates), k):
            rows = candidates[start : start + k]
            denies = contradict([(claim, text) for claim in self._claims.texts(rows)])
            kept += rows[denies if denials else ~denies].tolist()
            if len(kept) >= k:
                break
        return kept[:k]


def search(
    *graphs: Graphs,
    text: str,
    k: int = 10,
    denials: bool = False,
    min_confidence: float | None = None,
) -> pa.Table:
    """Find the claims that are nearest to a text. For several searches, keep a :class:`ClaimIndex`.

    Args:
        graphs: folders written by ``build``, or datasets, with ``meaning`` vectors.
        text: a claim, a question or a subject. The claims that deny a claim are left out.
        k: the most claims to return.
        denials: return only the claims that deny it instead.
        min_confidence: the least confidence of the attacks and supports that are listed. By
            default it is the one from which six in ten are right.

    Returns:
        The table of :meth:`ClaimIndex.search`.

    Example:
        >>> dg.search("graphs", text="buses", k=3).column_names[:3]
        ['similarity', 'text', 'thread_id']
    """
    _check(text, k, denials)  # before the loading, which is slow
    return ClaimIndex(*graphs, min_confidence=min_confidence).search(text, k, denials)


def _check(text: str, k: int, denials: bool) -> None:
    if not text.strip():
        raise DebateGraphError("the text to search for is empty")
    if k < 1:
        raise DebateGraphError(f"k must be at least 1, not {k}")
    if denials and is_subject(text):
        raise DebateGraphError(f"{text!r} asserts nothing that could be denied; give a whole claim")
