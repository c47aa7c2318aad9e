"""An epoch of the default preset beside an earlier commit's, on two cores, and path by path.

An epoch includes its validation. The first one fills the caches, so it is listed apart from the best
of the later ones. The earlier commit must be able to read the graphs.
"""

import argparse
import json
import os
import subprocess
import sys
from bisect import bisect_left
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import debategraph as dg
from benchmarks.common import table
from benchmarks.per_path import per_path_epoch
from benchmarks.speed import REPOSITORY, unpack

COMMENTS, PER_PATH_THREADS = 3000, 8
TRAINING = """
import json, sys, time
import debategraph as dg
graphs, threads, output, clock = sys.argv[1:]
time.perf_counter = getattr(time, clock)  # the clock of the training loop
settings = dg.TrainSettings(epochs=4, patience=4)
model = dg.train(dg.DebateDataset(graphs)[: int(threads)], output=output, settings=settings)
print(json.dumps([epoch.seconds for epoch in model.epochs[1:]]))
"""


def epochs(code: Path, graphs: Path, threads: int, cores: int, clock: str) -> list[float]:
    """The seconds of the first epoch and of the best later one, for the package in ``code``."""
    own = {"PYTHONPATH": str(code), "OMP_NUM_THREADS": str(cores), "DEBATEGRAPH_DEVICE": "cpu"}
    with TemporaryDirectory() as folder:
        line = [sys.executable, "-c", TRAINING, graphs, str(threads), Path(folder, "model"), clock]
        printed = subprocess.check_output(line, cwd=code, env=os.environ | own)
    first, *later = json.loads(printed.splitlines()[-1])
    return [first, min(later)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", type=Path, help="a folder of graphs")
    parser.add_argument("--against", default="1d30a21")
    args = parser.parse_args()
    graphs, dataset = args.graphs.resolve(), dg.DebateDataset(args.graphs)
    count = bisect_left(list(accumulate(dataset.sizes)), COMMENTS) + 1
    print(f"{len(dataset[:count])} threads of {sum(dataset.sizes[:count]):,} comments")

    with TemporaryDirectory() as folder:
        earlier = unpack(args.against, Path(folder, "earlier"))
        old, new = (
            epochs(code, graphs, count, 1, "process_time") for code in (earlier, REPOSITORY)
        )
    one, two = (epochs(REPOSITORY, graphs, count, cores, "perf_counter")[1] for cores in (1, 2))

    torch.set_num_threads(1)
    few, settings = dataset[:PER_PATH_THREADS], dg.TrainSettings(epochs=3, validation=0)
    whole = dg.train(few, losses=["hierarchical"], settings=settings).epochs[-1].seconds
    rows = [
        ["The first epoch, CPU time", new[0], f"`{args.against}`", old[0]],
        ["A later epoch, CPU time", new[1], f"`{args.against}`", old[1]],
        ["A later epoch on two cores", two, "One core", one],
        [f"Whole trees, {len(few)} threads", whole, "Path by path", per_path_epoch(few)],
    ]
    table(["Work", "Seconds", "Against", "Seconds", "Ratio"], [[*r, r[3] / r[1]] for r in rows])


if __name__ == "__main__":
    main()
