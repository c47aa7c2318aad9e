"""Score a miner on annotated threads, end to end and on the annotated spans."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from debategraph.evaluation.mining import MiningScores
from debategraph.evaluation.sentences import SentenceScores
from debategraph.mining.miners import mined
from debategraph.text.turns import chunks
from debategraph.threads import Place, RelationType, Thread


@dataclass
class MinerEvaluation:
    """Pools any number of :meth:`add` calls, such as the folds of a cross-validation.

    End to end, types are scored on the links that were found. On gold spans they are scored on
    every annotated link, found or not.
    """

    end_to_end: MiningScores = field(default_factory=MiningScores)
    gold_spans: MiningScores = field(default_factory=MiningScores)
    gold_links: MiningScores = field(default_factory=MiningScores)
    by_sentence: SentenceScores = field(default_factory=SentenceScores)

    def add(self, miner: Any, gold: Sequence[Thread]) -> None:
        """Score a miner that can ``annotate`` bare text, and ``link`` the ADUs that it is given."""
        for thread, guess in zip(gold, mined(miner, gold), strict=True):
            linked = replace(deepcopy(thread), relations=[])
            types: dict[tuple[Place, Place], RelationType] = {}
            for chunk in chunks([linked]):
                types |= miner.link(chunk)
            self.end_to_end.add(thread, guess)
            self.by_sentence.add(thread, guess)
            self.gold_spans.add(thread, linked)
            for relation in thread.relations:
                if kind := types.get((relation.source, relation.target)):
                    self.gold_links.add_type(relation, kind)

    def result(self) -> dict[str, dict[str, float]]:
        spans = {k: v for k, v in self.gold_spans.result().items() if not k.startswith("span")}
        types = {k: v for k, v in self.gold_links.result().items() if k.startswith("type")}
        return {
            "end to end": self.end_to_end.result(),
            "gold spans": spans | types,
            "by sentence": self.by_sentence.result(),
        }
