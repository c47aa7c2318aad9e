"""Few stance labels adjust the miner's stances if that gains, and otherwise leave them alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import debategraph as dg
from debategraph.threads import STANCES
from debategraph.training.selection import adjust_miner
from tests.debates import debate

NONE = dg.TrainSettings(epochs=0)
COLUMNS = [f"p_{stance}" for stance in STANCES]


def coded(seed, count, offsets):
    """A miner's probabilities, and the labels of a coder who differs from it by these offsets."""
    rng = np.random.default_rng(seed)
    logits = 1.5 * rng.normal(size=(count, 3))
    return softmax(logits, axis=1), (logits + offsets + rng.gumbel(size=(count, 3))).argmax(1)


def test_a_miner_that_cannot_be_bettered_is_seldom_said_to_be():
    threads = [str(n // 4) for n in range(200)]
    results = [adjust_miner(*coded(seed, 200, 0), threads, [0, 1, 2]) for seed in range(30)]
    assert sum(result.gains for result in results) <= 1


def test_what_holds_in_one_thread_alone_is_no_gain():
    probabilities, truth = coded(0, 200, 0)
    truth[:120] = 1
    threads = ["long"] * 120 + [str(n // 4) for n in range(80)]
    assert not adjust_miner(probabilities, truth, threads, [0, 1, 2]).gains
    assert adjust_miner(probabilities, truth, list(map(str, range(200))), [0, 1, 2]).gains


@pytest.fixture(scope="module")
def mined(tmp_path_factory, tiny_bert):
    probabilities = iter(coded(0, 400, 0)[0].tolist())
    threads = [
        debate(f"t{n}x", ("a", f"Post {n}."), *[(0, "b", None, "So.")] * 10) for n in range(40)
    ]
    for reply in (comment for thread in threads for comment in thread.comments[1:]):
        reply.stance_probabilities = tuple(next(probabilities))
        reply.stance = STANCES[np.argmax(reply.stance_probabilities)]
    settings = dg.BuildSettings(dg.BackboneSettings(tiny_bert), "gold", scores=("none",))
    dg.build(threads, output=(folder := tmp_path_factory.mktemp("mined")), settings=settings)
    return folder


def studied(graphs, folder, offsets, count=200, settings=NONE):
    """The verdict, and the replies without a label: the miner's columns, ``truth``, and predict's."""
    replies = dg.table(graphs, name="comments").to_pandas().dropna(subset="stance")
    replies["truth"] = np.array(STANCES)[coded(0, 400, offsets)[1]]
    replies[:count].assign(label=replies.truth)[["id", "label"]].to_csv(folder / "l.csv")
    labels = dg.LabelSettings(folder / "l.csv")
    history = dg.train(graphs, output=folder / "m", labels=labels, settings=settings)
    dg.predict(graphs, model=folder / "m", output=folder / "p.csv")
    written = pd.read_csv(folder / "p.csv")
    return history.notes[-1], replies[count:].merge(written, on="id", suffixes=("_mined", ""))


def test_a_coder_with_other_lines_gains_on_replies_without_a_label(mined, tmp_path):
    verdict, rest = studied(mined, tmp_path, [0, 3, 0])
    assert verdict.startswith("A gain over the untouched miner: cross-validated by thread")
    assert (rest.label == rest.truth).mean() > (rest.stance == rest.truth).mean() + 0.15


@pytest.mark.parametrize(("offsets", "count"), [(0, 200), ([0, 3, 0], 25)])
def test_without_a_gain_predict_writes_the_miners_stances(mined, tmp_path, offsets, count):
    verdict, rest = studied(mined, tmp_path, offsets, count)
    assert verdict.startswith("No gain over the untouched miner")
    assert list(rest.label) == list(rest.stance)
    own = rest[[f"{name}_mined" for name in COLUMNS]].to_numpy()
    assert rest[COLUMNS].to_numpy() == pytest.approx(own, abs=1e-3)


def test_a_head_that_was_asked_for_predicts_and_is_told_that_it_lost(mined, tmp_path):
    verdict, rest = studied(mined, tmp_path, 0, settings=replace(NONE, probe=False))
    assert verdict.startswith("No gain") and (rest.label != rest.stance).any()
