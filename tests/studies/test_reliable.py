"""Which relations count. The texts are model-written."""

from dataclasses import replace

import pytest

from debategraph.studies.analysis import Analysis
from debategraph.studies.pages.findings import Findings
from tests.debates import debate


def answered(*texts):
    replies = [(0, f"p{i}", "disagree", text) for i, text in enumerate(texts)]
    return debate("t", ("ann", "Libraries should open on Sundays."), *replies)


@pytest.mark.parametrize(
    "text",
    [
        "Agreed.",
        "Yes, exactly!",
        "That’s very true.",
        "Good point, Maria.",
        "You're absolutely right about the staff.",
        "I completely agree that weekends matter.",
        "Couldn't agree more",
        "OK, fair enough.",
    ],
)
def test_a_remark_that_agrees_is_no_attack(text):
    analysis = Analysis(answered(text))
    assert (analysis.reliable, analysis.received.contested()) == ([], [])
    assert analysis.replies[0].stance == "disagree"


@pytest.mark.parametrize(
    "text",
    [
        "No.",
        "I don't agree.",
        "I hardly agree.",
        "Agreed, but who pays?",
        "I agree only for big towns.",
        "Yes they do.",
        "Exactly wrong.",
        "Not true.",
        "Yeah, right.",
        "Really?",
    ],
)
def test_an_objection_is_one_however_it_opens(text):
    assert Analysis(answered(text)).received.contested() == [(0, 0)]


@pytest.mark.parametrize("change", [{"confidence": 1.0}, {"type": "Support"}])
def test_an_annotators_attack_and_a_support_stay(change):
    thread = answered("Agreed.")
    thread.relations[0] = replace(thread.relations[0], **change)
    assert Analysis(thread).reliable == thread.relations


def test_the_report_quotes_an_attack_that_says_something():
    findings = Findings()
    findings.add(Analysis(answered("Nonsense.", "Librarians need their weekends.")))
    [claim] = findings.claims
    assert (claim.answer, claim.heat[0]) == ("Librarians need their weekends.", 2)
