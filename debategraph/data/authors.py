"""The authors of a graph: who counts as one, and how they answer each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.schema import (
    RELATIONS,
    adu_owners,
    comment_parents,
    node_values,
)
from debategraph.stances import is_bot
from debategraph.threads import STANCES, Comment

WROTE, WRITTEN_BY = ("author", "Wrote", "comment"), ("comment", "WrittenBy", "author")
ANSWERS, ANSWERED_BY = ("author", "Answers", "author"), ("author", "AnsweredBy", "author")


def people(authors: Sequence[str], texts: Sequence[str]) -> list[str]:
    """Each comment's author in lower case; empty if unknown, or if the comment is a bot's.

    Each comment is judged alone, so that a later one changes nothing about an earlier one.
    """
    return [
        "" if is_bot(Comment("", author=name, text=text)) else name.casefold()
        for name, text in zip(authors, texts, strict=True)
    ]


@dataclass
class Authors:
    """The authors of a graph or a batch, in the order of their first comments.

    Attributes:
        of_comment: ``[comments]``, the number of each comment's author, or -1.
        first: ``[authors]``, each one's first comment.
    """

    of_comment: Tensor
    first: Tensor
    names: list[str]

    @classmethod
    def of(cls, data: HeteroData, across_threads: bool = False) -> "Authors":
        node, names = data["comment"], node_values(data, "comment", "author")
        numbers: dict[tuple[int, str], int] = {}
        of_comment: list[int] = []
        first: list[int] = []
        is_batch = not isinstance(data.thread_id, str)
        threads = (
            zip(node.author, node.text, strict=True) if is_batch else [(node.author, node.text)]
        )
        for thread, (authors, texts) in enumerate(threads):
            for person in people(authors, texts):
                key = (0 if across_threads else thread, person)
                if person and key not in numbers:
                    numbers[key] = len(first)
                    first.append(len(of_comment))
                of_comment.append(numbers.get(key, -1))
        tensor = node.depth.new_tensor
        return cls(tensor(of_comment), tensor(first), [names[i] for i in first])

    def mean(self, of_comments: Tensor) -> Tensor:
        """``[authors, columns]``: the mean of the rows of each author's comments."""
        rows = self.of_comment >= 0
        return scatter(of_comments[rows], self.of_comment[rows], 0, len(self.first), "mean")

    def shared(self, of_comments: Tensor) -> Tensor:
        """``[authors]``: the one number that each author's comments carry; -1 for none, or for several."""
        rows = (self.of_comment >= 0) & (of_comments >= 0)
        lowest, highest = (
            torch.full_like(self.first, -1).scatter_reduce(
                0, self.of_comment[rows], of_comments[rows], reduce, include_self=False
            )
            for reduce in ("amin", "amax")
        )
        return lowest.where(lowest == highest, -1)


def reply_stances(data: HeteroData) -> Tensor:
    """``[comments, 3]``, the probabilities of disagree, neutral and agree.

    Where there are none, the stance is certain. Without a stance it is that of the relations to the
    parent, unless a table gives the stances: a reply that the table lacks has zeros.
    """
    node, owner, parent = data["comment"], adu_owners(data), comment_parents(data)
    support = node.stance_probabilities.new_zeros(node.num_nodes)
    for sign, edge_type in zip((-1, 1), RELATIONS, strict=True):
        source, target = owner[data[edge_type].edge_index]
        to_parent = (source >= 0) & (parent[source] == target)
        confidence = data[edge_type].confidence[to_parent]
        support += sign * scatter(confidence, source[to_parent], dim_size=len(support))
    certain = torch.where(node.stance >= 0, node.stance, support.sign().long() + 1)
    probabilities = node.stance_probabilities
    stances = torch.where(probabilities.isnan(), one_hot(certain, len(STANCES)), probabilities)
    return stances * ~(node.stance_from_table & (node.stance < 0))[:, None]
