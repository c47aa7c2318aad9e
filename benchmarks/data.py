"""The public data sets, and the fixed splits that keep test labels away from bundled weights."""

import csv
from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa

import debategraph as dg
from debategraph.datasets import BENCHMARKS, Benchmark
from debategraph.datasets.files import digest as digest
from debategraph.evaluation.tasks import PARTICIPANT_SIZES
from debategraph.storage.tables import write_tables

# Of forum_threads. The first are the participants task's test set.
FORUM = {"test": slice(60), "tuning": slice(60, 90), "train": slice(90, 420)}
DEBATES, DEBATE_SIZES = 90, range(30, 121)


def csv_rows(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write_rows(path: Path, rows: list[dict[str, str]]) -> Path:
    write_tables([pa.Table.from_pylist(rows)], path)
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


def debate_threads(data: Path) -> list[dg.Thread]:
    """Some unlabelled threads of 4forums in which authors return, by the SHA-256 of their id."""
    threads = dg.read_threads(data / "unlabelled/4forums.zst")
    usual = [thread for thread in threads if len(thread.comments) in DEBATE_SIZES]
    return sorted(usual, key=lambda thread: digest(thread.id))[:DEBATES]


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


def published(data: Path, work: Path, name: str, split: str | None = None) -> Benchmark:
    """One of ``debategraph.datasets``, from the copies of its files in ``sources``."""
    return BENCHMARKS[name](work, split, mirror=data / "sources")


def named_graphs(data: Path, work: Path, name: str) -> dg.DebateDataset:
    """``argkp-dev`` or ``-test``, ``forum-`` and a key of ``FORUM``, or ``debates``."""
    kind, _, part = name.partition("-")
    threads = {
        "forum": lambda: forum_threads(data, FORUM[part]),
        "debates": lambda: debate_threads(data),
        "argkp": lambda: key_points(data, part),
    }
    settings = dg.BuildSettings(miner="gold" if kind == "argkp" else "bundled")
    return graphs_of(work / name, threads[kind], settings)
