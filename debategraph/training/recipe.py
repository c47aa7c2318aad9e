"""The one place that turns a user's choices into an encoder and the objectives that train it."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, fields, replace
from typing import Any

from torch import nn

from debategraph.data.dataset import DebateDataset
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, PAIR
from debategraph.errors import DebateGraphError, check_known, unknown
from debategraph.models.encoder import DebateEncoder
from debategraph.models.folders import model_folder
from debategraph.models.inference import Model
from debategraph.models.settings import EncoderSettings
from debategraph.settings import updated
from debategraph.training.objectives import Objective
from debategraph.training.participant_objective import Exchanges
from debategraph.training.registry import LossSpec, make_objective, parse_spec
from debategraph.training.settings import PRESETS, TrainSettings, preset_named

Architecture = EncoderSettings | Mapping[str, Any] | DebateEncoder
INSPECTED_GRAPHS = 64  # for edge types that not every graph has


@dataclass
class Recipe:
    """What is to be trained. The modules are copies, and not those that the caller passed in.

    Attributes:
        losses: The objectives as they were asked for, by which a resumed run is recognised.
        init: The trained model that the encoder was taken from, if there is one.
    """

    encoder: DebateEncoder
    objectives: list[Objective]
    losses: Sequence[LossSpec]
    init: Model | None


def resolve(
    dataset: DebateDataset,
    settings: TrainSettings,
    supervised: bool,
    preset: str | None = None,
    encoder: Architecture | None = None,
    init: Model | None = None,
    losses: Sequence[LossSpec] = (),
) -> Recipe:
    """Choose the encoder and the objectives from the arguments of :func:`debategraph.train`.

    The encoder is the first of these that applies:

    1. ``init``, a trained model.
    2. ``encoder``, or ``preset``, or ``preset`` with the fields that the mapping ``encoder`` changes.
    3. The bundled model, if there are labels and no ``losses``, and it takes these graphs.
    4. The ``plain`` preset if there are labels or ``losses``, and otherwise the ``default`` one.

    The objectives are ``losses``. Without those and without labels, they are the preset's.
    """
    if init and (preset or encoder):
        raise DebateGraphError(
            "a model to start from brings its own architecture; leave out the preset"
        )
    if not init and not isinstance(encoder, DebateEncoder):
        usual = preset_named(preset, custom=supervised or bool(losses)).encoder
        is_left_open = not (preset or encoder or losses)
        if not isinstance(encoder, EncoderSettings):
            encoder = updated(usual, encoder or {})
        encoder = with_extras(encoder, dataset)
        if supervised and is_left_open and encoder == usual:
            init = DebateEncoder.bundled_for(dataset.features)
    if settings.freeze and not (init and supervised):
        raise DebateGraphError("--freeze trains a head alone, so it needs --init and --labels")

    # One memo serves all the copies, so that a loss that holds the encoder holds its copy.
    memo: dict[int, object] = {}
    start: Any = deepcopy(init or encoder, memo)
    losses = [deepcopy(loss, memo) if isinstance(loss, nn.Module) else loss for loss in losses]
    if isinstance(start, DebateEncoder):
        model = start
    elif isinstance(start, EncoderSettings):
        model = DebateEncoder(dataset.features, start)
    else:
        model = DebateEncoder.from_pretrained(start)
    model.check(dataset.features, ", ".join(map(str, dataset.folders)))
    model.adopt_proposition(dataset.features)
    if not settings.freeze:
        model.check_trainable()

    if not losses and not supervised:
        losses = preset_named(preset, custom=not model.blocks).losses
    objectives = [make_objective(loss) for loss in losses]
    for objective in objectives:
        if objective.needs_blocks and not model.blocks:
            raise DebateGraphError(f"the loss {objective.name!r} needs --preset default")
        if objective.needs_labels and not supervised:
            raise DebateGraphError(f"the loss {objective.name!r} needs --labels")
        if isinstance(objective, Exchanges) and not model.participants:
            model.attach_participants()
    return Recipe(model, objectives, losses, init)


def with_extras(settings: EncoderSettings, dataset: DebateDataset) -> EncoderSettings:
    """The settings with the columns, node types and edge types that the dataset's ``transform`` adds."""
    if not (dataset.transform and len(dataset)):
        return settings
    data = dataset[0]
    comment, adu = (
        data[node].x.shape[1] - sum(dataset.features.blocks(node).values()) for node in NODE_TYPES
    )
    known = (*EDGE_TYPES, PAIR, *settings.extra_edges)
    seen = dict.fromkeys(e for graph in dataset[:INSPECTED_GRAPHS] for e in graph.edge_types)
    added = tuple(e for e in seen if e not in known and not e[1].startswith("rev_"))
    nodes = {node: x.shape[1] for node, x in data.x_dict.items() if node not in settings.node_types}
    return replace(
        settings,
        extra_nodes=(*settings.extra_nodes, *nodes.items()),
        extra_features=(max(comment, 0), max(adu, 0)),
        extra_edges=settings.extra_edges + added,
    )


def parse_model_spec(spec: str, settings: TrainSettings) -> dict[str, Any]:
    """The arguments of ``train`` that a model of ``compare``, ``NAME:key=value,...``, stands for."""
    options = parse_spec(spec, nested=True)
    name = options.pop("name")
    head = options.pop("head", None)
    loss = options.pop("loss", None)
    shape = {f.name: options.pop(f.name) for f in fields(EncoderSettings) if f.name in options}
    check_known("setting", options, ["head", "loss", *vars(EncoderSettings()), *vars(settings)])
    arguments = {
        "head": None if head is None else str(head),
        "losses": str(loss).split("+") if loss else [],
        "settings": updated(settings, options),
    }
    if name in PRESETS:
        return arguments | {"preset": name, "encoder": shape}
    if not model_folder(name).exists():
        raise unknown("model", name, [*PRESETS, "bundled", "a folder written by train"])
    if shape:
        raise DebateGraphError(
            f"{name} brings its own architecture; set {', '.join(shape)} on a preset"
        )
    return arguments | {"init": name}
