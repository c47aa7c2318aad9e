"""Objectives by name: ``supcon``, or ``TripletMarginLoss:on=thread,margin=0.2,weight=0.5``."""

import json
import math
import re
import runpy
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

import torch
from pytorch_metric_learning import losses, miners
from torch import nn

from debategraph.errors import DebateGraphError, unknown
from debategraph.labels.table import Labels
from debategraph.losses import LABEL_LOSSES, CoralLoss, HierarchicalLoss, InfoNCELoss
from debategraph.losses.base import balanced_weights
from debategraph.models.classifiers import NetworkClassifier, NetworkShape
from debategraph.models.heads import Head
from debategraph.training.authors import AuthorObjective
from debategraph.training.default_objectives import Exchanges, RelationEnds, Sides, Speakers, Stance
from debategraph.training.objectives import (
    SSLCL,
    Hierarchical,
    InfoNCE,
    Metric,
    Objective,
    Supervised,
    explained,
)

LossSpec = str | Mapping[str, Any] | Callable[..., Any]
OBJECTIVES: dict[str, Callable[..., Objective]] = {
    "hierarchical": Hierarchical,
    "infonce": InfoNCE,
    "sslcl": SSLCL,
    "speakers": Speakers,
    "stance": Stance,
    "sides": Sides,
    "links": RelationEnds,
    "exchanges": Exchanges,
    "authors": AuthorObjective,
}
HEADS = (*LABEL_LOSSES, "sslcl", "linear")
_ALIASES = {"triplet": "tripletmargin"}


def parse_spec(text: str, nested: bool = False) -> dict[str, Any]:
    """``NAME:key=value,key=value`` as a dict with a ``name``.

    Colons belong to the name, as in ``file.py:Name``, or if ``nested`` to the values.
    """
    name, options = text, ""
    if "=" in text:
        name, _, options = text.partition(":") if nested else text.rpartition(":")
    spec: dict[str, Any] = {"name": name}
    for option in filter(None, options.split(",")):
        key, equals, value = (part.strip() for part in option.partition("="))
        if not (name and equals):
            raise DebateGraphError(f"cannot read {text!r}; write NAME:key=value,key=value")
        spec[key.replace("-", "_")] = value
        for parse in (float, json.loads):  # .5 is no JSON, and 5 should stay an integer
            with suppress(ValueError):
                spec[key.replace("-", "_")] = parse(value.lower())
    return spec


def make_objective(spec: LossSpec) -> Objective:
    """From a name with options, a dict of the same, an objective, or ``loss(embeddings, labels)``."""
    if isinstance(spec, type):
        raise DebateGraphError(f"a loss is an object, not a class; write {spec.__name__}()")
    if isinstance(spec, Objective):
        return spec
    if isinstance(spec, HierarchicalLoss | InfoNCELoss):  # neither takes labels
        objective = OBJECTIVES[
            "hierarchical" if isinstance(spec, HierarchicalLoss) else "infonce"
        ]()
        objective.loss = spec
        return objective
    if callable(spec):
        return Metric(spec)
    options = parse_spec(spec) if isinstance(spec, str) else dict(spec)
    name = str(options.pop("name", ""))
    with explained(name):
        _check_numbers(Objective, options)
        weight = options.pop("weight", None)
        objective = _named(name, dict(options))
        objective.options = options
        objective.name = name
        if weight is not None and isinstance(objective, AuthorObjective):
            raise ValueError("it is fitted apart from the other losses, so it takes no weight")
        if weight is not None:
            objective.weight = float(weight)
    return objective


class HeadChoice:
    """A head by name: ``ce``, ``oll-2`` or ``oll:alpha=2``, ``soft-3``, ``emd``, ``wkl``, ``coral``;
    ``sslcl``, which is ``ce`` with the SSLCL objective beside it; or ``linear``, which has no loss."""

    def __init__(self, spec: str | None) -> None:
        self.options = parse_spec(spec or "ce")
        self.name = self.options.pop("name").lower()
        if short := re.fullmatch(r"(oll|soft)-?(\d+\.?\d*|\.\d+)", self.name):
            self.options["alpha" if short[1] == "oll" else "beta"] = float(short[2])
        key = short[1] if short else self.name
        if key not in HEADS:
            raise unknown("head", self.name, HEADS)
        self.is_named = spec is not None
        self.is_linear = key == "linear"
        if self.is_linear and self.options:
            raise DebateGraphError(f"the linear head takes no options, as in {spec!r}")
        self.loss = LABEL_LOSSES.get(key, LABEL_LOSSES["ce"])
        self.ordinal = self.loss.ordinal

    def make(
        self,
        labels: Labels,
        parts: tuple[int, ...],
        others: list[Objective],
        balanced: bool,
        additive: bool = False,
    ) -> tuple[Head, list[Objective]]:
        """A head for these training labels, and its objective followed by the ``others``.

        Args:
            parts, additive: As in :class:`NetworkShape`.
            balanced: Whether its loss weighs each class alike.
        """
        name, options, classes = self.name, dict(self.options), labels.classes
        if name == "sslcl":
            name, options, others = "ce", {}, [make_objective(options | {"name": name}), *others]
        weights = balanced_weights(torch.as_tensor(labels.y), len(classes)) if balanced else None
        with explained(name):
            _check_numbers(self.loss, options)
            weight = float(options.pop("weight", 1))
            supervised = Supervised(self.loss(len(classes), **options), weight, weights)
        supervised.options = options
        supervised.name = name
        shape = NetworkShape(parts, additive, coral=self.loss is CoralLoss)
        network = NetworkClassifier(classes.names, shape)
        for objective in others:
            objective.attach(network)
        head = Head(classes, labels.level, network)
        return head, others if self.is_linear else [supervised, *others]


def _check_numbers(make: Callable[..., Any], options: Mapping[str, Any]) -> None:
    """An option whose default is a number takes a number, so that a typo waits for no build."""
    defaults = {"weight": 1, "chunk": 1} | {
        k: p.default for k, p in signature(make).parameters.items()
    }
    for key, value in options.items():
        if isinstance(value, int | float):
            is_bad = not math.isfinite(value)
        else:
            is_bad = value is not None and isinstance(defaults.get(key), int | float)
        if is_bad:
            raise ValueError(f"{key} must be a number, not {value!r}")


def _users_own(name: str) -> Any:
    """``file.py:Name``, or ``package.module:Name``, also from the working directory."""
    file, _, attribute = name.rpartition(":")
    if file.endswith(".py"):
        return runpy.run_path(file)[attribute]
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return resolve_name(name)


def _named(name: str, options: dict[str, Any]) -> Objective:
    if name.lower() in OBJECTIVES:
        _check_numbers(OBJECTIVES[name.lower()], options)
        return OBJECTIVES[name.lower()](**options)
    if re.match(rf"({'|'.join(LABEL_LOSSES)})(-|$)", name.lower()):
        raise DebateGraphError(f'{name!r} is the loss of a head: use `head="{name}"` with `labels`')
    is_path = "." in name or ":" in name
    loss = _users_own(name) if is_path else _from_library(losses, "Loss", name, list(OBJECTIVES))
    _check_numbers(loss, options)
    if isinstance(loss, type) and issubclass(loss, Objective):
        return loss(**options)
    ours: dict[str, Any] = {
        key: options.pop(key) for key in ("on", "chunk", "block") if key in options
    }
    if miner := options.pop("miner", None):
        of_miner = {k[6:]: options.pop(k) for k in list(options) if k.startswith("miner_")}
        ours["miner"] = _from_library(miners, "Miner", miner, [])(**of_miner)
    return Metric(loss(**options) if isinstance(loss, type) else partial(loss, **options), **ours)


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
