"""What release 0.2 stored must give the same outputs in every later release. Never regenerate it.

The text is the bundled sample, which is model-written, and the audit sheet is model-labelled. The
heads' labels are arbitrary, such as thirds by length.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import debategraph as dg
from tests.storage.test_version_1 import threads_in

STORED = Path(__file__).parents[1] / "fixtures/v0.2"
GRAPHS = "tiny-graphs"  # mined by the bundled miner, with the features of the checkpoint "tiny"
HEADS = ["ce", "sslcl", "oll", "coral", "linear", "mixed", "stances"]  # on comments
HEADS += ["adu", "edge", "thread", "author", "link", "proposition"]


@pytest.fixture(autouse=True)
def _beside_its_checkpoint(monkeypatch):
    monkeypatch.chdir(STORED)


def graphs_for(model):
    if model == "author-nodes":
        return dg.DebateDataset(GRAPHS, transform=dg.AddAuthors())
    return {"plain": "graphs", "proposition": "proposition-graphs"}.get(model, GRAPHS)


def vectors_in(path):
    return np.stack(pd.read_parquet(path).embedding)


def assert_same_table(path, name):
    """The stored columns keep their values. A later release may add others."""
    found, stored = pd.read_parquet(path), pd.read_parquet(f"outputs/{name}.parquet")
    if "embedding" in stored:
        np.testing.assert_allclose(vectors_in(path), np.stack(stored.pop("embedding")), atol=1e-4)
    pd.testing.assert_frame_equal(found[stored.columns], stored, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    ["corpus", "graphs", GRAPHS, "proposition-graphs", "study/graphs", "study-without-text/graphs"],
)
def test_they_open_whole(name, tmp_path):
    dg.export(name, output=tmp_path / "t.jsonl")
    stored = Path(f"outputs/{name.removesuffix('/graphs')}.jsonl")
    assert (tmp_path / "t.jsonl").read_text() == stored.read_text()


@pytest.mark.parametrize("study", ["study", "study-without-text"])
@pytest.mark.parametrize("name", ["comments", "adus", "relations"])
def test_a_shared_study_gives_the_rows_of_its_tables(study, name):
    stored = pd.read_csv(f"{study}/tables/{name}.csv")
    found = dg.table(f"{study}/graphs", name=name).to_pandas()
    key = "source_id" if name == "relations" else "id"
    assert list(found[key]) == list(stored[key])
    assert set(stored.columns) <= set(found.columns)


@pytest.mark.parametrize(
    ("level", "block"),
    [
        *((level, None) for level in ("comment", "adu", "thread", "participant")),
        *(("comment", block) for block in ("text", "stance", "speaker", "counts")),
        ("participant", "stance"),
    ],
)
def test_the_default_presets_vectors(level, block, tmp_path):
    dg.embed(GRAPHS, model="default", output=tmp_path / "e.parquet", level=level, block=block)
    name = f"default.{level}.{block}" if block else f"default.{level}"
    assert_same_table(tmp_path / "e.parquet", name)


@pytest.mark.parametrize("level", ["comment", "adu"])
@pytest.mark.parametrize(
    "model", ["plain", "contradebate", "hgt", "rgcn", "author-nodes", "fine-tuned"]
)
def test_other_architectures_vectors(model, level, tmp_path):
    dg.embed(graphs_for(model), model=model, output=tmp_path / "e.parquet", level=level)
    assert_same_table(tmp_path / "e.parquet", f"{model}.{level}")


@pytest.mark.parametrize("head", HEADS)
def test_heads(head, tmp_path):
    dg.predict(graphs_for(head), model=f"heads/{head}", output=tmp_path / "p.parquet")
    assert_same_table(tmp_path / "p.parquet", f"head.{head}")


def test_a_stored_model_is_not_scored_on_the_labels_that_it_learned():
    labels = dg.LabelSettings("labels/comments.csv")
    with pytest.raises(dg.DebateGraphError):
        dg.evaluate(GRAPHS, model="heads/oll", labels=labels, text_model=None)


def test_an_evaluation(tmp_path):
    labels, output = dg.LabelSettings("labels/comments.csv"), tmp_path / "e.json"
    dg.evaluate(GRAPHS, model="default", labels=labels, text_model=None, output=output)
    found, stored = (json.loads(p.read_text()) for p in (output, Path("outputs/evaluation.json")))
    for task, scores in stored["scores"].items():
        for row, score in scores.items():
            assert found["scores"][task][row] == pytest.approx(score)


def test_a_text_model(tmp_path):
    dg.predict("labels/texts.csv", model="text-model", output=tmp_path / "p.parquet")
    assert_same_table(tmp_path / "p.parquet", "text-model")


def test_a_miner(tmp_path):
    dg.mine("corpus", miner="miner", precision="full", output=tmp_path / "t.jsonl")
    found, stored = threads_in(tmp_path / "t.jsonl"), threads_in(Path("outputs/miner.jsonl"))
    assert (found[0], found[1].expected) == stored


@pytest.mark.parametrize("model", ["default", "proposition"])
def test_a_checkpoint_of_an_encoder(model):
    make_encoder = dg.DebateEncoder  # importing it lets torch.load open its classes
    saved = torch.load(f"checkpoints/{model}.pt")
    dataset = dg.DebateDataset(graphs_for(model))
    assert saved["features"] == dataset.features
    encoder = make_encoder(saved["features"], saved["settings"])
    encoder.load_state_dict(saved["weights"])
    found = torch.cat([encoder.eval()(data)["comment"].detach() for data in dataset])
    np.testing.assert_allclose(found, vectors_in(f"outputs/{model}.comment.parquet"), atol=1e-4)


@pytest.mark.parametrize(
    ("checkpoint", "model", "folder", "options"),
    [
        ("graph", "proposition", "heads/proposition", {}),
        ("batch", "default", "default", {"weights_only": False}),  # as PyG's Batch always needed
    ],
)
def test_a_checkpoint_of_graphs(checkpoint, model, folder, options):
    encoder = dg.DebateEncoder.from_pretrained(folder)
    data = torch.load(f"checkpoints/{checkpoint}.pt", **options)
    stored = pd.read_parquet(f"outputs/{model}.comment.parquet")[: data["comment"].num_nodes]
    assert list(np.hstack(data["comment"].id)) == list(stored.id)
    found = encoder(data)["comment"].detach()
    np.testing.assert_allclose(found, np.stack(stored.embedding), atol=1e-4)


def test_a_filled_audit_sheet_with_groups():
    found = dg.audit(GRAPHS, labels="audit.csv")
    stored = json.loads(Path("outputs/audit.json").read_text())
    assert (found.labelled, found.population) == (stored["labelled"], stored["population"])
    tables = [(getattr(found, name), stored[name]) for name in ("agreement", "shares")]
    for name in ("groups", "differences"):
        tables.append((getattr(found.comparison, name), stored["comparison"][name]))
    for table, rows in tables:
        expected = pd.DataFrame(rows)
        pd.testing.assert_frame_equal(pd.DataFrame(table.to_pylist())[expected.columns], expected)


def test_a_proposition_model_that_was_made_offline_reads_todays_graphs(tmp_path):
    model = shutil.copytree("heads/proposition", tmp_path / "m")
    config = json.loads((model / "config.json").read_text())
    config["features"]["proposition"]["fingerprint"] = "0bdd20081f12fae8"  # as release 0.2 wrote it
    (model / "config.json").write_text(json.dumps(config))
    dg.predict("proposition-graphs", model=model, output=tmp_path / "p.parquet")
    assert_same_table(tmp_path / "p.parquet", "head.proposition")
