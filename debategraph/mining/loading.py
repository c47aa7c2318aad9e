"""Choose a miner by name."""

from debategraph.errors import unknown
from debategraph.mining.base import GoldMiner, Miner
from debategraph.mining.rules import RuleMiner


def load_miner(name: str) -> Miner:
    if name == "rules":
        return RuleMiner()
    if name == "gold":
        return GoldMiner()
    raise unknown("miner", name, ["rules", "gold"])
