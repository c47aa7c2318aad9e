"""Modules, objectives and label tables as researchers write them: none leaks, and none is lost."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_metric_learning.losses import ArcFaceLoss, NTXentLoss, SupConLoss
from torch import nn
from torch_geometric.nn import GraphSAGE, HeteroConv, SAGEConv, to_hetero

import debategraph as dg
from debategraph.data.schema import EDGE_TYPES, METADATA, PAIR
from debategraph.scores import mean_score
from debategraph.training import loop
from tests.helpers import make_thread

ONCE = dg.TrainSettings(epochs=1, validation=0)
DEPTHS = dg.LabelSettings("column:depth", bins=(2,))


def sage():
    return to_hetero(GraphSAGE(-1, 8, num_layers=1), METADATA)


def bare():
    return HeteroConv({edge_type: SAGEConv((-1, -1), 8) for edge_type in EDGE_TYPES})


class Wrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x_dict, edge_index_dict=None):
        return self.inner(x_dict, edge_index_dict)


class MLP(nn.Module):
    def __init__(self, dropout=0.0):
        super().__init__()
        self.layers = nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d(), nn.Dropout(dropout))

    def forward(self, data):
        data["comment"].x = self.layers(data["comment"].x)
        return data.x_dict


@pytest.fixture(scope="module")
def learned(graphs):
    return dg.train(graphs, encoder=sage, labels=DEPTHS, head="ce", settings=ONCE).encoder


@pytest.mark.parametrize("hand_out", [Wrapper, deepcopy])
def test_a_function_that_hands_out_a_trained_module_hands_out_its_record(graphs, learned, hand_out):
    with pytest.raises(dg.DebateGraphError, match="no test label is left"):
        dg.compare(graphs, labels=DEPTHS, models={"m": lambda: hand_out(learned)}, settings=ONCE)


def test_a_function_that_loads_weights_has_an_unknown_past(graphs, learned, capsys):
    def loaded():
        module = sage()
        module.load_state_dict(learned.state_dict())
        return module

    runs = dg.compare(graphs, labels=DEPTHS, models=[loaded, MLP], seeds=1, settings=ONCE)
    assert runs["model"].to_pylist()[:2] == ["loaded", "MLP"]
    assert "is unknown" in capsys.readouterr().err
    with pytest.raises(dg.DebateGraphError, match="have one name"):
        dg.compare(graphs, labels=DEPTHS, models=[MLP(), MLP()])


def test_labels_that_were_not_passed_cannot_be_learned(graphs, capsys):
    class Peeking(dg.Metric):
        def prepare(self, data, encode):
            assert "y" not in data["comment"]
            return {}

    dataset = dg.DebateDataset(graphs, labels=DEPTHS)
    dg.train(dataset, encoder=MLP, losses=[Peeking(SupConLoss())], settings=ONCE)
    assert "labels are not used" in capsys.readouterr().err


@pytest.mark.parametrize(
    "change", [{"encoder": lambda: MLP(0.5)}, {"losses": [dg.Metric(SupConLoss(1.0))]}]
)
def test_another_experiment_is_not_resumed(tmp_path, graphs, monkeypatch, change):
    first = {"encoder": MLP, "losses": [dg.Metric(SupConLoss())]}
    first |= {"settings": replace(ONCE, epochs=2)}
    save = loop.Checkpoint.save

    def interrupt(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Checkpoint, "save", interrupt)
        dg.train(graphs, output=tmp_path / "m", **first)
    again = dg.train(graphs, output=tmp_path / "m", **first | change)
    assert again.epochs[1].train == dg.train(graphs, **first | change).epochs[1].train


def test_a_frozen_encoder_keeps_its_batch_norm(graphs):
    start = dg.train(graphs, encoder=MLP, losses="infonce", settings=ONCE)
    frozen = replace(ONCE, freeze=True)
    model = dg.train(graphs, init=start, labels=DEPTHS, head="ce", settings=frozen)
    torch.testing.assert_close(model.encoder.state_dict(), start.encoder.state_dict())


def test_a_model_with_settings_of_its_own_is_compared_by_the_same_head(graphs):
    usual = dg.TrainSettings(epochs=1)
    models = {"usual": MLP, "own": {"encoder": MLP, "settings": usual}}
    runs = dg.compare(graphs, labels=DEPTHS, models=models, seeds=1, settings=usual).to_pylist()
    assert runs[0] | {"model": "own"} == runs[1]


@pytest.mark.parametrize("encoder", [bare, lambda: Wrapper(bare()), MLP, dg.DebateEncoder])
def test_modules_as_they_are_written_train_and_load(tmp_path, graphs, encoder):
    model = dg.train(graphs, encoder=encoder, losses=["infonce"], settings=ONCE)
    model.save_pretrained(tmp_path / "m")
    loaded = dg.Model.from_pretrained(tmp_path / "m", encoder=encoder)
    for name, one in (("a.npy", model), ("b.npy", loaded)):
        dg.embed(graphs, model=one, output=tmp_path / name)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), np.load(tmp_path / "b.npy"))


class NoWeights(nn.Module):
    def forward(self, data):
        return data.x_dict


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"encoder": GraphSAGE(-1, 8, 1)}, "convert it with to_hetero"),
        ({"encoder": NoWeights}, "no weights to train"),
        ({"encoder": Wrapper(HeteroConv({("adu", "X", "adu"): SAGEConv(-1, 8)}))}, "lazy weight"),
        ({"losses": [SupConLoss]}, r"write SupConLoss\(\)"),
    ],
)
def test_what_cannot_train_is_refused_with_its_cause(graphs, choices, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.train(graphs, settings=ONCE, **choices)


def test_an_encoder_in_double_precision_gets_a_head(dataset):
    encoder = dg.DebateEncoder(dataset.features).double()
    model = dg.train(dataset, encoder=encoder, labels=DEPTHS, settings=dg.TrainSettings(epochs=1))
    assert 0 <= model.metrics["model"]["accuracy"] <= 1


def test_an_initialisation_of_ones_own_keeps_the_scaling(dataset):
    encoder = dg.DebateEncoder(dataset.features)
    nn.init.normal_(next(encoder.parameters()), std=0.01)
    assert dg.train(dataset, encoder=encoder, settings=ONCE).encoder.spans.text.adu_scale.is_fitted


def test_two_objectives_of_one_kind_keep_their_own_tensors_and_weights(tmp_path, graphs):
    class Constant(dg.Objective):
        def __init__(self, value):
            super().__init__()
            self.value = value

        def prepare(self, data, encode):
            return {"value": torch.tensor([self.value])}

        def forward(self, step):
            return step.extra["value"].mean()

    faces = [dg.Metric(ArcFaceLoss(6, 8), on="thread") for _ in range(2)]
    losses = [Constant(1.0), Constant(2.0), *faces]
    model = dg.train(graphs, encoder=MLP, losses=losses, settings=ONCE, output=tmp_path / "m")
    assert list(model.epochs[1].train.values())[:2] == [1, 2]
    assert len(dg.Model.from_pretrained(tmp_path / "m", MLP).objective_weights) == 2
    assert (dg.Metric(NTXentLoss()).chunk, dg.Metric(NTXentLoss(), chunk=0).chunk) == (96, 0)


def test_links_are_held_out_once_and_no_stance_tells_their_type(graphs):
    dataset = dg.DebateDataset(graphs, labels="links")
    again = dataset.with_transform(lambda data: data).with_labels(dataset.labels)
    for ours, theirs in zip(dataset, again, strict=True):
        assert ours[PAIR].edge_index.equal(theirs[PAIR].edge_index)
        assert (ours["comment"].stance == -1).all()
        assert ours["comment"].stance_probabilities.isnan().all()


@pytest.mark.parametrize(
    ("other", "message"),
    [({"bins": (3,)}, "other `bins`"), ({"node": "thread"}, "labels comments")],
)
def test_a_head_is_not_scored_on_other_labels(tmp_path, graphs, other, message):
    model = dg.train(graphs, labels=DEPTHS, head="linear")
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.predict(graphs, model=model, labels=replace(DEPTHS, **other), output=tmp_path / "p.csv")


def test_a_table_of_labels_fits_only_the_threads_that_it_was_found_in(tmp_path, building):
    for name, size in (("long", 5), ("short", 4)):
        threads = [make_thread(range(-1, size), n, f"t{n}") for n in range(5)]
        dg.build(threads, output=tmp_path / name, settings=replace(building, miner="gold"))
    labels = dg.DebateDataset(tmp_path / "long", labels=DEPTHS).labels
    with pytest.raises(dg.DebateGraphError, match="another dataset's"):
        dg.DebateDataset(tmp_path / "short", labels=labels)


def test_groups_that_cannot_hold_are_named(tmp_path, graphs, capsys):
    rows = {"id": ["d1c01", "d1c02"], "label": [0, 1], "group": ["a", "b"]}
    pd.DataFrame(rows).to_csv(tmp_path / "l.csv", index=False)
    with pytest.raises(dg.DebateGraphError, match="line 3: its thread is in the group 'a' too"):
        dg.DebateDataset(graphs, labels=tmp_path / "l.csv")
    rows |= {"id": ["d1c01", "d2c01"], "group": "a", "split": ["train", "test"]}
    pd.DataFrame(rows).to_csv(tmp_path / "l.csv", index=False)
    dg.DebateDataset(graphs, labels=tmp_path / "l.csv")
    assert "'a' is in several splits" in capsys.readouterr().err


def test_one_thread_gives_no_interval():
    assert f"{mean_score(np.array([0.2, 0.4]), ['t', 't']):.1f}" == "0.3 (0.0-1.0)"
