"""How threads become graphs, and where their labels come from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from debategraph.errors import DebateGraphError, unknown
from debategraph.settings import check_threshold
from debategraph.text.settings import BackboneSettings, Precision

SpanEncoder = Literal["pooled", "lstm-minus"]
Labelled = Literal["comment", "adu", "edge", "thread", "link"]
LINKS = "links"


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
        source: a CSV, TSV or Parquet file with ``id`` and ``label``, ``column:NAME`` of the dump,
            or ``links`` to predict relations that are held out of the graphs.
        node: what is labelled. A file on edges has ``source_id`` and ``target_id``.
        classes: in their order. By default those found, which count as ordered if they are
            numbers or a well-known scale.
        column: the file's column of labels, if it has another name.
        bins: rising edges that cut a number into classes; each edge opens the next class.
    """

    source: str | Path
    classes: tuple[str, ...] = ()
    node: Labelled = "comment"
    column: str | None = None
    bins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.node not in get_args(Labelled):
            raise unknown("node type", self.node, get_args(Labelled))
        if self.source == LINKS and self.node == "comment" and not Path(LINKS).is_file():
            object.__setattr__(self, "node", "link")
        if self.node == "link" and (self.source != LINKS or self.bins or self.column):
            raise DebateGraphError(f"links are labelled by the graphs: give --labels {LINKS} alone")
        if self.dump_column and self.node not in ("comment", "thread"):
            raise DebateGraphError(
                f"a column of the dump labels comments or threads, not {self.node}s".replace(
                    "adu", "ADU"
                )
            )
        if list(self.bins) != sorted(set(self.bins)):
            raise DebateGraphError(f"the edges of bins must rise, not {list(self.bins)}")
        if self.bins and self.classes and len(self.classes) != len(self.bins) + 1:
            raise DebateGraphError(
                f"{len(self.bins)} edges make {len(self.bins) + 1} classes, not {len(self.classes)}"
            )

    @property
    def dump_column(self) -> str | None:
        return str(self.source)[7:] if str(self.source).startswith("column:") else None
