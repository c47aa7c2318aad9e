"""What each part adds: every variant trained from scratch on the same threads, with three seeds."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import debategraph as dg
from benchmarks.common import arguments, spread, table
from benchmarks.data import named_graphs
from benchmarks.embeddings import tasks
from debategraph.pipeline.evaluate import node_vectors
from debategraph.training.settings import PRESETS

DEFAULT = PRESETS["default"].encoder
VARIANTS = {  # the encoder, and how its graphs are built
    "Text only": (replace(DEFAULT, adus=False, tree=False), {}),
    "With the tree": (replace(DEFAULT, adus=False), {}),
    "With rule-mined ADUs": (DEFAULT, {"miner": "rules"}),
    "With learned ADUs (the default)": (DEFAULT, {}),
    "HGT": (replace(DEFAULT, conv="hgt"), {}),
    "R-GCN": (replace(DEFAULT, conv="rgcn"), {}),
    "`contradebate` preset": (PRESETS["contradebate"].encoder, {"span_encoder": "lstm-minus"}),
}


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), threads=48, epochs=4, only="")

    def row(name: str) -> list[str]:
        (shape, building), runs = VARIANTS[name], []
        graphs = named_graphs(args.data, args.work, "forum-train", **building)[: args.threads]
        tested = tasks(args.data, args.work, **building).values()
        for seed in range(3):
            with TemporaryDirectory() as folder:
                settings = dg.TrainSettings(
                    args.epochs, batch_size=256, learning_rate=5e-3, seed=seed
                )
                preset = "default" if shape.blocks else "contradebate"
                dg.train(graphs, output=folder, preset=preset, encoder=shape, settings=settings)
                encoder = dg.DebateEncoder.from_pretrained(folder)
            runs.append(
                [task.score(node_vectors(own, encoder, task.nodes)).value for task, own in tested]
            )
        return [name, *map(spread, zip(*runs, strict=True))]

    table(
        ["Variant", "Agreement", "Persuasion", "Participants"],
        (row(n) for n in VARIANTS if args.only in n),
    )


if __name__ == "__main__":
    main()
