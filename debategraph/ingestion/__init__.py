"""From a dump to repaired threads. Nothing here imports torch."""
