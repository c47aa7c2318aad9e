import json
import shutil
from collections import Counter
from copy import copy
from pathlib import Path

import pytest
import yaml

import debategraph as dg
from debategraph.studies import methods
from debategraph.studies.analysis import Analysis
from debategraph.studies.pages.findings import Findings
from tests.debates import DEBATES, debate
from tests.helpers import SAMPLE

FIXTURES = Path(__file__).parents[1] / "fixtures"
CURVE = {"confidence": [0.05, 0.4, 0.5], "precision": [0.3, 0.6, 0.7], "recall": [0.4, 0.2, 0.1]}
MEASURED = {"stance_macro_f1": 0.5, "stance_accuracy": 0.63, "units_f1": 0.9, "fingerprint": "abc"}
MEASURED |= {"inner_links": CURVE, "inter_links": CURVE}


@pytest.fixture
def mined_by(dataset, tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps(MEASURED))
    monkeypatch.setitem(methods.ACCURACY, "bundled", tmp_path / "a.json")

    def relabel(miner="bundled", weights="abc", threshold=None):
        changed, [manifest] = copy(dataset), dataset.manifests
        settings = manifest["settings"] | {"miner": miner, "threshold": threshold}
        changes = {"miner": f"{weights} 0.05 marginal", "settings": settings}
        changed.manifests = [manifest | changes]
        return changed

    return relabel


@pytest.mark.parametrize(
    ("miner", "weights", "quoted"),
    [
        ("bundled", "abc", True),
        ("bundled", "xyz", False),
        ("rules", "abc", False),
    ],
)
def test_accuracy_is_quoted_for_the_miner_that_was_measured(mined_by, miner, weights, quoted):
    dataset = mined_by(miner, weights)
    text, caution = methods.methods(dataset, Counter()), methods.caution(dataset)
    assert ("accuracy of 0.63" in text, "37% of the time" in caution) == (quoted, quoted)
    assert ("not measured" in text, "not measured" in caution) == (not quoted, not quoted)
    assert ("Pougué-Biyong, J." in text) == quoted
    assert f"fingerprint = {weights}, least confidence in the graphs = 0.05" in text


@pytest.mark.parametrize(
    ("built", "asked", "words"),
    [
        (None, None, "between comments, from a confidence of 0.5, have a precision of 0.70"),
        (None, 0.05, "between comments, from a confidence of 0.05, have a precision of 0.30"),
        (0.45, 0, "between comments, from a confidence of 0.45, have a precision of 0.65"),
        (0.9, None, "Too few of its links between comments reach 0.9"),
    ],
)
def test_the_accuracy_of_links_is_that_of_the_threshold(mined_by, built, asked, words):
    assert words in methods.methods(mined_by(threshold=built), Counter(), asked)


def test_the_tables_paragraph_has_the_filters_and_the_seed_but_no_secret(building, tmp_path):
    reading = dg.ReadSettings(keywords="the", sample=2, anonymise="s3cret")
    dg.build(*SAMPLE, output=tmp_path / "g", settings=building, reading=reading)
    dg.tables(tmp_path / "g", output=tmp_path / "t")
    text = (tmp_path / "t/codebook.md").read_text()
    for part in (dg.__version__, "keywords = the", "sample seed = 0", "keyed hashes"):
        assert part in text
    assert "of 2 threads, which are a random sample of the input's threads." in text
    assert "s3cret" not in text
    assert str(tmp_path.parent) not in text  # where the backbone lies


def test_the_first_threads_are_not_passed_off_as_a_sample(building, tmp_path):
    reading = dg.ReadSettings(max_threads=2)
    dg.run(
        *SAMPLE,
        output=tmp_path,
        building=building,
        reading=reading,
        training=dg.TrainSettings(epochs=0),
    )
    assert "no random sample, and on Reddit the oldest" in (tmp_path / "report.html").read_text()
    pages = [*tmp_path.glob("*.html"), tmp_path / "report.json", tmp_path / "methods.md"]
    for private in (SAMPLE[0].parent, tmp_path.parent):
        assert [page.name for page in pages if str(private) in page.read_text()] == []


@pytest.mark.parametrize(("graphs", "quoted"), [("v1/full/graphs", False), ("v0.1/graphs", True)])
def test_stored_graphs_get_their_own_miners_accuracy_and_show_no_path(graphs, quoted, tmp_path):
    """Both manifests say "bundled", but in version 1 that was another miner."""
    folder = shutil.copytree(FIXTURES / graphs, tmp_path / "g")
    report = json.loads((folder / "report.json").read_text())
    for entry in report["files"] + report.get("mappings", []):
        entry["path"] = f"/home/private-name/{entry['path']}"
    report["notes"] = report["warnings"] = ["/home/private-name/comments.ndjson: a remark"]
    (folder / "report.json").write_text(json.dumps(report))
    dg.tables(folder, output=tmp_path / "t")
    codebook, page = (tmp_path / "t/codebook.md").read_text(), dg.show(folder).html
    assert ("has an accuracy of" in codebook, "of the time" in page) == (quoted, quoted)
    assert ("the bundled miner" in codebook) == quoted
    assert "private-name" not in page + "".join(p.read_text() for p in (tmp_path / "t").iterdir())


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_text())
    assert (citation["title"], citation["version"]) == ("debategraph", dg.__version__)


def findings_of(threads):
    findings = Findings()
    for thread in threads:
        findings.add(Analysis(thread))
    return findings


def test_one_angry_reply_does_not_make_the_most_contested_thread():
    small = debate("small", ("a", "Post."), (0, "b", "disagree", "No."))
    large = debate(
        "large",
        ("a", "Trams are better."),
        *[(0, "b", s, "So.") for s in ["disagree"] * 8 + ["agree"]],
    )
    findings = findings_of([small, *DEBATES, large])
    assert [row["thread_id"] for row in findings.contested()][:1] == ["large"]
    assert [claim.heat[0] for claim in findings.claims[:3]] == [8, 2, 2]
    assert [row["thread_id"] for row in findings.divided()] == ["fare", "bus"]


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
    name, periods = findings_of(threads).periods()
    shares = [period.share.value for period in periods.values() if period]
    assert (name, next(iter(periods)), len(periods), shares) == (unit, first, count, [1, 0])


def test_a_period_that_is_one_long_thread_is_not_taken_for_many_replies():
    def thread(year, stance, replies):
        answers = [(0, "b", stance, "So.")] * replies
        return debate("t", ("a", "Post."), *answers, start=year * 31_557_600 + 10**6)

    many = [thread(30, stance, 5) for stance in ("agree", "disagree") * 10]
    threads = [*many, thread(36, "agree", 100), thread(37, "agree", 98), thread(37, "disagree", 2)]
    _, periods = findings_of(threads).periods()
    broad, single, lopsided = periods["2000"], periods["2006"], periods["2007"]
    assert [(p.threads, p.rests_on_one_thread) for p in (broad, single, lopsided)] == [
        (20, False),
        (1, True),
        (2, True),
    ]
    assert 0.35 < broad.share.high - broad.share.low < 0.5  # 100 independent replies give 0.19
    assert (single.share.low, single.share.high) == (0, 1) and lopsided.share.high > 0.9


@pytest.mark.parametrize(
    ("title", "asserts"),
    [
        ("Death penalty?", False),
        ("Theism vs. Atheism vs. Agnosticism", False),
        ("Should 50 caliber rifles be legal", False),
        ("Other than evolution...", False),
        ("God doesn't believe in atheists!", True),
        ("Vaccines cause autism.", True),
        ("CMV: homework teaches nothing", True),
    ],
)
def test_a_title_is_a_contested_claim_only_if_it_asserts_something(title, asserts):
    thread = debate("t", ("a", title), (0, "b", "disagree", "No."))
    assert [claim.text for claim in findings_of([thread]).claims] == ([title] if asserts else [])
