"""The ``HeteroData`` of a thread, whose texts and token states survive PyG's tools."""

from collections.abc import Callable, Mapping
from textwrap import fill
from typing import Any, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.data.data import size_repr
from torch_geometric.data.storage import BaseStorage, EdgeStorage, NodeStorage
from torch_geometric.loader import utils as sampling

from debategraph.nn.metapaths import places_in_runs

_TEXTS = ("id", "author", "text", "extra")


class Texts(list[str]):
    """A list that a tensor can index too, as PyG's ``subgraph`` and transforms expect of it."""

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, Tensor) or not index.dim():
            return super().__getitem__(index)
        return Texts(self[i] for i in torch.arange(len(self))[index.cpu()].tolist())

    def __reduce__(self) -> tuple[type, tuple[list[str]]]:
        return Texts, (list(self),)  # the default torch.load appends to plain lists only


class DebateGraph(HeteroData):
    def __repr__(self) -> str:
        """PyG's, with the attributes of a type side by side and long strings cut short."""
        lines = []
        for store in self.stores:
            long = {k: f"{v[:30]}..." for k, v in store.items() if isinstance(v, str) and v[30:]}
            shown = dict(store) | long
            # No line is broken at a NUL, so that an attribute stays whole.
            text = ", ".join(size_repr(*item).replace(" ", "\0") for item in shown.items())
            if store._key:
                text = f"{store._key}={{ {text} }}".replace("'", "")
            text = fill(text, 100, initial_indent="  ", subsequent_indent="    ")
            lines.append(text.replace("\0", " "))
        return "{}(\n{}\n)".format(type(self).__name__, ",\n".join(lines))

    def with_texts(self) -> Self:
        for store in self.node_stores:
            store.update({key: Texts(store[key]) for key in _TEXTS if key in store})
        return self

    def apply(self, func: Callable[..., Any], *args: str) -> Self:
        """Behind ``clone`` and ``to``; PyG's own leaves plain lists."""
        super().apply(func, *args)
        return self.with_texts()

    def subgraph(self, subset_dict: Mapping[str, Tensor]) -> Self:
        part: Self = super().subgraph(subset_dict)
        if "tokens" in self.stores[0] and "comment" in subset_dict:
            counts, kept = self["comment"].token_count, part["comment"].token_count
            starts = (counts.cumsum(0) - counts)[subset_dict["comment"]]
            part.tokens = self.tokens[starts.repeat_interleave(kept) + places_in_runs(kept)]
        return part


def _selecting_texts(index_select: Callable[..., Any]) -> Callable[..., Any]:
    def select(value: Any, index: Tensor, dim: int = 0) -> Any:
        return value[index] if isinstance(value, Texts) else index_select(value, index, dim)

    return select


# PyG's samplers take a list for a node attribute, refuse to index it, and offer no hook for either.
sampling.index_select = _selecting_texts(sampling.index_select)
torch.serialization.add_safe_globals([DebateGraph, Texts, BaseStorage, NodeStorage, EdgeStorage])
