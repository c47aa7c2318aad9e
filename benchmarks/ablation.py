"""What each part adds: every variant is trained from scratch on the same threads, with three seeds.

No variant sees a label. Its frozen vectors are scored on the test splits of the four public benchmarks,
and on the participants task.
"""

from dataclasses import replace
from pathlib import Path
from statistics import fmean

import debategraph as dg
from benchmarks.bundle_encoder import DEBATES
from benchmarks.common import arguments, table
from benchmarks.data import named_graphs, published
from benchmarks.embeddings import Tests
from debategraph.cli.printing import spread
from debategraph.datasets import Benchmark
from debategraph.datasets.fourforums import encoder_sides, side_aucs
from debategraph.models.classifiers import LinearClassifier
from debategraph.models.inference import labelled_sample
from debategraph.models.settings import PRESETS

DEFAULT = PRESETS["default"].encoder
VARIANTS = {
    "The whole": DEFAULT,
    "Untrained": DEFAULT,
    "No graph": replace(DEFAULT, adus=False, tree=False),
    "Tree alone": replace(DEFAULT, adus=False),
    "HGT": replace(DEFAULT, conv="hgt"),
    "R-GCN": replace(DEFAULT, conv="rgcn"),
}
PROBED = ("Agreement", "Persuasion", "Participants")


def stance_f1(benchmark: Benchmark, encoder: dg.DebateEncoder, group: str = "vector") -> float:
    """MT-CSD's measure, for a probe on one group of columns that is fitted on each training split."""
    scores = []
    for target in benchmark.targets:
        parts = (benchmark.part(split, target) for split in ("train", "test"))
        samples = (labelled_sample(part, benchmark.labels, encoder, vectors=True) for part in parts)
        known, unseen = (replace(one, groups={group: one.groups[group]}) for one in samples)
        probe = LinearClassifier(benchmark.num_classes, balanced=True).fit(known)
        guess = probe.predict_proba(unseen).argmax(1)
        scores.append(benchmark._measures(unseen.y.numpy(), guess.numpy())["stance_f1"])
    return fmean(scores)


def main() -> None:
    args = arguments(__doc__, work=Path("benchmark-work"), epochs=3, only=",".join(VARIANTS))
    tests, mt_csd = Tests(args.data, args.work), published(args.data, args.work, "mt-csd")
    graphs = [named_graphs(args.data, args.work, name) for name in DEBATES]

    def scores(name: str, seed: int) -> list[float]:
        epochs = 0 if name == "Untrained" else args.epochs
        settings = dg.TrainSettings(epochs, batch_size=256, validation=0, seed=seed)
        encoder = dg.train(*graphs, encoder=VARIANTS[name], settings=settings).encoder
        debates = tests.graphs["Sides"]
        sides = side_aucs(debates.sides, encoder_sides(debates, encoder)).mean()
        return [stance_f1(mt_csd, encoder), sides, *(tests.score(t, encoder).value for t in PROBED)]

    def row(name: str) -> list[str]:
        return [name, *map(spread, zip(*(scores(name, seed) for seed in range(3)), strict=True))]

    table(["Variant", "MT-CSD", "Sides", *PROBED], map(row, args.only.split(",")))
    bundled = dg.DebateEncoder.from_pretrained()
    groups = ("vector", "text", "counts")
    table(
        ["MT-CSD, the bundled encoder's", "Score"],
        ([g, stance_f1(mt_csd, bundled, g)] for g in groups),
    )


if __name__ == "__main__":
    main()
