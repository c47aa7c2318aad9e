"""How threads become graphs, and where their labels come from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from debategraph.errors import DebateGraphError, unknown
from debategraph.mining.settings import checked_proposition
from debategraph.settings import check_threshold
from debategraph.text.settings import BackboneSettings, Precision

SpanEncoder = Literal["pooled", "lstm-minus"]
Labelled = Literal["comment", "adu", "author", "edge", "thread", "link"]
LINKS = "links"


@dataclass(frozen=True)
class BuildSettings:
    """How threads become graphs.

    Args:
        backbone: the model that gives the nodes their features. By default that is the miner's own.
        miner: what finds the ADUs, relations and stances: the fast ``bundled``, the slow
            ``accurate``, their ``cascade``, ``rules``, ``gold`` for the input's own annotations, or
            a folder. ``auto`` is ``bundled``, but keeps the annotations of stored graphs.
        threshold: the least confidence of a relation; None takes the miner's own.
        scores: the info scores: ``auto``, ``none``, a miner's heads (``emotion``, ``toxicity``,
            ``fallacy``, ``stance``), Hugging Face classifiers, or ``column:NAME`` of the dump.
        span_encoder: ``lstm-minus`` also stores every token's state, for that encoder to train on.
        precision: ``fast`` reads in 8-bit integers on a CPU and in bf16 on a GPU; ``full`` in float32.
        score_miner: the miner whose heads give info scores; by default the one that runs anyway.
        revisions: pairs of a Hugging Face name and the commit to load.
        proposition: a statement such as "Buses should be free". A large model then reads every
            comment beside it, and its probabilities and states end the comment's features.

    Example:
        >>> dg.BuildSettings(miner="rules", scores=("none",)).precision
        'fast'
    """

    backbone: BackboneSettings = field(default_factory=BackboneSettings)
    miner: str = "auto"
    threshold: float | None = None
    scores: tuple[str, ...] = ("auto",)
    span_encoder: SpanEncoder = "pooled"
    precision: Precision = "fast"
    score_miner: str | None = None
    revisions: tuple[tuple[str, str], ...] = ()
    proposition: str | None = None

    def __post_init__(self) -> None:
        check_threshold(self.threshold)
        if self.proposition is not None:
            object.__setattr__(self, "proposition", checked_proposition(self.proposition))


@dataclass(frozen=True)
class LabelSettings:
    """Where the labels of nodes come from.

    Args:
        source: a CSV, TSV, Excel or Parquet file with ``id`` and ``label``, ``column:NAME`` of the
            dump, or ``links`` to predict relations that are held out of the graphs.
        node: what is labelled. A file on edges has ``source_id`` and ``target_id``, and one on
            authors ``author``.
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
        if self.dump_column and self.node not in ("comment", "author", "thread"):
            nodes = "ADUs" if self.node == "adu" else f"{self.node}s"
            raise DebateGraphError(
                f"a column of the dump labels comments, authors or threads, not {nodes}"
            )
        if list(self.bins) != sorted(set(self.bins)):
            raise DebateGraphError(f"the edges of bins must rise, not {list(self.bins)}")
        if self.bins and self.classes and len(self.classes) != len(self.bins) + 1:
            raise DebateGraphError(
                f"{len(self.bins)} edges make {len(self.bins) + 1} classes, not {len(self.classes)}"
            )

    @property
    def dump_column(self) -> str | None:
        """The NAME of a source ``column:NAME``."""
        source = str(self.source)
        return source.removeprefix("column:") if source.startswith("column:") else None
