"""What a training starts from: an encoder that suits the graphs, and objectives with their weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import Tensor

from debategraph.data.dataset import DebateDataset
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, PAIR
from debategraph.models.settings import EncoderSettings
from debategraph.storage.weights import load_tensors, save_tensors
from debategraph.training.objectives import Objective

OBJECTIVES_FILE = "objectives.safetensors"
LOOKED_AT = 64  # graphs, for edge types that not every one has


def with_extras(settings: EncoderSettings, dataset: DebateDataset) -> EncoderSettings:
    """With the columns and the edge types that the dataset's ``transform`` adds."""
    if not (dataset.transform and len(dataset)):
        return settings
    data, features = dataset[0], dataset.features
    comment, adu = (data[n].x.shape[1] - sum(features.blocks(n).values()) for n in NODE_TYPES)
    known = (*EDGE_TYPES, PAIR, *settings.extra_edges)
    seen = dict.fromkeys(e for graph in dataset[:LOOKED_AT] for e in graph.edge_types)
    added = tuple(e for e in seen if e not in known and not e[1].startswith("rev_"))
    return replace(
        settings,
        extra_features=(max(comment, 0), max(adu, 0)),
        extra_edges=settings.extra_edges + added,
    )


def save_objectives(objectives: Sequence[Objective], folder: Path) -> None:
    if tensors := {f"{o.name}/{k}": v for o in objectives for k, v in o.state_dict().items()}:
        save_tensors(tensors, folder / OBJECTIVES_FILE)


def restore_objectives(objectives: Sequence[Objective], folder: Path) -> None:
    """An objective of the name and the shape of a saved one goes on from that one's weights."""
    path = folder / OBJECTIVES_FILE
    stored: dict[str, Tensor] = load_tensors(path) if path.exists() else {}
    for objective in objectives:
        own = objective.state_dict()
        found = {key: stored[name] for key in own if (name := f"{objective.name}/{key}") in stored}
        if {k: v.shape for k, v in found.items()} == {k: v.shape for k, v in own.items()}:
            objective.load_state_dict(found)
