"""Losses on plain tensors. They need nothing else of the package."""

from debategraph.losses.hierarchical import HierarchicalLoss

__all__ = ["HierarchicalLoss"]
