"""Add the next tenth of a forum's comments to its graphs, against the build that made them."""

import io
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
import zstandard

import debategraph as dg
from benchmarks.common import arguments, table


def rows_of(path: Path) -> list[dict[str, Any]]:
    with path.open("rb") as file:
        reader = zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(file)
        return list(map(json.loads, io.TextIOWrapper(reader, encoding="utf-8")))


def write_periods(forum: Path, comments: int, folder: Path) -> list[Path]:
    """The first ``comments`` by time, and the next tenth, each with the posts of its period."""
    posts, replies = (
        rows_of(next(forum.glob(f"*_{kind}.zst"))) for kind in ("submissions", "comments")
    )
    times = sorted(float(row["created_utc"]) for row in replies)
    ends = [0, times[comments], times[comments + comments // 10]]
    paths = [folder / "first.ndjson", folder / "next.ndjson"]
    for path, start, end in zip(paths, ends, ends[1:], strict=False):
        rows = [row for row in posts + replies if start <= float(row["created_utc"]) < end]
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return paths


def timed_build(*inputs: Path, output: Path) -> tuple[dict[str, Any], float]:
    """Its report, and the CPU seconds of all its threads."""
    started = time.process_time()
    report = dg.build(*inputs, output=output)
    return report, time.process_time() - started


def differences(merged: dg.DebateDataset, direct: dg.DebateDataset) -> tuple[int, float]:
    """How many values other than floats differ, and the largest difference between floats."""
    unequal, largest = 0, 0.0
    for expected in direct:
        graph = merged.thread(expected.thread_id)
        for store in (*expected.node_types, *expected.edge_types):
            for name, value in expected[store].items():
                other = graph[store][name]
                if not torch.is_tensor(value):
                    unequal += value != other
                elif value.is_floating_point() and value.shape == other.shape and value.numel():
                    unequal += not value.isnan().equal(other.isnan())
                    largest = max(largest, float((value - other).nan_to_num().abs().max()))
                else:
                    unequal += not value.equal(other)
    return unequal, largest


def main() -> None:
    args = arguments(__doc__, comments=20_000)
    with TemporaryDirectory() as name:
        folder = Path(name)
        first, later = write_periods(args.data / "forum", args.comments, folder)
        dg.GraphBuilder()(dg.Thread("t", [dg.Comment("t", text="This loads the models.")]))
        old, full = timed_build(first, output=folder / "old")
        new, added = timed_build(folder / "old", later, output=folder / "new")
        read = new["threads"] + new["comments"] - new["reused"]
        rows = [
            ["The first build", old["comments"], old["threads"] + old["comments"], full, 1.0],
            ["Adding a tenth", new["comments"], read, added, added / full],
        ]
        table(["Work", "Comments", "Posts and comments read", "CPU seconds", "Ratio"], rows)

        # Only a thread with rows in both periods can differ from a build of everything.
        before, after = dg.DebateDataset(folder / "old"), dg.DebateDataset(folder / "new")
        sizes = dict(zip(after.thread_ids, after.sizes, strict=True))
        grown = [t for t, n in zip(before.thread_ids, before.sizes, strict=True) if sizes[t] > n]
        reading = dg.ReadSettings(thread_ids=tuple(grown))
        dg.build(first, later, output=folder / "direct", reading=reading)
        direct = dg.DebateDataset(folder / "direct")
        unequal, largest = differences(after, direct)
        table(
            ["Threads that grew", "Their posts and comments", "Unequal values", "Floats differ by"],
            [[len(grown), sum(direct.sizes), unequal, f"{largest:.1e}"]],
        )


if __name__ == "__main__":
    main()
