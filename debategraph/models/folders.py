"""Where a saved encoder is, and what its config says."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from debategraph._stored.settings import RELEASED
from debategraph.data.features import Features
from debategraph.errors import DebateGraphError
from debategraph.models.settings import EncoderSettings
from debategraph.storage.formats import BUNDLED, MODEL
from debategraph.text.hub import fetch

BUNDLED_MODELS = {"bundled": "encoder", RELEASED: "encoder-1"}


def model_folder(name: str | Path) -> Path:
    """``owner/name`` is on the Hugging Face hub, unless there is a folder ``owner`` here."""
    if str(name) in BUNDLED_MODELS:
        return BUNDLED / BUNDLED_MODELS[str(name)]
    on_hub = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", Path(name).as_posix())
    return fetch(on_hub[0]) if on_hub and not Path(on_hub[1]).exists() else Path(name)


@dataclass
class ModelConfig:
    """Its defaults are those of the formats that lack a field.

    Attributes:
        legacy: its blocks, if it has any, are those of the first release.
        backbone: the weights include a backbone's.
        modules: the class names of the user's own ``conv`` and ``pool``.
    """

    features: Features
    encoder: EncoderSettings
    legacy: bool = True
    backbone: bool = False
    modules: dict[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "ModelConfig":
        return MODEL.read_as(folder, cls)

    def write(self, folder: Path) -> None:
        MODEL.write(folder, msgspec.to_builtins(self))

    def check_modules(self, folder: Path, given: Mapping[str, object]) -> None:
        if given.keys() != self.modules.keys():
            own = "".join(f", {role}={name}(...)" for role, name in self.modules.items())
            raise DebateGraphError(
                f"{folder}: was saved with {'modules of its own' if own else 'the usual layers'}; "
                f"load it in Python with DebateEncoder.from_pretrained(folder{own})"
            )
