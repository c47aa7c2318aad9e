"""What a head reads of the things that it labels: comments, ADUs, authors, relations, links or threads."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, normalize
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.authors import Authors
from debategraph.data.features import Features
from debategraph.data.schema import ATTACK, PAIR, RELATIONS, relation_ends
from debategraph.models.encoder import Encoding

WHOLE_THREADS = ("author", "edge", "link", "thread")  # a piece of a thread cannot answer for these
PART_LENGTH = 6  # about that of each normalised part of the default embedding
_OF_COMMENTS = ("comment", "author", "thread")  # each is a comment, or the mean of some


@dataclass
class Items:
    """Those of one ``kind`` in an encoded batch."""

    kind: str
    data: HeteroData
    encoding: Encoding

    @property
    def ends(self) -> Tensor:
        return self.data[PAIR].edge_index if self.kind == "link" else relation_ends(self.data)

    @cached_property
    def authors(self) -> Authors:
        return Authors.of(self.data)

    @property
    def owned(self) -> Tensor:
        """Those that this batch answers for; a large thread's ancestors recur in several."""
        owned = self.data["comment"].owned
        if self.kind == "comment":
            return owned
        if self.kind == "adu":
            return owned[self.encoding.owner] & (self.encoding.owner >= 0)
        if self.kind == "author":
            return owned[self.authors.first]
        count = len(self.data.thread_id) if self.kind == "thread" else self.ends.shape[1]
        return owned.all().expand(count)

    @property
    def labels(self) -> Tensor:
        """-1 where there is none, or where another batch answers for it."""
        if self.kind == "author":
            node = self.data["comment"]
            labels = self.authors.labels(node.get("author_y", torch.full_like(node.depth, -1)))
            return labels.masked_fill(~self.owned, -1)
        if self.kind == "thread":
            stores = self.data.stores[:1]  # the graph's own attributes
        else:
            keys = {"edge": RELATIONS, "link": [PAIR]}.get(self.kind, [self.kind])
            stores = [self.data[key] for key in keys]
        owned = self.owned
        if "y" not in stores[0]:
            return torch.full(owned.shape, -1, device=owned.device)
        return torch.cat([store.y for store in stores]).masked_fill(~owned, -1)

    @property
    def additive(self) -> bool:
        """Whether the ``parts`` add up to the vector that ``embed`` writes, so that labels shape that."""
        return bool(self.encoding.views) and self.kind in _OF_COMMENTS

    def parts(self) -> list[Tensor]:
        """The text, argument-graph and context parts.

        If they are ``additive``, the first ends with the ``text`` block and a proposition's states,
        of which the default embedding keeps too little for a head.
        """
        encoding = self.encoding
        if self.kind in _OF_COMMENTS:
            parts = encoding.parts
            if self.additive:
                text, argued = encoding.views
                whole = [encoding.blocks["text"], normalize(encoding.inputs.parts.direction_states)]
                first = torch.cat([text, *(PART_LENGTH * x for x in whole)], dim=1)
                parts = [first, argued - text, encoding.comment - argued]
            return parts if self.kind == "comment" else list(map(self._means, parts))
        text = encoding.spans["adu"]
        if encoding.views:
            text = torch.cat([text, encoding.adu], dim=1)
        parts = [text, encoding.nodes["adu"], encoding.context[encoding.owner]]
        if self.kind == "adu":
            return parts
        source, target = self.ends
        text, *others = (torch.cat([p[source], p[target], p[source] * p[target]], 1) for p in parts)
        return [torch.cat([text, self._pair_features()], dim=1), *others]

    def groups(self, features: Features, vectors: bool) -> dict[str, Tensor]:
        """What a linear probe reads, by name. Only the encoder's ``vectors`` depend on its weights."""
        encoding, inputs = self.encoding, self.encoding.inputs
        parts, graph = inputs.parts, inputs.graph
        depth = graph.depth[:, None].to(parts.info)
        of_comments = {"text": parts.summary[:, : features.dim]}
        of_comments |= {"reading": parts.summary[:, features.dim :], "counts": inputs.counts}
        of_comments |= {"habits": parts.habits, "extra": inputs.extra["comment"]}
        of_comments["place"] = torch.cat([depth.log1p(), depth % 2, depth == 0, depth == 1], dim=1)
        columns: dict[str, list[int]] = defaultdict(list)
        for column, name in enumerate(features.info):
            columns[f"{name.partition('.')[0]} scores"].append(column)
        of_comments |= {name: parts.info[:, kept] for name, kept in columns.items()}
        if features.proposition:
            of_comments["direction"] = parts.direction
            of_comments["direction states"] = parts.direction_states
        if self.kind in ("comment", "author"):
            above = torch.cat([parts.summary, parts.info, inputs.counts], dim=1)
            of_comments["parent"] = above[graph.parent] * (graph.parent >= 0)[:, None]
        if self.kind in _OF_COMMENTS:
            of_comments |= {"vector": encoding.comment} if vectors else {}
            return of_comments if self.kind == "comment" else self._pooled(of_comments)
        degrees = [
            e[1].bincount(minlength=len(graph.owner))
            for k, e in graph.edges.items()
            if k[2] == "adu"
        ]
        of_adus = {
            "text": parts.adu_mean,
            "counts": torch.stack([parts.is_premise, parts.is_title, *degrees], dim=1).log1p(),
            "extra": inputs.extra["adu"],
        } | ({"vector": encoding.adu} if vectors else {})
        around = {f"comment's {name}": x[graph.owner] for name, x in of_comments.items()}
        if self.kind == "adu":
            return of_adus | around
        source, target = self.ends
        both = {name: torch.cat([x[source], x[target]], dim=1) for name, x in of_adus.items()}
        return (
            both | {name: x[source] for name, x in around.items()} | {"pair": self._pair_features()}
        )

    def _pooled(self, of_comments: dict[str, Tensor]) -> dict[str, Tensor]:
        means = {name: self._means(x) for name, x in of_comments.items()}
        if self.kind == "author":
            written = self.authors.of_comment
            return means | {"size": written[written >= 0].bincount().log()[:, None]}
        starts = self.data["comment"].ptr
        post = {"post": of_comments["text"][starts[:-1]], "size": starts.diff().log()[:, None]}
        return means | post

    def _means(self, x: Tensor) -> Tensor:
        """Of the comments of each author, or of each thread."""
        node = self.data["comment"]
        if self.kind == "author":
            item = self.authors.of_comment
        else:
            item = node.batch.masked_fill(node.placeholder, -1)
        return scatter(x[item >= 0], item[item >= 0], dim_size=len(self.owned), reduce="mean")

    def _pair_features(self) -> Tensor:
        (source, target), owner = self.ends, self.encoding.owner
        meaning, inner = self.encoding.inputs.parts.adu_mean, owner[source] == owner[target]
        step = (target - source) * inner
        columns = [5 * cosine_similarity(meaning[source], meaning[target]), inner, step > 0]
        columns += [step.abs() == 1, step.abs().log1p()]
        if self.kind == "edge":
            attacks = torch.arange(len(source), device=source.device) < self.data[ATTACK].num_edges
            columns += [attacks, torch.cat([self.data[e].confidence for e in RELATIONS])]
        return torch.stack(columns, dim=1).to(meaning)
