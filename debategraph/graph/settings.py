"""How threads become graphs, and where their labels come from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from debategraph.errors import DebateGraphError, unknown
from debategraph.reader.settings import BackboneSettings, Precision
from debategraph.settings import check_threshold

SpanEncoder = Literal["pooled", "lstm-minus"]


@dataclass(frozen=True)
class BuildSettings:
    """How threads become graphs.

    Attributes:
        miner: ``bundled``, ``bundled-1``, ``rules``, ``gold`` for the input's own annotations, or a folder.
        threshold: the least confidence of a relation; None takes the miner's own.
        scores: info scores: bundled heads, Hugging Face classifiers or ``column:NAME``.
        span_encoder: ``lstm-minus`` also stores every token's state, for that encoder to train on.
        precision: ``fast`` reads in 8-bit integers on a CPU and in bf16 on a GPU; ``full`` in float32.
    """

    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    miner: str = "bundled"
    threshold: float | None = None
    scores: tuple[str, ...] = ("auto",)
    span_encoder: SpanEncoder = "pooled"
    precision: Precision = "fast"

    def __post_init__(self) -> None:
        check_threshold(self.threshold)


@dataclass(frozen=True)
class LabelSettings:
    """Where the labels of nodes come from.

    Attributes:
        source: a CSV, TSV or Parquet file with ``id`` and ``label``, or ``column:NAME`` of the dump.
        classes: in their order. By default those found, which must be numbers to count as ordered.
        column: the file's column of labels, if it has another name.
        bins: rising edges that cut a number into classes; each edge opens the next class.
    """

    source: str | Path
    classes: tuple[str, ...] = ()
    node: Literal["comment", "adu"] = "comment"
    column: str | None = None
    bins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.node not in ("comment", "adu"):
            raise unknown("node type", self.node, ("comment", "adu"))
        if self.dump_column and self.node != "comment":
            raise DebateGraphError("a column of the dump labels comments, not ADUs")
        if list(self.bins) != sorted(set(self.bins)):
            raise DebateGraphError(f"the edges of bins must rise, not {list(self.bins)}")
        if self.bins and self.classes and len(self.classes) != len(self.bins) + 1:
            raise DebateGraphError(
                f"{len(self.bins)} edges make {len(self.bins) + 1} classes, not {len(self.classes)}"
            )

    @property
    def dump_column(self) -> str | None:
        return str(self.source)[7:] if str(self.source).startswith("column:") else None
