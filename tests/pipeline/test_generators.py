"""A stage neither reseeds nor advances its caller's random generators."""

import importlib
import random
from pathlib import Path

import numpy as np
import pytest
import torch

import debategraph as dg

STORED = Path(__file__).parents[1] / "fixtures/v0.2"
OLDEST_MINER = str(STORED.parent / "v1/full/tuned-miner")
TINY = dg.BackboneSettings("tiny")
ONCE = dg.TrainSettings(epochs=1)
LABELS = dg.LabelSettings("labels/comments.csv")
STAGES = {
    "embed": lambda out: dg.embed("tiny-graphs", model="default", output=out.with_suffix(".npy")),
    "predict": lambda out: dg.predict(
        "tiny-graphs", model="heads/mixed", output=out.with_suffix(".csv")
    ),
    "evaluate": lambda out: dg.evaluate("tiny-graphs", model="default", labels=LABELS),
    "build": lambda out: dg.build(
        "corpus", output=out, settings=dg.BuildSettings(TINY, miner="miner")
    ),
    "mine": lambda out: dg.mine("corpus", miner=OLDEST_MINER, output=out.with_suffix(".jsonl")),
    "train_miner": lambda out: dg.train_miner(
        "outputs/graphs.jsonl", output=out, settings=dg.MinerSettings(TINY), training=ONCE
    ),
    "evaluate_miner": lambda out: dg.evaluate_miner("outputs/tiny-graphs.jsonl", miner="miner"),
    "train_text": lambda out: dg.train_text(
        "labels/texts.csv", output=out, backbone="tiny", settings=ONCE
    ),
}


def states():
    return torch.get_rng_state().tolist(), str(np.random.get_state()[1:3]), random.getstate()


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_leaves_the_generators_alone(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    importlib.import_module("rich.style")  # which draws one number when it is first imported
    torch.rand(1), np.random.rand(), random.random()  # away from any state that a seed gives
    before = states()
    STAGES[stage](tmp_path / "out")
    assert states() == before


@pytest.mark.parametrize("stage", ["train_miner", "train_text"])
def test_the_callers_generators_do_not_change_what_is_trained(stage, tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    weights = []
    for seed in (1, 2):
        torch.manual_seed(seed)
        STAGES[stage](output := tmp_path / str(seed))
        weights.append([path.read_bytes() for path in sorted(output.rglob("*.safetensors"))])
    assert weights[0] == weights[1] != []
