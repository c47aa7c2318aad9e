"""The public data sets, and the fixed splits that keep test labels away from bundled weights."""

import csv
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import debategraph as dg
from debategraph.evaluation.tasks import PARTICIPANT_SIZES
from debategraph.text.turns import Turn, turns_of
from debategraph.threads import STANCES

# Of forum_threads. The first are the participants task's test set.
FORUM = {"test": slice(60), "tuning": slice(60, 90), "train": slice(90, 420)}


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
        dg.build(threads(), output=folder, settings=settings)
    return dg.DebateDataset(folder)


def forum_threads(data: Path, part: slice) -> list[dg.Thread]:
    """Some of the threads of a usual size, by the SHA-256 of their id."""
    usual = [t for t in dg.read_threads(data / "forum") if len(t.comments) - 1 in PARTICIPANT_SIZES]
    return sorted(usual, key=lambda thread: digest(thread.id))[part]


def key_points(data: Path, part: str) -> list[dg.Thread]:
    """Each argument and key point of ArgKP as the one ADU of a post."""
    folder = data / "texts/argkp"
    texts = {r["arg_id"]: r["argument"] for r in csv_rows(folder / f"arguments_{part}.csv")}
    texts |= {
        r["key_point_id"]: r["key_point"] for r in csv_rows(folder / f"key_points_{part}.csv")
    }
    return [
        dg.Thread(k, [dg.Comment(k, text=t, adus=[dg.ADU(0, len(t))])]) for k, t in texts.items()
    ]


def named_graphs(data: Path, work: Path, name: str, tokens: bool = False) -> dg.DebateDataset:
    """Graphs with token states serve where none are needed, too.

    Names: ``persuasion``; ``agreement-train`` or ``-test``; ``sides-tuning`` (a third) or ``-test``;
    ``argkp-dev`` or ``-test``; ``forum-`` and a key of ``FORUM``; ``labelled-`` and a community.
    """
    kind, _, part = name.partition("-")
    threads = {
        "agreement": lambda: [turn.thread for turn, _ in agreement_replies(data, part == "test")],
        "persuasion": lambda: dg.read_threads(data / "persuasion/threads.zst"),
        "forum": lambda: forum_threads(data, FORUM[part]),
        "sides": lambda: (
            thread
            for thread in dg.read_threads(data / "sides/threads.zst")
            if (digest(thread.id) % 3 == 0) == (part == "tuning")
        ),
        "argkp": lambda: key_points(data, part),
        "labelled": lambda: dg.read_threads(data / f"model-labelled/{part}.jsonl"),
    }
    tokens = tokens or (work / f"{name}-tokens").exists()
    settings = dg.BuildSettings(
        miner="gold" if kind == "argkp" else "bundled",
        span_encoder="lstm-minus" if tokens else "pooled",
    )
    return graphs_of(work / (name + "-tokens" * tokens), threads[kind], settings)
