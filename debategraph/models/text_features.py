"""A text model's outputs as features of graphs, for the encoder and the head that come after it."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import Columns, Level
from debategraph.data.schema import RELATIONS, adu_owners, comment_parents, relation_ends
from debategraph.labels.table import Labels
from debategraph.models.classifiers import TEXT_GROUP
from debategraph.nn.trees import depths, is_at_or_above
from debategraph.progress import progress

if TYPE_CHECKING:  # it imports transformers
    from debategraph.models.text_classifier import TextClassifier, Texts

TEXT_FOLDER = "text-model"  # inside a model's folder
TEXT_LEVELS = ("comment", "adu", "edge")
PARENT_CHARACTERS = 400  # of a parent's opening, which is read as context only


def item_texts(data: HeteroData, level: str, proposition: str | None) -> list["Texts"]:
    """Each item of a stored graph beside what its label is about.

    That is the proposition or else the comment's parent. An edge is its source beside its target.
    """
    texts, is_orphan = data["comment"].text, data["comment"].orphan.tolist()
    contexts = [
        proposition or (None if parent < 0 or orphan else texts[parent][:PARENT_CHARACTERS])
        for parent, orphan in zip(comment_parents(data).tolist(), is_orphan, strict=True)
    ]
    if level == "comment":
        return list(zip(texts, contexts, strict=True))
    owners, adus = adu_owners(data).tolist(), data["adu"].text
    if level == "adu":
        return [(text, contexts[owner]) for text, owner in zip(adus, owners, strict=True)]
    return [(adus[source], adus[target]) for source, target in relation_ends(data).T.tolist()]


@dataclass
class TextOutputs:
    """The transform that gives a graph a text model's logits.

    Its items get them as ``text_logits``, and its nodes as the last columns of ``x``. A comment also
    gets its parent's and the mean of its ancestors', and an ADU the mean of its edges to its own
    comment or an ancestor. Items are known by their ids, so it can follow any other transform;
    one that was added gets zeros.
    """

    level: str
    classes: int
    threads: dict[str, tuple[dict[Any, int], Tensor]] = field(default_factory=dict)

    @property
    def widths(self) -> tuple[int, int]:
        """The number of columns that comments get, and that ADUs get."""
        return (3 * self.classes, 0) if self.level == "comment" else (0, self.classes)

    def read(
        self,
        model: "TextClassifier",
        dataset: DebateDataset,
        known: Mapping[tuple[str, int], Tensor] | None = None,
        labels: Labels | None = None,
    ) -> None:
        """Have the model read each item, but for those whose probabilities are ``known`` by position.

        With ``labels``, it reads only what a causal encoder sees of those: their comments and ancestors.
        """
        known = known or {}

        def threads() -> Iterator[tuple[HeteroData, dict[int, "Texts"]]]:
            for data in map(dataset.stored, range(len(dataset))):
                pairs = item_texts(data, self.level, model.config.proposition)
                wanted = _visible(data, labels) if labels else range(len(pairs))
                yield data, {i: pairs[i] for i in wanted if (data.thread_id, i) not in known}

        noun = "ADU" if self.level == "adu" else self.level
        count = model.announce((pair for _, new in threads() for pair in new.values()), noun)
        with progress("Reading", count) as advance:
            for data, new in threads():
                keys = self._keys(data)
                scores = torch.ones(len(keys), self.classes)
                for position in set(range(len(keys))) - new.keys():
                    scores[position] = known.get((data.thread_id, position), 1)
                if new:
                    scores[list(new)] = model.scores(list(new.values()), advance)
                logits = scores.clamp(min=1e-4).log()
                rows = {key: row for row, key in enumerate(keys)}
                self.threads[data.thread_id] = rows, logits - logits.mean(1, keepdim=True)

    def __call__(self, data: HeteroData) -> HeteroData:
        rows, logits = self.threads.get(data.thread_id, ({}, torch.zeros(0, self.classes)))
        logits = torch.cat([logits, torch.zeros(1, self.classes)])
        logits = logits[[rows.get(key, -1) for key in self._keys(data)]]
        data = copy(data)
        if self.level == "edge":
            parts = logits.split([data[edge_type].num_edges for edge_type in RELATIONS])
            for edge_type, part in zip(RELATIONS, parts, strict=True):
                data[edge_type].text_logits = part
            ends, parents, node = relation_ends(data), comment_parents(data), data["adu"]
            source, target = adu_owners(data)[ends]
            seen = is_at_or_above(parents, depths(parents), target, source)  # no look-ahead
            columns = scatter(logits[seen], ends[0, seen], dim_size=node.num_nodes, reduce="mean")
        else:
            node = data[self.level]
            node.text_logits = columns = logits
            if self.level == "comment":
                columns = torch.cat([logits, *_from_above(logits, comment_parents(data))], dim=1)
        node.x = torch.cat([node.x, columns.to(node.x)], dim=1)
        return data

    def _keys(self, data: HeteroData) -> list[Any]:
        if self.level != "edge":
            return list(data[self.level].id)
        ids = data["adu"].id
        return [(ids[source], ids[target]) for source, target in relation_ends(data).T.tolist()]


def with_text_outputs(dataset: DebateDataset, model: "TextClassifier | None") -> DebateDataset:
    """The graphs with what a text model says of their items. It reads them now, and once."""
    if model is None:
        return dataset
    assert model.config.level
    outputs = TextOutputs(model.config.level, len(model.head.classes))
    outputs.read(model, dataset)
    return dataset.with_transform(outputs)


def load_text_model(folder: Path) -> "TextClassifier | None":
    """That of a saved model, if it has one."""
    if not (folder / TEXT_FOLDER).exists():
        return None
    from debategraph.models.text_classifier import TextClassifier

    return TextClassifier.from_pretrained(folder / TEXT_FOLDER)


def _visible(data: HeteroData, labels: Labels) -> list[int]:
    """The positions of the items in the comments that have a label, and in their ancestors."""
    parents = comment_parents(data).tolist()
    owners = torch.arange(len(parents)) if labels.level == "comment" else adu_owners(data)
    comments = (owners[relation_ends(data)[0]] if labels.level == "edge" else owners).tolist()
    seen = {-1}
    for position in labels.by_thread.get(data.thread_id, ()):
        comment = comments[position]
        while comment not in seen:
            seen.add(comment)
            comment = parents[comment]
    return [position for position, comment in enumerate(comments) if comment in seen]


def _from_above(x: Tensor, parents: Tensor) -> tuple[Tensor, Tensor]:
    """For each comment its parent's row, and the mean of its ancestors' rows; zeros for a post."""
    x = torch.cat([x, torch.zeros(1, x.shape[1])])  # the row of the parent -1
    above = torch.cat([parents, parents.new_tensor([-1])])
    total, count = x[above], (above >= 0).float()
    for _ in range(len(parents).bit_length()):  # each round doubles the generations that are summed
        total, count, above = total + total[above], count + count[above], above[above]
    return x[parents], (total / count.clamp(min=1)[:, None])[:-1]


def text_logits(items: Level) -> Columns:
    """The items' logits as a group of a head's inputs, if the graphs have them."""
    stores = [items.data[name] for name in (RELATIONS if items.name == "edge" else [items.node])]
    if items.name not in TEXT_LEVELS or "text_logits" not in stores[0]:
        return {}
    return {TEXT_GROUP: torch.cat([store.text_logits for store in stores])}
