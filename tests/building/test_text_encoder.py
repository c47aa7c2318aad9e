"""Any function from texts to a matrix gives the graphs their vectors."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import HashingVectorizer

import debategraph as dg
from debategraph.building.text_encoder import OwnVectors
from debategraph.data.store import graph_thread
from debategraph.text.settings import SENTENCE_ENCODER
from tests.helpers import SAMPLE, assert_same_graphs, comment, make_thread, write_rows

QUICK = dg.TrainSettings(epochs=1, validation=0)
DEPTHS = dg.LabelSettings("column:depth", bins=(2,))
RULES = dg.BuildSettings(miner="rules")


def letters(texts):
    return np.log1p([[text.count(letter) for letter in "etaoinshrdlu"] for text in texts])


def reversed_letters(texts):
    return letters(texts)[:, ::-1]


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    dg.build(*SAMPLE, output=folder, settings=RULES, text_encoder=letters)
    return folder


def test_a_sentence_transformers_vectors_as_features(in_workspace):
    encode = SentenceTransformer(SENTENCE_ENCODER, device="cpu").encode
    dg.build("graphs", output="own", text_encoder=encode)
    dataset = dg.DebateDataset("own")
    data = dataset.thread("demo1")
    for node in ("comment", "adu"):
        stored = dataset.features.named(data.x_dict, node)["text"]
        np.testing.assert_allclose(stored, encode(list(data[node].text)), atol=1e-5)
    model = dg.train(dataset, settings=QUICK)
    assert dg.embed(dataset, model=model, output="own.npy")[0] == 66


@pytest.mark.parametrize("change", ["text_encoder", "backbone"])
def test_stored_graphs_keep_their_arguments_and_info_scores(in_workspace, building, change):
    options = {"settings": dg.BuildSettings(building.backbone)}
    dg.build("graphs", output="new", **options if change == "backbone" else {change: letters})
    old, new = dg.DebateDataset("graphs"), dg.DebateDataset("new")
    assert list(map(graph_thread, new)) == list(map(graph_thread, old))
    assert new.features.info == old.features.info
    torch.testing.assert_close(*(d.features.parts(d[0].x_dict).info for d in (old, new)))


def test_lost_info_scores_are_named(in_workspace, building, capsys):
    dg.build("graphs", output="a", settings=building, reading=dg.ReadSettings(sample=1))
    assert "left out the info scores emotion, toxicity, stance" in capsys.readouterr().err
    dg.build(*SAMPLE, output="b", settings=RULES, text_encoder=letters)
    assert "there are no info scores" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["default", "plain", "contradebate"])
def test_everything_trains_on_them(own, tmp_path, preset):
    pooled = {"span_encoder": "pooled"}
    dg.train(own, output=tmp_path / "m", preset=preset, encoder=pooled, settings=QUICK)
    scores = dg.evaluate(own, model=tmp_path / "m", labels=DEPTHS, text_model=None)
    assert {"model", "untrained", "raw features"} <= scores["labels (macro-F1)"].keys()
    runs = dg.compare(own, labels=DEPTHS, models=[str(tmp_path / "m")], seeds=1, settings=QUICK)
    assert "probe on text" in runs["model"].to_pylist()


def test_a_model_knows_its_function_by_what_it_gives(own, tmp_path):
    model = tmp_path / "m"
    dg.train(own, output=model, settings=QUICK)

    def in_bf16(texts):
        return torch.tensor(letters(texts), requires_grad=True).bfloat16()

    dg.build(own, output=tmp_path / "same", for_model=model, text_encoder=in_bf16)
    assert dg.embed(tmp_path / "same", model=model, output=tmp_path / "a.npy")[0] == 66
    dg.build(own, output=tmp_path / "other", text_encoder=reversed_letters)
    with pytest.raises(dg.DebateGraphError, match="the vectors of another function"):
        dg.embed(tmp_path / "other", model=model, output=tmp_path / "b.npy")
    for function in (None, reversed_letters):
        with pytest.raises(dg.DebateGraphError, match="text_encoder=letters"):
            dg.build(own, output=tmp_path / "x", for_model=model, text_encoder=function)


def test_more_input_needs_the_function_and_other_stances_do_not(own, tmp_path):
    late = write_rows(tmp_path / "feb.ndjson", [comment("late", "t1_d1c01", "t3_demo1")])
    with pytest.raises(dg.DebateGraphError, match=r"pass it again.*text_encoder=letters"):
        dg.build(own, late, output=tmp_path / "new")
    assert dg.build(own, late, output=tmp_path / "new", text_encoder=letters)["reused"] == 64
    dg.build(*SAMPLE, late, output=tmp_path / "whole", settings=RULES, text_encoder=letters)
    assert_same_graphs(tmp_path / "new", tmp_path / "whole")
    (tmp_path / "s.csv").write_text("id,stance\nd1c01,agree\n")
    dg.build(own, output=tmp_path / "stances", stances=tmp_path / "s.csv")
    assert dg.DebateDataset(tmp_path / "stances").features == dg.DebateDataset(own).features


def test_what_cannot_work_is_refused(own, tmp_path, building):
    def build(**options):
        dg.build(own, output=tmp_path / "x", text_encoder=letters, **options)

    attempts = {
        "cannot be fine-tuned": lambda: dg.train(own, settings=replace(QUICK, fine_tune=True)),
        "not on Ray": lambda: build(ray=dg.RaySettings()),
        "name only one": lambda: build(settings=dg.BuildSettings(building.backbone)),
        "needs token states": lambda: build(settings={"span_encoder": "lstm-minus"}),
        "and no text_encoder": lambda: build(for_model="bundled"),
        "text_encoder=letters, not bundled": lambda: dg.embed(own, output=tmp_path / "e.npy"),
        "no meaning vectors": lambda: dg.search(own, text="buses"),
        "share it with `text=False`": lambda: dg.export(own, output=tmp_path / "s", share=True),
    }
    for message, attempt in attempts.items():
        with pytest.raises(dg.DebateGraphError, match=message):
            attempt()
    dg.export(own, output=tmp_path / "s", share=True, text=False)
    assert dg.DebateDataset(tmp_path / "s/graphs")[0]["adu"].x.shape[1] == 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: letters(texts)[1:], r"shape \[3, 12\] for 4 texts"),
        (lambda texts: np.ones(len(texts)), r"shape \[4\]"),
        (lambda texts: np.ones((len(texts), len(texts))), r"where \[9, 4\] is needed"),
        (lambda texts: [[np.nan if len(t) < 20 else 1] for t in texts], "NaN or infinity for '"),
        (lambda texts: {"vectors": texts}, "a dict that is no matrix"),
        ("all-MiniLM-L6-v2", "such as model.encode, not a str"),
    ],
)
def test_a_bad_result_is_named(function, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.GraphBuilder(miner="gold", text_encoder=function)(make_thread([-1, 0, 0]))


def test_a_builder_pickles_takes_sparse_rows_and_gives_no_text_zeros():
    function, thread = HashingVectorizer(n_features=8).transform, make_thread([-1, 0])
    thread.comments[0] = replace(thread.comments[0], text="", adus=[])
    builder = pickle.loads(pickle.dumps(dg.GraphBuilder(miner="gold", text_encoder=function)))
    x = builder(thread)["comment"].x[:, :8]
    np.testing.assert_allclose(x, function(["", thread.comments[1].text]).toarray(), atol=1e-6)


def test_a_function_that_cannot_be_recognised_is_named(capsys):
    OwnVectors(letters)
    assert not capsys.readouterr().err
    OwnVectors(lambda texts: [[text.count("λ")] for text in texts])
    assert "gives zeros for the sentences by which it is recognised" in capsys.readouterr().err
