"""Claims with content, and those that two camps differ on. The texts are model-written."""

import numpy as np
import pytest

import debategraph as dg
from debategraph.data.store import GraphStore
from debategraph.studies.analysis import Analysis
from debategraph.studies.assertions import has_content
from debategraph.studies.methods import camp_caution
from debategraph.studies.pages.findings import MOST_PAIRS, Belief, Findings, opposed_beliefs
from tests.debates import debate


@pytest.mark.parametrize(
    "text",
    [
        "Evolution is a fact.",
        "There is no evidence for astrology.",
        "I don’t think that homework helps children.",
        "Masks reduce infections.",
        "You should email your supervisor.",
        "It takes a decade and billions to build a reactor.",
        "Windräder töten viele Vögel.",
    ],
)
def test_a_claim_with_content(text):
    assert has_content(text)


@pytest.mark.parametrize(
    "text",
    [
        "Really not the case.",
        "I couldn’t agree more.",
        "Your argument is a strawman.",
        "You are a bigot and a hypocrite.",
        "That's a myth.",
        "What an outrage!",
        "Is evolution a fact?",
        "The proof is here: https://example.org/tidal/power",
        "",
    ],
)
def test_a_retort_has_none(text):
    assert not has_content(text)


TITLE = "Trams should replace the buses in every large town."
CHEAP, DEAR = "Tram tracks are cheap to lay.", "Tram tracks are expensive to lay."
ALLIED = "Tram tracks cost very little."


@pytest.fixture
def asked(monkeypatch):
    """The pairs that a stand-in for the direction model read. It finds ``DEAR`` against the rest."""
    pairs = []

    def against(batch, task):
        pairs.extend(batch)
        return np.array([0.95 if DEAR in pair else 0.1 for pair in batch])

    monkeypatch.setattr("debategraph.studies.claims.passages._against", against)
    return pairs


def beliefs_of(poster, *opponents, meanings=None):
    """The poster says one thing more, and each opponent disagrees with the post."""
    replies = [(0, f"p{i}", "disagree", text) for i, text in enumerate(opponents)]
    thread = debate("t", ("ann", TITLE), (0, "ann", None, poster), *replies)
    alike = np.ones((len(thread.comments), 1))
    return opposed_beliefs(Analysis(thread), alike if meanings is None else meanings)


def test_the_camps_are_shown_by_a_pair_of_opposed_claims(asked):
    shown = beliefs_of(CHEAP, "You have no idea what you are talking about.", ALLIED, DEAR)
    assert shown == [((1, 0), "ann", CHEAP), ((4, 0), "p2", DEAR)]
    assert set(asked) == {(CHEAP, ALLIED), (CHEAP, DEAR), (DEAR, CHEAP)}


def test_claims_on_one_side_are_not_shown(asked):
    assert beliefs_of(CHEAP, ALLIED) == []
    assert asked == [(CHEAP, ALLIED)]


def test_claims_must_be_opposed_both_ways(monkeypatch):
    def against(pairs, task):
        return np.array([0.99 if first == CHEAP else 0.7 for first, _ in pairs])

    monkeypatch.setattr("debategraph.studies.claims.passages._against", against)
    assert beliefs_of(CHEAP, DEAR) == []


@pytest.mark.parametrize("poster", ["Wrong again.", TITLE.upper()])
def test_a_title_does_not_speak_for_a_camp(asked, poster):
    assert (beliefs_of(poster, DEAR), asked) == ([], [])


def test_claims_on_different_subjects_are_not_compared(asked):
    assert (beliefs_of(CHEAP, DEAR, meanings=np.eye(3)), asked) == ([], [])


def test_the_model_reads_few_pairs_of_a_large_thread(asked):
    beliefs_of(CHEAP, *(f"Tram line {n} is slow." for n in range(300)))
    assert len(asked) == MOST_PAIRS


def test_a_page_is_made_without_the_direction_model(workspace, monkeypatch, capsys):
    def unreachable():
        raise dg.DebateGraphError("huggingface.co is out of reach")

    monkeypatch.setattr("debategraph.studies.claims.passages.direction_model", unreachable)
    page = dg.show(workspace / "graphs", thread="demo5").html
    assert ("claims were not compared" in page, "<cite>" in page) == (True, False)
    assert "out of reach" in capsys.readouterr().err


def test_the_report_lists_camps_with_opposed_claims_first():
    findings, pair = Findings(), [Belief((1, 0), "bob", DEAR), Belief((2, 0), "cat", CHEAP)]
    replies = [
        (0, "bob", "disagree", DEAR),
        (0, "cat", "agree", CHEAP),
        (0, "dan", "disagree", DEAR),
    ]
    for name, beliefs in (("none", []), ("pair", pair)):
        findings.add(Analysis(debate(name, ("ann", TITLE), *replies)), beliefs=beliefs)
    assert [row["thread_id"] for row in findings.divided()] == ["pair", "none"]


def test_an_error_rate_is_given_only_for_the_stances_that_were_measured(debates, workspace):
    assert camp_caution(GraphStore(debates)).endswith("with these stances was not measured.")
    assert "% of the people" in camp_caution(GraphStore(workspace / "graphs"))
