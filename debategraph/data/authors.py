"""The authors of a graph: who counts as one, and a transform that makes them nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import one_hot
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import scatter

from debategraph.data.graph import Texts
from debategraph.data.schema import (
    RELATIONS,
    adu_owners,
    answers_parent,
    comment_parents,
    node_values,
)
from debategraph.errors import DebateGraphError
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


class AddAuthors(BaseTransform):
    """A PyG transform that adds a node for each author, with who wrote what and who answered whom.

    ``author`` nodes have their name as ``id``, and a single 1 as ``x``. Deleted accounts and bots get
    none. ``(author, Wrote, comment)`` has an edge for each comment, and ``(author, Answers, author)``
    one for each reply to someone else, with a ``sign`` from -1 (disagrees) to 1 (agrees). ``WrittenBy``
    and ``AnsweredBy`` are their reverses. Each edge has its comment's ``created_utc``.

    Args:
        across_threads: Give a person one node, and not one in each thread. It then takes a ``Batch``,
            and cannot be a dataset's transform, which sees one thread at a time.
        vectors: A trained model, or its encoder. A node's ``x`` is then its learned author vector, or
            zeros if it has none. Those have seen all that the model learned from, later comments too.
        on_comments: Also append its author's vector to each comment's ``x``.

    Example:
        >>> data = dg.DebateDataset("graphs", transform=dg.AddAuthors())[0]
        >>> data["author"].num_nodes == len(set(data["comment"].author) - {""})
        True
        >>> sorted(data["Answers"].keys())
        ['created_utc', 'edge_index', 'sign']
    """

    def __init__(
        self, across_threads: bool = False, vectors: Any = None, on_comments: bool = False
    ) -> None:
        self.across_threads, self.on_comments = across_threads, on_comments
        self.vectors = getattr(vectors, "authors", vectors)
        if (vectors is not None or on_comments) and not hasattr(self.vectors, "of_comments"):
            raise DebateGraphError(
                "vectors must be a model that has author vectors, as dg.train(graphs, history=...) "
                "or dg.Model.from_pretrained(folder) gives it"
            )

    def forward(self, data: HeteroData) -> HeteroData:
        """Add the nodes and their edges.

        Args:
            data: A graph, or a ``Batch`` of them.

        Returns:
            The same with authors. If its authors are labelled, they have ``y`` and the masks.
        """
        if self.across_threads and isinstance(data.thread_id, str):
            raise DebateGraphError(
                "AddAuthors(across_threads=True) got a single thread, as a dataset's transform does; "
                "apply it to a batch, such as Batch.from_data_list(list(dataset))"
            )
        authors, comments = Authors.of(data, self.across_threads), data["comment"]
        del data["author"]  # those of single threads, if they were added before the batch was made
        data["author"].x = comments.x.new_ones(len(authors.names), 1)
        if self.vectors is not None:
            learned = self.vectors.of_comments(data).to(comments.x)
            data["author"].x = authors.mean(learned)  # a person may write in several communities
            if self.on_comments:
                comments.x = torch.cat([comments.x, learned], dim=1)
        data["author"].id = Texts(authors.names)
        if "author_y" in comments:
            data["author"].y = authors.shared(comments.author_y)
        for mask in ("train_mask", "val_mask", "test_mask"):
            if f"author_{mask}" in comments:
                data["author"][mask] = authors.shared(comments[f"author_{mask}"].long() - 1) == 0

        writer = authors.of_comment
        written = (writer >= 0).nonzero()[:, 0]
        wrote = torch.stack([writer[written], written])
        addressee = writer[comment_parents(data)]
        replies = answers_parent(data) & (writer >= 0) & (addressee >= 0) & (writer != addressee)
        answers = torch.stack([writer[replies], addressee[replies]])
        of_comments = {"created_utc": comments.created_utc[written]}
        disagree, _, agree = reply_stances(data)[replies].T
        of_replies = {"created_utc": comments.created_utc[replies], "sign": agree - disagree}
        data[WROTE].update({"edge_index": wrote} | of_comments)
        data[WRITTEN_BY].update({"edge_index": wrote.flip(0)} | of_comments)
        data[ANSWERS].update({"edge_index": answers} | of_replies)
        data[ANSWERED_BY].update({"edge_index": answers.flip(0)} | of_replies)
        return data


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
