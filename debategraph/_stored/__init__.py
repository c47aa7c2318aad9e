"""Architectures that only users' stored models need."""
