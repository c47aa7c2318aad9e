"""Measurements on public data. Run one with ``python -m benchmarks.NAME DATA``."""
