"""A table of stances takes the place of the miner's."""

import json
import random
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import debategraph as dg
from debategraph.building.loading import ModelLoader
from debategraph.data.store import graph_thread, open_graphs
from debategraph.studies.methods import caution
from debategraph.threads import STANCES
from tests.helpers import SAMPLE, assert_same_graphs, comment, post, write_rows


def comments(folder):
    return dg.table(folder, name="comments").to_pandas().set_index("id")


def labelled_pairs(source, path, seed=0):
    dg.export(source, output=path)
    pairs = pd.read_csv(path)
    pairs["stance"] = random.Random(seed).choices(STANCES, k=len(pairs))
    pairs.to_csv(path, index=False)
    return dict(zip(pairs.id.str[3:], pairs.stance, strict=True))


def with_table(graphs, folder, text):
    (folder / "s.csv").write_text(text)
    return dg.build(graphs, output=folder / "new", stances=folder / "s.csv")


@pytest.mark.parametrize("seed", range(2))
def test_stances_and_links_follow_the_table_and_no_model_is_loaded(
    workspace, tmp_path, monkeypatch, seed
):
    monkeypatch.delattr(ModelLoader, "frozen_miner")
    old, new = workspace / "graphs", tmp_path / "new"
    given = labelled_pairs(old, tmp_path / "s.csv", seed)
    report = dg.build(old, output=new, stances=tmp_path / "s.csv")
    assert comments(new).stance.dropna().to_dict() == given
    assert {name: report["built"][name] for name in STANCES} == Counter(given.values())

    for before, after in zip(dg.DebateDataset(old), dg.DebateDataset(new), strict=True):
        assert after["comment"].x.equal(before["comment"].x) and after.features == before.features
        thread, expected = graph_thread(before), set()
        for r in thread.relations:
            stance = None if r.is_inner else given.get(thread.comments[r.source[0]].id)
            if stance != "neutral":
                kind = {"agree": "Support", "disagree": "Attack", None: r.type}[stance]
                expected.add(dg.Relation(r.source, r.target, kind, r.confidence))
        assert set(graph_thread(after).relations) == expected


def test_the_miners_accuracy_is_not_quoted_for_them(workspace, tmp_path):
    with_table(workspace / "graphs", tmp_path, "id,stance\nd1c01,agree")
    dg.build(tmp_path / "new", output=tmp_path / "again")
    dg.tables(tmp_path / "again", output=tmp_path / "t")
    methods = (tmp_path / "t/codebook.md").read_text()
    assert "stances came from a table" in methods and "that the table of stances lacks" in methods
    assert "DEBAGREEMENT" not in methods and "Its links between comments" not in methods
    assert "%" not in caution(open_graphs(tmp_path / "again"))


def test_a_dump_gets_them_as_its_graphs_would(graphs, building, tmp_path):
    labelled_pairs(graphs, table := tmp_path / "s.csv")
    dg.build(graphs, output=tmp_path / "stored", stances=table)
    dg.build(*SAMPLE, output=tmp_path / "dump", settings=building, stances=table)
    assert_same_graphs(tmp_path / "stored", tmp_path / "dump")
    dg.build(tmp_path / "dump", output=tmp_path / "mined", settings=building)
    assert_same_graphs(tmp_path / "mined", graphs)


def test_who_gets_no_stance_and_why(building, tmp_path):
    german = "Das ist völlig falsch, weil die Busse in unserer Stadt viel zu teuer sind."
    rows = [post(), comment("a"), comment("own", "t1_a"), comment("de", body=german)]
    rows += [comment("lacking", body="No. That is wrong.")]
    dg.build(write_rows(tmp_path / "d.ndjson", rows), output=tmp_path / "g", settings=building)
    report = with_table(
        tmp_path / "g", tmp_path, "id,label\np,agree\na,agree\nown,agree\nde,disagree\nlacking,"
    )
    table = comments(tmp_path / "new")
    assert table.stance.dropna().to_dict() == {"a": "agree", "de": "disagree"}
    assert table.no_stance.dropna().to_dict() == {"own": "self_reply", "lacking": "not_in_table"}
    assert (report["stances"]["used"], report["stances"]["no_stance"]) == (2, 2)


def test_next_month_only_new_and_edited_replies_need_labels(building, tmp_path):
    jan = write_rows(
        tmp_path / "jan.ndjson",
        [post(), comment("a"), comment("b"), comment("c", "t1_b", author="z")],
    )
    feb = write_rows(
        tmp_path / "feb.ndjson", [comment("b", body="Edited."), comment("d", "t1_a", author="z")]
    )
    first = labelled_pairs(jan, tmp_path / "1.csv")
    dg.build(jan, output=tmp_path / "old", settings=building, stances=tmp_path / "1.csv")
    dg.build(tmp_path / "old", feb, output=tmp_path / "both")
    second = labelled_pairs(tmp_path / "both", tmp_path / "2.csv", seed=1)
    assert second.keys() == {"b", "c", "d"}
    dg.build(tmp_path / "both", output=tmp_path / "new", stances=tmp_path / "2.csv")
    assert comments(tmp_path / "new").stance.dropna().to_dict() == first | second
    with pytest.raises(dg.DebateGraphError, match="no reply is left"):
        dg.export(tmp_path / "new", output=tmp_path / "3.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "My labels\n\nReply ID;P(Disagree);Neutral;p_agree\nt1_d1c01;0,1;0,2;0,7",
            [0.1, 0.2, 0.7],
        ),
        ("id,thread_id,p_disagree,p_agree\nd1c01,t3_demo1,0.25,0.75", [0.25, 0, 0.75]),
        ("id\tlabel\nd1c01\t Agrees\nd1c01\tagree", [0, 0, 1]),
        ("id,stance,p_disagree,p_neutral,p_agree\nd1c01,agree,0.8,0.1,0.1", [0, 0, 1]),
    ],
)
def test_tables_as_people_write_them(graphs, tmp_path, text, expected):
    with_table(graphs, tmp_path, text)
    node = dg.DebateDataset(tmp_path / "new").thread("demo1")["comment"]
    assert node.stance[1] == 2 and node.stance_probabilities[1].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("id,stance\nd1c01,agree\nnope,agree", "line 3: no comment has the id 'nope'"),
        ("id,stance\nd1c01,angry", "line 2: unknown stance 'angry'"),
        ("id,stance\nd1c01,agree\nt1_d1c01,neutral", "line 3: .* already has another stance"),
        ("id,p_disagree,p_neutral,p_agree\nd1c01,10,20,70", "line 2: probabilities lie between"),
        ("id,stance\nd1c01,", "holds no stance"),
        ("id,stance\ndemo1,agree", "none of its rows"),
        ("id,score\nd1c01,1", "no header with the columns id and stance"),
        ("id,label,audit_draw\nd1c01,agree,x", "is an audit's sheet"),
    ],
)
def test_a_bad_table_is_refused(graphs, tmp_path, text, fault):
    with pytest.raises(dg.DebateGraphError, match=f"s.csv.*{fault}"):
        with_table(graphs, tmp_path, text)
    assert not (tmp_path / "new").exists()


def test_rows_of_threads_that_a_filter_left_out_are_counted(graphs, tmp_path):
    given = labelled_pairs(graphs, tmp_path / "s.csv")
    reading = dg.ReadSettings(sample=2)
    counts = dg.build(graphs, output=tmp_path / "new", reading=reading, stances=tmp_path / "s.csv")[
        "stances"
    ]
    assert counts["unknown_id"] == len(given) - counts["used"] > 0


def test_an_audit_leaves_out_what_the_predicting_head_learned(graphs, tmp_path):
    given = labelled_pairs(graphs, tmp_path / "all.csv")
    learned = list(given)[::2]
    (tmp_path / "l.csv").write_text("id,label\n" + "\n".join(f"{i},{given[i]}" for i in learned))
    labels, quick = dg.LabelSettings(tmp_path / "l.csv"), dg.TrainSettings(epochs=0)
    dg.train(graphs, output=tmp_path / "m", labels=labels, settings=quick)
    dg.predict(graphs, model=tmp_path / "m", output=tmp_path / "p.csv")
    dg.build(graphs, output=tmp_path / "new", stances=tmp_path / "p.csv")

    predicted = pd.read_csv(tmp_path / "p.csv").set_index("id").loc[list(given)]
    assert comments(tmp_path / "new").stance[list(given)].tolist() == predicted.label.tolist()
    dg.draw_audit(tmp_path / "new", output=tmp_path / "sheet.csv", size=100)
    drawn = set(pd.read_csv(tmp_path / "sheet.csv").id.str[3:])
    assert drawn == given.keys() - set(learned)


def test_without_that_column_an_audit_says_that_it_cannot_tell(graphs, tmp_path, capsys):
    with_table(graphs, tmp_path, "id,stance\nd1c01,agree")
    dg.draw_audit(tmp_path / "new", output=tmp_path / "sheet.csv")
    assert "the classifier was trained on is unknown" in capsys.readouterr().err
    assert (
        json.loads((tmp_path / "new/manifest.json").read_text())["stances"][0]["table"] == "s.csv"
    )


def test_a_run_reports_them(graphs, tmp_path):
    (tmp_path / "s.csv").write_text("id,stance\nd1c01,agree\nd2c01,agree")
    reading, training = dg.ReadSettings(max_threads=2), dg.TrainSettings(epochs=0)
    dg.run(
        graphs,
        output=tmp_path / "out",
        stances=tmp_path / "s.csv",
        reading=reading,
        training=training,
    )
    page = (tmp_path / "out/report.html").read_text()
    assert "100% agree" in page and "The stances came from a table" in page


@pytest.mark.parametrize("version", ["v0.1", "v1"])
def test_graphs_of_earlier_versions_take_them_and_can_be_shared(version, tmp_path):
    old = Path(__file__).parents[1] / "fixtures" / version / "graphs"
    given = labelled_pairs(old, tmp_path / "s.csv")
    dg.build(old, output=tmp_path / "new", stances=tmp_path / "s.csv")
    assert dg.DebateDataset(tmp_path / "new").features == dg.DebateDataset(old).features
    dg.export(tmp_path / "new", output=tmp_path / "shared", text=False)
    assert Counter(comments(tmp_path / "shared/graphs").stance.dropna()) == Counter(given.values())
