import json
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import debategraph as dg
from debategraph.models.provenance import training_record
from tests.helpers import SAMPLE, make_thread, write_threads


def vectors(path):
    return np.array(pq.read_table(path)["embedding"].to_pylist())


@pytest.mark.parametrize("preset", [None, "plain", "contradebate"])
def test_run_gives_one_finite_vector_for_each_comment(tmp_path, building, sample_threads, preset):
    said, training = [], dg.TrainSettings(epochs=2)
    dg.run(
        *SAMPLE,
        output=tmp_path / "o",
        building=building,
        training=training,
        preset=preset,
        say=said.append,
    )
    table = pq.read_table(tmp_path / "o/embeddings.parquet")
    assert table["id"].to_pylist() == [c.id for t in sample_threads for c in t.comments]
    assert np.isfinite(vectors(tmp_path / "o/embeddings.parquet")).all()
    assert "kept 60 comments and 6 posts" in said[0]
    assert json.loads((tmp_path / "o/report.json").read_text())["built"]["comments"] == 66


@pytest.mark.parametrize(
    "thread",
    [
        make_thread([-1]),
        make_thread([-1, 0, 0], adus=0),
        make_thread([-1, 0, 1]),
        make_thread([-1, *range(1000)], adus=1, relations=500),
        make_thread([-1] + [0] * 10_000, adus=1, relations=500),
    ],
    ids=["one comment", "no ADU", "no Attack", "1,000 deep", "10,000 wide"],
)
def test_odd_shapes_build_train_and_embed(tmp_path, building, thread):
    settings = dg.BuildSettings(**vars(building) | {"miner": "gold"})
    path, training = write_threads(tmp_path / "t", [thread]), dg.TrainSettings(epochs=1)
    dg.run(path, output=tmp_path / "o", building=settings, training=training)
    z = vectors(tmp_path / "o/embeddings.parquet")
    assert len(z) == len(thread.comments)
    assert np.isfinite(z).all()


@pytest.mark.parametrize("loss", ["hierarchical", "supcon", "triplet:on=thread", "NTXentLoss"])
def test_training_lowers_the_loss(tmp_path, graphs, loss):
    settings = dg.TrainSettings(epochs=12, validation=0, learning_rate=5e-3)
    history = dg.train(graphs, output=tmp_path / "m", losses=[loss], settings=settings)
    first, last = (sum(history.epochs[i].train.values()) for i in (1, -1))
    assert last < 0.9 * first


def test_a_seed_fixes_the_model(tmp_path, graphs, model):
    for seed in (0, 1):
        dg.train(
            graphs, output=tmp_path / str(seed), settings=dg.TrainSettings(epochs=2, seed=seed)
        )
    weights = [
        (f / "model.safetensors").read_bytes() for f in (model, tmp_path / "0", tmp_path / "1")
    ]
    assert weights[0] == weights[1] != weights[2]


def test_gold_needs_annotations(tmp_path, building):
    settings = dg.BuildSettings(building.backbone, miner="gold")
    with pytest.raises(dg.DebateGraphError, match="has no annotations"):
        dg.build(*SAMPLE, output=tmp_path / "g", settings=settings)
    assert not list(tmp_path.iterdir())


def test_run_takes_the_bundled_encoder_unless_it_is_asked_to_train(in_workspace, tmp_path):
    dg.embed("graphs", output=tmp_path / "bundled.parquet")
    dg.run("graphs", output="kept", say=[].append)
    np.testing.assert_array_equal(
        vectors("kept/embeddings.parquet"), vectors(tmp_path / "bundled.parquet")
    )
    assert "the bundled encoder as it is" in Path("kept/methods.md").read_text()
    record = training_record(dg.DebateEncoder.from_pretrained("kept/model"))
    assert record == training_record(dg.DebateEncoder.from_pretrained())

    training = dg.TrainSettings(epochs=1, validation=0)
    dg.run("graphs", output="kept", training=training, overwrite=True, say=[].append)
    assert not np.allclose(
        vectors("kept/embeddings.parquet"), vectors(tmp_path / "bundled.parquet")
    )
