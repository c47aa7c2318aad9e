"""Info scores by name."""

from collections.abc import Sequence

from debategraph._stored.scores import HeadScorer
from debategraph._stored.settings import BACKBONE, RELEASED
from debategraph.data.loading import Models
from debategraph.mining.info_scores import (
    CONTRADEBATE,
    ClassifierScorer,
    ColumnScorer,
    ReaderScorer,
    Scorer,
)
from debategraph.text.settings import BUNDLED_MINER

# Fallacy's data has no class for sound reasoning, so it would find one in every sentence.
_USUAL = ("emotion", "toxicity", "stance")
_HEADS = (*_USUAL, "fallacy")


def load_scorers(names: Sequence[str], models: Models, running: str | None) -> list[Scorer]:
    """``running`` names the reader whose pass is made anyway, if any; ``auto`` is its usual heads."""

    def has(name: str) -> bool:
        if running in (None, RELEASED):
            return bool(running)
        return name in ("stance", *models.reader(str(running)).reader.scores)

    def head(name: str) -> Scorer:
        if running == RELEASED:
            return HeadScorer(name, models.backbone(BACKBONE))
        source = running if running and has(name) else BUNDLED_MINER
        return ReaderScorer(name, models.reader(source), source)

    scorers: list[Scorer] = []
    for name in dict.fromkeys(names):
        if name == "auto":
            scorers += map(head, filter(has, _USUAL))
        elif name == "contradebate":
            scorers += map(ClassifierScorer, CONTRADEBATE)
        elif name.startswith("column:"):
            scorers.append(ColumnScorer(name.removeprefix("column:")))
        elif name != "none":
            scorers.append(head(name) if name in _HEADS else ClassifierScorer(name))
    return list({tuple(scorer.columns): scorer for scorer in scorers}.values())


def score_names(columns: Sequence[str]) -> tuple[str, ...]:
    """The names that give these columns."""

    def name(column: str) -> str:
        if column.startswith("column."):
            return "column:" + column.removeprefix("column.").removesuffix(".missing")
        return column.rsplit(".", 2)[0]

    return tuple(dict.fromkeys(map(name, columns)))
