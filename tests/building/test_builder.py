"""A builder goes to other processes."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

import debategraph as dg
from tests.helpers import assert_same_graph, make_thread

FIXTURES = Path(__file__).parents[1] / "fixtures"
THREAD = make_thread([-1, 0, 1], relations=2)


class Beginnings:
    """A miner of a user's own, with a setting."""

    def __init__(self, length):
        self.length = length

    def annotate(self, chunk):
        for turn in chunk.turns:
            turn.comment.adus = [dg.ADU(0, self.length)]


@pytest.mark.parametrize(
    "options",
    [
        {"precision": "fast", "threshold": 0.3},
        {"precision": "full", "scores": ("toxicity",)},
        {"miner": "rules"},
        {"miner": "gold"},
        {"miner": Beginnings(3)},
        {"miner": str(FIXTURES / "v0.2/miner")},
        {"miner": str(FIXTURES / "v1/full/tuned-miner")},
        {"backbone": str(FIXTURES / "v0.2/tiny"), "proposition": "cats are good"},
    ],
)
def test_a_used_builder_survives_pickling(options, tiny_direction):
    builder = dg.GraphBuilder(**options)
    expected = builder(THREAD)
    assert_same_graph(pickle.loads(pickle.dumps(builder))(THREAD), expected)


@pytest.mark.parametrize("miner", ["accurate", "cascade"])
def test_so_does_one_with_the_large_model(miner):
    builder = dg.GraphBuilder(miner=miner)
    assert pickle.loads(pickle.dumps(builder)).miner.fingerprint == builder.miner.fingerprint


def test_a_spawned_worker_builds_the_same_graph():
    builder = dg.GraphBuilder()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_same_graph(pool.submit(builder, THREAD).result(), builder(THREAD))
