import json
import shutil
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pandas as pd
import pyarrow.parquet as pq
import pytest

import debategraph as dg
from debategraph.studies.tables.codebook import CODEBOOK
from tests.debates import DEBATES, FORMULA, debate
from tests.helpers import files_of


@pytest.fixture(scope="module")
def written(debates, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    return folder, dg.tables(debates, output=folder, format="parquet")


@pytest.fixture(scope="module")
def frames(written):
    return {name: pd.read_parquet(written[0] / f"{name}.parquet") for name in CODEBOOK}


def row(frame, **key):
    [found] = frame[(frame[list(key)] == pd.Series(key)).all(axis=1)].to_dict("records")
    return found


def test_keys_are_distinct_and_every_column_is_explained(written, frames):
    book = (written[0] / "codebook.md").read_text()
    for name, frame in frames.items():
        assert len(frame) == written[1][name] > 0
        assert not frame.duplicated(list(CODEBOOK[name].key)).any()
        assert [column for column in frame if f"`{column}`" not in book] == []
    assert "Of 13 rows, 3 posts and 10 comments were kept" in book


@pytest.mark.parametrize(
    ("table", "columns", "other"),
    [
        ("comments", ["thread_id", "parent_id"], "comments"),
        ("comments", ["author"], "authors"),
        ("adus", ["thread_id", "comment_id"], "comments"),
        ("relations", ["thread_id", "source_id"], "adus"),
        ("relations", ["thread_id", "target_id"], "adus"),
        ("threads", ["thread_id", "contested_claim_id"], "adus"),
        ("participants", ["author"], "authors"),
        ("author_pairs", ["target"], "authors"),
    ],
)
def test_tables_join(frames, table, columns, other):
    left = frames[table][columns].dropna()
    assert (
        len(left.merge(frames[other], left_on=columns, right_on=CODEBOOK[other].key))
        == len(left)
        > 0
    )


def test_the_figures(frames):
    bus = row(frames["threads"], thread_id="bus")
    assert (bus["comments"], bus["participants"], bus["disagree_share"]) == (7, 5, 3 / 6)
    assert (bus["contested_claim_id"], bus["contested_claim_attackers"]) == ("bus:0", 2)
    assert (bus["camp_for"], bus["camp_against"], bus["split"]) == (2, 2, pytest.approx(5 / 6))
    reply = row(frames["comments"], id="bus1")
    assert (reply["stance"], reply["parent_author"], reply["column.score"] > 0) == (
        "disagree",
        "ann",
        True,
    )
    assert (reply["attacks_received"], reply["supports_received"]) == (1, 0)  # not his own
    assert reply["time"] == pd.Timestamp(1_700_003_600, unit="s", tz="UTC")
    link = row(frames["relations"], source_id="bus2:0")
    assert (link["type"], link["target_text"]) == ("Attack", "That would cost far too much.")


def test_people_are_one_across_threads_and_the_deleted_are_nobody(frames):
    assert list(frames["authors"].author) == ["'=cmd|x", "ann", "bob", "cat", "dan", "eve", "fay"]
    bob = row(frames["authors"], author="bob")
    assert (bob["threads"], bob["posts"], bob["comments"], bob["threads_against"]) == (2, 1, 4, 1)
    assert (bob["agree"], bob["disagree_received"]) == (1, 3)  # not the reply to himself
    pair = row(frames["author_pairs"], source="dan", target="bob")
    assert (pair["replies"], pair["disagree"], pair["agreement"]) == (1, 1, -1)


def test_the_network_is_the_table(written, frames):
    network = nx.read_graphml(written[0] / "author_pairs.graphml")
    assert list(network) == list(frames["authors"].author)
    assert {(a, b): (e["weight"], e["agreement"]) for a, b, e in network.edges(data=True)} == {
        (p.source, p.target): (p.replies, p.agreement) for p in frames["author_pairs"].itertuples()
    }


def test_a_function_gives_the_same_table(debates, written):
    for name in ("comments", "author_pairs"):
        assert dg.table(debates, name=name) == pq.read_table(written[0] / f"{name}.parquet")


def test_a_dataset_keeps_its_subset_and_its_transform(debates):
    def renamed(data):
        data.subreddit = "village"
        return data

    dataset = dg.DebateDataset(debates, transform=renamed)[1:2]
    [thread] = dg.table(dataset, name="threads").to_pylist()
    assert (thread["thread_id"], thread["subreddit"]) == ("fare", "village")
    assert dg.table(dg.DebateDataset(debates), name="comments") == dg.table(
        debates, name="comments"
    )


def test_text_stays_text_in_csv(debates, tmp_path, frames):
    dg.tables(debates, output=tmp_path)
    assert row(frames["comments"], id="fare2")["text"] == FORMULA
    assert row(pd.read_csv(tmp_path / "comments.csv"), id="fare2")["text"] == f"═{FORMULA[1:]}"
    for name, frame in frames.items():
        assert (tmp_path / f"{name}.csv").read_bytes().startswith(b"\xef\xbb\xbf")
        cells = pd.read_csv(tmp_path / f"{name}.csv", dtype=str, keep_default_na=False)
        assert (list(cells), len(cells)) == (list(frame), len(frame))
        assert not any(cell.startswith("=") for cell in cells.to_numpy().ravel())


def test_odd_threads(build_gold, tmp_path):
    shared = debate("1", ("a\x01", "Post."), (0, "b", "disagree", "No."), (1, "c", "agree", "Yes."))
    shared.comments[1].id = shared.comments[2].parent_id = "1"
    lonely = dg.Thread("2", [dg.Comment("2", text="Alone.", adus=[dg.ADU(0, 6)])])
    dg.tables(build_gold([shared]), output=tmp_path / "a")
    comments = pd.read_csv(tmp_path / "a/comments.csv", dtype=str).fillna("")
    assert (list(comments.id), list(comments.parent_id)) == (["t3_1", "1", "12"], ["", "t3_1", "1"])
    assert len(nx.read_graphml(tmp_path / "a/author_pairs.graphml")) == 3
    counts = dg.tables(build_gold([lonely]), output=tmp_path / "b")
    assert counts["authors"] == len(pd.read_csv(tmp_path / "b/author_pairs.csv")) == 0


def test_graphs_with_no_stance_take_it_from_their_relations(build_gold, frames):
    bare = [replace(t, comments=[replace(c, stance=None) for c in t.comments]) for t in DEBATES]
    comments = dg.table(build_gold(bare), name="comments").to_pandas()
    assert comments.stance.equals(frames["comments"].stance)
    assert comments.stance_from_relations.dropna().all()
    [old] = dg.table(Path(__file__).parents[1] / "fixtures/v1/graphs", name="threads").to_pylist()
    assert old["disagree"] + old["neutral"] + old["agree"] == 11


def test_overwriting_spares_the_users_files(debates, written, tmp_path):
    shutil.copytree(written[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "mine.parquet").write_text("mine")
    dg.tables(debates, output=tmp_path, overwrite=True)
    assert [path.name for path in tmp_path.glob("*.parquet")] == ["mine.parquet"]
    assert json.loads((tmp_path / "tables.json").read_text())["version"] == 1
    for name, format in (("adus.parquet", "parquet"), ("codebook.md", "csv")):
        (tmp_path / name).write_text("mine")
        before = files_of(tmp_path)
        with pytest.raises(dg.DebateGraphError, match=f"{name}: is not as debategraph wrote it"):
            dg.tables(debates, output=tmp_path, format=format, overwrite=True)
        assert files_of(tmp_path) == before


def test_mistakes(debates, tmp_path):
    with pytest.raises(dg.DebateGraphError, match="thread bus is in the graphs more than once"):
        dg.tables(debates, debates, output=tmp_path / "t")
    with pytest.raises(dg.DebateGraphError, match="unknown format 'xls'"):
        dg.tables(debates, output=tmp_path / "t", format="xls")
    with pytest.raises(dg.DebateGraphError, match="choose from comments"):
        dg.table(debates, name="coments")
    assert not list(tmp_path.iterdir())


def test_weak_relations_stay_in_the_graph_and_out_of_the_findings(build_gold):
    thread = debate("t", ("a", "Buses are good."), *[(0, n, "disagree", "No.") for n in "bc"])
    thread.relations[0] = replace(thread.relations[0], confidence=0.3)
    graphs = build_gold([thread])
    assert dg.DebateDataset(graphs)[0]["Attack"].confidence.tolist() == pytest.approx([0.3, 0.9])
    assert dg.table(graphs, name="relations")["source_id"].to_pylist() == ["t2:0"]
    assert len(dg.table(graphs, name="relations", min_confidence=0)) == 2
    [row] = dg.table(graphs, name="threads").to_pylist()
    assert (row["disagree"], row["contested_claim_attackers"]) == (2, 1)
    assert dg.show(graphs).html.count('class="link Attack"') == 1
