"""What the numbers in a graph mean: the named blocks of each node's ``x``, and what made them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from debategraph.errors import DebateGraphError, unknown
from debategraph.mining.settings import DIRECTIONS
from debategraph.text.counts import COUNT_NAMES, HABIT_NAMES
from debategraph.text.settings import BackboneSettings

if TYPE_CHECKING:  # the tables of stored graphs are made without torch
    from torch import Tensor
    from torch_geometric.data import HeteroData

MINER_SCORES = "reader:"  # before the name of a miner in ``Features.scorers``
HEADS = ("emotion", "toxicity", "stance", "fallacy")  # the info scores that a miner can give
STORED_SCORES = "scores-1"  # the model that gave those before the miner did
# The share by which a text encoder's vectors may move, as on another device, and still be the same.
_NOISE = 0.02


class Parts(NamedTuple):
    """The columns of ``x``: the first six of comments, the others of ADUs.

    ``summary`` is all of the backbone's blocks for a comment, and ``adu_mean`` for an ADU. Without a
    proposition, ``direction`` and ``direction_states`` have no columns.
    """

    summary: Tensor
    counts: Tensor
    habits: Tensor
    info: Tensor
    direction: Tensor
    direction_states: Tensor
    adu_mean: Tensor
    is_premise: Tensor
    is_title: Tensor


@dataclass(frozen=True)
class Proposition:
    """What the direction model was asked of every comment, its fingerprint, and its states' size."""

    text: str
    fingerprint: str
    size: int

    def __post_init__(self) -> None:
        # Release 0.2 gave the same direction model another fingerprint in an offline folder.
        if self.fingerprint == "0bdd20081f12fae8":
            object.__setattr__(self, "fingerprint", "61361d3d8b951536")

    @property
    def blocks(self) -> dict[str, int]:
        return {"direction": len(DIRECTIONS), "direction_states": self.size}

    @property
    def width(self) -> int:
        return sum(self.blocks.values())


@dataclass(frozen=True)
class Features:
    """What the columns of a graph's ``x`` are. A model only takes graphs with the features that it knows.

    Attributes:
        backbone: the model that read the text: a miner, a checkpoint or the user's ``text_encoder``.
        dim: the size of a token's state.
        info: the names of the info scores.
        tokens: whether the graph holds every token's state.
        fingerprint: of the weights that read the text; None in the oldest graphs.
        reading: the size of a miner's ``reading`` block; 0 for a checkpoint.
        scorers: the names and fingerprints of the models that gave info scores.
        revisions: the names and commits of the checkpoints that came from the hub.
        proposition: that of the last blocks of a comment, if there are such.
        signature: what a ``text_encoder`` gave for some fixed sentences; empty for our own vectors.
        kept: by node type, the numbers of the built columns that are left, if a transform took some.
        standardised: whether a transform has scaled the columns.
        zeroed: the features that a transform has set to zero, as it names them.
    """

    backbone: BackboneSettings
    dim: int
    info: tuple[str, ...] = ()
    tokens: bool = False
    fingerprint: str | None = None
    reading: int = 0
    scorers: tuple[tuple[str, str], ...] = ()
    revisions: tuple[tuple[str, str], ...] = ()
    proposition: Proposition | None = None
    signature: tuple[float, ...] = ()
    kept: tuple[tuple[str, tuple[int, ...]], ...] = ()
    standardised: bool = False
    zeroed: tuple[str, ...] = ()

    def blocks(self, node: str) -> dict[str, int]:
        """The names and widths of the parts of a node type's ``x``, in their order."""
        if self.kept:
            return dict(Counter(name.partition(".")[0] for name in self.columns(node)))
        first = {"text" if self.signature else "meaning" if self.reading else "mean": self.dim}
        if node == "adu":
            return first | {"is_premise": 1, "is_title": 1}
        if node != "comment":
            raise unknown("node type", node, ("comment", "adu"))
        pooled = {} if self.signature else dict.fromkeys(("opening", "context", "marker"), self.dim)
        plain = {"counts": len(COUNT_NAMES), "habits": len(HABIT_NAMES), "info": len(self.info)}
        last = self.proposition.blocks if self.proposition else {}
        return first | ({"reading": self.reading} if self.reading else pooled) | plain | last

    def columns(self, node: str) -> list[str]:
        """A name for each column of ``x``, such as ``meaning.0`` or ``counts.questions``."""
        named = {"counts": COUNT_NAMES, "habits": HABIT_NAMES, "info": self.info}
        named["direction"] = DIRECTIONS
        built = [
            name if name.startswith("is_") else f"{name}.{column}"
            for name, width in replace(self, kept=()).blocks(node).items()
            for column in named.get(name, range(width))
        ]
        return [built[i] for i in dict(self.kept).get(node, range(len(built)))]

    def named(self, x: Mapping[str, Tensor], node: str) -> dict[str, Tensor]:
        """A node type's ``x`` by block, as views."""
        blocks = self.blocks(node)
        width, needed = x[node].shape[1], sum(blocks.values())
        if width != needed:
            raise DebateGraphError(f"{node} nodes have {width} features, but {needed} are needed")
        return dict(zip(blocks, x[node].split(list(blocks.values()), dim=1), strict=True))

    @property
    def summary_size(self) -> int:
        return self.dim if self.signature else self.dim + (self.reading or 3 * self.dim)

    def parts(self, x: Mapping[str, Tensor]) -> Parts:
        if self.kept:
            raise DebateGraphError("a transform has removed some of the parts of x")
        comment, (mean, *flags) = self.named(x, "comment"), self.named(x, "adu").values()
        nothing = x["comment"][:, :0]
        return Parts(
            x["comment"][:, : self.summary_size],
            comment["counts"],
            comment["habits"],
            comment["info"],
            comment.get("direction", nothing),
            comment.get("direction_states", nothing),
            mean,
            *(flag[:, 0] > 0 for flag in flags),
        )

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def of(cls, data: HeteroData) -> set[Features]:
        """The distinct features of the graphs in a batch."""
        texts = {data.features} if isinstance(data.features, str) else set(data.features)
        return {msgspec.json.decode(text, type=cls) for text in texts}

    @property
    def score_miner(self) -> str | None:
        """The name of the model whose heads gave info scores, if one did."""
        names = (name for name, _ in self.scorers if name.startswith(MINER_SCORES))
        unnamed = STORED_SCORES if set(self.scores) & set(HEADS) else None
        return next((name.removeprefix(MINER_SCORES) for name in names), unnamed)

    @property
    def scores(self) -> tuple[str, ...]:
        """The ``scores`` of a build that give the ``info`` columns."""
        return tuple(dict.fromkeys(map(_scorer_name, self.info)))

    def changed_like(self, other: Features) -> Features:
        """These features, after the transforms of columns that ``other`` has had."""
        return replace(self, kept=other.kept, standardised=other.standardised, zeroed=other.zeroed)

    def offered_to(self, model: Features) -> Features:
        """These features of graphs, as far as a model reads them: one with no proposition needs none."""
        return self if model.proposition else replace(self, proposition=None)

    def differences(self, graphs: Features) -> list[str]:
        """Why a model of these features cannot read ``graphs``; empty if it can."""
        wanted, actual = self.backbone, graphs.backbone
        same_name = wanted.name == actual.name
        by_fingerprint = bool(self.fingerprint and graphs.fingerprint)
        same_backbone = self.fingerprint == graphs.fingerprint if by_fingerprint else same_name
        if self.signature:
            if not _is_close(self.signature, graphs.signature):
                other = "another function" if graphs.signature else actual.name
                return [f"the vectors of {other}, not those of dg.build(..., {wanted.name})"]
        elif not same_backbone:
            if same_name:
                return [f"another checkpoint named {wanted.name}"]
            return [f"backbone {actual.name}, not {wanted.name}"]
        differences = []
        if wanted.context_tokens != actual.context_tokens:
            differences.append(
                f"context tokens {actual.context_tokens}, not {wanted.context_tokens}"
            )
        if self.summary_size != graphs.summary_size:
            differences.append(f"feature size {graphs.summary_size}, not {self.summary_size}")
        if self.info != graphs.info:
            odd = sorted(set(self.info) ^ set(graphs.info)) or ["their order"]
            differences.append(
                f"other info scores ({', '.join(odd[:3])}{', ...' if odd[3:] else ''})"
            )
        elif self._score_fingerprints(by_fingerprint) != graphs._score_fingerprints(by_fingerprint):
            differences.append("info scores of the same names from other models")
        if self.proposition != graphs.proposition:
            differences.append(_other_proposition(self.proposition, graphs.proposition))
        if self.tokens and not graphs.tokens:
            differences.append('no token states (build with `span_encoder="lstm-minus"`)')
        return differences

    def _score_fingerprints(self, classifiers_too: bool) -> set[str]:
        """Graphs with no fingerprint of their backbone have none of their classifiers either."""
        return {
            mark for name, mark in self.scorers if classifiers_too or name.startswith(MINER_SCORES)
        }


def _is_close(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    return len(first) == len(second) and math.dist(first, second) <= _NOISE * math.hypot(*first)


def _scorer_name(column: str) -> str:
    """The scorer that gives a column such as ``emotion.joy.max`` or ``column.votes.missing``."""
    if column.startswith("column."):
        return "column:" + column.removeprefix("column.").removesuffix(".missing")
    return column.rsplit(".", 2)[0]


def _other_proposition(wanted: Proposition | None, actual: Proposition | None) -> str:
    if wanted and actual and wanted.text == actual.text:
        return "another direction model"
    actual_text, wanted_text = (repr(one.text) if one else "none" for one in (actual, wanted))
    return f"the proposition {actual_text}, not {wanted_text}"
