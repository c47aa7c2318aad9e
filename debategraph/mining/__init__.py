"""The argument miner: its model, the decoding of its output, and the rule baseline."""
