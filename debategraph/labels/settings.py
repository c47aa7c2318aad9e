"""Where labels come from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from debategraph.errors import DebateGraphError, unknown

LevelName = Literal["comment", "adu", "author", "edge", "thread", "link"]
LINKS = "links"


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
    node: LevelName = "comment"
    column: str | None = None
    bins: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.node not in get_args(LevelName):
            raise unknown("node type", self.node, get_args(LevelName))
        if self.source == LINKS and self.node == "comment" and not Path(LINKS).is_file():
            object.__setattr__(self, "node", "link")
        if self.node == "link" and (self.source != LINKS or self.bins or self.column):
            raise DebateGraphError(
                f'links are labelled by the graphs: give `labels="{LINKS}"` alone'
            )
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
