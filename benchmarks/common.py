"""What the benchmarks share: their arguments, a clock, and Markdown tables."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any


def arguments(description: str | None, **defaults: Any) -> argparse.Namespace:
    """The data folder, then one option for each default."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data (docs/benchmarks.md)")
    for name, default in defaults.items():
        kind = Path if default is None else type(default)
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default)
    return parser.parse_args()


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The best wall time of some runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def command_cost(command: Sequence[Any]) -> tuple[float, float]:
    """The wall time and the peak resident MB of a command. A bare Python is its parent, not we."""
    code = "import os, sys; _, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)"
    code += "; print(usage.ru_maxrss); sys.exit(bool(status))"
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-Sc", code, *command], check=True, stdout=subprocess.PIPE
    )
    return time.perf_counter() - started, int(done.stdout.split()[-1]) / 1024


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as soon as it is measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row]
        print("| " + " | ".join(cells) + " |", flush=True)
