"""Authors as nodes of a debate graph."""

from typing import Any

import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform

from debategraph.data.authors import ANSWERED_BY, ANSWERS, WRITTEN_BY, WROTE, Authors, reply_stances
from debategraph.data.graph import Texts
from debategraph.data.schema import answers_parent, comment_parents
from debategraph.errors import DebateGraphError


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
