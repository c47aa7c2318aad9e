"""Objectives by name: ``supcon``, or ``TripletMarginLoss:on=thread,margin=0.2,weight=0.5``."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

from pytorch_metric_learning import losses, miners
from torch import nn

from debategraph.errors import DebateGraphError, unknown
from debategraph.training.objectives import Hierarchical, Metric, Objective

LossSpec = str | Mapping[str, Any] | Callable[..., Any]
OBJECTIVES: dict[str, Callable[..., Objective]] = {"hierarchical": Hierarchical}
_ALIASES = {"triplet": "tripletmargin"}
# NTXentLoss allocates positive pairs x negative pairs; the others, every triplet or more.
_CHUNKS = {"NTXentLoss": 96, "TripletMarginLoss": 256, "MarginLoss": 256, "AngularLoss": 96}
_CHUNKS |= {"LiftedStructureLoss": 96, "HistogramLoss": 256}


def parse_spec(text: str) -> dict[str, Any]:
    """``NAME:key=value,key=value`` as a dict with a ``name``."""
    name, _, options = text.rpartition(":") if "=" in text else (text, "", "")
    spec: dict[str, Any] = {"name": name}
    for option in filter(None, options.split(",")):
        key, equals, value = (part.strip() for part in option.partition("="))
        if not (name and equals):
            raise DebateGraphError(f"cannot read {text!r}; write NAME:key=value,key=value")
        spec[key.replace("-", "_")] = value
        with suppress(ValueError):
            spec[key.replace("-", "_")] = json.loads(value.lower())
    return spec


def make_objective(spec: LossSpec) -> Objective:
    """From a name with options, a dict of the same, an objective, or ``loss(embeddings, labels)``."""
    if isinstance(spec, Objective):
        return spec
    if callable(spec):
        return Metric(spec, chunk=_CHUNKS.get(type(spec).__name__))
    options = parse_spec(spec) if isinstance(spec, str) else dict(spec)
    name = str(options.pop("name", ""))
    try:
        objective = _named(name, options)
        objective.weight = float(objective.weight)
    except DebateGraphError:
        raise
    except (TypeError, ValueError, AssertionError) as error:
        raise DebateGraphError(f"loss {name!r}: {error}") from error
    objective.name = name
    return objective


def _named(name: str, options: dict[str, Any]) -> Objective:
    if name.lower() in OBJECTIVES:
        return OBJECTIVES[name.lower()](**options)
    loss = _from_library(losses, "Loss", name, list(OBJECTIVES))
    ours = {key: options.pop(key) for key in ("on", "weight", "chunk") if key in options}
    ours.setdefault("chunk", _CHUNKS.get(loss.__name__))
    if miner := options.pop("miner", None):
        of_miner = {k[6:]: options.pop(k) for k in list(options) if k.startswith("miner_")}
        ours["miner"] = _from_library(miners, "Miner", miner, [])(**of_miner)
    return Metric(loss(**options), **ours)


def _from_library(module: ModuleType, suffix: str, name: str, others: list[str]) -> Any:
    """A class of pytorch-metric-learning, in any letter case, with or without its suffix."""
    classes = {
        key.removesuffix(suffix).lower(): value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, nn.Module) and not key.startswith("Base")
    }
    key = name.lower().replace("-", "").replace("_", "").removesuffix(suffix.lower())
    if (key := _ALIASES.get(key, key)) not in classes:
        raise unknown(suffix.lower(), name, [*others, *classes])
    return classes[key]
