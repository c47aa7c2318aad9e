"""Values that could be taken for something else are read right, or refused."""

from datetime import UTC, datetime

import pytest

import debategraph as dg
from tests.helpers import comment, post, write_rows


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
    monkeypatch.setattr("debategraph.formats.times._this_year", lambda: 2026, raising=False)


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
    with pytest.raises(dg.DebateGraphError, match=f"t.csv, line 2: .*'{cell}'.*--year-first"):
        days(tmp_path, [cell], **settings)
    path = write_rows(tmp_path / "d", [post(created_utc=cell)])
    with pytest.raises(dg.DebateGraphError, match=f"d, line 1: .*'{cell}'.*--year-first"):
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
