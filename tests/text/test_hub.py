import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
from huggingface_hub import constants
from huggingface_hub.utils import filter_repo_objects

import debategraph as dg
from debategraph.mining.direction import DirectionModel
from debategraph.text import hub, large_model
from debategraph.text.backbone import Backbone
from debategraph.text.settings import NLI_BACKBONE, SENTENCE_ENCODER
from tests.helpers import SAMPLE, files_of


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "bert")


def change_weights(folder, change):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    safetensors.torch.save_file(change(weights), folder / "model.safetensors")


def test_an_empty_cache_gives_words_their_own_states_and_then_serves_offline(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    settings = dg.BackboneSettings(SENTENCE_ENCODER)
    cats, dogs = Backbone(settings)([("cats", None), ("dogs", None)])
    assert (cats.states - dogs.states).abs().max() > 0.5
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    [again] = Backbone(settings)([("cats", None)])
    assert again.states.allclose(cats.states, atol=1e-4)


def test_the_default_checkpoints_are_pinned():
    for name in (SENTENCE_ENCODER, re.sub(r"^longformer:|@\d+$", "", NLI_BACKBONE)):
        assert hub.fetch(name).name == hub.PINNED[name]


def test_a_folder_without_a_model_is_one_sentence(tmp_path):
    with pytest.raises(dg.DebateGraphError, match="cannot load the model"):
        Backbone(dg.BackboneSettings(str(tmp_path)))


def test_a_missing_tokenizer_is_refused(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(dg.DebateGraphError, match="tokenizer is missing"):
        Backbone(dg.BackboneSettings(str(folder)))


def test_missing_weights_are_refused(folder):
    change_weights(folder, lambda weights: {k: v for k, v in weights.items() if ".1." not in k})
    with pytest.raises(dg.DebateGraphError, match="16 weights are missing"):
        Backbone(dg.BackboneSettings(str(folder)))


def test_mismatched_weights_are_refused(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 8}))
    with pytest.raises(dg.DebateGraphError, match="of another shape"):
        Backbone(dg.BackboneSettings(str(folder)))


def test_an_overwritten_folder_is_another_checkpoint(folder, building, tmp_path):
    settings = replace(building, backbone=dg.BackboneSettings(str(folder)))
    dg.build(*SAMPLE, output=tmp_path / "before", settings=settings)
    dg.train(tmp_path / "before", output=tmp_path / "m", settings=dg.TrainSettings(epochs=0))
    change_weights(folder, lambda weights: {k: 2 * v for k, v in weights.items()})
    dg.build(*SAMPLE, output=tmp_path / "after", settings=settings)
    with pytest.raises(dg.DebateGraphError, match=r"backbone .*, not .*sources.*--for-model"):
        dg.embed(tmp_path / "after", model=tmp_path / "m", output=tmp_path / "e.npy")
    with pytest.raises(dg.DebateGraphError, match="another checkpoint named"):
        dg.DebateDataset(tmp_path / "before", tmp_path / "after")


@pytest.mark.parametrize(
    ("offered", "fetched"),
    [
        (["model.safetensors", "pytorch_model.bin"], "model.safetensors"),
        (["pytorch_model.bin"], "pytorch_model.bin"),
    ],
)
def test_one_file_of_weights_is_downloaded(tmp_path, monkeypatch, offered, fetched):
    def download(name, allow_patterns, **_):
        for file in filter_repo_objects(offered, allow_patterns=allow_patterns):
            (tmp_path / file).touch()
        return tmp_path

    monkeypatch.setattr(hub, "snapshot_download", download)
    assert [path.name for path in hub.fetch("someone/unpinned").iterdir()] == [fetched]


def test_no_layer_is_replaced_by_code_from_the_hub(tiny_bert):
    assert not Backbone(dg.BackboneSettings(tiny_bert)).train().model.use_kernels


def test_the_large_model_in_an_offline_folder_is_the_hubs(tmp_path, monkeypatch):
    stored = dg.DebateDataset(Path(__file__).parents[1] / "fixtures/v0.2/proposition-graphs")
    shutil.copytree(hub.fetch(large_model.BASE), tmp_path / large_model.BASE)
    monkeypatch.chdir(tmp_path)
    assert DirectionModel("full").fingerprint == stored.features.proposition.fingerprint


def test_other_weights_in_that_folder_are_another_model(tiny_deberta, tmp_path, monkeypatch):
    def fingerprint():
        return DirectionModel("full", adapter=None).fingerprint

    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(tiny_deberta, tmp_path / large_model.BASE)
    before = fingerprint()
    assert fingerprint() == before
    change_weights(folder, lambda weights: {k: 2 * v for k, v in weights.items()})
    assert fingerprint() != before


def test_a_model_from_the_hub_brings_the_checkpoint_that_made_its_features(
    folder, building, tmp_path, monkeypatch
):
    def download(name, allow_patterns, ignore_patterns, **_):
        offered = list(files_of(tmp_path / "uploaded"))
        for file in filter_repo_objects(
            offered, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns
        ):
            (tmp_path / "snapshot" / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(tmp_path / "uploaded" / file, tmp_path / "snapshot" / file)
        return tmp_path / "snapshot"

    settings = replace(building, backbone=dg.BackboneSettings(str(folder)))
    dg.build(*SAMPLE, output=tmp_path / "graphs", settings=settings)
    dg.train(tmp_path / "graphs", output=tmp_path / "uploaded", settings=dg.TrainSettings(epochs=0))
    shutil.rmtree(folder)
    monkeypatch.setattr(hub, "snapshot_download", download)
    dg.build(tmp_path / "graphs", output=tmp_path / "again", for_model="someone/debates")
    assert dg.embed(tmp_path / "again", model="someone/debates", output=tmp_path / "e.npy")[0] == 66
    assert dg.DebateEncoder.from_pretrained("someone/debates").attach_backbone().backbone
