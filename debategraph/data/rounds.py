"""A thread as a sequence of turns in time: who speaks, whom they address, and how."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.authors import reply_stances
from debategraph.data.schema import answers_parent, comment_parents, node_values
from debategraph.stances import is_bot
from debategraph.text.quotations import quoted_sources
from debategraph.threads import Comment

# What is known of an exchange besides the stance of its turn, in the order of the columns.
EXCHANGE_FEATURES = (
    *("is_parent", "is_post", "is_quoted"),  # how the other is addressed
    *("addressees", "earlier_exchanges", "length"),  # as logarithms
)
USUAL_LENGTH = 400  # characters


@dataclass
class Rounds:
    """The turns of a graph or a batch, by thread and then by time. None depends on a later one.

    Attributes:
        comment: ``[turns]``, the node of each turn.
        speaker: ``[turns]``, participants numbered as they first speak. A comment with no known
            author has a number of its own.
        seat: ``[turns]``, the same number, counted from 0 in each thread.
        addressed: ``[2, exchanges]``, a turn and a participant whom it answers or quotes.
        stance: ``[exchanges, 3]``, the turn's probabilities of disagree, neutral and agree.
        features: ``[exchanges, len(EXCHANGE_FEATURES)]``.
    """

    comment: Tensor
    speaker: Tensor
    seat: Tensor
    addressed: Tensor
    stance: Tensor
    features: Tensor

    @classmethod
    def of(cls, data: HeteroData) -> "Rounds":
        node = data["comment"]
        authors, texts = (node_values(data, "comment", name) for name in ("author", "text"))
        parents, answers = comment_parents(data).tolist(), answers_parent(data).tolist()
        depths = node.depth.tolist()
        bots = [is_bot(Comment("", author=a, text=t)) for a, t in zip(authors, texts, strict=True)]
        comments, seats, addressed, rows = list[int](), list[int](), [], []
        speaker: dict[int, int] = {}
        met = Counter[frozenset[int]]()
        first_speaker = 0
        for order in _threads_in_time(data):
            numbers: dict[str | int, int] = {}
            quotations = quoted_sources([texts[i] for i in order])
            for i, quoted in zip(order, quotations, strict=True):
                seats.append(numbers.setdefault(authors[i] or i, len(numbers)))
                speaker[i] = first_speaker + seats[-1]
                has_parent = answers[i] and parents[i] in speaker and not bots[parents[i]]
                parent = speaker[parents[i]] if has_parent else speaker[i]
                sources = {speaker[order[k]] for k in quoted if not bots[order[k]]}
                others = [] if bots[i] else sorted((sources | {parent}) - {speaker[i]})
                for other in others:
                    pair = frozenset((speaker[i], other))
                    is_post = other == parent and depths[parents[i]] == 0
                    sizes = len(others), 1 + met[pair], (1 + len(texts[i])) / USUAL_LENGTH
                    addressed.append((len(comments), other))
                    rows.append([other == parent, is_post, other in sources, *map(math.log, sizes)])
                    met[pair] += 1
                comments.append(i)
            first_speaker += len(numbers)

        integers = node.depth.new_tensor
        comment, exchanges = integers(comments), integers(addressed).reshape(-1, 2).T
        return cls(
            comment,
            integers(list(speaker.values())),
            integers(seats),
            exchanges,
            reply_stances(data)[comment[exchanges[0]]],
            node.x.new_tensor(rows).reshape(-1, len(EXCHANGE_FEATURES)),
        )


def time_order(times: np.ndarray) -> np.ndarray:
    """The positions of a thread's comments by time. Those with none come last, in the thread's order."""
    return np.argsort(times, kind="stable")


def _threads_in_time(data: HeteroData) -> Iterator[list[int]]:
    node = data["comment"]
    times = node.created_utc.cpu().numpy()
    for start, end in pairwise(node.get("ptr", torch.tensor([0, len(times)])).tolist()):
        yield (start + time_order(times[start:end])).tolist()
