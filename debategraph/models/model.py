"""A model: an encoder with its head, in memory and as a folder."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch import Tensor, nn

from debategraph.data.dataset import DebateDataset
from debategraph.data.features import Features
from debategraph.data.sources import BUNDLED_MODEL, model_folder, saved_features
from debategraph.errors import DebateGraphError
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.inputs import check_features
from debategraph.models.participants import authors_of
from debategraph.models.provenance import copy_of, provenance_of
from debategraph.models.saving import load_into, write_encoder
from debategraph.models.text_features import TEXT_FOLDER, load_text_model, with_text_outputs
from debategraph.participants.vectors import AuthorVectors
from debategraph.storage.formats import CARD, HEAD, MODEL
from debategraph.storage.outputs import staged_folder
from debategraph.storage.weights import load_tensors, save_tensors

if TYPE_CHECKING:  # it imports transformers
    from debategraph.models.text_classifier import TextClassifier

OBJECTIVES_FILE = "objectives.safetensors"


@dataclass
class Model:
    """An encoder, with a head if it was trained on labels. Every stage takes one as its ``model``.

    Args:
        encoder: Any module whose ``forward(data)`` gives a tensor for each node type.
        head: What labels the items, from the encoder's vectors.
        objective_weights: The trained weights of the objectives, from which ``train`` goes on.
        text_model: The language model whose outputs the encoder and the head read, if there is one.

    Example:
        >>> dg.Model(dg.DebateEncoder.from_pretrained()).save_pretrained("copy")
        >>> dg.Model.from_pretrained("copy").encoder.out_channels
        227
    """

    encoder: nn.Module = field(repr=False)
    head: Head | None = field(default=None, repr=False)
    objective_weights: dict[str, Tensor] = field(default_factory=dict, repr=False)
    text_model: "TextClassifier | None" = field(default=None, repr=False)

    @property
    def authors(self) -> AuthorVectors | None:
        """The author vectors that the encoder has learned, if any."""
        return authors_of(self.encoder)

    @staticmethod
    def from_pretrained(
        folder: str | Path = "bundled", encoder: nn.Module | Callable[[], nn.Module] | None = None
    ) -> "Model":
        """Load a saved model.

        Args:
            folder: A model's folder, its name on the Hugging Face hub, or ``bundled``.
            encoder: A module of the architecture that was saved, or a function that makes one, unless
                that is a :class:`DebateEncoder`. A folder holds no code, so a copy of yours gets the weights.

        Returns:
            The model, in eval mode.
        """
        folder = model_folder(folder)
        if encoder is None:
            encoder = DebateEncoder.from_pretrained(folder)
        else:
            encoder = load_into(copy_of(made_by(encoder, saved_features(folder))), folder)
        head = Head.from_pretrained(folder) if HEAD.describes(folder) else None
        return Model(encoder, head, _saved_objectives(folder), load_text_model(folder))

    def with_text_outputs(self, dataset: DebateDataset) -> DebateDataset:
        """Have the text model read some graphs, so that the encoder can be called on them.

        Args:
            dataset: The graphs.

        Returns:
            A dataset whose ``x`` ends with that model's outputs; without one, the same dataset.
        """
        return with_text_outputs(dataset, self.text_model)

    def save_pretrained(self, folder: str | Path, overwrite: bool = False) -> None:
        """Write the weights, their config, and the record of what they were trained on.

        Args:
            folder: The folder to write.
            overwrite: Whether to replace an earlier model there.
        """
        with staged_folder(folder, MODEL, overwrite, (*CARD, *HEAD.files)) as stage:
            self._write(stage)

    def _write(self, folder: Path) -> None:
        write_encoder(self.encoder, folder)
        if self.head:
            self.head.write(folder)
        if self.text_model:
            self.text_model.write(folder / TEXT_FOLDER)
        if self.objective_weights:
            save_tensors(self.objective_weights, folder / OBJECTIVES_FILE)


ModelSource: TypeAlias = str | Path | nn.Module | Model


def model_for(
    dataset: DebateDataset,
    source: ModelSource,
    encoder: nn.Module | None = None,
    memo: dict[int, Any] | None = None,
) -> Model:
    """A private copy of a model, once it is known to take these graphs.

    Args:
        encoder: As for :meth:`Model.from_pretrained`.
        memo: That of ``deepcopy``, for other copies that are to refer to this one.
    """
    if isinstance(source, str | Path):
        model = Model.from_pretrained(source, encoder)
    elif isinstance(source, Model):
        parts = copy_of(source.encoder, memo), deepcopy(source.head)
        model = Model(*parts, source.objective_weights, source.text_model)
    elif isinstance(source, nn.Module):
        model = Model(copy_of(source, memo))
    else:
        raise DebateGraphError(f"a model is a folder or a module, not a {type(source).__name__}")
    if not model.objective_weights and (own := provenance_of(model.encoder)) and own.folder:
        model.objective_weights = _saved_objectives(own.folder)
    check_graphs(model.encoder, dataset)
    return model


def _saved_objectives(folder: Path) -> dict[str, Tensor]:
    path = folder / OBJECTIVES_FILE
    return load_tensors(path) if path.exists() else {}


def made_by(maker: Any, features: Features | None) -> nn.Module:
    """A module, or the one that a class or a function makes. Ours are made from the ``features``."""
    is_ours = isinstance(maker, type) and issubclass(maker, DebateEncoder)
    if is_ours and "features" in signature(maker).parameters:
        maker = partial(maker, features)
    module = maker() if callable(maker) and not isinstance(maker, nn.Module) else maker
    if not isinstance(module, nn.Module):
        raise DebateGraphError(f"an encoder is a module, not a {type(module).__name__}")
    return module


def check_graphs(encoder: nn.Module, dataset: DebateDataset) -> None:
    """Refuse graphs with other features than those that the encoder was made for, or trained on."""
    graphs, provenance = ", ".join(map(str, dataset.folders)), provenance_of(encoder)
    known, lacking = provenance and provenance.features, []
    if isinstance(encoder, DebateEncoder):
        check_features(encoder.features, dataset.features, graphs)
        if not dataset.transform:
            lacking += [f"{edge[1]} edges" for edge in encoder.settings.extra_edges]
    elif known:
        check_features(known, dataset.features, graphs, exact=True)
    if known and len(dataset):
        offered = features_as_read(dataset)
        # More zeros than in training are an ablation.
        lacking += [f"zeros for {names}" for names in known.zeroed if names not in offered.zeroed]
        if known.kept != offered.kept and not isinstance(encoder, DebateEncoder):
            lacking.append("another selection of features")
        if known.standardised != offered.standardised and not isinstance(encoder, DebateEncoder):
            lacking.append("Standardise" if known.standardised else "no Standardise")
    if lacking:
        raise DebateGraphError(
            f"{graphs}: the model was trained with {' and '.join(lacking)}; in Python, give the "
            "dataset the same transform"
        )


def features_as_read(dataset: DebateDataset) -> Features:
    """The dataset's features, with what its transform does to their columns."""
    if not (dataset.transform and len(dataset)):
        return dataset.features
    return dataset.features.changed_like(next(iter(Features.of(dataset[0]))))


def bundled_for(features: Features) -> str | None:
    """``"bundled"`` if the bundled encoder can read graphs with these features, or else None."""
    bundled = saved_features(model_folder(BUNDLED_MODEL))
    assert bundled
    return None if bundled.differences(features.offered_to(bundled)) else BUNDLED_MODEL
