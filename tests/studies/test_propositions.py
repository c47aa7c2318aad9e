"""What `positions` takes as a proposition, with the real direction model and its probe."""

import pytest

import debategraph as dg
from tests.debates import debate


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("propositions")
    settings = dg.BuildSettings(miner="gold", scores=("none",))
    dg.build([debate("t", ("ann", "My sister bakes sourdough."))], output=folder, settings=settings)
    return folder


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Is cycling safe or dangerous?", "a choice"),
        ("should parking be free or paid", "a choice"),
        ("Trams vs. buses?", "a choice"),
        ("In what way do tolls help?", "open question"),
        ("Speed limits: who needs them?", "open question"),
        ("Do you know why fares rise?", "open question"),
        ("Why are fares so high", "states nothing"),
        ("how to fund the railways", "states nothing"),
        ("public transport", "states nothing"),
        ("Congestion Charges.", "states nothing"),
        ("the cost of parking in large cities", "states nothing"),
        ("drivers who are over eighty", "states nothing"),
        ("lowering the speed limit", "states nothing"),
        ("Tell me what people think of tolls", "states nothing"),
        ("?! ...", "states nothing"),
    ],
)
def test_a_subject_or_an_open_question_is_refused(graphs, tmp_path, text, cause):
    with pytest.raises(dg.DebateGraphError, match=f"no proposition: .*{cause}"):
        dg.positions(graphs, text, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text",
    [
        "When fares fall, do more people ride?",
        "Tolls reduce congestion",
        "speed kills",
        "Scrap the road tax",
        "People are good",
        "Cycling or walking should be rewarded",
        "What cities need is more trams",
        "Can cars drive themselves?",
        "Should fares be capped or not?",
        "Should drivers who text or drink be jailed?",
        "If fares fall, do more people ride?",
    ],
)
def test_a_statement_or_a_yes_or_no_question_is_taken(graphs, text):
    assert dg.positions(graphs, text).authors["author"].to_pylist() == ["ann"]
