import json
from copy import copy
from pathlib import Path

import pytest
import yaml

import debategraph as dg
from debategraph.analysis import methods
from debategraph.analysis.findings import Findings
from debategraph.analysis.rows import ThreadRows
from tests.debates import DEBATES, debate

FIGURES = (
    "stance_macro_f1",
    "units_f1",
    "inner_links_f1",
    "inter_links_f1",
    "attacking_replies_f1",
)


@pytest.mark.parametrize(
    ("miner", "version", "weights", "quoted"),
    [
        ("bundled", 2, "abc", True),
        ("bundled", 2, "xyz", False),
        ("bundled", 1, "abc", False),
        ("rules", 2, "abc", False),
    ],
)
def test_accuracy_is_quoted_for_the_reader_that_was_measured(
    dataset, tmp_path, monkeypatch, miner, version, weights, quoted
):
    measured = dict.fromkeys(FIGURES, 0.5) | {"stance_accuracy": 0.63, "fingerprint": "abc"}
    (tmp_path / "a.json").write_text(json.dumps(measured))
    monkeypatch.setattr(methods, "ACCURACY", tmp_path / "a.json")
    dataset, [manifest] = copy(dataset), dataset.manifests
    changes = {"version": version, "miner": f"{weights} 0.05 marginal"}
    dataset.manifests = [manifest | changes | {"settings": manifest["settings"] | {"miner": miner}}]
    text, caution = methods.methods(dataset), methods.caution(dataset)
    assert ("accuracy of 0.63" in text, "37% of the time" in caution) == (quoted, quoted)
    assert ("not measured" in text, "not measured" in caution) == (not quoted, not quoted)
    assert ("Pougué-Biyong, J." in text) == quoted
    assert f"fingerprint = {weights}, least confidence = 0.05" in text


def test_the_paragraph_has_the_settings_but_not_the_salt(dataset):
    read = {"rows": 70, "posts": 6, "comments": 60, "dropped": {"no_keyword": 4}}
    text = methods.methods(
        dataset, read, dg.ReadSettings(keywords="bus", sample=6, anonymise="s3cret")
    )
    for part in (
        dg.__version__,
        "keywords = bus",
        "sample seed = 0",
        "4 no keyword",
        "keyed hashes",
    ):
        assert part in text
    assert "s3cret" not in text


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_text())
    assert (citation["title"], citation["version"]) == ("debategraph", dg.__version__)


def findings_of(threads):
    findings = Findings()
    for thread in threads:
        findings.add(ThreadRows(thread))
    return findings


def test_one_angry_reply_does_not_make_the_most_contested_thread():
    small = debate("small", ("a", "Post."), (0, "b", "disagree", "No."))
    large = debate(
        "large", ("a", "Post."), *[(0, "b", s, "So.") for s in ["disagree"] * 8 + ["agree"]]
    )
    findings = findings_of([small, *DEBATES, large])
    assert [row["thread_id"] for row in findings.contested()][:1] == ["large"]
    assert [claim.heat[0] for claim in findings.claims[:3]] == [8, 2, 2]
    assert [row["thread_id"] for row in findings.divided()] == ["bus", "fare"]


@pytest.mark.parametrize(
    ("days", "unit", "first", "count"),
    [
        (1, "hour", "2023-11-14 23:00", 25),
        (9, "day", "2023-11-14", 10),
        (70, "week", "2023-11-13", 11),
        (500, "month", "2023-11", 17),
    ],
)
def test_time_is_cut_into_few_periods(days, unit, first, count):
    threads = [
        debate("t", ("a", "Post."), (0, "b", stance, "So."), start=1_700_000_000 + 86_400 * day)
        for day, stance in ((days, "agree"), (0, "disagree"))
    ]
    name, periods = findings_of(threads).over_time()
    shares = [share.value for share in periods.values() if share.count]
    assert (name, next(iter(periods)), len(periods), shares) == (unit, first, count, [1, 0])
