"""The models that made some features: what they were trained on, and the copies that a saved model holds.

Checkpoints from the hub need no copy, since ``Features.revisions`` pins them.
"""

import json
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from debategraph.data.features import MINER_SCORES, Features
from debategraph.mining.settings import DIRECTION_FOLDER, fast_miner, is_miner_model, miner_folder
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import BUNDLED, GRAPHS, MINER, MODEL, TEXT_MODEL, TRAINED_ON
from debategraph.text.settings import BUNDLED_MINER, parse_backbone

BUNDLED_MODEL = "bundled"
_UNTRAINED = ("rules", "gold")


def miner_record(name: str) -> TrainingRecord:
    """Of the miner of this name. The large model learned from none but the fast one's data."""
    if name in _UNTRAINED:
        return TrainingRecord()
    return TrainingRecord.read(miner_folder(fast_miner(name)), "miner")


def backbone_record(name: str) -> TrainingRecord:
    """Of a miner, or of the ``backbone`` folder of a model of ours. Other checkpoints have none."""
    if is_miner_model(name):
        return miner_record(name)
    owner = Path(parse_backbone(name)[0]).resolve()
    if owner.name == "backbone" and TEXT_MODEL.describes(owner.parent):
        return TrainingRecord.read(owner.parent, "model")
    if owner.name == "backbone" and MINER.describes(owner.parent):
        return TrainingRecord.read(owner.parent, "miner")
    return TrainingRecord()


def build_record(miner: str, features: Features) -> TrainingRecord:
    """Of a build's miner, and of the models that give its features."""
    record = miner_record(miner)
    for name in {features.backbone.name, features.score_miner or miner} - {miner}:
        record |= backbone_record(name)
    if features.proposition:
        record |= TrainingRecord.read(DIRECTION_FOLDER, "miner")
    return record


def graphs_record(folder: Path) -> TrainingRecord:
    """The :func:`build_record` of stored graphs, which need nothing outside their folder for it."""
    weights = GRAPHS.read(folder).get("trained_weights")
    if weights is None or (folder / TRAINED_ON.file).exists():
        return TrainingRecord.read(folder, "miner")
    accuracy = miner_folder(BUNDLED_MINER) / "accuracy.json"
    bundled = json.loads(accuracy.read_bytes())["fingerprint"]
    return TrainingRecord.union(
        miner_record(BUNDLED_MINER) if mark == bundled else TrainingRecord.unrecorded("miner")
        for mark in set(weights)
    )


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


def _with_copied_sources(features: Features, folder: Path) -> Features:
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


def model_folder(name: str | Path) -> Path:
    """``owner/name`` is on the Hugging Face hub, unless there is a folder ``owner`` here."""
    if str(name) == BUNDLED_MODEL:
        return BUNDLED / "encoder"
    on_hub = re.fullmatch(r"(\w[\w.-]*)/[\w.-]+", Path(name).as_posix())
    if not on_hub or Path(on_hub[1]).exists():
        return Path(name)
    from debategraph.text.hub import fetch_saved_model  # it imports transformers

    return fetch_saved_model(on_hub[0])


def saved_features(folder: Path) -> Features | None:
    """Those that a saved model reads, naming the copies that it holds; None if it names none."""
    features = MODEL.read_as(folder, _SavedModel).features
    return features and _with_copied_sources(features, folder)


@dataclass
class _SavedModel:
    features: Features | None
