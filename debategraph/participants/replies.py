"""A history as training examples: each reply, and the candidates among whom it chose its addressee."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from debategraph.participants.history import History

CANDIDATES, WINDOW = 8, 48  # the latest other speakers, among so many comments
PRIOR_REPLIES = 20  # how many mined replies of a community weigh as much as all communities' mean


@dataclass
class Replies:
    """The exchanges whose author had a choice of addressees, as tensors for the loss.

    Member 0 stands for everyone who writes in one thread only, and has no vector.

    Attributes:
        author, community, exchanges, threads: ``[members]``, who each is, and how much is known.
        pairs: The distinct pairs of a replier and a candidate, as a sparse ``[members, members]``.
        pair: ``[CANDIDATES, replies]``, positions in ``pairs``. The latest speaker comes first.
        candidate: The same shape, the candidates' members.
        recency: The same shape, the logit of each place; ``-inf`` where it is empty.
        target: ``[replies]``, the addressee's place.
        thread, sign, weight: ``[replies]``.
        mean_stance: Of all mined exchanges; None if there are none.
    """

    author: np.ndarray
    community: np.ndarray
    exchanges: np.ndarray
    threads: np.ndarray
    pairs: csr_array
    pair: Tensor
    candidate: Tensor
    recency: Tensor
    target: Tensor
    thread: Tensor
    sign: Tensor
    weight: Tensor
    mean_stance: float | None

    @classmethod
    def of(cls, history: History) -> "Replies":
        """Find each exchange's candidates."""
        previous, following = _own_neighbours(history)
        latest = _latest_speakers(history, following)
        is_addressee = (latest >= 0) & (history.author[latest] == history.addressee)
        used = is_addressee.any(0) & (latest[1] >= 0)
        latest, comment = latest[:, used], history.comment[used]
        target, thread = is_addressee[:, used].argmax(0), history.thread[comment]

        is_first = (previous < 0) & (history.author >= 0)  # an author's first comment of a thread
        member, author, community = _members(history, is_first)
        members, replier = len(author), member[comment]
        candidate = np.where(latest >= 0, member[latest], 0)
        addressee = candidate[target, np.arange(len(target))]
        pairs, pair = _distinct_pairs(replier, candidate, members)

        # One long duel is not many independent replies.
        people = len(history.authors)
        _, seat = np.unique(thread * people + history.author[comment], return_inverse=True)
        duels = seat * people + history.addressee[used]
        _, duel, length = np.unique(duels, return_inverse=True, return_counts=True)
        weight = torch.tensor(length[duel] ** -0.5, dtype=torch.float)
        sign, mean_stance = _signs(history)
        return cls(
            author=author,
            community=community,
            exchanges=np.bincount(np.concatenate([replier, addressee]), minlength=members),
            threads=np.bincount(member[is_first], minlength=members),
            pairs=pairs,
            pair=torch.from_numpy(pair),
            candidate=torch.from_numpy(candidate),
            recency=_recency(torch.from_numpy(latest < 0), torch.from_numpy(target), weight),
            target=torch.from_numpy(target),
            thread=torch.from_numpy(thread),
            sign=torch.tensor(sign[used], dtype=torch.float),
            weight=weight,
            mean_stance=mean_stance,
        )


def _own_neighbours(history: History) -> tuple[np.ndarray, np.ndarray]:
    """For each comment, its author's previous one in the thread or -1, and their next or the end."""
    size = len(history.thread)
    order = np.lexsort((history.author, history.thread))
    same = (np.diff(history.author[order]) == 0) & (np.diff(history.thread[order]) == 0)
    earlier, later = order[:-1][same], order[1:][same]
    previous, following = np.full(size, -1), np.full(size, size)
    previous[later], following[earlier] = earlier, later
    return previous, following


def _latest_speakers(history: History, following: np.ndarray) -> np.ndarray:
    """``[CANDIDATES, exchanges]``: the latest comment of each of the latest other speakers, or -1."""
    comment = history.comment
    start = history.thread.searchsorted(history.thread[comment])
    latest = np.full((CANDIDATES, len(comment)), -1, np.int32)
    found, searching = np.zeros_like(comment), np.arange(len(comment))
    for lag in range(1, WINDOW + 1):
        has_earlier = comment[searching] - lag >= start[searching]
        searching = searching[has_earlier & (found[searching] < CANDIDATES)]
        earlier = comment[searching] - lag
        is_latest = (following[earlier] > comment[searching]) & (history.author[earlier] >= 0)
        rows = searching[is_latest]
        latest[found[rows], rows] = earlier[is_latest]
        found[rows] += 1
    return latest


def _members(history: History, is_first: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each comment's member, and each member's author and community."""
    threads = np.bincount(history.author[is_first], minlength=len(history.authors) + 1)
    recurs, communities = threads[history.author] > 1, max(len(history.communities), 1)
    key = np.where(recurs, history.author * communities + history.community[history.thread], -1)
    keys, member = np.unique(np.append(key, -1), return_inverse=True)
    return member[:-1].astype(np.int32), *np.divmod(keys, communities)


def _distinct_pairs(a: np.ndarray, b: np.ndarray, members: int) -> tuple[csr_array, np.ndarray]:
    """The distinct unordered pairs, and the position of each given pair among them."""
    low, high = np.minimum(a, b), np.maximum(a, b)
    keys = np.where(low > 0, low * np.int64(members) + high, 0)
    distinct, position = np.unique(keys, return_inverse=True)
    ones = np.ones(len(distinct), np.float32)
    pairs = csr_array((ones, np.divmod(distinct, members)), (members, members))
    return pairs, position.reshape(keys.shape).astype(np.int32)


def _signs(history: History) -> tuple[np.ndarray, float | None]:
    """Each exchange's mined stance, or else its community's mean; and the mean of all."""
    is_mined = ~np.isnan(history.stance)
    if not is_mined.any():
        return np.zeros(len(is_mined)), None
    community, mined = history.community[history.thread[history.comment]], history.stance[is_mined]
    mean, size = float(mined.mean()), len(history.communities)
    total = np.bincount(community[is_mined], mined, size) + PRIOR_REPLIES * mean
    usual = total / (np.bincount(community[is_mined], minlength=size) + PRIOR_REPLIES)
    return np.where(is_mined, history.stance, usual[community]), mean


def _recency(is_empty: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """How likely each place is to hold the addressee, as logits fitted by iterative scaling."""
    logits = torch.where(is_empty, -torch.inf, 0.0)
    observed = torch.bincount(target, weight, CANDIDATES)
    for _ in range(8):
        logits += ((observed + 1) / (logits.softmax(0) @ weight + 1)).log()[:, None]
    return logits
