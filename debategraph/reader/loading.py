"""Choose a miner by name."""

from dataclasses import replace
from pathlib import Path

from debategraph.errors import unknown
from debategraph.legacy.miner import LearnedMiner
from debategraph.reader.miners import GoldMiner
from debategraph.reader.rules import RuleMiner
from debategraph.storage import BUNDLED


def load_miner(
    name: str = "bundled", threshold: float | None = None
) -> LearnedMiner | RuleMiner | GoldMiner:
    """``bundled``, ``rules``, ``gold`` or a folder, keeping relations of at least ``threshold``."""
    if name in ("rules", "gold"):
        return RuleMiner(threshold or 0.0) if name == "rules" else GoldMiner(threshold or 0.0)
    if name != "bundled" and not Path(name).is_dir():
        raise unknown(
            "miner", name, ["bundled", "rules", "gold", "a folder written by train-miner"]
        )
    miner = LearnedMiner.from_pretrained(BUNDLED / "miner" if name == "bundled" else name)
    if threshold is not None:
        miner.settings = replace(miner.settings, threshold=threshold)
    return miner
