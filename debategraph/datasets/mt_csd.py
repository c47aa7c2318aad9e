"""MT-CSD: the stance of Reddit comments towards five targets."""

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from sklearn.metrics import f1_score

from debategraph.datasets.base import Benchmark
from debategraph.datasets.files import Contents
from debategraph.evaluation.metrics import Metrics
from debategraph.scores import Array

_FILES = {"train": "train.json", "validation": "valid.json", "test": "test.json"}


class MTCSD(Benchmark):
    """MT-CSD (Niu et al. 2024): 15,874 Reddit comments in trees, each with a stance towards a target.

    A comment's ``y`` is ``against``, ``none`` or ``favor``. The splits are the official ones, which
    keep threads whole. There are no authors and no times.

    Args:
        root, split, targets, settings, propositions, mirror, transform: As for :class:`Benchmark`.
            The targets are Biden, Bitcoin, SpaceX, Tesla and Trump.
    """

    name = "mt-csd"
    address = "nfq729/MT-CSD/35b868164c532d65118d2d930c4c0ff677e9546b/data"
    measure = "stance_f1, the mean F1 of favor and against, with a model for each target"
    credit = "Niu et al. 2024, github.com/nfq729/MT-CSD"
    published = (
        "0.505 for GLAN, which the paper's abstract calls an accuracy; the measures may differ"
    )
    classes = ("against", "none", "favor")
    stated: ClassVar[Mapping[str, str]] = {
        "Biden": "Joe Biden is a good president.",
        "Bitcoin": "Bitcoin is a good thing.",
        "SpaceX": "SpaceX is a good company.",
        "Tesla": "Tesla is a good company.",
        "Trump": "Donald Trump is a good leader.",
    }

    @classmethod
    def _read(cls, raw: Path, target: str) -> Contents:
        """The comment ``1-2-1`` replies to ``1-2``, in the thread ``1``."""
        splits = {}
        for split, file in _FILES.items():
            for item in json.loads((raw / target / file).read_bytes()):
                splits[f"{target}-{item['index'][0]}"] = split
        contents = Contents()
        with (raw / target / "text.csv").open(encoding="utf-8", newline="") as table:
            for row in csv.DictReader(table):
                name = f"{target}-{row['id']}"
                thread = f"{target}-{row['id'].partition('-')[0]}"
                if name == thread:
                    contents.add_post(thread, splits[thread], row["text"])
                else:
                    contents.add_reply(thread, name, name.rpartition("-")[0], row["text"])
                contents.add_label(thread, name, row["stance"])
        return contents

    @staticmethod
    def _measures(truth: Array, guess: Array) -> Metrics:
        f1 = f1_score(truth, guess, labels=[0, 2], average="macro", zero_division=0)
        return {"stance_f1": float(f1)}
