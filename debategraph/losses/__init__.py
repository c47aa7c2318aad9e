"""Losses on plain tensors. They need nothing else of the package."""

from debategraph.losses.addressee import AddresseeLoss
from debategraph.losses.base import LabelLoss
from debategraph.losses.coral import CoralLayer, CoralLoss
from debategraph.losses.cross_entropy import CrossEntropyLoss
from debategraph.losses.emd import EarthMoversLoss
from debategraph.losses.hierarchical import HierarchicalLoss
from debategraph.losses.infonce import InfoNCELoss
from debategraph.losses.oll import OrdinalLogLoss
from debategraph.losses.soft import SoftLabelLoss
from debategraph.losses.sslcl import LabelEmbedding, SSLCLLoss
from debategraph.losses.wkl import WeightedKappaLoss

LABEL_LOSSES: dict[str, type[LabelLoss]] = {
    "ce": CrossEntropyLoss,
    "oll": OrdinalLogLoss,
    "soft": SoftLabelLoss,
    "emd": EarthMoversLoss,
    "wkl": WeightedKappaLoss,
    "coral": CoralLoss,
}

__all__ = [
    "LABEL_LOSSES",
    "AddresseeLoss",
    "CoralLayer",
    "CoralLoss",
    "CrossEntropyLoss",
    "EarthMoversLoss",
    "HierarchicalLoss",
    "InfoNCELoss",
    "LabelEmbedding",
    "LabelLoss",
    "OrdinalLogLoss",
    "SSLCLLoss",
    "SoftLabelLoss",
    "WeightedKappaLoss",
]
