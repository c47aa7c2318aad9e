"""Claims with content, and those that are typical of a camp. The texts are model-written."""

import pytest

from debategraph.analysis.accuracy import CAMPS_UNMEASURED, camp_caution
from debategraph.analysis.assertions import has_content
from debategraph.analysis.beliefs import beliefs
from debategraph.analysis.rows import ThreadRows
from debategraph.data.store import GraphStore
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


def test_a_camp_is_shown_by_what_its_members_say_themselves():
    post = "Trams should replace the buses in every large town."
    thread = debate(
        "t",
        ("ann", post),
        (0, "bob", "disagree", "You have no idea what you are talking about."),
        (0, "bob", "disagree", "My uncle paints fences."),
        (0, "bob", "disagree", "Tram tracks are too expensive."),
        (0, "cat", "disagree", "Tracks are expensive."),
        (0, "dan", "disagree", post),
        (1, "eve", "disagree", "Wrong again."),
    )
    with_post, against = beliefs(ThreadRows(thread))
    assert with_post == [((0, 0), "ann", post)]
    assert [belief.place for belief in against] == [(3, 0), (4, 0)]


def test_an_error_rate_is_given_only_for_the_stances_that_were_measured(debates, workspace):
    assert camp_caution(GraphStore(debates)) == CAMPS_UNMEASURED
    assert "% of the people" in camp_caution(GraphStore(workspace / "graphs"))
