from dataclasses import replace
from statistics import mode

import pyarrow.parquet as pq
import pytest
import torch
from pyarrow import csv

import debategraph as dg
from debategraph.data.labelling import resolve
from debategraph.evaluation.metrics import classification_metrics
from debategraph.losses import LABEL_LOSSES
from tests.helpers import comment, make_thread, post, write_rows

CLASSES = ("low", "mid", "high")
FIT = dg.TrainSettings(
    epochs=40, validation=0, learning_rate=2e-3
)  # higher, wkl can stick at two classes


@pytest.fixture
def labels(tmp_path, sample_threads):
    rows = [
        f"t1_{c.id},{CLASSES[min(c.depth - 1, 2)]}"
        for t in sample_threads[:2]
        for c in t.comments[1:]
    ]
    (tmp_path / "labels.csv").write_text("\n".join(["id,label", *rows]))
    return dg.LabelSettings(tmp_path / "labels.csv", CLASSES)


@pytest.mark.parametrize("head", [*LABEL_LOSSES, "sslcl"])
def test_a_head_learns_from_a_few_labelled_nodes(tmp_path, graphs, labels, head):
    dg.train(graphs, output=tmp_path / "m", labels=labels, head=head, settings=FIT)
    dg.predict(graphs, model=tmp_path / "m", output=tmp_path / "p.parquet")
    table = pq.read_table(tmp_path / "p.parquet")
    guesses = {f"t1_{row['id']}": CLASSES.index(row["label"]) for row in table.to_pylist()}
    rows = csv.read_csv(labels.source).to_pylist()
    truth, guess = (
        [CLASSES.index(row["label"]) for row in rows],
        [guesses[row["id"]] for row in rows],
    )
    ours, commonest = (
        classification_metrics(truth, g) for g in (guess, [mode(truth)] * len(truth))
    )
    assert ours["mae"] < 0.5 * commonest["mae"]
    assert table.column_names == ["thread_id", "id", "label", "p_low", "p_mid", "p_high"]
    assert sum(table[name].to_numpy() for name in table.column_names[3:]) == pytest.approx(
        [1] * 66, abs=1e-5
    )


def test_an_adu_head_on_a_frozen_encoder(tmp_path, graphs, model, dataset):
    (tmp_path / "l.tsv").write_text("id\tlabel\nd1c01:0\t=a\nd1c01:1\tb\n")
    labels = dg.LabelSettings(tmp_path / "l.tsv", node="adu")
    settings = dg.TrainSettings(**vars(FIT) | {"freeze": True})
    dg.train(graphs, output=tmp_path / "m", labels=labels, init=model, settings=settings)
    before, after = (
        dg.DebateEncoder.from_pretrained(m)(dataset[0])["adu"] for m in (model, tmp_path / "m")
    )
    assert torch.equal(before, after)
    dg.predict(graphs, model=tmp_path / "m", output=tmp_path / "p.csv")
    predicted = {row["id"]: row["label"] for row in csv.read_csv(tmp_path / "p.csv").to_pylist()}
    assert (predicted["d1c01:0"], predicted["d1c01:1"]) == ("'=a", "b")  # a label is no formula


@pytest.mark.parametrize(
    "content",
    [
        "id,label\nd1c01,low\nt3_demo1,high\n",
        "\ufeffMy labels\r\n\r\nLabel;ID;note\r\n Low ;T1_D1C01;\r\n;;\r\nHIGH;demo1;x\r\nNA;d1c02;\r\n",
        'comment_id\tstance\n"d1c01"\tlow\nd1c01\tlow\nd1c03\t\ndemo1\thigh',
    ],
)
def test_label_files_as_people_save_them(tmp_path, dataset, content):
    (tmp_path / "l").write_bytes(content.encode())
    assert resolve(dataset, dg.LabelSettings(tmp_path / "l", CLASSES)).by_thread == {
        "demo1": {1: 0, 0: 2}
    }


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("d1c01,lo", "line 2: unknown label 'lo'; choose from low"),
        ("d1c01,low\nnope,low", "line 3: the graphs have no comment with the id 'nope'"),
        ("d1c01,low\nd1c01,mid", "line 3: 'd1c01' already has another label"),
    ],
)
def test_a_bad_label_names_its_line(tmp_path, dataset, rows, message):
    (tmp_path / "l").write_text(f"id,label\n{rows}")
    with pytest.raises(dg.DebateGraphError, match=message):
        resolve(dataset, dg.LabelSettings(tmp_path / "l", CLASSES))


def test_an_id_shared_by_a_post_and_a_comment_needs_its_prefix(tmp_path, building):
    dg.build(
        write_rows(tmp_path / "d", [post(), comment("p")]), output=tmp_path / "g", settings=building
    )
    dataset, settings = dg.DebateDataset(tmp_path / "g"), dg.LabelSettings(tmp_path / "l")
    (tmp_path / "l").write_text("id,label\nt3_p,10\nt1_p,9.0\n")
    assert resolve(dataset, settings).by_thread == {"p": {0: 1, 1: 0}}
    (tmp_path / "l").write_text("id,label\np,1\n")
    with pytest.raises(dg.DebateGraphError, match="write t1_"):
        resolve(dataset, settings)


def test_binned_scores(dataset, sample_threads):
    labels = resolve(dataset, dg.LabelSettings("column:score", bins=(1, 5)))
    assert labels.classes.names == ("under 1", "1 to under 5", "5 or more")
    expected = [(c.score >= 1) + (c.score >= 5) for c in sample_threads[0].comments]
    assert dataset.with_labels(labels)[0]["comment"].y.tolist() == expected


def test_words_have_no_order_of_their_own(tmp_path, graphs, labels):
    with pytest.raises(dg.DebateGraphError, match="needs the classes in order"):
        dg.train(graphs, output=tmp_path / "m", labels=dg.LabelSettings(labels.source), head="oll")


def test_pairs_of_texts(tmp_path, tiny_bert):
    rows = [
        f"{a},{b},{stars}"
        for a in ("cats", "dogs")
        for stars, b in enumerate(["bad", "are", "good"])
    ]
    (tmp_path / "t.csv").write_text("\n".join(["A,B,label", *rows]))
    settings = dg.TrainSettings(epochs=60, batch_size=3, validation=0, learning_rate=3e-3)
    dg.train_text(
        tmp_path / "t.csv",
        output=tmp_path / "m",
        columns=["a", "b"],
        head="oll-2",
        backbone=tiny_bert,
        losses=["sslcl"],
        settings=settings,
    )
    dg.predict(tmp_path / "t.csv", model=tmp_path / "m", output=tmp_path / "p.csv")
    assert csv.read_csv(tmp_path / "p.csv")["label"].to_pylist() == [0, 1, 2] * 2


@pytest.mark.parametrize("header", ["id,comment_id,label", "Comment ID,ID,stance"])
def test_a_labelling_tools_own_id_gives_way_to_the_comments(tmp_path, dataset, header):
    ids = ["d1c01", "d1c02"]
    rows = zip(*((ids[::-1], ids) if header.startswith("id") else (ids, ids[::-1])), strict=True)
    lines = [f"{a},{b},{label}" for (a, b), label in zip(rows, "ab", strict=True)]
    (tmp_path / "l.csv").write_text("\n".join([header, *lines]))
    position = dataset[0]["comment"].id.index
    expected = {position("d1c01"): 0, position("d1c02"): 1}
    assert resolve(dataset, tmp_path / "l.csv").by_thread == {"demo1": expected}


@pytest.mark.parametrize("head", ["ce", "linear", "oll", None])
def test_the_probabilities_count_a_rare_class_and_the_labels_find_it(tmp_path, building, head):
    """One noisy column tells the class of a comment. A tenth are rare."""
    threads = [make_thread([-1, *[0] * 19], n, f"t{n}x", adus=0) for n in range(40)]
    dg.build(threads, output=tmp_path / "g", settings=replace(building, span_encoder="pooled"))
    truth = (torch.rand(40, 20) < 0.1).long()
    hints = 1.5 * truth + torch.randn(40, 20)

    class Hint(torch.nn.Module):
        def forward(self, data):
            return {"comment": data["comment"].x}

    def hinted(data):
        data["comment"].x = hints[int(data.thread_id[1:-1])][:, None]
        return data

    rows = [f"t{n}x{i},{truth[n, i]}" for n in range(20) for i in range(20)]
    (tmp_path / "l.csv").write_text("\n".join(["id,label", *rows]))
    graphs = dg.DebateDataset(tmp_path / "g", transform=hinted)
    settings = dg.TrainSettings(epochs=3, validation=0.3)
    model = dg.train(
        graphs, encoder=Hint(), labels=tmp_path / "l.csv", head=head, settings=settings
    )
    dg.predict(graphs[20:], model=model, output=tmp_path / "p.parquet")
    table, rare = (
        pq.read_table(tmp_path / "p.parquet").to_pandas(),
        truth[20:].flatten().numpy() > 0,
    )
    assert table.p_1.sum() == pytest.approx(rare.sum(), rel=0.3)
    assert (table.label[rare] == "1").mean() > (0.3 if head == "oll" else 0.6)
