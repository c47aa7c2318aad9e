"""Argument graphs and embeddings of comments and participants, from Reddit-style dumps.

Names load on first use, so that reading a dump never imports torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_MODULES = {
    "errors": ["DebateGraphError"],
    "threads": ["ADU", "Comment", "Relation", "Thread"],
    "formats.settings": ["ReadSettings"],
    "reader.settings": ["BackboneSettings", "MinerSettings"],
    "graph.settings": ["BuildSettings", "LabelSettings"],
    "models.settings": ["EncoderSettings"],
    "training.settings": ["TrainSettings"],
    "pipeline.settings": ["RaySettings"],
    "corpus.reading": ["ingest", "read_threads"],
    "graph.builder": ["GraphBuilder"],
    "graph.dataset": ["DebateDataset"],
    "graph.networkx": ["from_networkx", "to_networkx"],
    "models.encoder": ["DebateEncoder"],
    "pipeline.build": ["build"],
    "pipeline.mine": ["mine"],
    "pipeline.train_miner": ["train_miner", "evaluate_miner"],
    "pipeline.train": ["train"],
    "pipeline.train_text": ["train_text"],
    "pipeline.compare": ["compare"],
    "pipeline.predict": ["predict"],
    "training.objectives": ["Metric", "Objective", "Step"],
    "pipeline.evaluate": ["evaluate"],
    "formats.vectors": ["nearest"],
    "pipeline.export": ["export"],
    "pipeline.show": ["show"],
    "pipeline.embed": ["embed"],
    "pipeline.run": ["run"],
    "pipeline.analyse": ["table", "tables", "claims", "draw_audit", "audit"],
    "analysis.search": ["search", "ClaimIndex"],
    "analysis.settings": ["ClaimSettings"],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in ("losses", "nn"):
        return import_module(f"debategraph.{name}")
    if name not in _HOME:
        raise AttributeError(f"module 'debategraph' has no attribute {name!r}")
    return getattr(import_module(f"debategraph.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
