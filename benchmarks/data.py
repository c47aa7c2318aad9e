"""The public data sets, and the fixed splits that keep test labels away from bundled weights."""

import csv
import hashlib
import json
from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import debategraph as dg
from debategraph.io.annotated import annotated_record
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


def write_rows(path: Path, rows: list[dict[str, str]]) -> Path:
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def graphs_of(
    folder: Path,
    threads: Callable[[], Iterable[dg.Thread]],
    settings: dg.BuildSettings | None = None,
) -> dg.DebateDataset:
    """The graphs of some threads, built into ``folder`` unless they are there already."""
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        lines = "".join(json.dumps(annotated_record(thread)) + "\n" for thread in threads())
        folder.with_suffix(".jsonl").write_text(lines, encoding="utf-8")
        dg.build(folder.with_suffix(".jsonl"), output=folder, settings=settings)
    return dg.DebateDataset(folder)


def agreement_graphs(data: Path, work: Path, miner: str = "bundled") -> list[dg.DebateDataset]:
    """The graphs outside the test set, and those in it."""
    return [
        graphs_of(
            work / f"agreement-{'test' if test else 'train'}-{miner}",
            lambda: [turn.thread for turn, _ in agreement_replies(data, test)],  # noqa: B023
            dg.BuildSettings(miner=miner),
        )
        for test in (False, True)
    ]
