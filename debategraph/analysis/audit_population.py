"""The replies that an audit is about, and the draw of those to label."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from debategraph.analysis import sampling
from debategraph.analysis.audit_groups import Grouping
from debategraph.analysis.audit_sheets import Item
from debategraph.analysis.replies import replies, title
from debategraph.analysis.tables import each_thread
from debategraph.data.finder import Node, NodeFinder
from debategraph.data.store import GraphStore
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scores import Array
from debategraph.labels.files import Label
from debategraph.seen import NothingToScoreError, ThreadFingerprints
from debategraph.stances import reasons_for_no_stance
from debategraph.threads import STANCES

MOST_OVERDUE = 1000  # a top-up takes so many of them, even if fewer rows were asked for
_WITHOUT_TWO_TEXTS = ("no_text", "parent_unknown", "parent_has_no_text")


class Population:
    """The replies that have a stance, and whose label the miner did not learn.

    The other replies of a thread that it learned from stay, since the audit is of this very corpus.

    Attributes:
        rows: each reply's row in the arrays.
        threads, stances, probabilities: its thread's number, and the model's answer.
        keys: its random number, which depends on its ids and the ``seed`` alone.
        seen: the replies that are left out since the miner learned their label.
        answering: how many replies have a text and answer one, with a stance or without.
    """

    def __init__(self, graphs: GraphStore, seed: int, groupings: Iterable[str | None]) -> None:
        self.graphs = graphs
        self.record = graphs.miner_record()
        self.rows: dict[Node, int] = {}
        self.seen = set[Node]()
        self.answering = 0
        self._titles: list[str] = []
        self._groupings = {by: Grouping(by) for by in groupings if by}
        self._places: list[tuple[int, int]] = []  # of each reply and its parent in their thread
        threads, keys, stances, probabilities = [], [], [], []
        for number, (_, thread) in enumerate(each_thread(graphs, "Reading replies")):
            learned = self.record.learned(ThreadFingerprints(thread))
            no_stance = reasons_for_no_stance(thread)
            self._titles.append(title(thread))
            self.answering += len(thread.comments) - 1
            self.answering -= sum(reason in _WITHOUT_TWO_TEXTS for reason in no_stance.values())
            for reply in replies(thread, no_stance):
                if learned[reply.index]:
                    self.seen.add((thread.id, reply.index))
                    continue
                comment = thread.comments[reply.index]
                self.rows[thread.id, reply.index] = len(self.rows)
                self._places.append((reply.index, reply.parent))
                threads.append(number)
                keys.append(_random_key(f"{seed}:{thread.id}:{comment.id}"))
                stances.append(STANCES.index(reply.stance))
                probabilities.append(reply.probabilities)
                for grouping in self._groupings.values():
                    grouping.add(thread, comment)
        if self.seen and not self.rows:
            raise NothingToScoreError(
                "nothing to audit: the miner was trained or tuned on every reply in the graphs"
            )
        if not self.rows:
            raise DebateGraphError("nothing to audit: the graphs hold no reply to a text")
        self.threads, self.keys = np.array(threads), np.array(keys)
        self.stances, self.probabilities = np.array(stances), np.array(probabilities)

    def __len__(self) -> int:
        return len(self.rows)

    def groups(self, by: str | None) -> tuple[list[str], Array]:
        """The groups' names, and each reply's number among them. Without ``by`` there is one."""
        return self._groupings[by].groups() if by else (["all"], np.zeros(len(self), int))

    def mask(self, nodes: Iterable[Node]) -> Array:
        """True for the replies that are among ``nodes``."""
        mask = np.zeros(len(self), bool)
        mask[[self.rows[node] for node in nodes if node in self.rows]] = True
        return mask

    def find(self, rows: Sequence[Label]) -> Iterator[Node]:
        """The nodes of those rows of a sheet that are in the graphs."""
        find = NodeFinder(self.graphs, "comment", [row.id for row in rows])
        for row in rows:
            with suppress(DebateGraphError):
                yield find(row.id, row.place, row.thread)

    def notes(self) -> list[str]:
        notes = self.record.notes(len(self.seen), len(self) + len(self.seen), "replies", "miner")
        if self.seen:
            notes[0] += f"; the accuracy and the shares cover the other {len(self):,}"
        return notes

    def draw(self, size: int, strata: Array, drawn: Array) -> tuple[list[Item], int]:
        """The next replies to label, and how many are overdue: they came after the earlier draw.

        Any first rows of a draw are a stratified sample too.
        """
        overdue = int(sampling.overdue(self.keys, strata, drawn).sum())
        size = max(size, min(overdue, MOST_OVERDUE))
        return self.items(sampling.draw_order(self.keys, strata, drawn)[:size]), overdue

    def items(self, rows: Array) -> list[Item]:
        """The replies in these rows, with their texts."""
        items = {}
        thread_ids = self.graphs.thread_ids
        for thread in np.unique(self.threads[rows]):
            text = self.graphs.text(thread)
            for row in rows[self.threads[rows] == thread]:
                reply, parent = self._places[row]
                items[row] = Item(
                    thread_id=thread_ids[thread],
                    id=text["comment/id"][reply],
                    title=self._titles[thread],
                    parent=text["comment/text"][parent],
                    reply=text["comment/text"][reply],
                )
        return [items[row] for row in rows]


def _random_key(name: str) -> float:
    """A number between 0 and 1 that depends on the name alone."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8]) / 2**64
