"""Find what a miner was trained on: by its name, or from the graphs that it built."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from debategraph.data.features import MINER_SCORES, Features
from debategraph.mining.settings import DIRECTION_FOLDER, fast_miner, is_miner_model, miner_folder
from debategraph.seen import TrainingRecord
from debategraph.storage.formats import GRAPHS, MINER, TEXT_MODEL, TRAINED_ON
from debategraph.text.settings import BUNDLED_MINER, parse_backbone

_UNTRAINED = ("rules", "gold")


def miner_record(name: str) -> TrainingRecord:
    """Of the miner that ``--miner`` names. The large model learned from none but the fast one's data."""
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
    if (folder / TRAINED_ON.file).exists():
        return TrainingRecord.read(folder, "miner")
    accuracy = miner_folder(BUNDLED_MINER) / "accuracy.json"
    bundled, record = json.loads(accuracy.read_bytes())["fingerprint"], TrainingRecord()
    for weights in _weights_behind(GRAPHS.read(folder)):
        if weights == bundled:
            record |= miner_record(BUNDLED_MINER)
        else:
            record |= TrainingRecord.unrecorded("miner")
    return record


def _weights_behind(manifest: Mapping[str, Any]) -> set[str]:
    """The fingerprints of the trained models that made graphs of version 1 or 2."""
    features = manifest["features"]
    scorers = features.get("scorers", ())
    weights = {fingerprint for name, fingerprint in scorers if name.startswith(MINER_SCORES)}
    if features.get("reading"):
        weights.add(features["fingerprint"])
    if manifest["settings"]["miner"] not in _UNTRAINED:
        weights.add((manifest.get("miner") or "").partition(" ")[0])
    return weights
