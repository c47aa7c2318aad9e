"""Find the folder of a saved encoder, and read and write its ``config.json``."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from torch import nn

from debategraph.data.features import Features
from debategraph.errors import DebateGraphError, unknown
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
        blocks_version: The ``version`` of its projection heads, or None if it has none.
        backbone: Whether the weights include those of a fine-tuned backbone.
        modules: The class names of the user's own ``conv`` and ``pool``.
        participants: Whether the weights include those of a participant encoder.
    """

    features: Features
    encoder: EncoderSettings
    blocks_version: int | None
    backbone: bool = False
    modules: dict[str, str] = field(default_factory=dict)
    participants: bool = False

    @classmethod
    def read(cls, folder: Path) -> "ModelConfig":
        config = MODEL.read_as(folder, cls)
        return replace(config, features=with_copied_sources(config.features, folder))

    def write(self, folder: Path) -> None:
        MODEL.write(folder, msgspec.to_builtins(self))
        copy_sources(self.features, folder)

    def check_modules(self, folder: Path, modules: Mapping[str, object]) -> None:
        """Refuse to load the folder unless the caller passes the modules that it was saved with."""
        if self.modules.keys() - modules.keys():
            arguments = "".join(f", {role}={name}(...)" for role, name in self.modules.items())
            raise DebateGraphError(
                f"{folder}: was saved with modules of its own; "
                f"load it in Python with DebateEncoder.from_pretrained(folder{arguments})"
            )

    def stored_blocks(self, parts: tuple[int, int, int]) -> nn.Module:
        """Projection heads of an earlier version, for a body whose parts have these sizes."""
        from debategraph._stored.blocks import STORED_BLOCKS

        if self.blocks_version not in STORED_BLOCKS:
            raise unknown("blocks_version", self.blocks_version, map(str, STORED_BLOCKS))
        return STORED_BLOCKS[self.blocks_version](self.features, self.encoder, parts)
