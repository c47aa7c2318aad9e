"""The one place that turns a user's choices, or a TOML file of them, into an encoder and its objectives."""

import tomllib
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import torch
from torch import Tensor, nn

from debategraph.data.dataset import DebateDataset
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, PAIR
from debategraph.data.sources import model_folder
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError, check_known, unknown
from debategraph.ingestion.archives import read_text
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.model import Model, ModelSource, bundled_for, made_by, model_for
from debategraph.models.participants import authors_of, participant_encoder
from debategraph.models.provenance import (
    copy_of,
    declare_new,
    is_untrained,
    keeping_record,
)
from debategraph.models.readouts import Concatenation
from debategraph.models.settings import PRESETS, EncoderSettings, preset_named
from debategraph.models.spans import PropositionFeatures
from debategraph.settings import updated
from debategraph.training.authors import AuthorObjective
from debategraph.training.default_objectives import Exchanges
from debategraph.training.objectives import Objective
from debategraph.training.registry import HeadChoice, LossSpec, make_objective, parse_spec
from debategraph.training.settings import TrainSettings

Architecture = nn.Module | Callable[[], nn.Module] | EncoderSettings | Mapping[str, Any]
INSPECTED_GRAPHS = 64  # for edge types that not every graph has


@dataclass
class Recipe:
    """What is to be trained. The modules are copies, and not those that the caller passed in.

    Attributes:
        objectives: Those of the training loop.
        authors: The one that learns author vectors, if any.
        objective_weights: The saved weights of the objectives of the model that it starts from.
        earlier_head: That model's head, which stays if its encoder does.
        origin: That model, or ``random weights``, in words.
        is_continued: Whether it starts from a trained model, which training must then beat.
        is_left_open: Whether the user chose no model, loss or head.
        described: The choices, by which a resumed run is recognised.
    """

    encoder: nn.Module
    objectives: list[Objective]
    authors: AuthorObjective | None
    head: HeadChoice
    objective_weights: dict[str, Tensor]
    earlier_head: Head | None
    origin: str
    is_continued: bool
    is_left_open: bool
    described: object

    @classmethod
    def of(
        cls,
        dataset: DebateDataset,
        settings: TrainSettings,
        supervised: bool,
        preset: str | None = None,
        encoder: Architecture | None = None,
        init: ModelSource | None = None,
        losses: Sequence[LossSpec] = (),
        head: str | None = None,
        has_history: bool = False,
    ) -> Self:
        """Choose the encoder and the objectives from the arguments of :func:`debategraph.train`.

        The encoder is the first of these that applies:

        1. ``init``, a trained model.
        2. ``encoder``, or ``preset``, or ``preset`` with the fields that the mapping ``encoder`` changes.
        3. The bundled model, if only a head or author vectors are trained, and it takes these graphs.
        4. The ``plain`` preset if there are labels or ``losses``, and otherwise the ``default`` one.

        The objectives are ``losses``. Without those and without labels, they are the preset's.
        A history adds ``authors``. That is then the only one, unless an architecture or a setting of
        the loop is named, or there is no trained model to start from.
        """
        if init and (preset or encoder):
            raise DebateGraphError(
                "a model to start from brings its own architecture; leave out the preset"
            )
        losses = [losses] if isinstance(losses, str) or callable(losses) else losses
        named = next((one for one in map(_as_authors, losses) if one), None)
        losses = [loss for loss in losses if not _as_authors(loss)]
        authors = named or (AuthorObjective() if has_history else None)
        is_left_open = not (init or preset or encoder or losses)
        wants_loop = preset or encoder or replace(settings, seed=0) != TrainSettings()
        only_authors = bool(named or (has_history and not wants_loop)) and not losses
        if not init and isinstance(encoder, EncoderSettings | Mapping | None):
            usual = preset_named(preset, custom=supervised or bool(losses)).encoder
            if not isinstance(encoder, EncoderSettings):
                encoder = updated(usual, encoder or {})
            encoder = with_extras(encoder, dataset)
            if (supervised or only_authors) and is_left_open and encoder == usual:
                init = bundled_for(dataset.features)
        if settings.freeze and not (supervised and (init or isinstance(encoder, nn.Module))):
            raise DebateGraphError("`freeze` trains a head alone, so it needs `init` and `labels`")

        # One memo serves all the copies, so that a loss that holds the encoder holds its copy.
        memo: dict[int, object] = {}
        given = init or encoder
        if not isinstance(given, str | Path | nn.Module | Model):
            given = _new_encoder(given, dataset)
        start = model_for(dataset, given, memo=memo)
        module = start.encoder
        if start.text_model:
            raise DebateGraphError(
                "a model with a text model cannot be trained further, since that has seen its "
                "labels; train a new one on all the labels"
            )
        losses = [deepcopy(loss, memo) if isinstance(loss, nn.Module) else loss for loss in losses]
        origin = "random weights" if is_untrained(module) else "the one given"
        has_blocks = isinstance(module, DebateEncoder) and module.settings.blocks
        if not (losses or supervised or named or (only_authors and init)):
            losses = preset_named(preset, custom=not has_blocks).losses
            if "authors" in losses and not authors_of(module):  # those may be of a longer history
                authors = AuthorObjective()
            losses = [loss for loss in losses if loss != "authors"]
        objectives = [make_objective(loss) for loss in losses]
        for objective in objectives:
            if objective.needs_blocks and not has_blocks:
                raise DebateGraphError(
                    f'the loss {objective.name!r} needs the projection heads of `preset="default"`, '
                    f"which this {type(module).__name__} lacks"
                )
            if objective.needs_labels and not supervised:
                raise DebateGraphError(f"the loss {objective.name!r} needs `labels`")
        if isinstance(module, DebateEncoder):
            has_rounds = bool(authors) or any(isinstance(one, Exchanges) for one in objectives)
            _equip(module, dataset, settings, has_rounds, bool(objectives or supervised))
        elif settings.fine_tune:
            raise DebateGraphError(
                f"`fine_tune` needs the backbone of a DebateEncoder, which a {type(module).__name__} lacks"
            )
        if authors and not participant_encoder(module):
            raise DebateGraphError(
                f"author vectors need a ParticipantEncoder among the modules of the {type(module).__name__}"
            )
        choice = HeadChoice(head)
        return cls(
            module,
            objectives,
            authors,
            choice,
            start.objective_weights,
            start.head,
            str(init) if isinstance(init, str | Path) else origin,
            is_continued=bool(init),
            is_left_open=is_left_open and head is None,
            described=[getattr(module, "settings", None), losses, vars(choice)],
        )


def _as_authors(loss: LossSpec) -> AuthorObjective | None:
    spec = parse_spec(loss) if isinstance(loss, str) else loss
    if isinstance(spec, Mapping) and str(spec.get("name")).lower() == "authors":
        spec = make_objective(spec)
    return spec if isinstance(spec, AuthorObjective) else None


def _new_encoder(architecture: Any, dataset: DebateDataset) -> nn.Module:
    if isinstance(architecture, EncoderSettings):
        return DebateEncoder(dataset.features, architecture)
    module = copy_of(made_by(architecture, dataset.features))  # it may hand out the same one twice
    with seeded((torch.initial_seed() + 1) % 2**31):
        declare_new(module, made_by(architecture, dataset.features))
    return module


def _equip(
    encoder: DebateEncoder,
    dataset: DebateDataset,
    settings: TrainSettings,
    needs_participants: bool,
    is_trained: bool,
) -> None:
    """Give a debate encoder the parts that this training needs. Its vectors stay the same."""
    if is_trained and not (settings.freeze or isinstance(encoder.readout, Concatenation)):
        raise DebateGraphError(
            "the model has the blocks of an earlier release, which embed and predict but cannot be "
            "trained further; train a new model, or a head on this one with `freeze`"
        )
    features = encoder.features
    with keeping_record(encoder):
        if (
            is_trained
            and (proposition := dataset.features.proposition)
            and not features.proposition
        ):
            encoder.features = replace(features, proposition=proposition)
            encoder.spans.proposition = PropositionFeatures(proposition, encoder.spans.channels)
        if needs_participants:
            encoder._add_participants()
    if settings.fine_tune:
        encoder.attach_backbone()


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
    loss, text_model = options.pop("loss", None), options.pop("text_model", None)
    shape = {f.name: options.pop(f.name) for f in fields(EncoderSettings) if f.name in options}
    known = ["head", "loss", "text_model", *vars(EncoderSettings()), *vars(settings)]
    check_known("setting", options, known)
    arguments = {
        "head": None if head is None else str(head),
        "losses": str(loss).split("+") if loss else [],
        "settings": updated(settings, options),
    } | ({"text_model": str(text_model)} if text_model else {})
    if name in PRESETS:
        return arguments | {"preset": name, "encoder": shape}
    if not model_folder(name).exists():
        raise unknown("model", name, [*PRESETS, "bundled", "a folder written by train"])
    if shape:
        raise DebateGraphError(
            f"{name} brings its own architecture; set {', '.join(shape)} on a preset"
        )
    return arguments | {"init": name}


@dataclass(frozen=True)
class Config:
    """A ``preset``, the tables ``[encoder]`` and ``[training]``, and any number of ``[[loss]]``."""

    preset: str | None = None
    encoder: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)
    loss: list[str | dict[str, Any]] = field(default_factory=list)


def read_config(path: Path) -> Config:
    text = read_text(path)
    try:
        content = tomllib.loads(text)
        check_known("section", content, vars(Config()))
        config = msgspec.convert(content, Config)
        updated(EncoderSettings(), config.encoder)
        updated(TrainSettings(), config.training)
    except ValueError as error:
        raise DebateGraphError(f"{path}: {error}") from error
    return config
