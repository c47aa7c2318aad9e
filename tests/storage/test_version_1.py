"""What version 1 of each format stored must open in every later release. Never regenerate it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import debategraph as dg

STORED = Path(__file__).parents[1] / "fixtures/v1"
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
@pytest.mark.parametrize("name", ["default", "plain"])
def test_models_on_the_default_graphs(name, level, tmp_path):
    dg.embed(FULL / "graphs", model=FULL / name, output=tmp_path / "e.npy", level=level)
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), np.load(FULL / f"{name}.{level}.npy"), atol=1e-4
    )


def threads_in(path):
    """Confidences are stored to four places, so the last may differ between machines."""
    threads = [json.loads(line) for line in path.read_text().splitlines()]
    confidences = [r.pop("confidence") for thread in threads for r in thread["relations"]]
    for comment in (comment for thread in threads for comment in thread["comments"]):
        confidences += comment.pop("stance_probabilities", {}).values()
    return threads, pytest.approx(confidences, abs=2e-4)


@pytest.mark.parametrize("name", ["corpus", "graphs"])
def test_they_open_whole(name, tmp_path):
    dg.export(FULL / name, output=tmp_path / "t.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == (FULL / f"{name}.jsonl").read_text()


@pytest.mark.parametrize("name", ["rules", "miner", "tuned-miner"])
def test_miners(name, tmp_path):
    miner = name if name == "rules" else str(FULL / name)
    dg.mine(FULL / "corpus", miner=miner, output=tmp_path / "t.jsonl")
    found, stored = threads_in(tmp_path / "t.jsonl"), threads_in(FULL / f"{name}.jsonl")
    assert (found[0], found[1].expected) == stored


@pytest.mark.parametrize(("model", "given"), [("plain", "graphs"), ("text-model", "texts.csv")])
def test_predictions(model, given, tmp_path):
    dg.predict(FULL / given, model=FULL / model, output=tmp_path / "p.csv")
    found, stored = pd.read_csv(tmp_path / "p.csv"), pd.read_csv(FULL / f"{model}.csv")
    pd.testing.assert_frame_equal(found, stored, atol=1e-4)


def test_old_blocks_are_not_trained_further_but_carry_a_head(tmp_path):
    options = {"init": FULL / "default", "output": tmp_path / "m"}
    with pytest.raises(dg.DebateGraphError, match="cannot be trained further"):
        dg.train(FULL / "graphs", **options)
    labels = dg.LabelSettings("column:score", bins=(8,))
    frozen = dg.TrainSettings(epochs=1, validation=0, freeze=True)
    dg.train(FULL / "graphs", labels=labels, settings=frozen, **options)
    dg.embed(FULL / "graphs", model=tmp_path / "m", output=tmp_path / "e.npy")
    stored = np.load(FULL / "default.comment.npy")
    np.testing.assert_allclose(np.load(tmp_path / "e.npy"), stored, atol=1e-4)


def test_an_old_plain_model_trains_on_from_its_weights(tmp_path):
    stored = np.load(FULL / "plain.comment.npy")
    for epochs in (0, 8):
        settings = dg.TrainSettings(epochs=epochs, validation=0)
        model, vectors = tmp_path / f"m{epochs}", tmp_path / f"{epochs}.npy"
        history = dg.train(FULL / "graphs", init=FULL / "plain", output=model, settings=settings)
        dg.embed(FULL / "graphs", model=model, output=vectors)
        assert np.allclose(np.load(vectors), stored, atol=1e-4) == (epochs == 0)
    assert history.epochs[-1].train["supcon"] < history.epochs[1].train["supcon"]


def test_other_features_are_refused_with_the_command_that_mends_them(tmp_path):
    graphs, command = FULL / "graphs", "debategraph build GRAPHS -o NEW --for-model MODEL"
    data, encoder = dg.DebateDataset(graphs)[0], dg.DebateEncoder.from_pretrained()
    for use in (
        lambda: encoder(data),
        lambda: encoder(data.x_dict, data.edge_index_dict, data.confidence_dict),
        lambda: dg.embed(graphs, output=tmp_path / "e.npy"),
        lambda: dg.train(graphs, init="bundled", output=tmp_path / "m"),
        lambda: dg.predict(STORED / "graphs", model=FULL / "plain", output=tmp_path / "p.csv"),
        lambda: dg.compare(graphs, labels=dg.LabelSettings("column:score", bins=(8,))),
        lambda: dg.DebateDataset(graphs, STORED / "graphs"),
    ):
        with pytest.raises(dg.DebateGraphError, match=command):
            use()
    assert not list(tmp_path.iterdir())


def test_an_old_output_can_be_overwritten(tmp_path):
    shutil.copytree(FULL / "plain", tmp_path / "m")
    dg.train(
        FULL / "graphs", output=tmp_path / "m", settings=dg.TrainSettings(epochs=0), overwrite=True
    )
    assert not list(tmp_path.glob("m/head.*"))
    assert dg.DebateEncoder.from_pretrained(tmp_path / "m").settings.blocks


@pytest.mark.parametrize("source", ["graphs", "graphs.jsonl"])
def test_an_old_model_meets_new_text_through_build(source, tmp_path):
    settings = dg.BuildSettings(miner="gold")
    dg.build(FULL / source, output=tmp_path / "g", settings=settings, for_model=FULL / "default")
    dg.embed(tmp_path / "g", model=FULL / "default", output=tmp_path / "e.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), np.load(FULL / "default.comment.npy"), atol=1e-4
    )


@pytest.mark.parametrize("folder", [STORED, FULL])
def test_old_graphs_meet_the_bundled_model_through_build(folder, tmp_path):
    dg.build(folder / "graphs", output=tmp_path / "g")
    for name, graphs in (("old", folder / "graphs"), ("new", tmp_path / "g")):
        dg.export(graphs, output=tmp_path / f"{name}.jsonl")
    assert (tmp_path / "new.jsonl").read_text() == (tmp_path / "old.jsonl").read_text()
    assert dg.embed(tmp_path / "g", output=tmp_path / "e.npy") == (12, 227)
    assert "was not measured" in dg.show(tmp_path / "g").html  # they are not the bundled miner's
