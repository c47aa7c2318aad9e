"""The features and the miner of format 1, frozen so that what was stored gives the same results."""
