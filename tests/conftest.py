import shutil
import string

import pytest
import torch
from hypothesis import settings
from transformers import (
    BertConfig,
    BertModel,
    BertTokenizer,
    DebertaV2Config,
    DebertaV2ForSequenceClassification,
)

import debategraph as dg
from debategraph.mining.direction import DirectionModel
from tests.helpers import SAMPLE, TINY_DEBERTA

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A random two-layer BERT that knows a few words and spells the rest."""
    folder = tmp_path_factory.mktemp("bert")
    letters = list(string.ascii_lowercase + string.digits)
    words = ["the", "cats", "dogs", "are", "good", "bad", "because", "think", "no", "yes", "and"]
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters, *string.punctuation]
    names += [f"##{letter}" for letter in letters]
    BertTokenizer(vocab={name: i for i, name in enumerate(names)}).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(names),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=64,
        initializer_range=0.3,
    )
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_deberta(tmp_path_factory, tiny_bert):
    """A random classifier of the direction model's kind, with that BERT's vocabulary."""
    folder = tmp_path_factory.mktemp("deberta")
    BertTokenizer.from_pretrained(tiny_bert).save_pretrained(folder)
    torch.manual_seed(0)
    DebertaV2ForSequenceClassification(DebertaV2Config(**TINY_DEBERTA)).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def tiny_direction(tiny_deberta, monkeypatch):
    """It takes the place of the bundled direction model in builds."""
    model = DirectionModel("full", tiny_deberta, adapter=None)
    monkeypatch.setattr("debategraph.building.builder.direction_model", lambda precision: model)
    return model


@pytest.fixture(scope="session")
def building(tiny_bert):
    backbone = dg.BackboneSettings(f"longformer:{tiny_bert}")
    return dg.BuildSettings(backbone, miner="rules", span_encoder="lstm-minus")


@pytest.fixture(scope="session")
def builder(building):
    return dg.GraphBuilder(building)


@pytest.fixture(scope="session")
def gold_builder(building):
    return dg.GraphBuilder(building, miner="gold")


@pytest.fixture(scope="session")
def sample_threads():
    return list(dg.read_threads(*SAMPLE))


@pytest.fixture(scope="session")
def graphs(tmp_path_factory, building):
    folder = tmp_path_factory.mktemp("graphs")
    dg.build(*SAMPLE, output=folder, settings=building)
    return folder


@pytest.fixture(scope="session")
def dataset(graphs):
    return dg.DebateDataset(graphs)


@pytest.fixture(scope="session")
def model(tmp_path_factory, graphs):
    folder = tmp_path_factory.mktemp("model")
    dg.train(graphs, output=folder, settings=dg.TrainSettings(epochs=2))
    return folder


@pytest.fixture(scope="session")
def workspace(tmp_path_factory):
    """What the docs take as given: two archives, and the graphs built from them."""
    folder = tmp_path_factory.mktemp("docs")
    for path in SAMPLE:
        shutil.copy(path, folder / f"{path.stem}.zst")  # the format is read from the content
    dg.build(*SAMPLE, output=folder / "graphs")
    return folder


@pytest.fixture
def in_workspace(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(workspace, tmp_path / "here"))
