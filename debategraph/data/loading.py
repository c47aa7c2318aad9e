"""From names to models: a miner, and the reader or checkpoint that gives the features."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import get_args

from debategraph._stored.miner import LearnedMiner
from debategraph._stored.settings import RELEASED
from debategraph.errors import unknown
from debategraph.mining.frozen import FrozenReader, ReaderMiner
from debategraph.mining.miners import GoldMiner
from debategraph.mining.model import Reader
from debategraph.mining.rules import RuleMiner
from debategraph.settings import check_threshold
from debategraph.storage.formats import BUNDLED, MINER
from debategraph.text.backbone import Backbone
from debategraph.text.settings import BUNDLED_MINER, BackboneSettings, Precision

AnyMiner = ReaderMiner | LearnedMiner | RuleMiner | GoldMiner


class Models:
    """Loads each model once for all who ask this object, so that they share its pass.

    Only the bundled reader is kept beyond that: a folder may hold other weights by the next time.
    """

    def __init__(self, precision: Precision = "fast") -> None:
        if precision not in get_args(Precision):
            raise unknown("precision", precision, get_args(Precision))
        self.precision = precision
        self._backbones: dict[BackboneSettings, Backbone] = {}
        self._readers: dict[tuple[Path, int | None], FrozenReader] = {}

    def miner(self, name: str = BUNDLED_MINER, threshold: float | None = None) -> AnyMiner:
        """``bundled``, ``bundled-1``, ``rules``, ``gold`` or a folder."""
        check_threshold(threshold)
        if name in ("rules", "gold"):
            return RuleMiner(threshold or 0.0) if name == "rules" else GoldMiner(threshold or 0.0)
        if name not in (BUNDLED_MINER, RELEASED) and not Path(name).is_dir():
            choices = [BUNDLED_MINER, RELEASED, "rules", "gold", "a folder written by train-miner"]
            raise unknown("miner", name, choices)
        if name != RELEASED and is_reader(name):
            source = self.reader(name)
            return ReaderMiner(
                source, source.reader.settings.threshold if threshold is None else threshold
            )
        folder = BUNDLED / "miner-1" if name == RELEASED else Path(name)
        miner = LearnedMiner.from_pretrained(folder, self.backbone)
        if threshold is not None:
            miner.settings = replace(miner.settings, threshold=threshold)
        return miner

    def reader(self, name: str = BUNDLED_MINER, context_tokens: int | None = None) -> FrozenReader:
        if name == BUNDLED_MINER:
            return _bundled(reader_folder(name), context_tokens or 0, self.precision)
        if (key := (Path(name).resolve(), context_tokens)) not in self._readers:
            self._readers[key] = FrozenReader.of(Reader.from_pretrained(*key), self.precision)
        return self._readers[key]

    def backbone(self, settings: BackboneSettings) -> Backbone:
        if (settings := settings.for_checkpoint()) not in self._backbones:
            self._backbones[settings] = backbone = Backbone(settings).requires_grad_(False)
            backbone.full_precision = self.precision == "full"
        return self._backbones[settings]


def reader_folder(name: str) -> Path:
    return BUNDLED / "reader" if name == BUNDLED_MINER else Path(name)


def is_reader(name: str) -> bool:
    return name == BUNDLED_MINER or (
        MINER.describes(Path(name)) and MINER.read(Path(name))["version"] > 1
    )


@lru_cache(maxsize=2)
def _bundled(folder: Path, context_tokens: int, precision: Precision) -> FrozenReader:
    return FrozenReader.of(Reader.from_pretrained(folder, context_tokens), precision)
