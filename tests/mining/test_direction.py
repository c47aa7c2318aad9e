import pytest
import torch

from debategraph.mining.direction import WINDOW_TOKENS, DirectionModel, direction_model
from debategraph.mining.settings import DIRECTIONS

PROPOSITION = "cats are good"
TEXTS = ["dogs are bad", "no", "", "yes because cats think " * 100, "dogs are bad"]


@pytest.mark.parametrize("precision", ["fast", "full"])
def test_a_pair_gives_the_same_alone_and_among_others(tiny_deberta, precision):
    model = DirectionModel(precision, tiny_deberta, adapter=None)
    steps = []
    together = model([(text, PROPOSITION) for text in TEXTS], steps.append)
    assert sum(steps) == len(TEXTS)
    assert len(together.probabilities.unique(dim=0)) == len(set(TEXTS))
    torch.testing.assert_close(together.probabilities.sum(1), torch.ones(len(TEXTS)))
    for text, states in zip(TEXTS, together.states, strict=True):
        assert torch.equal(model([(text, PROPOSITION)]).states[0], states)


def test_the_end_of_a_long_text_is_read(tiny_deberta):
    model = DirectionModel("full", tiny_deberta, adapter=None)
    opening = "the cats and the dogs " * WINDOW_TOKENS
    first, second = model([(opening + end, PROPOSITION) for end in ("yes", "no")]).states
    assert not torch.allclose(first, second)


def test_the_bundled_model_follows_the_proposition_and_not_the_tone():
    texts = [
        "Those awful cars choke the old town, get them out of there.",
        "I love driving my car downtown, and the shops depend on people like me.",
        "My sister bakes sourdough on Sundays.",
    ]

    def directions(proposition):
        read = direction_model()([(text, proposition) for text in texts])
        return [DIRECTIONS[best] for best in read.probabilities.argmax(1)]

    assert directions("Cars should be banned from the town centre.") == ["pro", "con", "neither"]
    assert directions("Cars should be allowed in the town centre.") == ["con", "pro", "neither"]
