"""Heads on edges, threads and links; the probe that guards a head; and compare."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score
from torch_geometric.data import Batch

import debategraph as dg
from debategraph.cli import app
from debategraph.data.schema import PAIR, adu_owners, relation_ends
from debategraph.data.views import unlinked_pairs, with_held_out_links
from debategraph.labels.classes import Classes
from debategraph.models.classifiers import NetworkClassifier, NetworkShape, Sample, fit_probe
from debategraph.models.heads import Head
from debategraph.models.readouts import PART_LENGTH
from tests.helpers import make_thread

FIT = dg.TrainSettings(epochs=8, validation=0, learning_rate=5e-3)


@pytest.fixture(scope="module")
def threads():
    """Chains in which each first ADU attacks its parent's, and each second supports its own first."""
    made = [make_thread(range(-1, 2 + i % 2 * 3), i, f"t{i}x", adus=3) for i in range(24)]
    for thread in made:
        for i in range(len(thread.comments)):
            thread.relations.append(dg.Relation((i, 1), (i, 0), "Support"))
            thread.relations += [dg.Relation((i, 0), (i - 1, 0), "Attack")] * bool(i)
    return made


@pytest.fixture(scope="module")
def chains(tmp_path_factory, building, threads):
    folder = tmp_path_factory.mktemp("chains")
    dg.build(
        threads, output=folder, settings=replace(building, miner="gold", span_encoder="pooled")
    )
    return dg.DebateDataset(folder)


def saved(path, rows, *columns):
    pd.DataFrame(rows, columns=columns).to_csv(path / "labels.csv", index=False)
    return path / "labels.csv"


def predicted(tmp_path, chains, labels, settings=FIT, **options):
    history = dg.train(chains, output=tmp_path / "m", labels=labels, settings=settings, **options)
    result = dg.predict(chains, model=tmp_path / "m", output=tmp_path / "p.csv", labels=labels)
    return history, result.metrics, pd.read_csv(tmp_path / "p.csv")


@pytest.mark.parametrize("options", [{"head": "sslcl"}, {"head": "oll", "preset": "default"}])
def test_labelled_edges(tmp_path, chains, threads, options):
    rows = [
        (*(f"{t.comments[i].id}:{k}" for i, k in (r.source, r.target)), int(r.source[0] < 2))
        for t in threads
        for r in t.relations
    ]
    labels = dg.LabelSettings(
        saved(tmp_path, rows[::2], "Source ID", "target_id", "label"), node="edge"
    )
    table = predicted(tmp_path, chains, labels, **options)[2]
    found = set(table[["source_id", "target_id", "label"]].itertuples(index=False, name=None))
    assert len(table) == len(rows)
    assert len(found & set(rows)) > 0.85 * len(rows)


def test_graphs_with_token_states_join_those_without(chains, dataset):
    assert "tokens" in dataset[0]
    assert "tokens" not in Batch.from_data_list(list(chains[:1].joined(dataset[:1])))


def test_an_edge_that_is_not_there(tmp_path, chains):
    labels = dg.LabelSettings(
        saved(tmp_path, [("t0x0:0", "t0x0:1", 1)], "source", "target", "label"), node="edge"
    )
    with pytest.raises(dg.DebateGraphError, match="line 2: the graphs have no relation from"):
        dg.train(chains, output=tmp_path / "m", labels=labels)


@pytest.mark.parametrize("settings", [replace(FIT, batch_size=4), dg.TrainSettings(epochs=1)])
def test_labelled_threads(tmp_path, chains, threads, settings):
    rows = [(f"t3_{t.id}", len(t.comments)) for t in threads]
    labels = dg.LabelSettings(saved(tmp_path, rows, "thread_id", "size"), node="thread")
    table = predicted(tmp_path, chains, labels, settings, preset="default")[2]
    assert dict(zip("t3_" + table["id"], table["label"], strict=True)) == dict(rows)


def test_held_out_links_leave_the_graph_and_the_others_were_never_in_it(chains):
    def pairs(index):
        return set(map(tuple, index.T.tolist()))

    data = chains[1]
    view, every = with_held_out_links(data), pairs(relation_ends(data))
    held = [pairs(view[PAIR].edge_index[:, view[PAIR].y == y]) for y in range(3)]
    assert all(held) and held[1].isdisjoint(every)
    for kind, own in (("Attack", held[0]), ("Support", held[2])):
        assert pairs(view[kind].edge_index) == pairs(data[kind].edge_index) - own
        assert pairs(view[f"{kind}edBy"].edge_index.flip(0)) == pairs(view[kind].edge_index)
    owner = adu_owners(data).tolist()
    near = {
        (a, b)
        for a, i in enumerate(owner)
        for b, j in enumerate(owner)
        if a != b and i - j in (0, 1)
    }
    assert pairs(unlinked_pairs(data)) == near - every


def test_no_visible_relation_of_a_reply_gives_a_hidden_one_away(gold_builder):
    thread = make_thread([-1, *[0] * 30], adus=3)
    thread.relations = [
        dg.Relation((i, k), (0, k), ["Attack", "Support"][i % 2])
        for i in range(1, 31)
        for k in range(3)
    ]
    view = with_held_out_links(gold_builder(thread))
    owner = adu_owners(view)
    asked, visible = (
        set(owner[e[0]].tolist()) for e in (view[PAIR].edge_index, relation_ends(view))
    )
    assert asked and visible and asked.isdisjoint(visible)


def test_links_stand_beside_their_structure_in_train_and_compare(tmp_path, chains):
    links, settings = dg.LabelSettings("links"), dg.TrainSettings(epochs=0, validation=0.3)
    history = dg.train(chains, output=tmp_path / "m", labels=links, settings=settings)
    runs = dg.compare(chains, labels=links, models=["plain:epochs=0"], seeds=1).to_pandas()
    f1 = runs.set_index("model")["macro_f1"]
    assert history.metrics["structure alone"]["macro_f1"] > 0.7
    assert f1["structure alone"] > 0.7 > f1["commonest label"]


def test_link_prediction(tmp_path, chains, monkeypatch):
    links = dg.LabelSettings("links")
    assert predicted(tmp_path, chains[:18], links, head="oll")[1] == {}  # it has seen them all
    result = dg.predict(chains, model=tmp_path / "m", output=tmp_path / "all.csv", labels=links)
    views = list(map(with_held_out_links, chains))
    seen, every = (sum(len(view[PAIR].y) for view in views[:n]) for n in (18, 24))
    assert result.notes[0].startswith(f"Left out {seen} of {every} labels")
    assert result.metrics["model"]["macro_f1"] > 0.7
    assert result.metrics["structure alone"]["macro_f1"] > 0.7
    result = dg.predict(chains[:1], model=tmp_path / "m", output=tmp_path / "new.csv")
    assert result.rows == unlinked_pairs(chains[0]).shape[1]
    monkeypatch.setattr("debategraph.data.levels.PAIRS_AT_ONCE", 7)
    dg.predict(chains[:1], model=tmp_path / "m", output=tmp_path / "parts.csv")
    tables = (pd.read_csv(tmp_path / name) for name in ("new.csv", "parts.csv"))
    pd.testing.assert_frame_equal(*tables, atol=1e-5)
    with pytest.raises(dg.DebateGraphError, match="its head labels links"):
        dg.predict(
            chains,
            model=tmp_path / "m",
            output=tmp_path / "x.csv",
            labels=dg.LabelSettings("l.csv"),
        )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_probe_finds_three_columns_among_a_thousand(classes):
    y = torch.arange(1060) % classes
    groups = [
        torch.randn(1060, 500),
        torch.zeros(1060, 0),
        3 * torch.eye(3)[y] + torch.randn(1060, 3),
        torch.randn(1060, 500),
    ]
    probe = fit_probe([own[:60] for own in groups], y[:60], 4)
    assert (probe(torch.cat(groups, 1)).argmax(1) == y)[60:].float().mean() > 0.93


@pytest.fixture
def depths(tmp_path, threads):
    rows = [
        (c.id, min(i, 2), ["test", "Dev", "train", "train"][k // 2 % 4])
        for k, t in enumerate(threads)
        for i, c in enumerate(t.comments)
    ]
    return dg.LabelSettings(saved(tmp_path, rows, "id", "label", "split"))


@pytest.mark.parametrize(("head", "probe"), [(None, None), ("oll", True), ("coral", True)])
def test_a_head_that_learned_nothing_gives_way_to_the_probe(tmp_path, chains, depths, head, probe):
    settings = dg.TrainSettings(epochs=0, validation=0.4, probe=probe, balanced=False)
    history, metrics, _ = predicted(tmp_path, chains, depths, settings, head=head)
    assert metrics["model"]["macro_f1"] > 0.95
    assert history.metrics["trained head alone"]["macro_f1"] < 0.6
    assert history.notes[-1].startswith("The linear head predicts")
    assert history.notes[1] == "Set aside 27 labels of the test split"


@pytest.mark.parametrize("head", ["ce", "oll", "sslcl"])
def test_a_head_that_is_named_predicts_however_bad(tmp_path, chains, depths, head):
    metrics = predicted(tmp_path, chains, depths, dg.TrainSettings(epochs=0), head=head)[1]
    assert Head.from_pretrained(tmp_path / "m").linear is None
    assert metrics["model"]["macro_f1"] < 0.7


def test_the_linear_head_leaves_the_encoder_as_it_is(tmp_path, chains, depths, model):
    history, metrics, _ = predicted(tmp_path, chains, depths, head="linear", init=model)
    assert metrics["model"]["macro_f1"] > 0.95 and len(history.epochs) == 1
    weights = [(folder / "model.safetensors").read_bytes() for folder in (model, tmp_path / "m")]
    assert weights[0] == weights[1]
    with pytest.raises(dg.DebateGraphError, match="excludes `fine_tune`"):
        predicted(tmp_path, chains, depths, replace(FIT, fine_tune=True), head="linear")


def one_hint(data):
    """Every feature is zero, but for one that is high in a fifth of the threads."""
    data["adu"].x = 0 * data["adu"].x
    x = 0 * data["comment"].x
    data["comment"].x = torch.cat([x, x[:, :1] + (int(data.thread_id[1:-1]) % 5 == 0)], 1)
    return data


@pytest.mark.parametrize("head", ["ce", "linear"])
def test_a_rare_class_counts_as_much_as_a_common_one(tmp_path, chains, threads, head):
    """Where the feature is high, two labels in five are rare ones; elsewhere none is."""
    rows = [(t.id, "rare" if i in (0, 15) else "usual") for i, t in enumerate(threads)]
    labels = dg.LabelSettings(saved(tmp_path, rows, "thread_id", "label"), node="thread")
    graphs, rare = chains.with_transform(one_hint), []
    for balanced in (True, False):
        settings = replace(FIT, balanced=balanced, epochs=4)
        (folder := tmp_path / str(balanced)).mkdir()
        rare.append(predicted(folder, graphs, labels, settings, head=head)[2])
    assert (rare[0].label == "rare").sum() == 5 > (rare[1].label == "rare").sum()
    assert rare[0].p_rare.sum() == pytest.approx(2, abs=0.5)  # and yet the probabilities count them


@pytest.mark.parametrize("coral", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_an_ordinal_head_in_doubt_still_names_both_ends(coral, seed):
    torch.manual_seed(seed)
    network = NetworkClassifier(tuple("abcd"), NetworkShape((128,), coral=coral))
    head = Head(Classes("abcd"), "comment", network).eval()
    labels = torch.tensor([0.1, 0.5, 0.3, 0.1]).multinomial(400, replacement=True)
    sample = Sample([0.05 * torch.randn(400, 128)], y=labels)
    if not coral:
        network.output.bias.data[1] += 1
    assert set(head.predict(sample)[0].tolist()) <= {1, 2}
    network.fit(sample)
    assert (head.predict(sample)[0].bincount() - labels.bincount()).abs().max() <= 8


def test_a_head_that_beats_the_probe_predicts(tmp_path, chains, threads):
    """Only the encoder sees two steps up."""
    rng = random.Random(0)
    marks = {t.id: rng.random() < 0.5 for t in threads}

    def marked(data):
        x = data["comment"].x
        data["comment"].x = torch.cat(
            [0 * x, (data["comment"].depth[:, None] == 0) * marks[data.thread_id]], 1
        )
        data["adu"].x = 0 * data["adu"].x
        return data

    rows = [(c.id, int(marks[t.id])) for t in threads for c in t.comments[2:]]
    labels, settings = (
        dg.LabelSettings(saved(tmp_path, rows, "id", "label")),
        replace(FIT, validation=0.55, epochs=12, patience=12),
    )
    history, _, table = predicted(tmp_path, chains.with_transform(marked), labels, settings)
    names, truth = zip(*rows, strict=True)
    f1 = f1_score(truth, table.set_index("id")["label"][list(names)], average="macro")
    assert f1 > 0.9 and history.notes[-1].startswith("The ce head")


def test_one_class_for_everything_is_warned_of(tmp_path, chains, capsys):
    labels = dg.LabelSettings(saved(tmp_path, [("t0x1", "a")], "id", "label"), ("a", "b"))
    history = predicted(tmp_path, chains, labels, dg.TrainSettings(epochs=1))[0]
    assert history.notes[-1].startswith("Warning: the head predicts 'a' for everything")
    assert "predicts 'a' for everything" in capsys.readouterr().err


def test_a_head_learns_through_the_vectors_that_embed_writes(tmp_path, chains, depths):
    table = predicted(tmp_path, chains, depths, preset="default")[2]
    dg.train(chains, output=tmp_path / "start", settings=replace(FIT, epochs=0))
    head, found = Head.from_pretrained(tmp_path / "m"), []
    for model in ("m", "start"):
        dg.embed(chains, model=tmp_path / model, output=tmp_path / f"{model}.npy")
        dg.embed(
            chains, model=tmp_path / model, output=tmp_path / f"{model}-text.npy", block="text"
        )
        default, text = (np.load(tmp_path / f"{model}{end}.npy") for end in ("", "-text"))
        vectors = torch.from_numpy(np.hstack([default, PART_LENGTH * text]))
        found.append(head.predict(Sample([vectors]))[1] - torch.tensor(table.iloc[:, 3:].values))
    assert found[0].abs().max() < 1e-4 and found[1].abs().max() > 0.3


def test_compare(tmp_path, chains, depths, capsys):
    models = ["--model", "plain:head=oll,learning_rate=5e-3", "--model", "plain:epochs=0,conv=hgt"]
    folder = str(chains._entries[0].shard.parents[1])
    command = [
        "compare",
        folder,
        "--labels",
        str(depths.source),
        *models,
        "--seeds",
        "2",
        "--epochs",
        "6",
    ]
    app([*command, "-o", str(tmp_path / "runs.csv")], standalone_mode=False)
    runs = pd.read_csv(tmp_path / "runs.csv")
    f1 = runs.groupby("model", sort=False)["macro_f1"].mean()
    assert runs["seed"].dropna().tolist() == [0, 1, 0, 1]
    assert f1[models[1]] > 0.8 > f1[models[3]]
    assert f1["probe on all inputs"] > 0.9 > f1["probe on text"]
    assert runs["accuracy"].iloc[-1] == pytest.approx(15 / 27)  # the test threads, and no others
    assert f"{f1[models[1]]:.3f} ±" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "split", "message"),
    [
        ("plian", "test", "choose from plain"),
        ("plain:hiden=3", "test", "unknown setting 'hiden'"),
        ("bundled:hidden=3", "test", "brings its own architecture"),
        ("contradebate", "test", "no token states"),
        ("plain", "tset", "line 3: unknown split 'tset'"),
        ("plain", "", "name no split"),
    ],
)
def test_compare_refuses_before_it_trains(tmp_path, chains, model, split, message):
    labels = saved(tmp_path, [("t0x1", "a", "train"), ("t1x1", "b", split)], "id", "label", "split")
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.compare(chains, labels=dg.LabelSettings(labels), models=[model])
