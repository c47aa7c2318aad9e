"""What a researcher brings: modules, features, edge types, a backbone to train, a tracker."""

import re
import shutil
from collections import defaultdict

import numpy as np
import pytest
import torch
from accelerate.tracking import GeneralTracker
from safetensors.torch import load_file
from torch_geometric.nn import HeteroConv, SAGEConv
from torch_geometric.nn.aggr import Set2Set, SoftmaxAggregation

import debategraph as dg
from debategraph.data.schema import EDGE_TYPES
from debategraph.data.views import with_held_out_links
from debategraph.models.settings import PRESETS
from debategraph.text import hub
from tests.helpers import make_thread

QUICK = dg.TrainSettings(epochs=2, validation=0)
FOLLOWS = ("comment", "Follows", "comment")


def own_modules():
    conv = HeteroConv({e: SAGEConv((-1, -1), 64) for e in EDGE_TYPES})
    return {"conv": conv, "pool": SoftmaxAggregation(learn=True)}


class Anchored(dg.Objective):
    def __init__(self):
        super().__init__()
        self.anchor = torch.nn.Parameter(torch.zeros(()))

    def forward(self, step):
        return (step.embeddings - 1 - self.anchor).square().mean()


def test_own_modules_train_save_and_load(tmp_path, dataset):
    encoder = dg.DebateEncoder(dataset.features, PRESETS["default"].encoder, **own_modules())
    dg.train(
        dataset,
        encoder=encoder,
        losses=[Anchored()],
        output=tmp_path / "m",
        settings=QUICK,
    )
    loaded, again = (
        dg.DebateEncoder.from_pretrained(tmp_path / "m", **own_modules()) for _ in "ab"
    )
    assert loaded.pools.adus.t != 1
    dg.embed(dataset[:1], model=loaded, output=tmp_path / "e.npy")
    np.testing.assert_allclose(
        np.load(tmp_path / "e.npy"), again(dataset[0])["comment"].detach(), atol=1e-5
    )
    with pytest.raises(dg.DebateGraphError, match=r"conv=HeteroConv\(...\), pool=SoftmaxAgg"):
        dg.embed(dataset, model=tmp_path / "m", output=tmp_path / "f.npy")
    [(name, anchor)] = load_file(tmp_path / "m/objectives.safetensors").items()
    assert name == "Anchored/anchor" and anchor != 0


@pytest.mark.parametrize(("role", "replaced"), [("conv", "conv."), ("pool", "pools.")])
def test_an_own_module_keeps_the_other_pretrained_weights(tmp_path, model, dataset, role, replaced):
    usual = dg.DebateEncoder.from_pretrained(model).state_dict()
    encoder = dg.DebateEncoder.from_pretrained(model, **{role: own_modules()[role]})
    weights = encoder.state_dict()
    assert all(weights[name].equal(w) for name, w in usual.items() if not name.startswith(replaced))
    dg.train(dataset[:2], init=encoder, output=tmp_path / "m", settings=QUICK)  # lazy sizes too
    loaded = dg.DebateEncoder.from_pretrained(tmp_path / "m", **{role: own_modules()[role]})
    assert loaded.spans.text.adu_scale.mean.equal(usual["spans.text.adu_scale.mean"])


@pytest.mark.parametrize("seed", range(3))
def test_contradebate_s_meta_paths_and_their_counts(gold_builder, seed):
    """Messages run along relations within a comment, and against those that reach an ancestor."""
    thread = make_thread([-1, 0, 1, 2], seed, adus=4, relations=90)
    steps = defaultdict(set)
    for r in thread.relations:
        if r.is_inner:
            steps[r.type].add((r.source, r.target))
        elif r.source[0] > r.target[0]:
            steps[f"{r.type}edBy"].add((r.target, r.source))
    thread.relations = [r for r in thread.relations if r.source[0] >= r.target[0]]
    settings, expected = PRESETS["contradebate"].encoder, {}
    for first, *others in settings.adu_paths:
        pairs = steps[first]
        for step in others:
            pairs = {(a, d) for a, b in pairs for c, d in steps[step] if b == c}
        expected[", ".join([first, *others])] = len(pairs)
    data = gold_builder(thread)
    assert dg.DebateEncoder(gold_builder.features, settings).encode(data).path_counts == expected


def test_the_card_counts_each_meta_path(model):
    card = (model / "README.md").read_text()
    assert re.search(
        r"each meta-path, in a batch of .* ADUs: .*; Attack \d+; Support \d+; Attack, S", card
    )


@pytest.mark.parametrize(
    ("modules", "message"),
    [
        ({"conv": SAGEConv(64, 64)}, "SAGEConv reads one edge type"),
        ({"conv": HeteroConv({e: SAGEConv(64, 8) for e in EDGE_TYPES})}, "8 channels, not 64"),
        ({"pool": Set2Set(64, 1)}, "128 channels, not 64"),
        ({"pool": "mean"}, "are modules"),
    ],
)
def test_a_module_that_does_not_fit_is_refused(dataset, modules, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.DebateEncoder(dataset.features, **modules)(dataset[0])


def test_an_objective_goes_on_from_its_saved_weights(tmp_path, dataset):
    dg.train(dataset, losses=[Anchored()], output=tmp_path / "a", settings=QUICK)
    none = dg.TrainSettings(epochs=0)
    dg.train(
        dataset,
        losses=[Anchored()],
        init=tmp_path / "a",
        output=tmp_path / "b",
        settings=none,
    )
    first, second = (load_file(tmp_path / m / "objectives.safetensors") for m in "ab")
    assert second["Anchored/anchor"] == first["Anchored/anchor"] != 0


def extended(data, score=None, follows=True):
    node = data["comment"]
    node.x = torch.cat(
        [
            node.x,
            node.score.nan_to_num().float()[:, None]
            if score is None
            else score + 0 * node.x[:, :1],
        ],
        1,
    )
    data[FOLLOWS].edge_index = torch.tensor([[0], [2]])[:, :follows]
    return data


def test_a_feature_and_an_edge_type_of_ones_own(tmp_path, graphs, dataset):
    dg.train(dg.DebateDataset(graphs, transform=extended), output=tmp_path / "m", settings=QUICK)
    encoder = dg.DebateEncoder.from_pretrained(tmp_path / "m")
    usual, scored, unlinked = (
        encoder(extended(dataset[0], *change))["comment"] for change in ((0,), (9,), (0, False))
    )
    assert (usual - scored).abs().amax(1).min() > 1e-3
    assert ((usual - unlinked).abs().amax(1) > 1e-5).nonzero().tolist() == [[2]]


def test_an_edge_type_that_only_some_graphs_have(tmp_path, graphs):
    def some(data):
        if data.thread_id not in ("demo1", "demo3"):
            data[FOLLOWS].edge_index = torch.tensor([[0], [2]])
        return data

    dataset = dg.DebateDataset(graphs, transform=some)
    dg.train(dataset, output=tmp_path / "m", settings=dg.TrainSettings(epochs=0))
    encoder = dg.DebateEncoder.from_pretrained(tmp_path / "m")
    dg.embed(dataset, model=encoder, output=tmp_path / "e.npy")
    alone = torch.cat([encoder(data)["comment"] for data in dataset]).detach()
    assert encoder.settings.extra_edges == (FOLLOWS,)
    np.testing.assert_allclose(np.load(tmp_path / "e.npy"), alone, atol=1e-5)
    with pytest.raises(dg.DebateGraphError, match="trained with Follows edges; in Python, give"):
        dg.embed(graphs, model=encoder, output=tmp_path / "without.npy")


def test_a_trained_encoder_keeps_its_scaling(tmp_path, model, dataset):
    encoder = dg.DebateEncoder.from_pretrained(model)
    before = encoder(dataset[0])
    dg.train(
        dataset[3:], encoder=encoder, output=tmp_path / "m", settings=dg.TrainSettings(epochs=0)
    )
    torch.testing.assert_close(dg.DebateEncoder.from_pretrained(tmp_path / "m")(dataset[0]), before)


def test_own_modules_in_a_comparison(dataset):
    temperatures = []

    def make():
        modules = own_modules()
        modules["pool"].register_forward_hook(lambda pool, *_: temperatures.append(pool.t.item()))
        return dg.DebateEncoder(dataset.features, **modules)

    labels, models = (
        dg.LabelSettings("column:depth", bins=(2,)),
        {"mine": make, "oll": "plain:head=oll:alpha=2"},
    )
    runs = dg.compare(
        dataset, labels=labels, models=models, seeds=1, settings=dg.TrainSettings(epochs=1)
    )
    assert runs["model"].to_pylist()[:2] == ["mine", "oll"]
    assert temperatures[0] == 1 != temperatures[-1]  # the last is from the test threads


def test_what_an_encoder_was_not_told_of_is_named(dataset):
    encoder, data = dg.DebateEncoder(dataset.features), dataset[0]
    data[FOLLOWS].edge_index = torch.tensor([[0], [2]])
    with pytest.warns(UserWarning, match="Follows.*extra_edges"):
        encoder(data)
    with pytest.warns(UserWarning), pytest.raises(dg.DebateGraphError, match="extra_features"):
        encoder(extended(data))


@pytest.mark.parametrize("preset", ["plain", "contradebate"])
def test_the_backbone_trains_and_saves_with_the_encoder(tmp_path, dataset, preset):
    settings = dg.TrainSettings(epochs=1, validation=0, fine_tune=True)
    encoder = dg.DebateEncoder(dataset.features, PRESETS[preset].encoder).eval()
    stored = encoder(dataset[0])
    torch.testing.assert_close(encoder.attach_backbone()(dataset[0]), stored, atol=1e-4, rtol=0)
    trained = dg.train(dataset[:2], encoder=encoder, output=tmp_path / "m", settings=settings)
    loaded = dg.DebateEncoder.from_pretrained(tmp_path / "m")
    torch.testing.assert_close(loaded(dataset[0]), trained.encoder(dataset[0]))
    assert (loaded.backbone(dataset[0])["adu"].x - dataset[0]["adu"].x).abs().max() > 1e-4


def test_the_bundled_reader_trains_in_a_copy(sample_threads):
    data = dg.GraphBuilder(precision="full")(sample_threads[0])
    encoder = dg.DebateEncoder.from_pretrained().attach_backbone()
    torch.testing.assert_close(encoder.backbone(data).x_dict, data.x_dict, atol=1e-4, rtol=0)
    encoder(data)["comment"][:, 0].sum().backward()
    assert all(
        p.grad.any() for name, p in encoder.backbone.model.tunable().items() if "dense" in name
    )
    torch.optim.SGD(encoder.parameters(), 1.0).step()
    assert dg.GraphBuilder(precision="full")(sample_threads[0])["adu"].x.equal(data["adu"].x)


def test_a_fine_tuned_backbone_does_not_bring_back_what_link_prediction_hides(sample_threads):
    data = dg.GraphBuilder()(sample_threads[0])
    encoder = dg.DebateEncoder.from_pretrained().attach_backbone()
    usual, hidden = (
        encoder.features.named(encoder.backbone(graph).x_dict, "comment")
        for graph in (data, with_held_out_links(data))
    )
    assert usual["reading"].any() and not hidden["reading"].any()
    assert hidden["meaning"].equal(usual["meaning"]) and hidden["meaning"].requires_grad


def test_a_model_by_its_hub_name(tmp_path, model, dataset, monkeypatch):
    def download(name, allow_patterns, **_):
        assert name == "someone/debates"
        for path in (path for pattern in allow_patterns for path in model.glob(pattern)):
            shutil.copy(path, tmp_path)
        return tmp_path

    monkeypatch.setattr(hub, "snapshot_download", download)
    fetched, local = (dg.DebateEncoder.from_pretrained(name) for name in ("someone/debates", model))
    torch.testing.assert_close(fetched(dataset[0]), local(dataset[0]))
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(dg.DebateGraphError, match="no such folder"):
        dg.DebateEncoder.from_pretrained(f"{tmp_path.name}/typo")


def test_metrics_reach_a_tracker(tmp_path, dataset):
    logged = {}

    class Listener(GeneralTracker):
        name, requires_logging_directory, tracker = "listener", False, None

        def log(self, values, step):
            logged[step] = values

    history = dg.train(dataset, output=tmp_path / "m", settings=QUICK, trackers=[Listener()])
    assert logged[2]["train/speakers"] == history.epochs[2].train["speakers"]
    with pytest.raises(dg.DebateGraphError, match="'nope' is not installed"):
        dg.train(dataset, output=tmp_path / "n", trackers=["nope"])
