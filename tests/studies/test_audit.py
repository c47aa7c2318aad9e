import json
import random

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score

import debategraph as dg
from debategraph.cli.printing import audit_lines
from debategraph.data.labelling import resolve
from debategraph.studies.audit.intervals import corrected_shares, sample_shares, wilson
from debategraph.threads import STANCES
from tests.debates import FORMULA, debate

RNG = random.Random(0)
MODEL = {f"t1_1e{i}": RNG.choice(STANCES) for i in range(1, 81)}
TRUTH = {name: stance if RNG.random() < 0.7 else "disagree" for name, stance in MODEL.items()}


@pytest.fixture(scope="module")
def graphs(build_gold):
    """Their ids look like numbers, and every reply like a formula."""
    answers = [(0, "b", stance, f"{FORMULA}\x0b") for stance in MODEL.values()]
    return dg.DebateDataset(build_gold([debate("1e", ("a", "Trams."), *answers)]))


@pytest.fixture(scope="module")
def sheet(graphs, tmp_path_factory):
    dg.draw_audit(graphs, output=(path := tmp_path_factory.mktemp("audit") / "a.csv"), size=60)
    frame = pd.read_csv(path, dtype=str)
    return frame.assign(label=frame.id.map(TRUTH))


@pytest.fixture(scope="module")
def clean(graphs, sheet, tmp_path_factory):
    sheet.to_csv(path := tmp_path_factory.mktemp("audit") / "a.csv", index=False)
    return dg.audit(graphs, labels=path)


def test_a_seed_fixes_the_draw_and_a_larger_one_begins_with_it(graphs, sheet, tmp_path):
    def drawn(**options):
        dg.draw_audit(graphs, output=tmp_path / "a.csv", overwrite=True, **options)
        return list(pd.read_csv(tmp_path / "a.csv").id)

    assert drawn(size=500)[:60] == list(sheet.id) != drawn(size=60, seed=1)
    assert sorted(drawn(size=500)) == sorted(MODEL)
    assert set(sheet.reply) == {f"'{FORMULA}\x0b"}


def test_a_workbook_holds_text_and_comes_back(graphs, clean, tmp_path):
    dg.draw_audit(graphs, output=(path := tmp_path / "a.xlsx"), size=60)
    with pytest.raises(dg.DebateGraphError, match="holds no label"):
        dg.audit(graphs, labels=path)
    book = openpyxl.load_workbook(path)
    for name, _, _, _, reply, label, *_ in book["labels"].iter_rows(min_row=2):
        assert (reply.data_type, reply.value[:-1], label.value) == ("s", FORMULA, None)
        label.value = TRUTH[name.value]
    book["labels"].insert_rows(1, 2)
    book["labels"]["A1"] = "My audit"
    book.save(path)
    assert dg.audit(graphs, labels=path, output=tmp_path / "a.json") == clean
    assert json.loads((tmp_path / "a.json").read_text())["shares"] == clean.shares.to_pylist()
    labels = resolve(graphs, dg.LabelSettings(path))
    assert (len(labels.by_thread["1e"]), sorted(labels.classes.names)) == (60, sorted(STANCES))


@pytest.mark.parametrize(
    "save",
    [
        lambda s: s.to_csv(sep=";", index=False).encode("cp1252", errors="replace"),
        lambda s: s.to_csv(sep="\t", index=False, lineterminator="\r\n").encode("utf-16"),
        lambda s: f"My audit,,\n\n{s.rename(columns=str.title).to_csv()},,,\n".encode("utf-8-sig"),
        lambda s: s.assign(label=" " + s.label.str.upper())[::-1].iloc[:, ::-1].to_csv().encode(),
    ],
    ids=["Excel in Europe", "Unicode text", "a title and an index", "sorted, in capitals"],
)
def test_a_sheet_as_people_save_it(graphs, sheet, clean, tmp_path, save):
    (tmp_path / "a.csv").write_bytes(save(sheet))
    assert dg.audit(graphs, labels=tmp_path / "a.csv") == clean


def test_the_figures_are_the_usual_ones(sheet, clean):
    truth, guess = sheet.label, sheet.id.map(MODEL)
    found = {(row["measure"], row["stance"]): row for row in clean.agreement.to_pylist()}
    assert found["kappa", None]["value"] == pytest.approx(cohen_kappa_score(truth, guess))
    for name, measure in (("precision", precision_score), ("recall", recall_score)):
        expected = measure(truth, guess, labels=STANCES, average=None)
        assert [found[name, stance]["value"] for stance in STANCES] == pytest.approx(expected)
    assert all(row["low"] <= row["value"] <= row["high"] for row in found.values())
    model, _, corrected = clean.shares.to_pylist()[:3]
    share = list(TRUTH.values()).count("disagree") / 80
    assert abs(corrected["value"] - share) < abs(model["value"] - share)
    assert (clean.labelled, clean.population, clean.warnings) == (60, 80, [])
    assert f"{corrected['value']:.1%} ({corrected['low']:.1%} to" in "".join(audit_lines(clean))


def test_what_may_not_be_a_random_sample_is_said(graphs, sheet, tmp_path):
    def warnings(frame):
        frame.to_csv(tmp_path / "a.csv", index=False)
        return " ".join(dg.audit(graphs, labels=tmp_path / "a.csv").warnings)

    assert warnings(sheet.assign(label=sheet.label[:55])) == ""
    assert "2 rows skipped" in warnings(sheet.assign(label=sheet.label[1:]).drop(5))
    assert "60 labels not marked as drawn" in warnings(sheet[["id", "label"]])
    assert "drawn from 70 replies" in warnings(sheet.replace("from 80", "from 70", regex=True))
    assert "only 1 label" in warnings(sheet[:1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1e1,agre,", "line 2: unknown label 'agre'; choose from agree"),
        ("zz,agree,", "line 2: the graphs have no comment"),
        ("1e,agree,", "line 2: '1e' has no stance to check"),
        ("1e1,agree,\n1e1,neutral,", "line 3: '1e1' already has another label"),
        ('1e1,agree,"audit v3, seed 0, row 1, from 80"', "format version 3"),
        ("1e1,d\xe9j\xe0,", "line 2: not UTF-8"),
    ],
)
def test_a_bad_sheet_is_named(graphs, tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(f"id,label,audit_draw\n{rows}\n", encoding="latin-1")
    with pytest.raises(dg.DebateGraphError, match=message):
        dg.audit(graphs, labels=tmp_path / "a.csv")


@given(st.integers(1, 500), st.floats(0, 1))
def test_wilson_is_scipys(count, share):
    hits = round(share * count)
    ours, theirs = (
        wilson(hits / count, count),
        binomtest(hits, count).proportion_ci(method="wilson"),
    )
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=1e-9)


@pytest.mark.parametrize(("skill", "most_width"), [(0, 1.02), (1.5, 0.92), (5, 0.5)])
def test_corrected_shares_cover_the_truth_whatever_the_model(skill, most_width):
    rng, total, results = np.random.default_rng(0), 5000, []
    truth = np.eye(3)[rng.choice(3, total, p=[0.6, 0.3, 0.1])]
    guess = np.exp(skill * truth + rng.normal(size=truth.shape) + [0, 0, 1])  # biased too
    guess /= guess.sum(1, keepdims=True)
    weights = np.full(150, total / 150)
    for rows in (rng.choice(total, 150, replace=False) for _ in range(1500)):
        ours = corrected_shares(truth[rows], guess[rows], guess.mean(0), weights)
        assert sum(share.value for share in ours) == pytest.approx(1)
        results.append([(s.low, s.high) for s in ours + sample_shares(truth[rows], weights)])
    low, high = np.array(results).T
    assert ((truth.mean(0) >= low[:3].T) & (truth.mean(0) <= high[:3].T)).mean(0).min() >= 0.93
    assert (high - low)[:3].mean() < most_width * (high - low)[3:].mean()


def test_labelling_everything_leaves_no_doubt():
    truth, guess = np.eye(3)[[0, 0, 1, 2]], np.eye(3)[[0, 1, 1, 2]]
    first, *_ = corrected_shares(truth, guess, guess.mean(0), np.ones(4))
    assert (first.low, first.value, first.high) == (0.5, 0.5, 0.5)
