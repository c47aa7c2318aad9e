"""Which encoder and objectives each combination of train's arguments stands for."""

from dataclasses import replace
from pathlib import Path

import pytest

import debategraph as dg
from debategraph.models.settings import PRESETS
from debategraph.training.recipe import Recipe

DEFAULT, PLAIN = PRESETS["default"].encoder, PRESETS["plain"].encoder
OF_BLOCKS = ["speakers", "sides", "stance", "links", "exchanges"]


@pytest.mark.parametrize(
    ("choices", "settings", "losses", "init"),
    [
        ({}, DEFAULT, OF_BLOCKS, None),
        ({"losses": ["infonce"]}, PLAIN, ["infonce"], None),
        ({"encoder": dg.EncoderSettings()}, PLAIN, ["supcon"], None),
        ({"encoder": {"conv": "rgcn"}}, replace(DEFAULT, conv="rgcn"), OF_BLOCKS, None),
        ({"init": "bundled"}, DEFAULT, OF_BLOCKS, "bundled"),
        ({"supervised": True}, DEFAULT, [], "bundled"),
        ({"supervised": True, "preset": "default"}, DEFAULT, [], None),
        ({"supervised": True, "encoder": {"layers": 2}}, replace(PLAIN, layers=2), [], None),
    ],
)
def test_what_the_arguments_choose(choices, settings, losses, init):
    dataset = dg.DebateDataset(Path(__file__).parents[1] / "fixtures/v0.1/graphs")
    recipe = Recipe.of(dataset, dg.TrainSettings(), **{"supervised": False} | choices)
    assert recipe.encoder.settings == settings
    assert [objective.name for objective in recipe.objectives] == losses
    assert recipe.origin == (init or "random weights")


def test_labels_on_other_features_start_from_the_plain_preset(dataset):
    recipe = Recipe.of(dataset, dg.TrainSettings(), supervised=True)
    assert (recipe.origin, recipe.encoder.settings) == ("random weights", PLAIN)
