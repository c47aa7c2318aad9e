"""Stored graphs are an input of ``build``, which is how they get another model's features."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import debategraph as dg
from debategraph.data.store import graph_thread
from debategraph.text import hub
from tests.helpers import SAMPLE, assert_same_graph

UNTRAINED = dg.TrainSettings(epochs=0, validation=0)


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundled")
    dg.build(*SAMPLE, output=folder, reading=dg.ReadSettings(sample=2))
    return folder


def threads_of(folder):
    return {graph.thread_id: graph_thread(graph) for graph in dg.DebateDataset(folder)}


def test_new_features_keep_the_annotations_and_their_origin(bundled, building, tmp_path):
    dg.build(bundled, output=tmp_path / "tiny", settings=dg.BuildSettings(building.backbone))
    assert threads_of(tmp_path / "tiny") == threads_of(bundled)
    assert dg.DebateDataset(tmp_path / "tiny").features.dim == 16
    assert (
        dg.DebateDataset(tmp_path / "tiny").miner_record()
        == dg.DebateDataset(bundled).miner_record()
    )
    dg.tables(tmp_path / "tiny", output=tmp_path / "t")
    methods = (tmp_path / "t/codebook.md").read_text()
    assert all(
        words in methods for words in ("bundled miner", "a random sample", "accuracy of 0.6")
    )

    dg.build(tmp_path / "tiny", output=tmp_path / "back", for_model="bundled")
    for graph in dg.DebateDataset(bundled):
        assert_same_graph(dg.DebateDataset(tmp_path / "back").thread(graph.thread_id), graph)


def test_a_named_miner_annotates_them_anew(bundled, building, graphs, tmp_path):
    dg.build(bundled, output=tmp_path, settings=building)
    assert threads_of(tmp_path).items() <= threads_of(graphs).items()


def test_they_are_not_built_over(bundled):
    with pytest.raises(dg.DebateGraphError, match="is an input"):
        dg.build(bundled, output=bundled, overwrite=True)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_model_holds_the_local_backbone_that_it_needs(tiny_bert, building, tmp_path, fine_tune):
    backbone = shutil.copytree(tiny_bert, tmp_path / "backbone")
    settings = replace(building, backbone=dg.BackboneSettings(f"longformer:{backbone}@1"))
    dg.build(*SAMPLE, output=tmp_path / "g", settings=settings)
    dg.train(
        tmp_path / "g", output=tmp_path / "m", settings=replace(UNTRAINED, fine_tune=fine_tune)
    )
    dg.embed(tmp_path / "g", model=tmp_path / "m", output=tmp_path / "before.npy")
    shutil.rmtree(backbone)
    model = (tmp_path / "m").rename(tmp_path / "moved")
    dg.build(
        *SAMPLE, output=tmp_path / "new", settings=dg.BuildSettings(miner="rules"), for_model=model
    )
    dg.embed(tmp_path / "new", model=model, output=tmp_path / "after.npy")
    np.testing.assert_allclose(
        *(np.load(tmp_path / f"{n}.npy") for n in ("after", "before")), atol=1e-5
    )


def test_a_model_pins_the_commit_of_a_backbone_from_the_hub(tiny_bert, tmp_path, monkeypatch):
    asked = []

    def download(name, revision, **_):
        asked.append(revision)
        return shutil.copytree(tiny_bert, tmp_path / (revision or "abc123"), dirs_exist_ok=True)

    monkeypatch.setattr(hub, "snapshot_download", download)
    settings = dg.BuildSettings(dg.BackboneSettings("someone/tiny"), miner="rules")
    dg.build(*SAMPLE, output=tmp_path / "g", settings=settings)
    dg.train(tmp_path / "g", output=tmp_path / "m", settings=UNTRAINED)
    dg.build(tmp_path / "g", output=tmp_path / "new", for_model=tmp_path / "m")
    assert asked == [None, "abc123"]
