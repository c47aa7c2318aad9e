import json
import re
import shutil
from dataclasses import replace

import pytest
import safetensors.torch
from huggingface_hub import constants
from huggingface_hub.utils import filter_repo_objects

import debategraph as dg
from debategraph.text import hub
from debategraph.text.backbone import Backbone
from debategraph.text.sentence_encoder import SENTENCE_ENCODER
from debategraph.text.settings import NLI_BACKBONE
from tests.helpers import SAMPLE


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
