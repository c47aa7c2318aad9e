"""Any module is an encoder, any matrix can be scored, and labels arrive as PyG has them."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Batch
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphSAGE, to_hetero

import debategraph as dg
from debategraph.cli import app
from debategraph.data.schema import METADATA
from debategraph.models.interface import untrained_twin
from debategraph.models.settings import PRESETS

QUICK = dg.TrainSettings(epochs=3, validation=0)
DEPTHS = dg.LabelSettings("column:depth", bins=(2,))
LABELS = "labels (macro-F1)"


def sage():
    return to_hetero(GraphSAGE(-1, 16, num_layers=2), METADATA)


class Shifted(dg.DebateEncoder):
    def __init__(self, features, settings=None):
        super().__init__(features, settings)
        self.shift = torch.nn.Linear(self.out_channels, 5)

    def forward(self, data):
        z = super().forward(data)
        return z | {"comment": self.shift(z["comment"])}


class OfFeatures(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.comment, self.adu = torch.nn.LazyLinear(8), torch.nn.LazyLinear(8)

    def forward(self, data):
        return {"comment": self.comment(data["comment"].x), "adu": self.adu(data["adu"].x)}


def test_graphsage_is_pretrained_embedded_and_evaluated_beside_the_bundled_encoder(in_workspace):
    dataset = dg.DebateDataset("graphs")
    graphsage = to_hetero(GraphSAGE(-1, 16, num_layers=2), dataset[0].metadata())
    model = dg.train(dataset, encoder=graphsage, losses=["infonce"], settings=QUICK)
    assert model.epochs[3].train["infonce"] < model.epochs[1].train["infonce"]
    assert dg.embed(dataset, model=model, output="sage.npy") == (66, 16)
    batch = Batch.from_data_list(list(dataset))
    expected = model.encoder(batch.x_dict, batch.edge_index_dict)["comment"].detach()
    np.testing.assert_allclose(np.load("sage.npy"), expected, atol=1e-5)
    ours, bundled = (
        dg.evaluate(dataset, model=m, labels=DEPTHS)[LABELS] for m in (model, "bundled")
    )
    assert ours["raw features"] == bundled["raw features"]
    assert len({ours["model"], ours["untrained"], bundled["model"]}) == 3


def test_node_classification_in_ones_own_loop(graphs, depth_file):
    dataset = dg.DebateDataset(graphs, labels=depth_file)
    batch = next(iter(DataLoader(dataset, batch_size=6)))
    node, encoder = batch["comment"], dg.DebateEncoder.from_preset("plain", dataset.features)
    encoder.fit_inputs(batch)
    head = torch.nn.Linear(encoder.out_channels, dataset.num_classes)
    optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], 0.01)
    for _ in range(30):
        optimizer.zero_grad()
        logits = head(encoder(batch)["comment"])
        cross_entropy(logits[node.train_mask], node.y[node.train_mask]).backward()
        optimizer.step()
    right = head(encoder.eval()(batch)["comment"]).argmax(1) == node.y
    assert right[node.test_mask].float().mean() > 0.75


def test_a_subclass_is_honoured_saved_and_loaded(tmp_path, dataset):
    trained = dg.train(dataset, encoder=Shifted(dataset.features), settings=QUICK)
    trained.save_pretrained(tmp_path / "m")
    assert dg.embed(dataset[:1], model=tmp_path / "m", output=tmp_path / "e.npy") == (12, 5)
    loaded = dg.DebateEncoder.from_pretrained(tmp_path / "m")
    assert type(loaded) is Shifted and loaded.spans.text.adu_scale.is_fitted
    expected = trained.encoder(dataset[0])["comment"].detach()
    np.testing.assert_allclose(np.load(tmp_path / "e.npy"), expected, atol=1e-5)


def test_a_subclass_starts_from_the_weights_of_its_base(model, dataset):
    ours, base = Shifted.from_pretrained(model), dg.DebateEncoder.from_pretrained(model)
    torch.testing.assert_close(ours(dataset[0])["comment"], ours.shift(base(dataset[0])["comment"]))


def test_a_hook_is_honoured(tmp_path, model, dataset):
    encoder = dg.DebateEncoder.from_pretrained(model)
    encoder.register_forward_hook(lambda _, __, z: {"comment": z["comment"][:, :3]})
    assert dg.embed(dataset, model=encoder, output=tmp_path / "e.npy") == (66, 3)


@pytest.fixture
def depth_file(tmp_path, dataset):
    rows = [
        (name, "deep" if depth > 1 else "top")
        for data in dataset
        for name, depth in zip(data["comment"].id[1:], data["comment"].depth[1:], strict=True)
    ]
    pd.DataFrame(rows, columns=["id", "label"]).to_csv(tmp_path / "l.csv", index=False)
    return tmp_path / "l.csv"


def test_masks_divide_the_labelled_nodes_by_thread(graphs, depth_file):
    dataset = dg.DebateDataset(graphs, labels=depth_file)
    sizes = []
    for data in dataset:
        node = data["comment"]
        masks = torch.stack([node.train_mask, node.val_mask, node.test_mask])
        assert masks.sum(0).tolist() == (node.y >= 0).tolist() == [0] + [1] * (len(node.y) - 1)
        sizes.append(masks.any(1).tolist())
    assert np.sum(sizes, 0).tolist() == [4, 1, 1]
    notes = dg.train(dataset, labels=dataset.labels, settings=QUICK).notes
    assert f"Set aside {sum(d['comment'].test_mask.sum() for d in dataset)} labels" in " ".join(
        notes
    )


@pytest.mark.parametrize("level", ["comment", "adu", "edge", "thread", "author"])
def test_a_head_on_any_module_at_any_level(tmp_path, graphs, dataset, level):
    name = {"comment": "comments", "adu": "adus", "edge": "relations"}.get(level, f"{level}s")
    table = dg.table(graphs, name=name, min_confidence=0).to_pandas()
    keys = {"edge": ["source_id", "target_id"], "thread": ["thread_id"], "author": ["author"]}
    rows = table[keys.get(level, ["id"])].assign(label=np.arange(len(table)) % 2)
    rows.to_csv(tmp_path / "l.csv", index=False)
    labels = dg.LabelSettings(tmp_path / "l.csv", node=level)
    settings = dg.TrainSettings(epochs=1, validation=0.3, probe=True)
    model = dg.train(dataset, encoder=OfFeatures, labels=labels, head="sslcl", settings=settings)
    model.save_pretrained(tmp_path / "m")
    dg.predict(dataset, model=model, output=tmp_path / "a.csv")
    dg.predict(dataset, model=tmp_path / "m", encoder=OfFeatures(), output=tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
    assert len(pd.read_csv(tmp_path / "a.csv").dropna()) >= len(rows)
    scores = dg.evaluate(dataset, model=OfFeatures(), labels=labels, text_model=None)[LABELS]
    assert {score.count for score in scores.values()} == {len(pd.read_csv(tmp_path / "a.csv"))}
    with pytest.raises(dg.DebateGraphError, match=r"holds a OfFeatures.*Model.from_pretrained"):
        dg.embed(dataset, model=tmp_path / "m", output=tmp_path / "e.npy")


def test_any_module_in_a_comparison(dataset, capsys):
    runs = dg.compare(dataset, labels=DEPTHS, models={"sage": sage}, seeds=2, settings=QUICK)
    assert runs["model"].to_pylist()[:3] == ["sage", "sage", "probe on counts"]
    assert "unknown" not in capsys.readouterr().err  # a function's module is new


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": sage, "losses": ["speakers"]}, "'speakers' needs the projection heads"),
        ({"encoder": sage, "settings": dg.TrainSettings(fine_tune=True)}, "needs the backbone"),
        ({"encoder": torch.nn.Identity()}, "Identity gives a .*; an encoder gives a dict"),
        ({"encoder": lambda: 3}, "an encoder is a module, not a int"),
    ],
)
def test_what_a_module_lacks_is_named(dataset, options, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.train(dataset, **options)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("node", ["comment", "adu"])
def test_every_weight_gets_a_gradient(dataset, preset, node):
    encoder = dg.DebateEncoder.from_preset(preset, dataset.features)
    encoder(dataset[0])[node].square().sum().backward()
    assert [name for name, weight in encoder.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("preset", PRESETS)
def test_reset_parameters_draws_every_weight_as_a_new_encoder_does(dataset, preset):
    encoder, new = (dg.DebateEncoder.from_preset(preset, dataset.features) for _ in "ab")
    for weight in encoder.parameters():
        weight.data.fill_(torch.nan)
    encoder.reset_parameters()
    for (name, weight), fresh in zip(encoder.named_parameters(), new.parameters(), strict=True):
        assert weight.isfinite().all(), name
        if weight.numel() >= 1000:
            assert weight.std().item() == pytest.approx(fresh.std().item(), rel=0.15), name


def test_an_untrained_twin_keeps_no_weight():
    module = torch.nn.Sequential(torch.nn.Linear(8, 8))
    module.bare = torch.nn.Parameter(torch.randn(50))
    twin = untrained_twin(module)
    for ours, theirs in zip(twin.parameters(), module.parameters(), strict=True):
        assert ours.isfinite().all() and not (ours == theirs).any()


@pytest.mark.parametrize(
    ("level", "form"),
    [
        *(("comment", form) for form in ("npy", "bare npy")),
        *(("adu", form) for form in ("parquet", "dict")),
        *((level, form) for level in ("thread", "author") for form in ("array", "own level")),
    ],
)
def test_own_vectors_score_as_the_model_that_made_them(
    tmp_path, graphs, dataset, model, level, form
):
    name, key = {"thread": ("threads", "thread_id"), "author": ("authors", "author")}.get(
        level, (f"{level}s", "id")
    )
    rows = dg.table(graphs, name=name).to_pandas()[[key]]
    rows.assign(label=np.arange(len(rows)) % 2).to_csv(tmp_path / "l.csv", index=False)
    options = {"labels": dg.LabelSettings(tmp_path / "l.csv", node=level), "text_model": None}
    node = "adu" if level == "adu" else "comment"
    written = {"thread": "thread", "author": "participant"}.get(level, node)
    vectors = tmp_path / ("e.parquet" if form in ("parquet", "own level") else "e.npy")
    dg.embed(dataset, model=model, output=vectors, level=written if form == "own level" else node)
    if form == "bare npy":
        (tmp_path / "e.ids.parquet").unlink()
    elif form in ("array", "dict"):
        vectors = np.load(vectors) if form == "array" else {node: torch.tensor(np.load(vectors))}
    found = dg.evaluate(dataset, vectors=vectors, **options)[LABELS]
    assert found["model"] == dg.evaluate(dataset, model=model, **options)[LABELS]["model"]
    assert "untrained" not in found


def test_vectors_that_do_not_fit_are_refused(tmp_path, dataset, model):
    with pytest.raises(dg.DebateGraphError, match="has 5 rows, but the graphs have 66 comments"):
        dg.evaluate(dataset, vectors=np.ones((5, 2)), labels=DEPTHS)
    dg.embed(dataset[1:], model=model, output=tmp_path / "e.parquet")
    with pytest.raises(dg.DebateGraphError, match=r"e\.parquet: has no finite vector.*demo1"):
        dg.evaluate(dataset, vectors=tmp_path / "e.parquet", labels=DEPTHS)


def test_label_budgets(tmp_path, graphs, dataset, capsys):
    deep = torch.cat([data["comment"].depth for data in dataset])[:, None] >= 2
    np.save(tmp_path / "v.npy", (deep + torch.randn(66, 12)).numpy())
    options = {"vectors": tmp_path / "v.npy", "labels": DEPTHS, "text_model": None}
    scores = dg.evaluate(dataset, shots=(2, 40), **options)
    few, many = (scores[f"labels, {n} shots (macro-F1)"]["model"] for n in (2, 40))
    assert few.low < few.value < many.value - 0.05 and many.value > 0.85
    with pytest.raises(dg.DebateGraphError, match=r"between the 2 classes and the 4\d labels"):
        dg.evaluate(dataset, shots=500, **options)
    command = (
        f"evaluate {graphs} --vectors {tmp_path}/v.npy --labels column:depth --bins 2 --shots 40"
    )
    app(command.split(), standalone_mode=False)
    assert f"{many:.3f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("make", "encoder", "cause"),
    [
        (dg.transforms.Standardise, OfFeatures, "Standardise"),
        (lambda _: dg.transforms.DropFeatures(comment="counts"), OfFeatures, "another selection"),
        (
            lambda _: dg.transforms.DropFeatures(comment="counts", zero=True),
            None,
            "zeros for comment",
        ),
    ],
)
def test_a_model_refuses_graphs_without_its_transform(tmp_path, dataset, make, encoder, cause):
    changed = dataset.with_transform(make(dataset))
    dg.train(changed, output=tmp_path / "m", encoder=encoder, losses=["supcon"], settings=QUICK)
    model = dg.Model.from_pretrained(tmp_path / "m", encoder)
    assert dg.embed(changed, model=model, output=tmp_path / "with.npy")[0] == sum(dataset.sizes)
    with pytest.raises(dg.DebateGraphError, match=f"trained with {cause}"):
        dg.embed(dataset, model=model, output=tmp_path / "without.npy")
