"""The local models that made an encoder's features. A saved encoder holds copies, to read new text with.

Checkpoints from the hub need no copy, since ``Features.revisions`` pins them.
"""

import shutil
from dataclasses import replace
from pathlib import Path

from debategraph.data.features import MINER_SCORES, Features
from debategraph.text.settings import BUNDLED_MINER, parse_backbone

_BACKBONE, _SCORE_MINER = "sources/backbone", "sources/score-miner"
_MODEL_FILES = ("*.json", "*.txt", "*.model", "*.safetensors", "pytorch_model*.bin", "backbone/*")


def copy_sources(features: Features, folder: Path) -> None:
    """Copy them into the folder of an encoder that the caller is staging."""
    if features.fingerprint is None:  # such features are known by their backbone's name alone
        return
    sources = {_BACKBONE: parse_backbone(features.backbone.name)[0]}
    if features.score_miner and features.score_miner != features.backbone.name:
        sources[_SCORE_MINER] = features.score_miner
    for place, name in sources.items():
        if name == BUNDLED_MINER:
            continue
        for path in (path for pattern in _MODEL_FILES for path in Path(name).glob(pattern)):
            copy = folder / place / path.relative_to(name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


def with_copied_sources(features: Features, folder: Path) -> Features:
    """The same features, naming the copies that this encoder's folder holds."""
    copies = {}
    if (folder / _BACKBONE).is_dir():
        source = parse_backbone(name := features.backbone.name)[0]
        prefix, _, suffix = name.rpartition(source)
        copies[name] = f"{prefix}{folder.resolve() / _BACKBONE}{suffix}"
    if (folder / _SCORE_MINER).is_dir() and features.score_miner:
        copies[features.score_miner] = str(folder.resolve() / _SCORE_MINER)
    scorers = {MINER_SCORES + name: MINER_SCORES + copy for name, copy in copies.items()}
    return replace(
        features,
        backbone=replace(
            features.backbone, name=copies.get(features.backbone.name, features.backbone.name)
        ),
        scorers=tuple((scorers.get(name, name), mark) for name, mark in features.scorers),
    )
