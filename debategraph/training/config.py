"""Training settings from a TOML file."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from debategraph.errors import DebateGraphError, check_known
from debategraph.ingestion.archives import read_text
from debategraph.models.settings import EncoderSettings
from debategraph.settings import updated
from debategraph.training.settings import TrainSettings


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
