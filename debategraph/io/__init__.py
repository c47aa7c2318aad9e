"""Dumps in, threads out. Nothing here imports torch."""
