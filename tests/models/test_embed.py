import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import debategraph as dg
from debategraph.evaluation.probes import classification_probe, pairwise_probe
from debategraph.evaluation.tasks import Participants
from debategraph.evaluation.vectors import encoder_vectors
from debategraph.labels.classes import Classes
from debategraph.labels.table import Item, Labels
from debategraph.models import inference


@pytest.fixture
def embedded(tmp_path, graphs, model):
    def run(level, name="e.parquet"):
        dg.embed(graphs, model=model, output=tmp_path / name, level=level, overwrite=True)
        return pq.read_table(tmp_path / name).to_pandas() if name.endswith("parquet") else None

    return run


def test_participants_pool_their_turns_so_far(embedded):
    comments, rounds = embedded("comment").set_index("id"), embedded("participant")
    owl = rounds[(rounds.thread_id == "demo1") & (rounds.id == "sample_owl")]
    assert owl.comment_id.tolist() == ["demo1", "d1c02", "d1c04", "d1c07", "d1c11"]
    assert owl["round"].tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(
        owl.embedding.iloc[2], np.stack(comments.embedding[owl.comment_id[:3]]).mean(0), atol=1e-6
    )
    assert len(rounds) == 65  # the deleted author is nobody


def test_threads_and_adus(embedded, dataset):
    comments, threads, adus = (embedded(level) for level in ("comment", "thread", "adu"))
    np.testing.assert_allclose(
        threads.embedding[0], np.stack(comments.embedding[:12]).mean(0), atol=1e-6
    )
    assert adus.id.tolist() == [name for data in dataset for name in data["adu"].id]
    assert adus.loc[0, ["comment_id", "start", "end"]].tolist() == ["demo1", 0, 37]


@pytest.mark.parametrize("level", ["comment", "adu", "participant"])
def test_cutting_threads_into_batches_changes_nothing(embedded, monkeypatch, level):
    whole = embedded(level)
    monkeypatch.setattr(inference, "BATCH_COMMENTS", 5)
    cut = embedded(level)
    assert cut.id.tolist() == whole.id.tolist()
    np.testing.assert_allclose(np.stack(cut.embedding), np.stack(whole.embedding), atol=1e-5)


def test_numpy_output_and_nearest_neighbours(embedded, tmp_path):
    table = embedded("comment")
    embedded("comment", "e.npy")
    matrix = np.load(tmp_path / "e.npy")
    np.testing.assert_array_equal(matrix, np.stack(table.embedding))
    cosine = matrix @ matrix[3] / np.linalg.norm(matrix, axis=1)
    for name in ("e.npy", "e.parquet"):
        found = dg.nearest(tmp_path / name, f"t1_{table.id[3]}", k=4)["id"].to_pylist()
        assert found == table.id[np.argsort(-cosine)[1:5]].tolist()


def test_probes_find_signal_and_none_in_noise():
    rng, labels, groups = np.random.default_rng(0), np.arange(200) % 2, np.arange(200) // 4
    noise = rng.normal(size=(200, 20))
    assert classification_probe(noise + 2 * labels[:, None], labels, groups).low > 0.95
    chance = classification_probe(noise, labels, groups)
    assert 0.3 < chance.low < chance.value < chance.high < 0.7
    assert pairwise_probe(noise[:100] + 3, noise[100:], groups[:100]).value == 1


def comments(*rows):
    items = tuple(Item(thread, position, 0, author) for thread, position, author in rows)
    return Labels("comment", Classes("ab"), items)


def test_mean_average_precision():
    task = Participants(comments(("t", 0, "a"), ("t", 1, "a"), ("t", 2, "b")))
    assert task.score(np.array([[1, 0], [0, 1], [1, -0.1]])).value == 0.75


def test_evaluate_puts_the_model_beside_its_baselines(tmp_path, graphs, model, dataset):
    (tmp_path / "pairs.csv").write_text(
        "winner,loser\n" + "".join(f"demo{i},d{i}c01\n" for i in range(1, 7))
    )
    labels = dg.LabelSettings("column:depth", bins=(1,))
    options = {"model": model, "text_model": None}
    dg.evaluate(
        graphs, labels=labels, pairs=tmp_path / "pairs.csv", output=tmp_path / "s.json", **options
    )
    scores = json.loads((tmp_path / "s.json").read_text())["scores"]
    assert list(scores["labels (macro-F1)"]) == [
        "model",
        "untrained",
        "raw features",
        "length",
        "counts",
        "text",
        "text with parent",
        "tree",
    ]
    assert scores["pairs (accuracy)"]["tree"]["value"] == 1
    dg.train(dataset[:1], output=tmp_path / "m", settings=dg.TrainSettings(epochs=0))
    [found] = dg.evaluate(graphs, model=tmp_path / "m", text_model=None).values()
    assert found["tree"].value > found["length"].value
    backwards = encoder_vectors(
        dataset,
        comments(("demo2", 1, ""), ("demo1", 0, "")),
        dg.DebateEncoder.from_pretrained(model),
    )["model"]
    np.testing.assert_allclose(
        backwards[1],
        dg.DebateEncoder.from_pretrained(model)(dataset[0])["comment"][0].detach(),
        atol=1e-5,
    )
