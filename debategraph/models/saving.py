"""Write any encoder to a folder, and load it again. A folder holds weights and no code."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import torch
from torch import Tensor, nn

from debategraph.data.features import Features, Proposition
from debategraph.data.sources import copy_sources, model_folder, saved_features
from debategraph.devices import seeded
from debategraph.errors import DebateGraphError, unknown
from debategraph.models.participants import authors_of, participant_encoder
from debategraph.models.provenance import certify, provenance_of, training_record
from debategraph.models.readouts import ProjectionHeads
from debategraph.models.settings import EncoderSettings
from debategraph.participants.vectors import PRIVACY, AuthorVectors
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import CARD, MODEL
from debategraph.storage.migrations import ENCODER_WEIGHTS_4_TO_5
from debategraph.storage.outputs import listed_files, staged_folder
from debategraph.storage.weights import load_tensors, load_weights, save_tensors
from debategraph.text.settings import BackboneSettings


@dataclass
class ModelConfig:
    """What an encoder must be built from before its weights can be loaded.

    Attributes:
        features: Those of the graphs that it reads; None for a module that never met ``train``.
        class_name: The name of its class.
        encoder: The architecture of a debate encoder. The other fields are also of such a one.
        blocks_version: The ``version`` of its projection heads, or None if it has none.
        backbone: Whether the weights include those of a fine-tuned backbone.
        modules: The class names of the user's own ``conv`` and ``pool``.
        participants: Whether the weights include those of a participant encoder.
        authors: Whether the folder holds author vectors. Any encoder may have those.
    """

    features: Features | None
    class_name: str
    encoder: EncoderSettings | None = None
    blocks_version: int | None = None
    backbone: bool = False
    modules: dict[str, str] = field(default_factory=dict)
    participants: bool = False
    authors: bool = False

    @classmethod
    def read(cls, folder: Path) -> "ModelConfig":
        config = MODEL.read_as(folder, cls)
        if config.encoder and not config.features:
            raise DebateGraphError(f"{folder / MODEL.file}: damaged (it names no features)")
        return replace(config, features=saved_features(folder))

    def write(self, folder: Path) -> None:
        MODEL.write(folder, msgspec.to_builtins(self))
        if self.features:
            copy_sources(self.features, folder)


M = TypeVar("M", bound=nn.Module)
WEIGHTS = "model.safetensors"
_HOW_TO_LOAD = "load it in Python with Model.from_pretrained(folder, encoder=a_module_like_it)"
# The weights that a user's own module takes the place of.
_REPLACED = {"conv": ["conv."], "pool": ["pools.adus.", "pools.inner.", "pools.inter."]}
# So that a checkpoint which holds what an encoder is made from opens with the default torch.load.
torch.serialization.add_safe_globals([Features, Proposition, BackboneSettings, EncoderSettings])


def save_encoder(encoder: nn.Module, folder: str | Path, overwrite: bool = False) -> None:
    with staged_folder(folder, MODEL, overwrite, CARD[:1] if authors_of(encoder) else ()) as stage:
        write_encoder(encoder, stage)


def write_encoder(encoder: Any, folder: Path) -> None:
    """Put the config, the record and the weights into a folder that the caller is staging."""
    provenance = provenance_of(encoder)
    trained_on = provenance.features if provenance else None
    if hasattr(encoder, "own_modules"):  # a debate encoder, which its config can make again
        config = ModelConfig(
            encoder.features.changed_like(trained_on or encoder.features),
            type(encoder).__name__,
            encoder.settings,
            blocks_version=encoder.readout.version,
            backbone=encoder.backbone is not None,
            modules=encoder.own_modules,
            participants=encoder.participants is not None,
        )
    else:
        config = ModelConfig(trained_on, type(encoder).__name__)
    if authors := authors_of(encoder):
        config.authors = True
        authors.write(folder)
        (folder / CARD[0]).write_text(f"{PRIVACY}\n", encoding="utf-8")
    config.write(folder)
    training_record(encoder).write(folder)
    save_tensors(encoder.state_dict(), folder / WEIGHTS)


@seeded()  # layers draw weights, which the saved ones then replace
def load_encoder(name: str | Path, kind: type[M], arguments: Mapping[str, Any]) -> M:
    """Make the debate encoder of a folder, as a ``kind`` or as the subclass that was saved."""
    folder = model_folder(name)
    config = ModelConfig.read(folder)
    kind = _saved_class(folder, config, kind)
    if config.modules.keys() - arguments.keys():
        listed = "".join(f", {role}={name}(...)" for role, name in config.modules.items())
        raise DebateGraphError(
            f"{folder}: was saved with modules of its own; "
            f"load it in Python with DebateEncoder.from_pretrained(folder{listed})"
        )
    try:
        encoder: Any = kind(config.features, config.encoder, **arguments)
    except TypeError as error:
        raise DebateGraphError(f"{folder}: {error}; {_HOW_TO_LOAD}") from error
    if config.blocks_version not in (None, ProjectionHeads.version):
        encoder.readout = _stored_readout(config, encoder.readout.part_sizes)
    if config.participants:
        encoder._add_participants()
    else:
        encoder.participants = None
    if config.backbone:
        encoder.attach_backbone()

    weights = load_tensors(folder / WEIGHTS)
    rename_stored_weights(encoder, weights, "")
    roles = encoder.own_modules.keys() - config.modules.keys()
    replaced = tuple(prefix for role in roles for prefix in _REPLACED[role])
    weights = {name: weight for name, weight in weights.items() if not name.startswith(replaced)}
    is_extended = kind.__name__ != config.class_name  # a subclass's own layers start anew
    for name, weight in encoder.state_dict().items():
        if name.startswith(replaced) or is_extended:
            weights.setdefault(name, weight)
    return _with_weights(encoder, folder, config, weights)


def load_into(encoder: M, folder: Path) -> M:
    """Give a module of the saved architecture the weights and the record of a folder."""
    config = ModelConfig.read(folder)
    if config.backbone:
        encoder.attach_backbone()  # type: ignore[operator]
    return _with_weights(encoder, folder, config, load_tensors(folder / WEIGHTS))


def rename_stored_weights(
    encoder: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object
) -> None:
    """Give the weights of earlier releases today's names. It is a hook of ``load_state_dict``."""
    known = encoder.state_dict().keys()
    for key in [key for key in weights if key.startswith(prefix)]:
        name = key.removeprefix(prefix)
        for pattern, new in ENCODER_WEIGHTS_4_TO_5.items():
            if name not in known and re.match(pattern, name):
                weights[prefix + re.sub(pattern, new, name, count=1)] = weights.pop(key)
                break


def module_names(**modules: nn.Module | None) -> dict[str, str]:
    """The class of each of the user's own modules, by its role."""
    if not all(isinstance(module, nn.Module | None) for module in modules.values()):
        raise DebateGraphError("conv and pool are modules, such as HeteroConv and MeanAggregation")
    return {role: type(module).__name__ for role, module in modules.items() if module is not None}


def _with_weights(encoder: M, folder: Path, config: ModelConfig, weights: dict[str, Tensor]) -> M:
    path = folder / WEIGHTS
    load_weights(encoder, path, weights)
    if participants := participant_encoder(encoder):
        participants.authors = AuthorVectors.read(folder) if config.authors else None
    record = TrainingRecord.read(folder, "model")
    if listed_files(folder, MODEL).get(path) not in (None, _sha256(path)):  # they were replaced
        record |= TrainingRecord.unrecorded("model")
    certify(encoder, record, config.features, folder)
    return encoder.eval()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _saved_class(folder: Path, config: ModelConfig, kind: type[M]) -> type[M]:
    """Only classes that are imported already count, so that no folder can have code run."""
    if config.encoder:
        if config.class_name in (base.__name__ for base in kind.__mro__):
            return kind
        subclasses = kind.__subclasses__()
        for subclass in subclasses:  # the list grows
            subclasses += subclass.__subclasses__()
        if named := [one for one in subclasses if one.__name__ == config.class_name]:
            return named[-1]  # a notebook may have defined it again
    raise DebateGraphError(f"{folder}: holds a {config.class_name}; {_HOW_TO_LOAD}")


def _stored_readout(config: ModelConfig, parts: tuple[int, int, int]) -> nn.Module:
    """Projection heads of an earlier version, for a body whose parts have these sizes."""
    from debategraph._stored.blocks import STORED_BLOCKS

    if config.blocks_version not in STORED_BLOCKS:
        raise unknown("blocks_version", config.blocks_version, map(str, STORED_BLOCKS))
    return STORED_BLOCKS[config.blocks_version](config.features, config.encoder, parts)
