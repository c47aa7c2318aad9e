"""The account of every input row."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

MAX_NOTES = 50


@dataclass
class ReadReport:
    """``rows`` read = posts + comments kept + all of ``dropped``. Repaired rows are kept rows."""

    rows: int = 0
    threads: int = 0
    threads_with_comments: int = 0
    largest_thread: int = 0
    posts: int = 0
    comments: int = 0
    annotated: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    files: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: set[str] = field(default_factory=set)  # those met, while any were asked for by name

    def note(self, message: str) -> None:
        if message and len(self.notes) < MAX_NOTES:
            self.notes.append(message)

    def reject(self, reason: str, message: str = "") -> None:
        """Count a row that its reader does not pass on."""
        self.rows += 1
        self.dropped[reason] += 1
        self.note(message)

    def as_dict(self) -> dict[str, Any]:
        counts = {name: dict(sorted((+getattr(self, name)).items())) for name in _COUNTERS}
        return {name: value for name, value in vars(self).items() if name != "columns"} | counts


_COUNTERS = ("dropped", "repaired")
