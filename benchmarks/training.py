"""An epoch on whole trees against the per-path reference, and ten epochs against the build."""

import json
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from benchmarks.per_path import path_graphs
from debategraph.losses import HierarchicalLoss


def per_path_epoch(dataset: dg.DebateDataset) -> float:
    """The same encoder and loss, stepping on one pair of paths at a time, each path once.

    The paths are cut out and in memory before the clock starts.
    """
    encoder, loss = dg.DebateEncoder(dataset.features), HierarchicalLoss()
    optimizer = torch.optim.AdamW(encoder.parameters(), fused=True)
    paths = [(n, graph) for n, data in enumerate(dataset) for _, graph in path_graphs(data)]
    random.Random(0).shuffle(paths)

    def epoch() -> None:
        for pair in zip(paths[::2], paths[1::2], strict=False):
            z = torch.cat([encoder(graph)["comment"] for _, graph in pair])
            nodes = [(n, hash(a) % 2**31) for n, graph in pair for a in graph["comment"].author]
            optimizer.zero_grad()
            loss(z, *torch.tensor(nodes).T).backward()
            optimizer.step()

    return seconds(epoch)


def main() -> None:
    args = arguments(
        __doc__ + " Reads the folder of a finished `run`.", run=Path("out"), threads=60
    )
    dataset = dg.DebateDataset(args.run / "graphs")
    build = json.loads((args.run / "report.json").read_text())["seconds"]["build"]
    with TemporaryDirectory() as folder:
        settings = dg.TrainSettings(epochs=10, patience=10)
        ten = seconds(lambda: dg.train(dataset, output=Path(folder, "a"), settings=settings))
        some, settings = dataset[: args.threads], dg.TrainSettings(epochs=3, validation=0)
        history = dg.train(
            some, output=Path(folder, "b"), losses=["hierarchical"], settings=settings
        )
    ours, reference = history.epochs[-1].seconds, per_path_epoch(some)
    rows = [
        [
            f"One epoch, {len(some)} threads",
            f"{ours:.2f}",
            f"{reference:.1f} per path",
            f"{reference / ours:.0f}x",
        ],
        [
            f"Ten epochs, {len(dataset)} threads",
            f"{ten:.1f}",
            f"{build:.0f} to build",
            f"{ten / build:.2f}",
        ],
    ]
    table(["Work", "Seconds", "Baseline", "Ratio"], rows)


if __name__ == "__main__":
    main()
