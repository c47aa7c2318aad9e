"""A thread as a sequence of turns in time: who speaks, whom they address, and how."""

import math
from collections import Counter
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.authors import reply_stances
from debategraph.data.schema import answers_parent, comment_parents, node_values
from debategraph.nn.transfer import moved
from debategraph.stances import is_bot
from debategraph.text.quotations import quoted_sources
from debategraph.threads import Comment, time_order

# What is known of an exchange besides the stance of its turn, in the order of the columns.
EXCHANGE_FEATURES = (
    *("is_parent", "is_post", "is_quoted"),  # how the other is addressed
    *("addressees", "earlier_exchanges", "length"),  # as logarithms
)
USUAL_LENGTH = 400  # characters
KEPT_THREADS = 10_000  # in a cache, at about 50 bytes a comment
Cache = dict[bytes, tuple[Tensor, ...]]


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
    def of(cls, data: HeteroData, cache: Cache | None = None) -> "Rounds":
        """Work out the turns of a graph or a batch.

        Args:
            data: The graph or the batch.
            cache: A dict in which to keep each thread's turns for later calls. They are found by a
                digest of all that they depend on, so a thread that a transform changed is read anew.
        """
        node, cache = data["comment"], {} if cache is None else cache
        authors, texts = (node_values(data, "comment", name) for name in ("author", "text"))
        numbers = node.created_utc, comment_parents(data), node.depth, answers_parent(data)
        times, parents, depths, answers = (column.tolist() for column in numbers)
        parts, people = [], 0
        for start, end in pairwise(node.get("ptr", torch.tensor([0, len(times)])).tolist()):
            above = [max(parent - start, -1) for parent in parents[start:end]]
            order, own = time_order(times[start:end], above), slice(start, end)
            thread = _Thread(order, above, authors[own], texts[own], depths[own], answers[own])
            key = sha256(msgspec.msgpack.encode(thread)).digest()
            comment, seat, addressed, features = found = cache.get(key) or _turns(thread)
            if len(cache) < KEPT_THREADS:
                cache[key] = found
            offsets = torch.tensor([start, people])
            parts.append((comment + start, seat + people, seat, addressed + offsets, features))
            people += len(seat.unique())
        joined = [torch.cat(column) for column in zip(*parts, strict=True)]
        comment, speaker, seat, addressed, features = moved(joined, node.depth.device)
        stance = reply_stances(data)[comment[addressed[:, 0]]]
        return cls(comment, speaker, seat, addressed.T, stance, features.to(node.x.dtype))


class _Thread(NamedTuple):
    """Its comments in the order of time, and then a value for each comment as they are stored."""

    order: list[int]
    parents: list[int]
    authors: list[str]
    texts: list[str]
    depths: list[int]
    answers: list[bool]


def _turns(thread: _Thread) -> tuple[Tensor, ...]:
    """The comment and the seat of each turn; each pair of a turn and a seat that it answers or quotes,
    and its ``EXCHANGE_FEATURES``. Nobody addresses themselves, and bots neither address nor are addressed.
    """
    order, parents, authors, texts, depths, answers = thread
    seat_of: dict[str | int, int] = {}
    seats = [seat_of.setdefault(authors[comment] or comment, len(seat_of)) for comment in order]
    quotations = quoted_sources([texts[comment] for comment in order])
    speaker_of: dict[int, int] = {}  # of the comments so far that can be addressed
    met = Counter[frozenset[int]]()
    pairs, features = [], []
    for turn, (comment, quoted) in enumerate(zip(order, quotations, strict=True)):
        if is_bot(Comment("", author=authors[comment], text=texts[comment])):
            continue
        speaker = speaker_of[comment] = seats[turn]
        parent = parents[comment]
        answered = {speaker_of[parent]} if answers[comment] and parent in speaker_of else set()
        cited = {seats[source] for source in quoted if order[source] in speaker_of}
        addressees = sorted((answered | cited) - {speaker})
        for addressee in addressees:
            couple = frozenset((speaker, addressee))
            met[couple] += 1
            is_parent = addressee in answered
            flags = is_parent, is_parent and depths[parent] == 0, addressee in cited
            sizes = len(addressees), met[couple], (1 + len(texts[comment])) / USUAL_LENGTH
            pairs.append((turn, addressee))
            features.append([*flags, *map(math.log, sizes)])
    return (
        torch.tensor(order, dtype=torch.long),
        torch.tensor(seats, dtype=torch.long),
        torch.tensor(pairs, dtype=torch.long).reshape(-1, 2),
        torch.tensor(features, dtype=torch.float).reshape(-1, len(EXCHANGE_FEATURES)),
    )
