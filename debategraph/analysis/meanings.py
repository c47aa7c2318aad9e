"""The ``meaning`` vectors that ``search`` and ``claims`` compare: of stored ADUs, and of a query."""

from debategraph.data.arrays import feature_block
from debategraph.data.builder import GraphBuilder
from debategraph.data.features import Features
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scores import Array
from debategraph.threads import ADU, Comment, Thread

_BUILD_AGAIN = "`debategraph build GRAPHS -o NEW` gives them new ones, and keeps their annotations"


def check_has_meanings(features: Features) -> None:
    if "meaning" not in features.blocks("adu"):
        raise DebateGraphError(
            f"these graphs hold no meaning vectors, since their features come from "
            f"{features.backbone.name} and not from a miner; {_BUILD_AGAIN}"
        )


class QueryEncoder:
    """Gives a text its unit vector, ``[dim]``, by the miner that gave the graphs theirs."""

    def __init__(self, features: Features) -> None:
        check_has_meanings(features)
        about = f"the miner that gave these graphs their meaning vectors ({features.backbone.name})"
        try:
            self._builder = GraphBuilder(backbone=features.backbone, miner="gold", scores=("none",))
            fingerprint = self._builder.features.fingerprint
        except DebateGraphError as error:
            raise DebateGraphError(f"{about} cannot be loaded; {_BUILD_AGAIN}") from error
        if fingerprint != features.fingerprint:
            raise DebateGraphError(f"{about} has changed since; {_BUILD_AGAIN}")

    def __call__(self, text: str) -> Array:
        query = Thread("query", [Comment("query", text=text, adus=[ADU(0, len(text))])])
        return feature_block(self._builder(query), self._builder.features, "adu", "meaning")[0]
