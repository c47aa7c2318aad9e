"""A thread as a sequence of turns in time: who speaks, whom they address, and how."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.authors import reply_stances
from debategraph.data.schema import answers_parent, comment_parents, node_values
from debategraph.stances import is_bot
from debategraph.text.quotations import quoted_sources
from debategraph.threads import Comment, time_order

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
        threads = list(_threads_in_time(data))
        speakers, seats = _speakers_and_seats(threads, node_values(data, "comment", "author"))
        pairs, features = _exchanges(data, threads, speakers)
        as_integers = node.depth.new_tensor
        comment = as_integers(list(chain.from_iterable(threads)))
        addressed = as_integers(pairs).reshape(-1, 2).T
        return cls(
            comment=comment,
            speaker=as_integers(speakers),
            seat=as_integers(seats),
            addressed=addressed,
            stance=reply_stances(data)[comment[addressed[0]]],
            features=node.x.new_tensor(features).reshape(-1, len(EXCHANGE_FEATURES)),
        )


def _threads_in_time(data: HeteroData) -> Iterator[list[int]]:
    """For each thread, its comments' nodes in the order in which they were posted."""
    node = data["comment"]
    times, parents = node.created_utc.tolist(), comment_parents(data)
    for start, end in pairwise(node.get("ptr", torch.tensor([0, len(times)])).tolist()):
        order = time_order(times[start:end], (parents[start:end] - start).clamp(min=-1).tolist())
        yield [start + position for position in order]


def _speakers_and_seats(
    threads: list[list[int]], authors: list[str]
) -> tuple[list[int], list[int]]:
    """For each turn, its author's number among all the threads, and within its own thread."""
    speakers, seats = [], []
    first_speaker = 0
    for thread in threads:
        seat_of: dict[str | int, int] = {}
        for comment in thread:
            seat = seat_of.setdefault(authors[comment] or comment, len(seat_of))
            seats.append(seat)
            speakers.append(first_speaker + seat)
        first_speaker += len(seat_of)
    return speakers, seats


def _exchanges(
    data: HeteroData, threads: list[list[int]], speakers: list[int]
) -> tuple[list[tuple[int, int]], list[list[float]]]:
    """Each pair of a turn and someone whom it answers or quotes, and its ``EXCHANGE_FEATURES``.

    Nobody addresses themselves, and bots neither address nor are addressed.
    """
    authors, texts = node_values(data, "comment", "author"), node_values(data, "comment", "text")
    parents, answers = comment_parents(data).tolist(), answers_parent(data).tolist()
    depths = data["comment"].depth.tolist()
    comments = chain.from_iterable(threads)
    quotations = chain.from_iterable(_quoted_comments(thread, texts) for thread in threads)
    speaker_of: dict[int, int] = {}  # of the comments so far that can be addressed
    met = Counter[frozenset[int]]()
    pairs, features = [], []
    for turn, (comment, quoted) in enumerate(zip(comments, quotations, strict=True)):
        if is_bot(Comment("", author=authors[comment], text=texts[comment])):
            continue
        speaker = speaker_of[comment] = speakers[turn]
        parent = parents[comment]
        answered = {speaker_of[parent]} if answers[comment] and parent in speaker_of else set()
        cited = {speaker_of[source] for source in quoted if source in speaker_of}
        addressees = sorted((answered | cited) - {speaker})
        for addressee in addressees:
            couple = frozenset((speaker, addressee))
            met[couple] += 1
            is_parent = addressee in answered
            flags = is_parent, is_parent and depths[parent] == 0, addressee in cited
            sizes = len(addressees), met[couple], (1 + len(texts[comment])) / USUAL_LENGTH
            pairs.append((turn, addressee))
            features.append([*flags, *map(math.log, sizes)])
    return pairs, features


def _quoted_comments(thread: list[int], texts: list[str]) -> Iterator[list[int]]:
    """For each of a thread's comments, the nodes of the earlier ones that it quotes."""
    for positions in quoted_sources([texts[comment] for comment in thread]):
        yield [thread[position] for position in positions]
