"""PyG transforms for debate graphs. Each takes a graph or a batch, and leaves it as it is."""

from debategraph.transforms.augmentations import DropRelations, MaskFeatures, PruneSubtrees
from debategraph.transforms.authors import AddAuthors
from debategraph.transforms.features import DropFeatures, SelectFeatures, Standardise

__all__ = [
    "AddAuthors",
    "DropFeatures",
    "DropRelations",
    "MaskFeatures",
    "PruneSubtrees",
    "SelectFeatures",
    "Standardise",
]
