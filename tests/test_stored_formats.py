"""What version 1 of each format stored must open in every later release. Never regenerate it."""

from pathlib import Path

import numpy as np
import pytest

import debategraph as dg

STORED = Path(__file__).parent / "fixtures/v1"
FULL = STORED / "full"


def test_corpus():
    [thread] = dg.read_threads(STORED / "corpus")
    assert [comment.id for comment in thread.comments[:3]] == ["demo1", "d1c01", "d1c06"]
    assert thread.comments[0].adus[0] == dg.ADU(0, 37, "claim")
    assert len(thread.relations) == 23


def test_graphs_and_model_give_the_stored_vectors(tmp_path):
    dg.embed(STORED / "graphs", model=STORED / "model", output=tmp_path / "e.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), np.load(STORED / "embeddings.npy"), atol=1e-5
    )


def test_head(tmp_path):
    dg.predict(STORED / "graphs", model=STORED / "model", output=tmp_path / "p.csv")
    labels = [
        [line.split(",")[:3] for line in (f / "p.csv").read_text().splitlines()]
        for f in (tmp_path, STORED)
    ]
    assert labels[0] == labels[1]


@pytest.mark.parametrize("level", ["comment", "adu"])
@pytest.mark.parametrize("name", ["bundled", "default", "plain"])
def test_models_on_the_default_graphs(name, level, tmp_path):
    model = name if name == "bundled" else FULL / name
    dg.embed(FULL / "graphs", model=model, output=tmp_path / "e.npy", level=level)
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), np.load(FULL / f"{name}.{level}.npy"), atol=1e-4
    )
