"""Training an argument miner, and scoring one."""
