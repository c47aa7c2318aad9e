"""No comment is read as answering the post unless the input, or the user, says so."""

import json

import pytest
from typer.testing import CliRunner

import debategraph as dg
from debategraph.cli import app

FLAT = "id,thread_id,author,text\np,p,ann,Trams?\na,p,bob,No.\nb,p,cat,Yes.\n"
LINKED = "id,thread_id,parent_id,author,text\nq,q,,ann,Elms?\nc,q,,bob,No.\nd,q,c,cat,Yes.\n"
LINK = "https://www.reddit.com/r/town/comments/p/trams"
POST, A, B = ({"id": name, "author": name, "text": "Words."} for name in "pab")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def written(folder, content, name="dump"):
    (folder / name).write_text(content)
    return folder / name


def orphans(*inputs, **settings):
    return [c.id for t in dg.read_threads(*inputs, **settings) for c in t.comments if c.orphan]


@pytest.mark.parametrize(
    "content",
    [
        FLAT,
        f"1,2024-01-31,u/bob,{LINK}/a/,No.\n2,2024-01-31,u/cat,{LINK}/b/,Yes.\n",
        lines(*(record | {"thread_id": "p"} for record in (POST, A, B))),
        lines(POST | {"title": "Trams?", "comments": [A, B]}),
        lines({"thread_id": "p", "messages": [A, B]}),
        "id,thread_id,title,text,date\n1,p,T,x,2024-01-01\na,p,T,y,2024-01-02\nb,p,T,z,2024-01-03",
    ],
    ids=["table", "PushshiftDumps", "lines", "flat list", "wrapper", "all titled"],
)
def test_without_parents_no_comment_answers_the_post(tmp_path, content):
    path = written(tmp_path, content)
    report = dg.ingest(path, output=tmp_path / "corpus")
    assert orphans(tmp_path / "corpus") == ["a", "b"]
    assert report["repaired"]["unknown_parent"] == 2
    assert any("`replies_to_post=True`" in warning for warning in report["warnings"])
    assert orphans(path, replies_to_post=True) == []


@pytest.mark.parametrize(
    "content",
    [
        "id,thread_id,parent_id,text\np,p,,Trams?\na,p,,No.\nb,p,,Yes.\n",
        lines(*(record | {"thread_id": "p"} for record in (POST, A, B | {"reply_to": "a"}))),
        lines(POST | {"comments": [A | {"comments": [B]}]}),
        lines(POST | {"comments": [A | {"replies": []}, B]}),
        lines(POST | {"replies": [A, B]}),
    ],
    ids=["empty column", "key left out", "nested", "could nest", "replies"],
)
def test_where_a_file_has_parents_having_none_means_the_post(tmp_path, content):
    [thread] = dg.read_threads(written(tmp_path, content))
    assert [(c.id, c.orphan) for c in thread.comments[1:]] == [("a", False), ("b", False)]


def test_each_file_is_judged_alone_and_a_copy_with_a_parent_wins(tmp_path):
    flat, linked = written(tmp_path, FLAT, "flat"), written(tmp_path, LINKED, "linked")
    assert orphans(flat, linked) == ["a", "b"]
    copy = written(tmp_path, "id,thread_id,parent_id,author,text\nb,p,a,cat,Yes.\n", "copy")
    for inputs in ([flat, copy], [copy, flat]):
        [thread] = dg.read_threads(*inputs)
        assert [(c.parent_id, c.orphan) for c in thread.comments[1:]] == [("p", True), ("a", False)]


def test_a_corpus_keeps_its_orphans_until_the_user_says_whom_they_answer(tmp_path):
    inputs = written(tmp_path, FLAT), written(tmp_path, LINKED + "e,q,gone,dan,Hm.\n", "linked")
    dg.ingest(*inputs, output=tmp_path / "one")
    report = dg.ingest(tmp_path / "one", output=tmp_path / "two")
    assert report["repaired"] == {"missing_parent": 1, "unknown_parent": 2}
    assert orphans(tmp_path / "two") == ["a", "b", "e"]
    command = ["ingest", str(tmp_path / "two"), "-o", str(tmp_path / "three"), "--replies-to-post"]
    assert CliRunner().invoke(app, command).exit_code == 0
    assert orphans(tmp_path / "three", min_comments=1) == ["e"]
