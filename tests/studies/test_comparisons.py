"""Audits by group, from the draw through topping up to the report."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import debategraph as dg
from debategraph.cli import app
from debategraph.cli.printing import audit_lines
from debategraph.storage.formats import REPORT
from debategraph.storage.outputs import changed_files, listed_files
from tests.debates import FORMULA, debate
from tests.helpers import write_threads

MARKUP = "<b>*calm*"
TRUTH = {}


def forum_thread(number):
    """In the large forum 20% disagree, and in the small one 80%. The model calls half of each wrongly."""
    rng, is_small = random.Random(number), number % 4 == 0
    replies = []
    for i in range(20):
        disagrees = rng.random() < (0.8 if is_small else 0.2)
        TRUTH[f"t1_t{number}x{i + 1}"] = "disagree" if disagrees else "agree"
        mistaken = disagrees == is_small and rng.random() < 0.5
        stance = "disagree" if disagrees != mistaken else "agree"
        replies.append((i if i % 2 else 0, f"u{i}", stance, "So."))
    start = 1_700_000_000 + 31 * 86_400 * (number // 20)
    thread = debate(f"t{number}x", ("op", "Post."), *replies, start=start)
    thread.comments[0].extra = {"Flair": "Debate" if number % 2 else None}
    return replace(thread, subreddit="loud" if is_small else MARKUP)


THREADS = [forum_thread(number) for number in range(60)]


@pytest.fixture(scope="module")
def parts(build_gold):
    """Two months, and a third."""
    return build_gold(THREADS[:40]), build_gold(THREADS[40:])


@pytest.fixture
def graphs(parts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return parts[0]


def read(path):
    return pd.read_excel(path) if path.endswith(".xlsx") else pd.read_csv(path)


def filled(graphs, path="a.csv", **options):
    dg.draw_audit(*graphs, output=path, **options)
    sheet = read(path)
    sheet["label"] = sheet.id.map(TRUTH)
    sheet.to_csv(path, index=False)
    return sheet


def corrected(result):
    return result.shares.to_pylist()[2]


def true_share(threads):
    labels = [TRUTH[f"t1_{c.id}"] for thread in threads for c in thread.comments[1:]]
    return labels.count("disagree") / len(labels)


def test_one_sheet_gives_a_difference_that_the_model_misses(graphs):
    sheet = filled([graphs], by="subreddit")
    is_small = sheet.thread_id.str[4:-1].astype(int) % 4 == 0
    assert is_small[:20].sum() == 10 and is_small.sum() == 100
    result = dg.audit(graphs, labels="a.csv", output="a.json")
    [row] = result.comparison.differences.to_pylist()
    assert (row["group"], row["other"], row["differs"]) == (MARKUP, "loud", True)
    assert row["low"] < -0.6 < row["high"] < 0 < row["model"]
    assert json.loads(Path("a.json").read_text())["comparison"]["differences"] == [row]
    # The small forum has half of the labels, but only a quarter of the weight.
    overall = corrected(result)
    assert overall["low"] < true_share(THREADS[:40]) < overall["high"] < 0.45
    accuracies = result.comparison.groups["accuracy"].to_pylist()[:2]
    assert result.agreement["value"][0].as_py() == pytest.approx(
        0.75 * accuracies[0] + 0.25 * accuracies[1]
    )
    assert "generalise to further threads like these" in " ".join(audit_lines(result))
    [opposite] = dg.audit(graphs, labels="a.csv", stance="agree").comparison.differences.to_pylist()
    assert opposite["value"] == pytest.approx(-row["value"])


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ("Month", {"2023-11": 400, "2023-12": 400}),
        ("year", {"2023": 800}),
        ("depth", {"1": 400, "2": 400}),
        ("score:5,11", {"1 to 4": 160, "5 to 10": 240, "11 to 20": 400}),
        ("flair", {"Debate": 400, "(none)": 400}),
    ],
)
def test_a_sheet_is_scored_by_other_groups_than_it_was_drawn_by(graphs, by, groups):
    filled([graphs], by="subreddit")
    result = dg.audit(graphs, labels="a.csv", by=by)
    rows = result.comparison.groups.to_pylist()[: len(groups)]
    assert {row["group"]: row["replies"] for row in rows} == groups
    mean = sum(row["value"] * row["replies"] for row in rows) / 800
    assert mean == pytest.approx(corrected(result)["value"], abs=0.02)
    assert ("No comparison can be made" in " ".join(audit_lines(result))) == (len(groups) == 1)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("subredit", "choose from subreddit.*build with `keep`"),
        ("month:March", "'March' is not a month like 2020-03"),
        ("flair:3", "'Debate' is not a number"),
    ],
)
def test_a_grouping_that_cannot_be_made_is_named(graphs, by, message):
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.draw_audit(graphs, output="a.csv", by=by)
    assert not list(Path().iterdir())


def test_the_labels_that_a_width_takes_or_that_none_do(graphs):
    filled([graphs], by="subreddit", size=60)
    result = dg.audit(graphs, labels="a.csv", width=0.25)
    [more] = result.comparison.differences["more_labels"].to_pylist()
    assert f"for the difference, takes about {more} more labels" in " ".join(audit_lines(result))
    filled([graphs], "b.csv", top_up="a.csv", size=more)
    [row] = dg.audit(graphs, labels="b.csv").comparison.differences.to_pylist()
    assert row["high"] - row["low"] == pytest.approx(0.25, rel=0.25)

    result = dg.audit(graphs, labels="a.csv", width=0.08)
    assert result.comparison.differences["more_labels"].to_pylist() == [None]
    assert "the threads are the limit" in " ".join(audit_lines(result))
    filled([graphs], "c.csv", top_up="a.csv", size=result.more_labels)
    share = corrected(dg.audit(graphs, labels="c.csv"))
    assert share["high"] - share["low"] == pytest.approx(0.08, rel=0.2)


@pytest.mark.parametrize("output", ["b.csv", "b.xlsx"])
def test_a_top_up_keeps_all_the_work_and_goes_on_with_the_draw(graphs, output):
    sheet = filled([graphs], size=30, by="depth", seed=3)
    sheet.loc[20:, "label"] = None
    sheet["second coder"] = pd.Series({0: "agree", 24: "neutral"})
    sheet["notes"] = pd.Series({1: "déjà vu", 2: FORMULA})
    sheet[::-1].rename(columns={"label": "Label"}).to_csv("a.csv", sep=";", index=False)
    before = Path("a.csv").read_bytes()
    with pytest.raises(dg.DebateGraphError, match="is an input"):
        dg.draw_audit(graphs, output="a.csv", top_up="a.csv", overwrite=True)
    assert dg.draw_audit(graphs, output=output, top_up="a.csv", size=10) == 10
    assert Path("a.csv").read_bytes() == before
    topped = read(output)
    topped["notes"] = topped.notes.str.removeprefix("'")
    pd.testing.assert_frame_equal(topped[:30], sheet, check_dtype=False)
    assert list(topped.id) == list(filled([graphs], "c.csv", size=40, by="depth", seed=3).id)
    assert dg.audit(graphs, labels=output) == dg.audit(graphs, labels="a.csv")


@pytest.mark.parametrize("by", [None, "subreddit"])
def test_after_the_corpus_grew_a_top_up_is_a_sample_of_all_of_it(graphs, parts, by):
    old = filled([graphs], size=100, by=by)
    if by:
        early = dg.audit(*parts, labels="a.csv")
        assert early.labelled < 30 and "cannot count until" in " ".join(early.warnings)
    else:  # here a new reply has the lowest key of all
        with pytest.raises(dg.DebateGraphError, match="100 labels cannot count until 41 more"):
            dg.audit(*parts, labels="a.csv")
    new = filled(parts, "b.csv", top_up="a.csv", size=5)
    assert list(new.id[:100]) == list(old.id) and 130 < len(new) < 170
    assert set(new.thread_id[100:]) <= {f"t3_{thread.id}" for thread in THREADS[40:]}
    result = dg.audit(*parts, labels="b.csv")
    assert (result.labelled, result.population, result.warnings) == (len(new), 1200, [])
    if not by:
        assert set(new.id) == set(filled(parts, "c.csv", size=len(new)).id)


def test_a_top_up_does_not_take_a_deleted_row_for_growth(graphs, parts, capsys):
    filled([graphs], size=30).drop(index=5).to_csv("a.csv", index=False)
    dg.draw_audit(graphs, output="b.csv", top_up="a.csv", size=5)
    assert "has grown" not in capsys.readouterr().err
    dg.draw_audit(*parts, output="c.csv", top_up="a.csv", size=5)
    assert "has grown" in capsys.readouterr().err


def test_a_new_month_is_left_out_until_it_has_labels(graphs, parts):
    filled([graphs], size=100, by="month")
    early = dg.audit(*parts, labels="a.csv")
    assert (early.labelled, early.population) == (100, 800)
    assert "no label counts in 2024-01" in early.warnings[0]
    filled(parts, "b.csv", top_up="a.csv", size=50)
    assert dg.audit(*parts, labels="b.csv").comparison.groups["count"].to_pylist()[:3] == [50] * 3


def test_draws_that_do_not_go_together_are_refused(graphs):
    by_depth = filled([graphs], size=9, by="depth")
    for options, message in [({"by": "month"}, "drawn by depth"), ({"seed": 1}, "the seed 0")]:
        with pytest.raises(dg.DebateGraphError, match=message):
            dg.draw_audit(graphs, output="b.csv", top_up="a.csv", **options)
    pd.concat([by_depth, filled([graphs], "b.csv", size=9, by="month")]).to_csv("c.csv")
    with pytest.raises(dg.DebateGraphError, match="mixes a draw by depth"):
        dg.audit(graphs, labels="c.csv")


def test_a_sheet_of_the_first_release_is_topped_up_by_groups(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures/v0.1"
    new = tmp_path / "b.csv"
    dg.draw_audit(stored / "graphs", output=new, top_up=stored / "audit.xlsx", by="depth:2")
    labels = [read(str(path)).dropna(subset="label") for path in (new, stored / "audit.xlsx")]
    assert labels[0][["id", "label"]].equals(labels[1][["id", "label"]])
    result = dg.audit(stored / "graphs", labels=new)
    assert (result.labelled, result.drawn_by) == (24, "depth:2")


def test_the_figures_go_into_a_runs_report_and_methods(graphs, building, capsys):
    source = write_threads(Path("t"), THREADS[:6])
    quick = dg.TrainSettings(epochs=0)
    dg.run(source, output="out", building=replace(building, miner="gold"), training=quick)
    filled(["out/graphs"], "out/a.csv", size=40, by="subreddit")
    command = ["audit", "out/graphs", "--labels", "out/a.csv", "--report"]
    app([*command, "--by", "depth"], standalone_mode=False)
    app([*command, "-o", "page.html"], standalone_mode=False)
    result = dg.audit("out/graphs", labels="out/a.csv", output="own.md")
    share = corrected(result)
    figure = f"{share['value']:.1%} ({share['low']:.1%} to {share['high']:.1%})"
    assert figure in capsys.readouterr().out
    for name in ("out/report.html", "page.html", "out/methods.md", "own.md"):
        text = Path(name).read_text()
        assert figure in text and "loud" in text and MARKUP not in text
        assert text.count("generalise to") == 1 and "by depth" not in text.lower()
    methods = Path("out/methods.md").read_text()
    assert methods.count("Angelopoulos, A. N.") == 1 and "an encoder trained on" in methods
    # The run can still be overwritten, and the sheet has not become one of its files.
    assert not changed_files(Path("out"), REPORT)
    assert Path("out/a.csv") not in listed_files(Path("out"), REPORT)

    Path("out/methods.md").write_text(f"{methods}My own words.")
    with pytest.raises(dg.DebateGraphError, match=r"methods\.md: has been edited"):
        dg.audit("out/graphs", labels="out/a.csv", report=True)
    with pytest.raises(dg.DebateGraphError, match="needs the graphs of a run"):
        dg.audit(shutil.copytree("out/graphs", "out/other"), labels="out/a.csv", report=True)
