"""From names to the models of a build: its miner, its backbone and its info scores."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import get_args

import torch

from debategraph.data.features import HEADS, MINER_SCORES, STORED_SCORES
from debategraph.devices import best_device, seeded
from debategraph.errors import unknown
from debategraph.mining.accurate import AccurateMiner
from debategraph.mining.info_scores import (
    CONTRADEBATE,
    ClassifierScorer,
    ColumnScorer,
    MinerScorer,
    Scorer,
)
from debategraph.mining.miners import FrozenMiner, GoldMiner, LearnedMiner, Miner
from debategraph.mining.model import ArgumentMiner
from debategraph.mining.rules import RuleMiner
from debategraph.mining.settings import LARGE_MINERS, is_miner_model, miner_folder
from debategraph.settings import check_threshold
from debategraph.text.backbone import Backbone
from debategraph.text.frozen import FrozenBackbone
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings, Precision, parse_backbone

# Fallacy's data has no class for sound reasoning, so it would find one in every sentence.
USUAL_HEADS = ("emotion", "toxicity", "stance")


class ModelLoader:
    """Loads each model once for all who ask this object, so that they share its pass.

    Only the bundled miner is kept beyond that: a folder may hold other weights by the next time.

    Args:
        precision: ``fast`` or ``full``.
        revisions: pairs of a Hugging Face name and the commit to load.

    Attributes:
        revisions: by name, the commits that were asked for, and those that have been loaded since.
    """

    def __init__(
        self, precision: Precision = "fast", revisions: Iterable[tuple[str, str]] = ()
    ) -> None:
        if precision not in get_args(Precision):
            raise unknown("precision", precision, get_args(Precision))
        self.precision = precision
        self.revisions = dict(revisions)
        self._checkpoints: dict[BackboneSettings, FrozenBackbone] = {}
        self._miners: dict[tuple[Path, int | None], FrozenMiner] = {}

    def miner(self, name: str = BUNDLED_MINER, threshold: float | None = None) -> Miner:
        """The miner ``bundled``, ``accurate``, ``cascade``, ``rules`` or ``gold``, or that of a folder."""
        check_threshold(threshold)
        if name == "rules":
            return RuleMiner(threshold or 0.0)
        if name == "gold":
            return GoldMiner(threshold or 0.0)
        if name in LARGE_MINERS:
            accurate = AccurateMiner(self.frozen_miner(), name == "cascade", self.precision)
            return LearnedMiner(accurate, threshold)
        if not miner_folder(name).is_dir():
            known = [BUNDLED_MINER, *LARGE_MINERS, "rules", "gold"]
            raise unknown("miner", name, [*known, "a folder written by train-miner"])
        if is_miner_model(name):
            return LearnedMiner(self.frozen_miner(name), threshold)
        from debategraph._stored.miner import StoredMiner

        with seeded():
            return StoredMiner.from_pretrained(Path(name), self.checkpoint, threshold)

    def frozen_miner(
        self, name: str = BUNDLED_MINER, context_tokens: int | None = None
    ) -> FrozenMiner:
        """A miner's model, with its own window or with ``context_tokens`` of the parent."""
        folder = miner_folder(name).resolve()
        if name == BUNDLED_MINER:
            return _bundled(folder, context_tokens or 0, self.precision, best_device())
        if (folder, context_tokens) not in self._miners:
            model = ArgumentMiner.from_pretrained(folder, context_tokens)
            self._miners[folder, context_tokens] = FrozenMiner(model, self.precision)
        return self._miners[folder, context_tokens]

    def checkpoint(self, settings: BackboneSettings) -> FrozenBackbone:
        """A Hugging Face encoder, as it was published."""
        settings = settings.for_checkpoint()
        if settings not in self._checkpoints:
            backbone = Backbone(
                settings, revision=self.revisions.get(parse_backbone(settings.name)[0])
            )
            self._pin(backbone.name, backbone.revision)
            self._checkpoints[settings] = FrozenBackbone(backbone, self.precision)
        return self._checkpoints[settings]

    def scorers(self, names: Sequence[str], miner: str | None) -> list[Scorer]:
        """The scorers that ``scores`` names. ``auto`` is the usual heads of ``miner``, if there is one."""
        scorers: list[Scorer] = []
        for name in dict.fromkeys(names):
            if name == "auto":
                scorers += [
                    self._head(head, miner) for head in USUAL_HEADS if self._has(miner, head)
                ]
            elif name in HEADS:
                scorers.append(self._head(name, miner))
            elif name == "contradebate":
                scorers += map(self._classifier, CONTRADEBATE)
            elif name.startswith("column:"):
                scorers.append(ColumnScorer(name.removeprefix("column:")))
            elif name != "none":
                scorers.append(self._classifier(name))
        return list({tuple(scorer.columns): scorer for scorer in scorers}.values())

    def _has(self, miner: str | None, head: str) -> bool:
        if miner is None or miner == STORED_SCORES:
            return miner is not None
        return head == "stance" or head in self.frozen_miner(miner).model.scores

    def _head(self, head: str, miner: str | None) -> Scorer:
        if miner == STORED_SCORES:
            from debategraph._stored.miner import SCORES_BACKBONE, StoredScorer

            return StoredScorer(head, self.checkpoint(SCORES_BACKBONE))
        name = miner if miner and self._has(miner, head) else BUNDLED_MINER
        return MinerScorer(head, self.frozen_miner(name), MINER_SCORES + name)

    def _classifier(self, name: str) -> Scorer:
        scorer = ClassifierScorer(name, self.revisions.get(name))
        self._pin(name, scorer.revision)
        return scorer

    def _pin(self, name: str, revision: str | None) -> None:
        if revision:
            self.revisions[name] = revision


@lru_cache(maxsize=2)
def _bundled(
    folder: Path, context_tokens: int, precision: Precision, device: torch.device
) -> FrozenMiner:
    """The ``device`` is a part of the key, since the user may choose another between two builds."""
    return FrozenMiner(ArgumentMiner.from_pretrained(folder, context_tokens), precision)
