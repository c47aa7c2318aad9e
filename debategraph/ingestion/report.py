"""The account of a reading: every input row is kept, or counted under a reason."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from debategraph.ingestion.short_paths import without_locations

MAX_NOTES = 50
_NOT_STORED = ("columns", "before_filters", "without_parents", "in_doubt")


@dataclass
class ReadReport:
    """``rows`` read = posts + comments kept + all of ``dropped``. Repaired rows are kept rows.

    ``mappings`` say which column was taken for what. ``warnings`` say why the result looks wrong.
    ``selection`` has the options of each reading that the threads went through, the earliest first.
    ``salt_check`` tells, of anonymised threads, whether later input is given the same salt.
    ``thread_ids`` is the list that chose the threads, which goes on to choose among later input.
    """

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
    mappings: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    selection: list[dict[str, Any]] = field(default_factory=list)
    salt_check: str | None = None
    thread_ids: list[str] | None = None
    # Not stored: the plain names of the columns met, counts taken before the filters, the sources
    # that say nothing of who replies to whom, and those whose parents may all be threads.
    columns: set[str] = field(default_factory=set)
    before_filters: Counter[str] = field(default_factory=Counter)
    without_parents: set[str] = field(default_factory=set)
    in_doubt: set[str] = field(default_factory=set)

    def note(self, message: str) -> None:
        if message and len(self.notes) < MAX_NOTES:
            self.notes.append(message)

    def warn(self, message: str) -> None:
        if len(self.warnings) < MAX_NOTES:
            self.warnings.append(message)

    def reject(self, reason: str, message: str = "", count: int = 1) -> None:
        """Count rows that their reader does not pass on."""
        self.rows += count
        self.dropped[reason] += count
        self.note(message)

    def as_dict(self) -> dict[str, Any]:
        """The report as it is stored, and so shared: it says nothing of where the inputs live."""
        stored = {k: v for k, v in vars(self).items() if k not in _NOT_STORED}
        for name in ("dropped", "repaired"):
            stored[name] = {reason: n for reason, n in sorted(stored[name].items()) if n}
        return without_locations({key: value for key, value in stored.items() if value is not None})
