"""Names that tell the inputs apart, without saying where on the user's machine they live."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

# A note or a warning about a file opens with its path, and one of these follows.
_AFTER_PATH = re.compile(r": |, (?:line|row|item) \d| and [\d,]+ more: ")


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """For each of ``paths``, the fewest of its last parts that none of the others ends in."""
    parts = {path: _parts(path) for path in set(paths)}
    endings = Counter(steps[start:] for steps in set(parts.values()) for start in range(len(steps)))
    names = {}
    for path, steps in parts.items():
        shortest_first = (steps[start:] for start in reversed(range(len(steps))))
        names[path] = "/".join(next((end for end in shortest_first if endings[end] == 1), steps))
    return names


def _parts(path: str) -> tuple[str, ...]:
    whole = Path(os.path.normpath(Path(path).absolute()))
    home = os.path.expanduser("~")  # noqa: PTH111 (Path.home fails for a user who has none)
    if whole.is_relative_to(home):  # that folder bears the user's name
        return ("home", *whole.relative_to(home).parts)
    return whole.parts[1:]


def without_locations(report: dict[str, Any]) -> dict[str, Any]:
    """A copy of the ``report`` of a reading, with :func:`short_names` in the place of its paths."""
    entries = {key: report[key] for key in ("files", "mappings") if key in report}
    messages = {key: report[key] for key in ("notes", "warnings") if key in report}
    files = {entry["path"] for entry in chain(*entries.values())}
    openings = {text: _opening_path(text, files) for text in chain(*messages.values())}
    names = short_names(files | set(filter(None, openings.values())))

    def shortened(text: str) -> str:
        path = openings[text]
        return names[path] + text.removeprefix(path) if path else text

    for key, listed in entries.items():
        entries[key] = [entry | {"path": names[entry["path"]]} for entry in listed]
    return report | entries | {key: list(map(shortened, texts)) for key, texts in messages.items()}


def _opening_path(message: str, files: set[str]) -> str | None:
    """A file that was passed over is not among ``files``, and is known by its slash."""
    openings = [message[: end.start()] for end in _AFTER_PATH.finditer(message)]
    for opening in reversed(openings):
        if opening in files:
            return opening
    return openings[0] if openings and os.sep in openings[0] else None
