"""Two rows are one only if they are the same comment."""

import csv
import json
import random

import pandas as pd
import pytest

import debategraph as dg
from tests.helpers import comment, post, write_rows

HEADER = "id,parent_id,author,text\n"
ELMS = HEADER + "1,,ida,Elms?\n2,1,jo,Yes.\n3,2,kim,They sicken.\n"
OAKS = HEADER + "1,,ida,Oaks?\n2,1,jo,Yes.\n3,2,kim,They are slow.\n"
BOTH = [["Elms?", "Yes.", "They sicken."], ["Oaks?", "Yes.", "They are slow."]]


def files(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


def texts(*inputs, **settings):
    return {t.id: [c.text for c in t.comments] for t in dg.read_threads(*inputs, **settings)}


def test_ids_that_are_unique_in_a_file(tmp_path):
    folder = files(tmp_path / "in", {"a.csv": ELMS, "b.csv": OAKS, "copy.csv": ELMS})
    report = dg.ingest(folder, output=tmp_path / "c")
    assert texts(tmp_path / "c") == dict(zip(["1@a.csv", "1@b.csv"], BOTH, strict=True))
    assert (report["dropped"], report["repaired"]) == ({"duplicate": 3}, {"reused_thread_id": 2})
    assert len(texts(folder, sample=1)) == 1
    assert texts(tmp_path / "c", min_comments=1) == texts(tmp_path / "c")


def test_ids_that_are_unique_in_a_folder(tmp_path):
    for name, content in (("elms", ELMS), ("oaks", OAKS)):
        _, first, *rest = content.splitlines(keepends=True)
        files(tmp_path / name, {"posts.csv": HEADER + first, "replies.csv": HEADER + "".join(rest)})
    assert texts(tmp_path) == dict(zip(["1@elms", "1@oaks"], BOTH, strict=True))


def test_ids_that_are_unique_in_a_table_in_memory(tmp_path):
    frames = map(pd.read_csv, sorted(files(tmp_path, {"a": ELMS, "b": OAKS}).iterdir()))
    assert sorted(texts(*frames).values()) == BOTH


def test_a_comment_of_one_file_and_a_post_of_another_share_an_id(tmp_path):
    found = texts(files(tmp_path, {"a": ELMS, "b": HEADER + "2,,lu,Ashes?\n3,2,mo,No.\n"}))
    assert found == {"1": BOTH[0], "2": ["Ashes?", "No."]}


def test_threads_that_differ_in_nothing_but_their_words(tmp_path):
    dated = {
        n: t.replace("\n", ",1700000001\n").replace("text,1700000001", "text,time")
        for n, t in (("a", ELMS), ("b", OAKS))
    }
    assert list(texts(files(tmp_path, dated)).values()) == BOTH


def test_an_edit_is_the_same_comment(tmp_path):
    header = "id,parent_id,author,time,text\n1,,ida,1700000001,Elms?\n2,1,jo,1700000009,"
    assert texts(files(tmp_path / "t", {"a": header + "Yse.", "b": header + "Yes."})) == {
        "1": ["Elms?", "Yes."]
    }
    rows = [post(), comment("a", body="Yse."), comment("a", body="Yes.", created_utc=3601)]
    assert texts(write_rows(tmp_path / "d", rows)) == {"p": ["Title\n\nBody", "Yes."]}


def test_row_numbers_in_a_reddit_thread_are_not_reddits_ids(tmp_path):
    rows = "comment_id,link_id,author,body\n0,t3_aa,jo,{}\n"
    found = texts(files(tmp_path, {name: rows.format(name) for name in "ab"}))
    assert found == {"aa@a": ["", "a"], "aa@b": ["", "b"]}


def test_a_post_wins_over_what_its_comments_repeat_of_it(tmp_path):
    comments = "id,post_id,parent_id,title,text\nc,p,p,Re: Elms?,Yes.\n"
    found = texts(files(tmp_path, {"a": "id,title,text\np,Elms?,Or not.", "b": comments}))
    assert found == {"p": ["Elms?\n\nOr not.", "Yes."]}


def test_comments_alone_keep_their_replies_to_the_post(tmp_path):
    rows = "thread_id,id,parent_id,text\n9,1,9,{0}\n9,2,1,Not {0}\n"
    threads = dg.read_threads(files(tmp_path, {name: rows.format(name) for name in "ab"}))
    assert [[(c.depth, c.orphan) for c in t.comments[1:]] for t in threads] == [
        [(1, False), (2, False)]
    ] * 2


@pytest.mark.parametrize(
    ("rows", "depths"),
    [("2,1,,a\n2,2,1,b\n2,3,2,c", [1, 2, 3]), ("2,1,2,a\n2,2,2,b\n2,3,1,c", [1, 1, 2])],
)
def test_a_parent_with_the_threads_own_number(tmp_path, rows, depths):
    [thread] = dg.read_threads(files(tmp_path, {"t": "thread_id,id,parent_id,text\n" + rows}))
    assert [c.depth for c in thread.comments[1:]] == depths


def test_ids_that_went_through_numbers(tmp_path):
    rows = "id,parent_id,thread_id,text\n100000,,,A\n2.0,1e+05,100000.0,a\n3,2.0,1e+05,b"
    assert texts(files(tmp_path, {"t": rows})) == {"100000": ["A", "a", "b"]}
    rows = "id,permalink,text\n1.00E+12,/r/parks/comments/aa/_/1e12/,a"
    assert next(dg.read_threads(files(tmp_path, {"t": rows}))).comments[1].id == "1e12"
    frame = pd.DataFrame({"id": [2**60 + 1, 5], "parent_id": [None, 2**60 + 1], "text": ["A", "a"]})
    with pytest.raises(dg.DebateGraphError, match=r"row 2: the id .* was rounded"):
        texts(frame)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"t": ELMS + OAKS}, "t: different comments have the id '1' .*columns={\"thread_id"),
        ({"a": ELMS, "b": HEADER + "2,1,lu,No.\n"}, "a and .*b: .*'2' .*which post is whose"),
        ({"t": HEADER + "1,,a,x\n4,5,a,y\n".replace("4,5", '"1,75E+18",1')}, "line 3: .*rounded"),
    ],
)
def test_a_clash_that_no_scope_resolves_is_an_error(tmp_path, contents, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        texts(files(tmp_path, contents))


def discussion(rng, number, scheme):
    """Records with a text that nothing else has, parents first."""
    size = rng.randint(1, 6)
    names = {
        "global": [f"x{number}y{i}" for i in range(size)],
        "in the thread": [f"t{number}", *range(1, size)],
        "in the file": range(1, size + 1),
        "at random": rng.sample(range(1, 8), size),
    }[scheme]
    parents = [None, *(rng.randrange(i) for i in range(1, size))]
    return [
        {"id": name, "parent_id": None if above is None else names[above], "thread_id": names[0]}
        | {"author": rng.choice(["ida", "jo", "None"]), "text": f"say {number} {i}"}
        for i, (name, above) in enumerate(zip(names, parents, strict=True))
    ]


def save(records, path, form, rng):
    """Returns how many rows were written."""
    if form in ("nested", "keyed"):
        nodes = {r["id"]: {"author": r["author"], "text": r["text"]} for r in records}
        for record in records:
            node, above = nodes[record["id"]], nodes.get(record["parent_id"], {})
            if form == "keyed":
                above.setdefault("replies", {})[record["id"]] = node
            else:
                node["id"] = record["id"]
                above.setdefault("replies", []).append(node)
        root = records[0]["id"]
        path.write_text(json.dumps(nodes[root] | {"id": root}, indent=rng.choice([None, 1])))
        return len(records)
    left_out = rng.choice(["thread_id", ""])
    rows = [{k: v for k, v in r.items() if k != left_out} for r in records]
    rows = rng.sample(rows, len(rows)) + rng.choices(rows, k=rng.randint(0, 2))
    if form == "lines":
        write_rows(path, [*rows, {"nothing": "known"}])
        return len(rows) + 1
    if form == "parquet":
        pd.DataFrame(rows, dtype=object).map(lambda v: v and str(v)).to_parquet(path)
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=rng.choice(",;\t"))
            writer.writeheader()
            writer.writerows(rows)
    return len(rows)


@pytest.mark.parametrize("scheme", ["global", "in the thread", "in the file", "at random"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_in_equal_rows_kept_plus_rows_dropped(tmp_path, scheme, seed):
    rng, written, expected = random.Random(seed), 0, {}
    (tmp_path / "in").mkdir()
    for number, form in enumerate(["nested", "keyed", "lines", "parquet", "csv"] * 4):
        records = discussion(rng, number, scheme)
        written += save(records, tmp_path / "in" / str(number), form, rng)
        said = {record["id"]: record["text"] for record in records}
        expected |= {record["text"]: said.get(record["parent_id"]) for record in records}
    report = dg.ingest(tmp_path / "in", output=tmp_path / "c")
    kept = report["posts"] + report["comments"]
    assert written == report["rows"] == kept + sum(report["dropped"].values())
    assert kept == len(expected)
    assert expected == {
        c.text: thread.comments[parent].text if parent >= 0 else None
        for thread in dg.read_threads(tmp_path / "c")
        for c, parent in zip(thread.comments, thread.parents(), strict=True)
    }


def test_ids_that_are_unique_in_one_thread_of_a_file(tmp_path):
    lines = [
        {
            "id": 1,
            "title": title,
            "comments": [{"id": 1, "text": a, "replies": [{"id": 2, "text": b}]}],
        }
        for title, a, b in BOTH
    ]
    assert texts(write_rows(tmp_path / "d", lines)) == dict(
        zip(["1@d-1", "1@d-2"], BOTH, strict=True)
    )
