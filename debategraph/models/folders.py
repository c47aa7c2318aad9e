"""Find the folder of a saved encoder, and read and write its ``config.json``."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from debategraph.data.features import Features
from debategraph.errors import DebateGraphError
from debategraph.models.settings import EncoderSettings
from debategraph.models.source_copies import copy_sources, with_copied_sources
from debategraph.storage.formats import BUNDLED, MODEL

BUNDLED_MODEL = "bundled"


def model_folder(name: str | Path) -> Path:
    """``owner/name`` is on the Hugging Face hub, unless there is a folder ``owner`` here."""
    if str(name) == BUNDLED_MODEL:
        return BUNDLED / "encoder"
    on_hub = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", Path(name).as_posix())
    if not on_hub or Path(on_hub[1]).exists():
        return Path(name)
    from debategraph.text.hub import fetch_saved_model  # it imports transformers

    return fetch_saved_model(on_hub[0])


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
    """

    features: Features | None
    class_name: str
    encoder: EncoderSettings | None = None
    blocks_version: int | None = None
    backbone: bool = False
    modules: dict[str, str] = field(default_factory=dict)
    participants: bool = False

    @classmethod
    def read(cls, folder: Path) -> "ModelConfig":
        config = MODEL.read_as(folder, cls)
        if config.encoder and not config.features:
            raise DebateGraphError(f"{folder / MODEL.file}: damaged (it names no features)")
        return replace(
            config, features=config.features and with_copied_sources(config.features, folder)
        )

    def write(self, folder: Path) -> None:
        MODEL.write(folder, msgspec.to_builtins(self))
        if self.features:
            copy_sources(self.features, folder)
