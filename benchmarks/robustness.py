"""Memory at ten times the threads, and builds that are killed. A tiny backbone keeps this quick."""

import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments, command_cost, table

COMMAND = [sys.executable, "-m", "debategraph"]
TINY = [
    "--backbone",
    "longformer:google/bert_uncased_L-2_H-128_A-2@1",
    "--miner",
    "rules",
    "--context-tokens",
    "0",
]


def contents(folder: Path) -> dict[Path, bytes]:
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def killed_build(corpus: Path, output: Path, shards: int, delay: float) -> int:
    """Kill a build ``delay`` seconds after it has that many shards; returns how many it had then."""
    finished = output.with_name(f"{output.name}.partial") / "shards"
    with subprocess.Popen(
        [*COMMAND, "build", corpus, "-o", output, *TINY], stdout=subprocess.DEVNULL
    ) as process:
        while len(list(finished.glob("*.zip"))) < shards and process.poll() is None:
            time.sleep(0.01)
        time.sleep(delay)
        process.kill()
    if output.exists():
        raise RuntimeError("the build finished before it was killed")
    return len(list(finished.glob("*.zip")))


def main() -> None:
    args, rows = arguments(__doc__, threads=80), []
    with TemporaryDirectory() as name:
        folder = Path(name)
        for count in (args.threads, 10 * args.threads):
            corpus, graphs = folder / f"corpus{count}", folder / f"graphs{count}"
            dg.ingest(args.data / "forum", output=corpus, settings=dg.ReadSettings(sample=count))
            build = command_cost([*COMMAND, "build", corpus, "-o", graphs, *TINY])
            train = command_cost(
                [*COMMAND, "train", graphs, "-o", folder / f"model{count}", "--epochs", "1"]
            )
            rows.append([count, f"{build[1]:.0f}", f"{train[1]:.0f}"])
        table(["Threads", "Peak MB, build", "Peak MB, train"], rows)

        corpus = folder / f"corpus{args.threads}"
        clean = folder / f"graphs{args.threads}"
        rng = random.Random(0)
        total, rows = len(list(clean.glob("shards/*"))), []
        for point in sorted(rng.sample(range(1, total - 2), 5)):
            had = killed_build(
                corpus, output := folder / f"killed{point}", point, rng.uniform(0, 0.2)
            )
            command_cost([*COMMAND, "build", corpus, "-o", output, *TINY])
            rows.append([f"{had} of {total}", contents(output) == contents(clean)])
        table(["Shards done at kill -9", "Rerun equals the clean run, byte for byte"], rows)


if __name__ == "__main__":
    main()
