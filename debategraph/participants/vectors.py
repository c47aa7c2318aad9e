"""Learned vectors of authors: looking them up, and storing them without names."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.authors import people
from debategraph.errors import DebateGraphError
from debategraph.participants.history import History, community_name
from debategraph.storage.formats import AUTHORS
from debategraph.storage.weights import fingerprint, load_tensors, save_tensors

ANYWHERE = "*"  # the community of a thread whose own is not known
PRIVACY = (
    "This model holds people's leanings: `authors.safetensors` has a vector for each author who recurs. "
    "It stores salted hashes and no names, but whoever has the model can look up a name that they know. "
    "Keep it as private as the dump. A vector has seen all of its author's exchanges in the history, "
    "later ones too."
)


@dataclass(frozen=True)
class HeldOutCheck:
    """How well the addressees of replies were predicted in threads that a fit had not seen.

    Attributes:
        replies: How many were scored. If none, the losses are 0.
        baseline: The mean loss without vectors, from who spoke last and who draws replies.
        loss: The mean loss with vectors, at the best ``decay``.
        standard_error: That of the ``gain``, over threads.
        decay: The weight of the L2 penalty that did best.
        mean_stance: P(agree) - P(disagree) of the mined replies; None if there were none, in which
            case nothing could be learned.
        communities: How many had replies to learn from.
        communities_with_gain: In how many of them the gain was significant; or positive, if only
            their total was significant.
        comments: How many the history has.
        authors: How many of its authors got a vector.
    """

    replies: int = 0
    baseline: float = 0.0
    loss: float = 0.0
    standard_error: float = 0.0
    decay: float | None = None
    mean_stance: float | None = None
    communities: int = 0
    communities_with_gain: int = 0
    comments: int = 0
    authors: int = 0

    @property
    def gain(self) -> float:
        """How much the vectors lower the loss, in nats for each reply."""
        return self.baseline - self.loss


@dataclass(frozen=True, eq=False)
class AuthorVectors:
    """A vector for each *member*, which is an author in one community: a trained model's ``authors``.

    Authors, communities and threads are held as salted hashes, so they cannot be listed. Whoever has
    both the vectors and a name can still look that person up.

    Attributes:
        check: The held-out check.
        salt: The key of the hashes.
        member_keys: ``[members]``, sorted hashes.
        vectors: ``[members, channels]``. Allies point the same way. A length near 1 means a clear
            side, and one near 0 that little is known.
        exchanges: ``[members]``, how many replies by or to each member it was learned from.
        threads: ``[members]``, in how many threads of the community each one wrote.
        thread_keys: Sorted hashes of the threads that were read.
        thread_community: The hash of each one's community.
        is_learned: Whether each was learned from.
    """

    check: HeldOutCheck
    salt: str
    member_keys: Tensor
    vectors: Tensor
    exchanges: Tensor
    threads: Tensor
    thread_keys: Tensor
    thread_community: Tensor
    is_learned: Tensor

    @classmethod
    def of(
        cls,
        history: History,
        check: HeldOutCheck,
        author: np.ndarray,
        community: np.ndarray,
        **columns: Tensor,
    ) -> "AuthorVectors":
        """Replace names by hashes.

        Args:
            history: What was learned from.
            check: The held-out check.
            author, community: Of each member, as the history numbers them; -1 for ``ANYWHERE``.
            **columns: ``vectors``, ``exchanges`` and ``threads``, with a row for each member.

        Returns:
            The result of a fit.
        """
        salt = fingerprint(columns)  # each fit has its own, and yet a fit can be repeated exactly
        communities = _hashes(salt, [*history.communities, ANYWHERE])
        names = zip(communities[community].tolist(), author.tolist(), strict=True)
        members, by_member = _hashes(salt, (f"{c}/{history.authors[a]}" for c, a in names)).sort()
        threads, by_thread = _hashes(salt, history.thread_ids).sort()
        is_learned = torch.zeros(len(threads), dtype=torch.bool)
        is_learned[history.thread] = len(members) > 0
        is_named = np.array([bool(name) for name in history.communities], bool)[history.community]
        community = np.where(is_named | is_learned.numpy(), history.community, -1)
        return cls(
            check,
            salt,
            members,
            **{name: column[by_member] for name, column in columns.items()},
            thread_keys=threads,
            thread_community=communities[community][by_thread],
            is_learned=is_learned[by_thread],
        )

    def __len__(self) -> int:
        return len(self.member_keys)

    def __deepcopy__(self, memo: dict[int, Any]) -> "AuthorVectors":
        return self  # it may be large, and never changes

    def community_key(self, community: str = "", thread_id: str = "") -> int:
        """Find the community in which a thread's authors are looked up.

        Args:
            community: The thread's subreddit.
            thread_id: Its id. If ``community`` is empty, it is the one that the history gave this
                thread. If the history lacks it too, an author's vector is their mean over communities.

        Returns:
            The community's hash.
        """
        if not community and (thread := self._thread(thread_id)) >= 0:
            return int(self.thread_community[thread])
        return int(_hashes(self.salt, [community_name(community) or ANYWHERE]))

    def rows(self, authors: Sequence[str], community: str = "", thread_id: str = "") -> Tensor:
        """Find members.

        Args:
            authors: Names, in any letter case.
            community, thread_id: Where they write, as for :meth:`community_key`.

        Returns:
            ``[authors]``, their rows in ``vectors``, ``exchanges`` and ``threads``; -1 for none.
        """
        names = [name.casefold() for name in ([authors] if isinstance(authors, str) else authors)]
        own, unnamed = (
            _find(self.member_keys, _hashes(self.salt, (f"{key}/{name}" for name in names)))
            for key in (self.community_key(community, thread_id), int(_hashes(self.salt, [""])))
        )
        return own.where(own >= 0, unnamed)  # a history that names no community may be of any

    def lookup(self, authors: Sequence[str], community: str = "", thread_id: str = "") -> Tensor:
        """Find members' vectors.

        Args:
            authors, community, thread_id: As for :meth:`rows`.

        Returns:
            ``[authors, channels]``, with zeros for those who have none.
        """
        rows = self.rows(authors, community, thread_id)
        vectors = self.vectors.new_zeros(len(rows), self.vectors.size(1))
        vectors[rows >= 0] = self.vectors[rows[rows >= 0]]
        return vectors

    def of_comments(self, data: HeteroData) -> Tensor:
        """Find the vector of each comment's author.

        Args:
            data: A graph or a batch.

        Returns:
            ``[comments, channels]``, with zeros where the author has none.
        """
        node = data["comment"]
        columns = node.author, node.text, data.subreddit, data.thread_id
        threads = [columns] if isinstance(data.thread_id, str) else zip(*columns, strict=True)
        found = [self.lookup(people(names, texts), *place) for names, texts, *place in threads]
        return torch.cat(found).to(node.depth.device)

    def learned_from(self, thread_id: str) -> bool:
        """Tell whether the vectors have seen any comment of a thread.

        Args:
            thread_id: The thread's id.

        Returns:
            If true, a vector at one of its rounds may reflect later rounds.
        """
        thread = self._thread(thread_id)
        return thread >= 0 and bool(self.is_learned[thread])

    def _thread(self, thread_id: str) -> int:
        return int(_find(self.thread_keys, _hashes(self.salt, [thread_id])))

    def write(self, folder: Path) -> None:
        """Put the vectors into a folder that the caller is staging.

        Args:
            folder: It gets ``authors.json`` and ``authors.safetensors``.
        """
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        save_tensors(tensors, folder / AUTHORS.others[0])
        AUTHORS.write(folder, asdict(_Stored(self.check, self.salt, fingerprint(tensors))))

    @classmethod
    def read(cls, folder: Path) -> "AuthorVectors":
        """Load what :meth:`write` stored.

        Args:
            folder: Where it wrote.

        Returns:
            The vectors.
        """
        stored, path = AUTHORS.read_as(folder, _Stored), folder / AUTHORS.others[0]
        tensors = load_tensors(path)
        if fingerprint(tensors) != stored.tensors:
            raise DebateGraphError(f"{path}: does not belong to the {AUTHORS.file} beside it")
        return cls(stored.check, stored.salt, **tensors)


@dataclass
class _Stored:
    check: HeldOutCheck
    salt: str
    tensors: str  # their fingerprint; with another fit's salt, every lookup would quietly miss


def _hashes(salt: str, texts: Iterable[str]) -> Tensor:
    key = salt.encode()
    digests = (hashlib.blake2b(text.encode(), digest_size=8, key=key).digest() for text in texts)
    return torch.tensor(np.frombuffer(b"".join(digests), "<i8"))


def _find(keys: Tensor, wanted: Tensor) -> Tensor:
    """The position of each of ``wanted`` among sorted ``keys``, or -1."""
    start, end = (torch.searchsorted(keys, wanted, right=right) for right in (False, True))
    return start.where(end > start, -1)
