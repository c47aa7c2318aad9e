"""Whatever learns records what it learned from, and whatever scores leaves that out."""

import csv
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import debategraph as dg
from benchmarks.data import digest
from debategraph.cli import app
from debategraph.evaluation.tasks import Participants
from debategraph.mining.model import ArgumentMiner
from debategraph.models.provenance import training_record
from debategraph.storage.formats import BUNDLED
from debategraph.threads import STANCES
from tests.debates import debate
from tests.helpers import WORDS

STORED = Path(__file__).parents[1] / "fixtures/v1/full"
DATA = Path(__file__).parents[3] / "shared/data"
NOTICE = "I am a bot, and this action was performed automatically. Please be civil."
NONE, ONE = dg.TrainSettings(epochs=0), dg.TrainSettings(epochs=1)


def discussion(number, name=None):
    """A post and five replies, of which the last two are the same in every thread."""
    rng = random.Random(number)
    post, *texts = (" ".join(rng.choices(WORDS, k=14)) + " & u/ann." for _ in range(4))
    replies = [(0, "b", texts[0]), (1, "a", texts[1]), (2, "b", texts[2])]
    replies += [(3, "a", "I agree"), (0, "bot", NOTICE)]
    stanced = [(parent, author, rng.choice(STANCES), text) for parent, author, text in replies]
    return debate(name or f"t{number}x", ("a", post), *stanced)


def disguised(thread, name):
    """The same thread under other ids and authors, with other whitespace, entities and mentions."""
    copy = discussion(int(thread.id.strip("tx")), name)
    for comment in copy.comments:
        comment.author = comment.author.upper() + "9"
        comment.text = comment.text.replace("& u/ann", "&#38; u/3fa9c").replace(" ", "  ", 1)
        comment.adus = [dg.ADU(0, len(comment.text))]
    return copy


THREADS = [discussion(number) for number in range(20)]
COINS = {c.id: random.Random(c.id).choice("ab") for t in THREADS for c in t.comments[1:5]}


def table(path, rows, columns="id,label,split"):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns.split(","), *rows])
    return path


def coins(folder, split=lambda number: ""):
    rows = [(name, coin, split(int(name[1:-2]))) for name, coin in COINS.items()]
    return dg.LabelSettings(table(folder / "coins.csv", rows))


def three_ways(number):
    return "train" if number < 10 else "dev" if number < 14 else "Test"


@pytest.fixture(scope="module")
def build(tmp_path_factory, tiny_bert):
    def build(threads, miner="gold"):
        folder = tmp_path_factory.mktemp("graphs")
        settings = dg.BuildSettings(dg.BackboneSettings(tiny_bert), str(miner), scores=("none",))
        dg.build(threads, output=folder, settings=settings)
        return folder

    return build


@pytest.fixture(scope="module")
def graphs(build):
    return dg.DebateDataset(build(THREADS))


@pytest.fixture(scope="module")
def head(tmp_path_factory, graphs):
    """It has learned the labels of the first eight threads."""
    folder = tmp_path_factory.mktemp("head")
    labels = table(folder / "l.csv", list(COINS.items())[:32], "id,label")
    dg.train(graphs, output=folder / "m", labels=dg.LabelSettings(labels), settings=ONE)
    return folder / "m"


def test_test_labels_change_nothing_that_is_trained(tmp_path, graphs):
    labels, folders = coins(tmp_path, three_ways), [tmp_path / "a", tmp_path / "b"]
    dg.train(graphs, output=folders[0], labels=labels, losses=["supcon"], settings=ONE)
    rows = pd.read_csv(labels.source)
    rows.loc[rows.split == "Test", "label"] = "a"
    rows.to_csv(labels.source, index=False)
    dg.train(graphs, output=folders[1], labels=labels, losses=["supcon"], settings=ONE)
    for name in ("model.safetensors", "head.safetensors"):
        assert (folders[0] / name).read_bytes() == (folders[1] / name).read_bytes()
    assert "10 threads for training and 4 for validation" in (folders[1] / "README.md").read_text()
    result = dg.predict(graphs, model=folders[1], output=tmp_path / "p.csv", labels=labels)
    tested = pd.read_csv(tmp_path / "p.csv").set_index("id").label[rows.id[rows.split == "Test"]]
    assert result.notes == ["The test split has 24 of the 80 labels"]
    assert result.metrics["model"]["accuracy"] == (tested == "a").mean()
    assert result.metrics["commonest label"]["accuracy"] == 1


def by_row(path, flipped=False):
    """Coin flips. Each thread has a row to train on, one to validate on and two to test on."""
    rows = []
    for name, coin in COINS.items():
        split = ["test", "train", "test", "dev"][int(name[-1]) - 1]
        rows.append((name, "ba"["ab".index(coin)] if flipped and split == "test" else coin, split))
    return dg.LabelSettings(table(path, rows))


@pytest.mark.parametrize("probe", [True, False])
def test_a_split_by_row_never_learns_a_test_label(tmp_path, graphs, probe):
    settings = dg.TrainSettings(epochs=6, patience=6, learning_rate=0.01, probe=probe)
    labels = by_row(tmp_path / "l.csv")
    for name, rows in (("flipped", by_row(tmp_path / "f.csv", flipped=True)), ("m", labels)):
        history = dg.train(graphs, output=tmp_path / name, labels=rows, settings=settings)
    for name in ("model.safetensors", "head.safetensors", "trained_on.json"):
        assert (tmp_path / "m" / name).read_bytes() == (tmp_path / "flipped" / name).read_bytes()
    assert "Set aside 40 labels of the test split" in history.notes
    assert history.metrics["model"]["accuracy"] < 0.8  # nor does it train on the validation rows

    result = dg.predict(graphs, model=tmp_path / "m", output=tmp_path / "p.csv", labels=labels)
    guesses = pd.read_csv(tmp_path / "p.csv").set_index("id").label
    right = [guesses[name] == coin for name, coin in COINS.items() if name[-1] in "13"]
    assert result.metrics["model"]["accuracy"] == np.mean(right) == pytest.approx(0.5, abs=0.2)
    assert result.notes[0] == "The test split has 40 of the 80 labels"
    assert result.notes[1].startswith("40 of the 40 scored labels share threads with training rows")


def test_evaluate_scores_the_test_rows_of_a_split_by_row(tmp_path, graphs, head, capsys):
    labels = by_row(tmp_path / "l.csv")
    [scores] = dg.evaluate(graphs, model=head, labels=labels, text_model=None).values()
    assert scores["model"].count == 24  # the head learned every row of eight threads
    assert scores["model"].value < 0.7
    assert "share threads with training rows" in " ".join(capsys.readouterr().err.split())


def test_what_a_split_by_row_cannot_be(tmp_path, graphs):
    with pytest.raises(dg.DebateGraphError, match="t0x has labels in several splits"):
        dg.compare(graphs, labels=by_row(tmp_path / "l.csv"), models=["plain"])
    for last, message in [
        (("t0x1", "a", "test"), "line 4: this label is in the split train too"),
        (("t0x3", "a", ""), "line 4: the labels here name no split"),
    ]:
        rows = table(tmp_path / "l.csv", [("t0x1", "a", "train"), ("t0x2", "b", "test"), last])
        with pytest.raises(dg.DebateGraphError, match=message):
            dg.train(graphs, output=tmp_path / "m", labels=dg.LabelSettings(rows))


def test_predict_scores_only_the_threads_that_it_has_not_seen(tmp_path, graphs, head):
    result = dg.predict(graphs, model=head, output=tmp_path / "p.csv", labels=coins(tmp_path))
    guesses = pd.read_csv(tmp_path / "p.csv").set_index("id").label
    right = [guesses[name] == coin for name, coin in list(COINS.items())[32:]]
    assert result.metrics["model"]["accuracy"] == np.mean(right)
    assert result.notes[0].startswith("Left out 32 of 80 labels")


def test_seen_threads_are_known_by_their_text_and_not_by_their_ids(tmp_path, build, head):
    again = build([disguised(THREADS[0], "new"), discussion(99, "t1x")])
    rows = [(f"{thread}{i}", "ab"[i % 2]) for thread in ("new", "t1x") for i in (3, 4, 5)]
    labels = dg.LabelSettings(table(tmp_path / "l.csv", rows, "id,label"))
    result = dg.predict(again, model=head, output=tmp_path / "p.csv", labels=labels)
    assert result.notes[0].startswith("Left out 3 of 6 labels")


def test_with_nothing_unseen_predict_writes_and_does_not_score(tmp_path, build, head, capsys):
    labels = table(tmp_path / "l.csv", list(COINS.items())[:4], "id,label")
    command = ["predict", build(THREADS[:1]), "--model", head, "-o", tmp_path / "p.csv"]
    assert not app(list(map(str, [*command, "--labels", labels])), standalone_mode=False)
    said = capsys.readouterr().out
    assert "accuracy" not in said and "Left out 4 of 4 labels" in said and "No score" in said
    assert len(pd.read_csv(tmp_path / "p.csv")) == 6


def test_the_record_is_inherited(tmp_path, graphs, head):
    dg.DebateEncoder.from_pretrained(head).save_pretrained(tmp_path / "copy")
    start = dg.DebateEncoder.from_pretrained(tmp_path / "copy")
    dg.train(graphs[19:], init=start, output=tmp_path / "m", settings=NONE)
    labels = coins(tmp_path)
    [scores] = dg.evaluate(graphs, model=tmp_path / "m", labels=labels, text_model=None).values()
    assert {score.count for score in scores.values()} == {48}  # t19x was seen, but not its labels


def test_evaluate_fits_its_probe_on_the_training_split(tmp_path, graphs, head):
    labels = coins(tmp_path, three_ways)
    rows = pd.read_csv(labels.source)
    deep = rows.id.str[-1].astype(int) > 2
    rows.assign(label=deep ^ (rows.split == "Test")).to_csv(labels.source, index=False)
    [scores] = dg.evaluate(graphs, model=head, labels=labels, text_model=None).values()
    assert (scores["tree"].count, scores["tree"].value) == (24, 0)


def test_evaluate_leaves_out_seen_pairs(tmp_path, graphs, head):
    pairs = table(tmp_path / "p.csv", [(f"{t.id}1", f"{t.id}2") for t in THREADS], "winner,loser")
    [scores] = dg.evaluate(graphs, model=head, pairs=pairs, text_model=None).values()
    assert scores["model"].count == 12


def test_participants_are_of_unseen_threads_and_name_their_vectors(tmp_path, graphs, capsys):
    options = {"model": tmp_path / "m", "text_model": None}
    dg.train(graphs[:15], output=tmp_path / "m", settings=ONE)
    [scores] = dg.evaluate(graphs, **options).values()
    assert "Left out 15 of 20 threads" in capsys.readouterr().err
    for row, block in (("model", None), ("speaker block", "speaker")):
        dg.embed(graphs[15:], model=tmp_path / "m", output=tmp_path / f"{block}.npy", block=block)
        vectors, task = np.load(tmp_path / f"{block}.npy"), Participants.of(graphs[15:])
        rows = [graphs[15:].thread_ids.index(i.thread) * 6 + i.position for i in task.labels]
        assert scores[row].value == pytest.approx(task.score(vectors[rows]).value)
    with pytest.raises(dg.DebateGraphError, match=r"nothing is left to score.*15 of 15"):
        dg.evaluate(graphs[:15], **options)


def test_compare_leaves_out_what_a_starting_model_has_seen(tmp_path, graphs, head, capsys):
    def compare(tested):
        labels = coins(tmp_path, lambda number: "test" if number in tested else "train")
        return dg.compare(
            graphs, labels=labels, models=[str(head), "plain"], seeds=1, settings=NONE
        )

    accuracies = compare([0, 1, 2, 3, 4, 5, 19])["accuracy"].to_numpy()
    assert "Left out 24 of 28 labels" in capsys.readouterr().err
    assert (4 * accuracies % 1 == 0).all()
    with pytest.raises(dg.DebateGraphError, match="no test label is left"):
        compare([0, 1])


def test_validation_scores_leave_out_what_the_start_has_seen(tmp_path, graphs, head):
    labels = coins(tmp_path, lambda number: "dev" if number < 4 else "train")
    history = dg.train(graphs, output=tmp_path / "m", labels=labels, init=head, settings=NONE)
    assert not history.metrics
    assert history.notes[1].startswith("Validation: Left out 16 of 16 labels")


def test_what_was_stored_without_a_record_is_said_to_be_unknown(tmp_path):
    labels = dg.LabelSettings("column:score", bins=(8,))
    result = dg.predict(
        STORED / "graphs", model=STORED / "plain", output=tmp_path / "p.csv", labels=labels
    )
    assert result.metrics
    assert [note[:40] for note in result.notes] == [
        f"What the {who} was trained on is unknown" for who in ("miner", "model")
    ]


def test_a_damaged_record_is_named(tmp_path, head):
    path = shutil.copytree(head, tmp_path / "m") / "trained_on.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"labelled": "AAAA"}))
    with pytest.raises(dg.DebateGraphError, match=r"trained_on\.json: damaged"):
        dg.DebateEncoder.from_pretrained(tmp_path / "m")


def test_train_text_honours_splits_and_knows_its_rows(tmp_path, tiny_bert):
    rows = [(t.comments[1].text, "ab"[n % 2], three_ways(n)) for n, t in enumerate(THREADS)]
    texts = table(tmp_path / "t.csv", rows, "text,label,split")
    dg.train_text(texts, output=tmp_path / "m", backbone=tiny_bert, settings=ONE)
    assert "10 rows for training and 4 for validation" in (tmp_path / "m/README.md").read_text()

    def predict(path, model="m"):
        options = {"output": tmp_path / "p.csv", "overwrite": True}
        return dg.predict(
            path, model=tmp_path / model, labels=dg.LabelSettings("column:label"), **options
        )

    assert predict(texts).notes == ["The test split has 6 of the 20 labels"]
    assert list(predict(texts).metrics["model"]) == ["accuracy", "macro_f1", "weighted_f1"]
    others = table(
        tmp_path / "u.csv", [(f" {t.upper()}", y) for t, y, _ in rows[::-1]], "text,label"
    )
    assert predict(others).notes[0].startswith("Left out 14 of 20 labels")
    last = table(tmp_path / "v.csv", [row[:2] for row in rows[-2:]], "text,label")
    dg.train_text(last, output=tmp_path / "n", backbone=str(tmp_path / "m/backbone"), settings=NONE)
    assert predict(others, "n").notes[0].startswith("Left out 16 of 20 labels")


def train_miner(output, start, threads, stance=None):
    settings = dg.MinerSettings(dg.BackboneSettings(str(start)), fine_tune=False)
    dg.train_miner(threads, output=output, settings=settings, training=ONE, stance=stance)
    return output


@pytest.fixture(scope="module")
def audited(tmp_path_factory, build, graphs, tiny_bert):
    """A sheet of 40 labels, and graphs from a miner that learned the first 25 and is gone since."""
    folder = tmp_path_factory.mktemp("audited")
    threads = [replace(t, comments=t.comments[:5], relations=[]) for t in THREADS]
    dg.export(threads, output=folder / "dump.jsonl")
    dg.draw_audit(build(threads), output=folder / "sheet.csv", size=40)
    sheet = pd.read_csv(folder / "sheet.csv").assign(label=[*STANCES * 13, "agree"])
    sheet.to_csv(folder / "sheet.csv", index=False)
    sheet[:25].to_csv(folder / "learned.csv", index=False)
    stance = folder / "dump.jsonl", folder / "learned.csv"
    mined = build(threads, train_miner(folder / "miner", tiny_bert, [discussion(50)], stance))
    shutil.rmtree(folder / "miner")
    return mined, folder


def test_an_audit_leaves_out_what_the_miner_learned(tmp_path, audited):
    graphs, folder = audited
    result = dg.audit(graphs, labels=folder / "sheet.csv")
    assert (result.labelled, result.population) == (15, 55)
    assert result.shares.to_pylist()[0]["count"] == 55
    said = " ".join(result.warnings)
    assert (
        "cover the other 55" in said and "left out 25 labels" in said and "drawn from" not in said
    )
    assert dg.draw_audit(graphs, output=tmp_path / "new.csv", size=99) == 55
    drawn, learned = (
        set(pd.read_csv(p).id) for p in (tmp_path / "new.csv", folder / "learned.csv")
    )
    assert drawn.isdisjoint(learned)
    with pytest.raises(dg.DebateGraphError, match="no label is left to score"):
        dg.audit(graphs, labels=folder / "learned.csv")


def test_a_head_is_not_scored_where_the_miner_learned(tmp_path, audited):
    graphs, folder = audited
    labels = dg.LabelSettings(folder / "learned.csv")
    with pytest.raises(dg.DebateGraphError, match=r"no test label is left.*its miner"):
        dg.compare(graphs, labels=labels, models=["plain"], seeds=1, settings=NONE)


def test_an_audit_leaves_out_replies_with_no_stance(tmp_path, build):
    thread = debate("q", ("a", "Trams."), (0, "b", "agree", "Yes."), (0, "c", None, "Ja."))
    labels = table(tmp_path / "a.csv", [("q1", "agree"), ("q2", "agree")], "id,label")
    result = dg.audit(build([thread]), labels=labels)
    assert result.labelled == 1
    assert "left out 1 label of replies that have no stance in the graphs" in result.warnings


def test_a_miner_keeps_off_test_threads_and_hands_its_record_on(tmp_path, tiny_bert, capsys):
    dg.export(THREADS, output=tmp_path / "dump.jsonl")
    rows = [("t0x1", "agree", "test"), ("t1x1", "agree", "dev"), ("t9x1", "neutral", "train")]
    stance = tmp_path / "dump.jsonl", table(tmp_path / "l.csv", rows)
    first = train_miner(tmp_path / "first", tiny_bert, THREADS[:3], stance)
    second = str(train_miner(tmp_path / "second", first, THREADS[3:4]))
    scores = dg.evaluate_miner(THREADS[:10], miner=second)
    assert "Left out 4 of 10 threads" in capsys.readouterr().err
    assert scores == dg.evaluate_miner([THREADS[0], *THREADS[4:9]], miner=second)


def test_the_bundled_models_have_their_records():
    reader = ArgumentMiner.from_pretrained(BUNDLED / "miner").trained_on
    encoder = training_record(dg.DebateEncoder.from_pretrained())
    assert len(reader.labelled) > 30_000 and len(encoder.encoded) > 20_000
    assert encoder.labelled == reader.labelled and not encoder.unknown


def test_older_graphs_of_the_bundled_miner_get_its_record(tmp_path):
    dg.build(THREADS[:1], output=tmp_path / "g")
    record = dg.DebateDataset(tmp_path / "g").miner_record()
    (tmp_path / "g/trained_on.json").unlink()
    manifest = tmp_path / "g/manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 3', '"version": 2', 1))
    assert record.labelled and dg.DebateDataset(tmp_path / "g").miner_record() == record


@pytest.mark.skipif(not (DATA / "agreement").exists(), reason="needs the public data")
def test_the_bundled_miner_is_not_audited_on_its_debagreement_rows(tmp_path):
    rows = pd.read_csv(next(DATA.glob("sources/isabellelorge/**/dev.csv")))[:30]
    threads = [
        debate(f"r{i}x", ("a", row.body_parent), (0, "b", None, row.body_child))
        for i, row in rows.iterrows()
    ]
    dg.build(threads, output=tmp_path / "g")
    labels = table(tmp_path / "l.csv", [(f"{t.id}1", "agree") for t in threads], "id,label")
    test_third = sum(digest(name) % 3 == 0 for name in rows.submission_id)
    assert 0 < dg.audit(tmp_path / "g", labels=labels).labelled == test_third < 30
