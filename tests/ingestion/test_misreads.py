"""Values that could be taken for something else are read right, or refused."""

import gzip
import json
from datetime import UTC, datetime

import pytest

import debategraph as dg
from tests.helpers import comment, ndjson, post, write_rows


def column(folder, name, cells, **settings):
    """The comments of a table with these ``cells``, in the order of its rows."""
    rows = "".join(f"{n:03};x;{cell}\n" for n, cell in enumerate(cells))
    (folder / "t.csv").write_text(f"id;text;{name}\n{rows}")
    return [thread.comments[0] for thread in dg.read_threads(folder / "t.csv", **settings)]


def days(folder, cells, **settings):
    times = [c.created_utc for c in column(folder, "date", cells, **settings)]
    return [time and f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}" for time in times]


@pytest.fixture(autouse=True)
def _in_2026(monkeypatch):
    monkeypatch.setattr(
        "debategraph.ingestion.columns.times._this_year", lambda: 2026, raising=False
    )


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["24-01-15", "24-01-31"], {}),
        (["24/01/15 10:00", "24/01/31 10:00"], {}),
        (["24.01.15", "24.01.31"], {}),
        (["24-01-15T10:00", "24-01-31T10:00"], {}),
        (["15/01/24", "31/01/24"], {}),
        (["15-Jan-24", "31-Jan-24"], {}),
        (["24-Jan-15", "24-Jan-31"], {"year_first": True}),
        (["2024-01-15", "31/01/24"], {"day_first": True}),
    ],
)
def test_a_year_of_two_digits_is_found(tmp_path, cells, settings):
    assert days(tmp_path, cells, **settings) == ["2024-01-15", "2024-01-31"]


@pytest.mark.parametrize(
    ("cell", "settings"), [("24-01-15", {}), ("24-Jan-31", {}), ("24-01-31", {"day_first": True})]
)
def test_an_unclear_year_stops_the_reading_in_any_format(tmp_path, cell, settings):
    with pytest.raises(dg.DebateGraphError, match=f"t.csv, line 2: .*'{cell}'.*`year_first=True`"):
        days(tmp_path, [cell], **settings)
    path = write_rows(tmp_path / "d", [post(created_utc=cell)])
    with pytest.raises(dg.DebateGraphError, match=f"d, line 1: .*'{cell}'.*`year_first=True`"):
        list(dg.read_threads(path, **settings))
    assert days(tmp_path, [cell], year_first=True) == [f"2024-01-{cell[-2:]}"]


@pytest.mark.parametrize(
    "time",
    [
        0,
        -1,
        "0",
        "1970-01-01 01:00:00",
        "0000-00-00 00:00:00",
        "0001-01-01T00:00:00Z",
        "9999-12-31",
    ],
)
def test_a_placeholder_is_no_time(tmp_path, time):
    rows = [post(created_utc=time), comment("a", created_utc=1_700_000_000)]
    settings = dg.ReadSettings(since="2023", until="2024")
    report = dg.ingest(write_rows(tmp_path / "d", rows), output=tmp_path / "c", settings=settings)
    assert report["repaired"] == {"placeholder_time": 1}
    assert next(dg.read_threads(tmp_path / "c")).comments[0].created_utc is None


def test_a_zero_does_not_hide_that_a_column_counts_days(tmp_path):
    assert days(tmp_path, [0, 45388]) == [None, "2024-04-06"]


@pytest.mark.parametrize(
    ("cells", "scores"),
    [
        (["1.250", "3", "-12.000"], [1250, 3, -12000]),
        (["1.250", "3", "0.125"], [1.25, 3, 0.125]),
        (["1.250", "0,5", "1,250"], [1250, 0.5, 1.25]),
        (["1,250", "2,000"], [1250, 2000]),
    ],
)
def test_the_other_scores_tell_thousands_from_decimals(tmp_path, cells, scores):
    assert [c.score for c in column(tmp_path, "score", cells)] == scores


@pytest.mark.parametrize("cells", [["1.250"], ["1.250", *["3"] * 300, "0.5"]])
def test_a_score_that_the_file_leaves_open_is_refused(tmp_path, cells):
    with pytest.raises(
        dg.DebateGraphError, match=r"line \d+: column 'score': .*1\.250.* thousands"
    ):
        column(tmp_path, "score", cells)


def test_a_column_may_have_its_fields_own_name(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "id,path,html,date,time_of_day\n1,1,<p>Trams</p>,2024-04-06,10:00\n"
        "2,1.2,<p><b>No</b></p>,2024-04-06,10:01\n"
    )
    [thread] = dg.read_threads(path)
    assert [(c.parent_id, c.text, c.created_utc % 86400) for c in thread.comments] == [
        (None, "Trams", 36000),
        ("1", "**No**", 36060),
    ]
    path.write_text("id,path,text,html\n1,pages/one.html,Plain,<p>Other</p>\n")
    assert next(dg.read_threads(path)).comments[0].text == "Plain"


def test_of_two_like_columns_the_one_that_is_spelt_so_is_read(tmp_path):
    (path := tmp_path / "t.csv").write_text("id,said,Said,mood,Mood\n1,a,b,c,d\n")
    [root] = next(dg.read_threads(path, columns={"text": "Said"}, keep="Mood")).comments
    assert (root.text, root.extra) == ("b", {"Mood": "d"})


@pytest.mark.parametrize("levels", [101, 600, 5000])
def test_a_kept_value_has_a_limit_to_its_nesting(tmp_path, levels):
    def nested(levels):
        rows = ndjson([comment("a", x=1), comment("b", x="?")])
        (tmp_path / "d").write_bytes(rows.replace(b'"?"', b"[" * levels + b"]" * levels))
        return next(dg.read_threads(tmp_path / "d", keep="x")).comments[2].extra

    assert json.dumps(nested(100)).count("[") == 100
    with pytest.raises(dg.DebateGraphError, match=r"d, line 2: .* limit of 100 levels"):
        nested(levels)


@pytest.mark.parametrize(
    "start",
    [
        ndjson([post(), *(comment(f"c{n}") for n in range(300))]),
        b"id,parent,text\np,,T\n" + b"".join(b"c%d,p,x\n" % n for n in range(300)),
    ],
    ids=["lines", "table"],
)
def test_endless_blank_lines_are_refused(tmp_path, start):
    (tmp_path / "d.gz").write_bytes(gzip.compress(start + b" \r\n" * 500_000))
    with pytest.raises(dg.DebateGraphError, match=r"d.gz: more blank lines .* limit of 1 MiB"):
        list(dg.read_threads(tmp_path / "d.gz"))
    assert len(next(dg.read_threads(tmp_path / "d.gz", keep_partial=True)).comments) == 301


def test_the_first_line_does_not_hide_what_other_keys_hold(tmp_path):
    rows = [
        {"id": f"cccc{i}", "link_id": f"t3_tttt{i}", "parent_id": f"t3_tttt{i}", "body": "Yes."}
        | {"created_utc": 1_700_000_000}
        for i in range(3)
    ]
    for name, key, cells in (
        ("a", "permalink", [f"/r/cmv/comments/tttt{i}/x/cccc{i}/" for i in range(3)]),
        ("b", "username", [None, "ann", "bob"]),
    ):
        lines = (json.dumps(row | {key: cell}) for row, cell in zip(rows, cells, strict=True))
        (tmp_path / name).write_text("\n".join(lines))
    assert [t.subreddit for t in dg.read_threads(tmp_path / "a")] == ["cmv"] * 3
    assert [t.comments[1].author for t in dg.read_threads(tmp_path / "b")] == [None, "ann", "bob"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_parent_0_is_that_comment_wherever_it_stands(tmp_path, step):
    rows = ["p,,p,post", "0,p,p,zero", "1,0,p,answer", "q,,q,post", "2,0,q,top"][::step]
    (tmp_path / "t.csv").write_text("\n".join(["id,parent_id,thread_id,text", *rows]))
    comments = [c for thread in dg.read_threads(tmp_path / "t.csv") for c in thread.comments]
    assert {c.text: c.depth for c in comments} == {"post": 0, "zero": 1, "answer": 2, "top": 1}
    assert not any(c.orphan for c in comments)


def test_a_late_id_0_is_refused_where_it_would_change_the_threads(tmp_path):
    (tmp_path / "t.csv").write_text("id,parent_id,text\n1,0,answer\n0,,post")
    with pytest.raises(dg.DebateGraphError, match=r"t\.csv.*put this row first"):
        list(dg.read_threads(tmp_path / "t.csv"))
