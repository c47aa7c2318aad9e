"""The public data sets, and the fixed splits that keep test labels away from bundled weights."""

import csv
import hashlib
from pathlib import Path

import debategraph as dg
from debategraph.mining.network import STANCES
from debategraph.text.turns import Turn, turns_of


def digest(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest(), 16)


def csv_rows(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def agreement_labels(data: Path, test: bool) -> list[dict[str, str]]:
    """A third of the groups is the test set: nothing is trained or tuned on it."""
    rows = csv_rows(data / "agreement/labels.csv")
    return [row for row in rows if (digest(row["group"]) % 3 == 0) == test]


def agreement_replies(data: Path, test: bool) -> list[tuple[Turn, int]]:
    threads = dg.read_threads(data / "agreement/threads.zst")
    turns = {turn.comment.id: turn for thread in threads for turn in turns_of(thread)}
    return [(turns[row["id"]], STANCES.index(row["label"])) for row in agreement_labels(data, test)]
