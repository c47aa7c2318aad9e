"""Ids, names and offsets are the same in every output, and no text is a formula in CSV."""

import csv

import networkx as nx
import pyarrow.parquet as pq
import pytest

import debategraph as dg
from debategraph.data.labelling import resolve
from tests.debates import debate

TEXTS = ["- No, trams cost too much.", "=SUM(A1) is no reason.", "+1 from me.", "@ann: no.", "-A1"]
AUTHORS = ["-Bob-", "=cmd|x", "@cat", "+dan(1)", "'eve"]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory, building):
    folder = tmp_path_factory.mktemp("formulas")
    replies = [(0, author, "disagree", text) for author, text in zip(AUTHORS, TEXTS, strict=True)]
    threads = [debate(name, ("ann", "-Trams"), *replies) for name in ("-t", "=f(x)")]
    threads[0].comments[1].adus = [dg.ADU(2, 26)]
    settings = dg.BuildSettings(building.backbone, miner="gold")
    dg.build(threads, output=folder / "graphs", settings=settings)
    for format in ("csv", "parquet"):
        dg.tables(folder / "graphs", output=folder / format, format=format)
    return folder


def rows(outputs, name):
    with (outputs / f"csv/{name}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_offsets_point_into_the_text_of_the_csv(outputs):
    texts = {row["id"]: row["text"] for row in rows(outputs, "comments")}
    adus = rows(outputs, "adus")
    assert [texts[a["comment_id"]][int(a["start"]) : int(a["end"])] for a in adus] == [
        a["text"] for a in adus
    ]
    assert "No, trams cost too much." in [a["text"] for a in adus]


def test_ids_and_names_join(outputs):
    keys = ["thread_id", "id", "author"]
    exact = pq.read_table(outputs / "parquet/comments.parquet", columns=keys).to_pylist()
    assert [{key: row[key] for key in keys} for row in rows(outputs, "comments")] == exact
    authors = {row["author"] for row in rows(outputs, "authors")}
    assert authors == set(nx.read_graphml(outputs / "csv/author_pairs.graphml"))
    assert authors == {"ann", "-Bob-", "'=cmd|x", "@cat", "'+dan(1)", "'eve"}


def test_no_text_opens_as_a_formula(outputs):
    cells = [row["text"] for name in ("comments", "adus") for row in rows(outputs, name)]
    cells += [row["title"] for row in rows(outputs, "threads")]
    assert [cell for cell in cells if cell[0] in "=+-@"] == []


@pytest.mark.parametrize("ids", [("-t1", "'=f(x)2"), ("'-t1", "=f(x)2"), ("t1_-t1", "t1_=f(x)2")])
def test_ids_come_back_as_labels(outputs, tmp_path, ids):
    (tmp_path / "l.csv").write_text(f"id,thread_id,label\n{ids[0]},'-t,a\n{ids[1]},=f(x),b\n")
    dataset = dg.DebateDataset(outputs / "graphs")
    labels = resolve(dataset, dg.LabelSettings(str(tmp_path / "l.csv")))
    assert labels.by_thread == {"-t": {1: 0}, "'=f(x)": {2: 1}}
