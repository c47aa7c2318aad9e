"""What a benchmark's files hold, in one form: the rows of a dump, labels, and splits."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from debategraph.labels.files import Label

Row = dict[str, Any]  # with the keys of a Pushshift dump, so that it is cleaned as any dump is


@dataclass
class Contents:
    """Each label names its thread, and ``splits`` has the split of each thread."""

    rows: list[Row] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)

    def add_post(
        self,
        thread: str,
        split: str,
        title: str,
        text: str = "",
        author: str | None = None,
        time: float | None = None,
    ) -> None:
        self.splits[thread] = split
        row = {"id": thread, "title": title, "selftext": text}
        self.rows.append(row | {"author": author, "created_utc": time})

    def add_reply(
        self,
        thread: str,
        name: str,
        parent: str,
        text: str,
        author: str | None = None,
        time: float | None = None,
    ) -> None:
        parent_id = f"t3_{parent}" if parent == thread else f"t1_{parent}"
        row = {"id": name, "link_id": f"t3_{thread}", "parent_id": parent_id, "body": text}
        self.rows.append(row | {"author": author, "created_utc": time})

    def add_label(self, thread: str, item: str, value: str, group: str | None = None) -> None:
        self.labels.append(Label(f"thread {thread}", item, value, thread, group))


def digest(name: str) -> int:
    """The SHA-256 of a name, as a number to split by."""
    return int(hashlib.sha256(name.encode()).hexdigest(), 16)
