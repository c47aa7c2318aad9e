"""What the numbers in a graph mean: the named blocks of each node's ``x``, and what made them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.errors import DebateGraphError, unknown
from debategraph.mining.info_scores import READER
from debategraph.text.lexical_features import COUNT_NAMES, HABIT_NAMES
from debategraph.text.settings import BackboneSettings


class Parts(NamedTuple):
    """The columns of ``x``: the first four of comments, the others of ADUs.

    ``summary`` is all of a comment's learned blocks, and ``adu_mean`` an ADU's.
    """

    summary: Tensor
    counts: Tensor
    habits: Tensor
    info: Tensor
    adu_mean: Tensor
    is_premise: Tensor
    is_title: Tensor


@dataclass(frozen=True)
class Features:
    """A model only takes graphs with the features it knows.

    Attributes:
        backbone: for a reader's features, its name or folder.
        dim: the size of a token's state.
        info: the names of the info scores.
        tokens: whether the graph holds every token's state.
        fingerprint: of the weights that read the text. Format 1 recorded none.
        reading: the size of a reader's ``reading`` block; 0 for a plain checkpoint.
        scorers: the names and fingerprints of the models that gave info scores.
    """

    backbone: BackboneSettings
    dim: int
    info: tuple[str, ...] = ()
    tokens: bool = False
    fingerprint: str | None = None
    reading: int = 0
    scorers: tuple[tuple[str, str], ...] = ()

    def blocks(self, node: str) -> dict[str, int]:
        """The names and widths of the parts of a node type's ``x``, in their order."""
        first = {"meaning" if self.reading else "mean": self.dim}
        if node == "adu":
            return first | {"is_premise": 1, "is_title": 1}
        if node != "comment":
            raise unknown("node type", node, ("comment", "adu"))
        pooled = dict.fromkeys(("opening", "context", "marker"), self.dim)
        plain = {"counts": len(COUNT_NAMES), "habits": len(HABIT_NAMES), "info": len(self.info)}
        return first | ({"reading": self.reading} if self.reading else pooled) | plain

    def columns(self, node: str) -> list[str]:
        """A name for each column of ``x``, such as ``meaning.0`` or ``counts.questions``."""
        named = {"counts": COUNT_NAMES, "habits": HABIT_NAMES, "info": self.info}
        return [
            name if name.startswith("is_") else f"{name}.{column}"
            for name, width in self.blocks(node).items()
            for column in named.get(name, range(width))
        ]

    def named(self, x: Mapping[str, Tensor], node: str) -> dict[str, Tensor]:
        """A node type's ``x`` by block, as views."""
        blocks = self.blocks(node)
        if (found := x[node].shape[1]) != sum(blocks.values()):
            raise DebateGraphError(
                f"{node} nodes have {found} features, but {sum(blocks.values())} are needed"
            )
        return dict(zip(blocks, x[node].split(list(blocks.values()), dim=1), strict=True))

    @property
    def summary_size(self) -> int:
        return self.dim + (self.reading or 3 * self.dim)

    def parts(self, x: Mapping[str, Tensor]) -> Parts:
        comment, (mean, *flags) = self.named(x, "comment"), self.named(x, "adu").values()
        return Parts(
            x["comment"][:, : self.summary_size],
            comment["counts"],
            comment["habits"],
            comment["info"],
            mean,
            *(flag[:, 0] > 0 for flag in flags),
        )

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def of(cls, data: HeteroData) -> set["Features"]:
        """The distinct features of the graphs in a batch."""
        texts = {data.features} if isinstance(data.features, str) else set(data.features)
        return {msgspec.json.decode(text, type=cls) for text in texts}

    def differences(self, graphs: "Features") -> list[str]:
        """Why a model of these features cannot read ``graphs``; empty if it can."""
        names = self.backbone.name, graphs.backbone.name
        pairs = {
            "context tokens": (self.backbone.context_tokens, graphs.backbone.context_tokens),
            "feature size": (self.summary_size, graphs.summary_size),
        }
        found = [f"{name} {b}, not {a}" for name, (a, b) in pairs.items() if a != b]
        known = bool(self.fingerprint and graphs.fingerprint)
        if self.fingerprint != graphs.fingerprint if known else names[0] != names[1]:
            other = f"backbone {names[1]}, not {names[0]}"
            found = [other if names[0] != names[1] else f"another checkpoint named {names[0]}"]
        elif self.info != graphs.info:
            odd = sorted(set(self.info) ^ set(graphs.info)) or ["their order"]
            found.append(f"other info scores ({', '.join(odd[:3])}{', ...' * (len(odd) > 3)})")
        elif self._scorers(known) != graphs._scorers(known):
            found.append("info scores of the same names from other models")
        if self.tokens and not graphs.tokens:
            found.append("no token states (build with --span-encoder lstm-minus)")
        return found

    def _scorers(self, classifiers_too: bool) -> set[str]:
        """Format 1 recorded no classifier's fingerprint, and had no reader."""
        return {own for name, own in self.scorers if classifiers_too or name.startswith(READER)}
