"""The build against the backbone alone, and training against the build and the per-path reference."""

from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from benchmarks.per_path import per_path_epoch
from debategraph.building.loading import ModelLoader
from debategraph.text.turns import chunks


def main() -> None:
    args, miner = arguments(__doc__, threads=20), ModelLoader().frozen_miner()
    with TemporaryDirectory() as name:
        corpus, graphs = Path(name, "corpus"), Path(name, "graphs")
        dg.ingest(args.data / "forum", output=corpus, settings=dg.ReadSettings(sample=args.threads))
        threads = list(dg.read_threads(corpus))
        dg.GraphBuilder()(min(threads, key=lambda thread: len(thread.comments)))  # loads the models
        alone = seconds(lambda: [len(miner.backbone(chunk)) for chunk in chunks(threads)])
        build = seconds(lambda: dg.build(corpus, output=graphs))

        train, settings = dg.train, dg.TrainSettings(epochs=10, patience=10)
        ten = seconds(lambda: train(graphs, output=Path(name, "a"), settings=settings))
        settings = dg.TrainSettings(epochs=3, validation=0)
        epoch = (
            train(graphs, output=Path(name, "b"), losses=["hierarchical"], settings=settings)
            .epochs[-1]
            .seconds
        )
        reference = per_path_epoch(dg.DebateDataset(graphs))
    rows = [
        ["Build", build, "The backbone alone", alone, build / alone],
        ["Ten epochs", ten, "The build", build, ten / build],
        ["An epoch, path by path", reference, "An epoch on whole trees", epoch, reference / epoch],
    ]
    table(["Work", "Seconds", "Against", "Seconds", "Ratio"], rows)


if __name__ == "__main__":
    main()
