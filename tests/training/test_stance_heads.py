"""Ordinal measures need an order; a head of stances needs a parent, and has the miner to beat."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import debategraph as dg
from debategraph.threads import STANCES
from tests.evaluation.test_held_out import NONE, THREADS, table, three_ways
from tests.helpers import write_rows

NOMINAL = ["accuracy", "macro_f1", "weighted_f1"]


@pytest.fixture(scope="module")
def settings(tiny_bert):
    return dg.BuildSettings(dg.BackboneSettings(tiny_bert), "gold", scores=("none",))


@pytest.fixture(scope="module")
def graphs(tmp_path_factory, settings):
    dg.build(THREADS, output=(folder := tmp_path_factory.mktemp("graphs")), settings=settings)
    return folder


def stances(folder, names=STANCES, **options):
    """The miner's own stances under other ``names``."""
    rows = [
        (c.id, names[STANCES.index(c.stance)], three_ways(number))
        for number, thread in enumerate(THREADS)
        for c in thread.comments[1:5]
    ]
    return dg.LabelSettings(table(folder / "l.csv", rows), **options)


def scores(folder, graphs, labels):
    """The metrics of train, predict and compare."""
    history = dg.train(graphs, output=folder / "m", labels=labels, settings=NONE)
    bare = dg.LabelSettings(labels.source)
    result = dg.predict(graphs, model=folder / "m", output=folder / "p.csv", labels=bare)
    runs = dg.compare(graphs, labels=labels, models=["plain"], seeds=1, settings=NONE).to_pylist()
    compared = {run["model"]: {k: run[k] for k in list(run)[2:]} for run in runs}
    return history.metrics, result.metrics, compared


def assert_error_in_order(folder, graphs, order):
    """Against test labels that are all the lowest, a prediction's error is its rank."""
    rows = pd.read_csv(folder / "l.csv").query("split == 'Test'").assign(label=order[0])
    rows.to_csv(folder / "lowest.csv", index=False)
    labels = dg.LabelSettings(folder / "lowest.csv")
    result = dg.predict(graphs, model=folder / "m", output=folder / "q.csv", labels=labels)
    ranks = pd.read_csv(folder / "q.csv").set_index("id").label[rows.id].map(order.index)
    assert result.metrics["model"]["mse"] == pytest.approx((ranks**2).mean())
    assert ranks.any()


def test_words_with_no_known_order_get_no_ordinal_measure(tmp_path, graphs):
    for metrics in scores(tmp_path, graphs, stances(tmp_path, ("joke", "fact", "rant"))):
        assert all(list(own) == NOMINAL for own in metrics.values())
        assert "commonest label" in metrics and "miner's stance" not in metrics


@pytest.mark.parametrize(
    ("order", "declared"),
    [
        (("Disagree", "Neutral", "Agree"), False),
        (("low", "medium", "high"), False),
        ((2, 9, 10), False),
        (("a", "b", "c"), True),
    ],
)
def test_ordinal_measures_follow_the_known_order(tmp_path, graphs, order, declared):
    labels = stances(tmp_path, order, classes=order if declared else ())
    validated, predicted, compared = scores(tmp_path, graphs, labels)
    assert_error_in_order(tmp_path, graphs, order)
    assert (
        "mae" in predicted["model"] and "mae" in validated["model"] and "mae" in compared["plain"]
    )


def test_a_stored_head_with_stances_in_alphabetical_order_is_measured_in_theirs(tmp_path, graphs):
    labels = stances(tmp_path, classes=("agree", "disagree", "neutral"))
    dg.train(graphs, output=tmp_path / "m", labels=labels, settings=NONE)
    stored = json.loads((path := tmp_path / "m/head.json").read_text())
    path.write_text(json.dumps(stored | {"ordered": False}))  # as heads of version 2 are read
    assert_error_in_order(tmp_path, graphs, STANCES)


def test_stances_stand_beside_the_miners(tmp_path, graphs):
    for metrics in scores(tmp_path, graphs, stances(tmp_path)):
        assert metrics["miner's stance"]["accuracy"] == 1 > metrics["commonest label"]["accuracy"]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_no_stance_is_given_without_a_parent(tmp_path, graphs, settings, suffix):
    dg.train(graphs, output=tmp_path / "m", labels=stances(tmp_path), settings=NONE)
    rows = [
        {"id": "p", "title": "Cats", "selftext": "are good"},
        {"id": "reply", "parent_id": "t3_p", "body": "no"},
        {"id": "orphan", "parent_id": "t1_gone", "body": "no"},
        {"id": "deleted", "parent_id": "t3_p", "body": "[deleted]"},
        {"id": "todeleted", "parent_id": "t1_deleted", "body": "no"},
        {"id": "toabsent", "parent_id": "t3_q", "link_id": "t3_q", "body": "no"},
        {"id": "below", "parent_id": "t1_toabsent", "link_id": "t3_q", "body": "yes"},
    ]
    dump = write_rows(tmp_path / "d.jsonl", rows[:1] + [{"link_id": "t3_p"} | r for r in rows[1:]])
    dg.build(dump, output=tmp_path / "g", settings=replace(settings, miner="rules"))
    dg.predict(tmp_path / "g", model=tmp_path / "m", output=(output := tmp_path / f"p.{suffix}"))
    written = getattr(pd, f"read_{suffix}")(output).set_index("id").drop(columns="thread_id")
    assert len(written) == 8
    assert set(written.dropna(how="all").index) == set(written.dropna().index) == {"reply", "below"}


def test_labels_of_posts_are_no_stances_towards_a_parent(tmp_path, graphs):
    rows = [(thread.id, STANCES[number % 3]) for number, thread in enumerate(THREADS)]
    labels = dg.LabelSettings(table(tmp_path / "l.csv", rows, "id,label"))
    dg.train(graphs, output=tmp_path / "m", labels=labels, settings=NONE)
    dg.predict(graphs, model=tmp_path / "m", output=tmp_path / "p.csv")
    assert pd.read_csv(tmp_path / "p.csv").label.isin(STANCES).all()
