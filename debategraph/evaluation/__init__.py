"""Scores, each beside its simple baseline."""
