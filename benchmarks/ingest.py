"""``ingest`` on full-width Pushshift rows: against a plain loop, and from one to ten million comments.

With ``--baseline FOLDER``, the CPU time against the copy of the package in that folder instead.
"""

import io
import json
import os
import resource
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import zstandard

from benchmarks.common import arguments, command_cost, seconds, table
from benchmarks.data import csv_rows
from debategraph.cli.printing import spread
from debategraph.ingestion.archives import read_line_blocks


def full_width_lines(data: Path) -> bytes:
    """The forum's comments with the other fields of a 2021 Pushshift row, and ``@@`` in each id."""
    padding = csv_rows(data / "dumps/csv/Reddit_Comments_7k_final_RAW.csv")
    typed = {"": None, "TRUE": True, "FALSE": False, "[]": [], "{}": {}, "0": 0}
    padding = [
        {key.lstrip("\ufeff"): typed.get(value, value) for key, value in row.items()}
        for row in padding
    ]
    lines = b"".join(read_line_blocks(data / "forum/AskAcademia_comments.zst")).splitlines()
    rows = []
    for number, row in enumerate(map(json.loads, lines)):
        ids = {key: row[key] + "@@" for key in ("id", "parent_id", "link_id")}
        rows.append(json.dumps(padding[number % len(padding)] | row | ids, separators=(",", ":")))
    return "\n".join([*rows, ""]).encode()


def write_dump(lines: bytes, path: Path, comments: int) -> int:
    """Copies under new ids, in one frame that asks for Pushshift's 2 GiB window."""
    copies = round(comments / lines.count(b"\n"))
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=31)
    with zstandard.ZstdCompressor(compression_params=parameters).stream_writer(
        path.open("wb")
    ) as file:
        for copy in range(copies):
            file.write(lines.replace(b'@@"', b'%03d"' % copy))
    return copies * lines.count(b"\n")


def plain_loop(path: Path) -> None:
    threads, decompressor = defaultdict(list), zstandard.ZstdDecompressor(max_window_size=2**31)
    for line in io.TextIOWrapper(decompressor.stream_reader(path.open("rb")), encoding="utf-8"):
        row = json.loads(line)
        threads[row["link_id"]].append((row["id"], row["parent_id"], row["author"], row["body"]))


def cpu_seconds(package: Path, dump: Path) -> float:
    """User and system time of ``ingest``, as the package in this folder does it."""
    command = [sys.executable, "-m", "debategraph", "ingest", dump, "-o", "c", "--overwrite"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(package.resolve())}
    subprocess.run(command, check=True, cwd=dump.parent, env=environment, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(lines: bytes, comments: int, baseline: Path, repeats: int) -> None:
    """The two take turns, so that a busy machine slows both alike."""
    packages = {"baseline": baseline, "this": Path(__file__).parents[1]}
    with TemporaryDirectory() as folder:
        count = write_dump(lines, dump := Path(folder, "dump.zst"), comments)
        turns = [[cpu_seconds(path, dump) for path in packages.values()] for _ in range(repeats)]
    times = zip(packages, zip(*turns, strict=True), strict=True)
    table(
        ["Package", "Comments", "CPU seconds", "Least"],
        [[name, f"{count:,}", spread(own), min(own)] for name, own in times],
    )


def main() -> None:
    args = arguments(__doc__, small=1_000_000, large=10_000_000, baseline=None, repeats=3)
    lines, rows = full_width_lines(args.data), []
    if args.baseline:
        compare(lines, args.small, args.baseline, args.repeats)
        return
    for size in filter(None, (args.small, args.large)):
        with TemporaryDirectory() as folder:
            count = write_dump(lines, dump := Path(folder, "dump.zst"), size)
            time, memory = command_cost(
                [sys.executable, "-m", "debategraph", "ingest", dump, "-o", Path(folder, "c")]
            )
            plain = None if rows else seconds(lambda: plain_loop(dump))
        rows.append(
            [
                f"{count:,}",
                f"{time:.1f}",
                f"{memory:.0f}",
                f"{plain:.1f} ({plain / time:.2f}x)" if plain else "",
            ]
        )
    table(["Comments", "Seconds", "Peak MB", "Plain loop, seconds"], rows)


if __name__ == "__main__":
    main()
