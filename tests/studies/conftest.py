import pytest

import debategraph as dg
from tests.debates import DEBATES


@pytest.fixture(scope="session")
def build_gold(tmp_path_factory, tiny_bert):
    def build(threads, scores=("none",)):
        folder = tmp_path_factory.mktemp("gold")
        settings = dg.BuildSettings(dg.BackboneSettings(tiny_bert), miner="gold", scores=scores)
        dg.build(threads, output=folder, settings=settings)
        return folder

    return build


@pytest.fixture(scope="session")
def debates(build_gold):
    return build_gold(DEBATES, scores=("column:score",))
