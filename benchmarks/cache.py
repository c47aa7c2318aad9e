"""Keep a frozen backbone's readings on disk, for experiments that read the same text again."""

import hashlib
import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import safetensors.torch
import torch

from debategraph.reader.backbone import Backbone, Reading


def cache_readings(folder: Path) -> None:
    """From now on, ``Backbone.read`` answers from ``folder`` where it can. Never time this."""
    folder.mkdir(parents=True, exist_ok=True)
    db = sqlite3.connect(folder / "readings.sqlite", timeout=600)
    db.execute("CREATE TABLE IF NOT EXISTS readings (key TEXT PRIMARY KEY, value BLOB)")
    read = Backbone.read

    def stored(key: str) -> Reading | None:
        row = db.execute("SELECT value FROM readings WHERE key = ?", [key]).fetchone()
        if row is None:
            return None
        parts = safetensors.torch.load(row[0])
        return Reading(**parts | {"offsets": parts["offsets"].numpy()})

    def cached(backbone: Backbone, pairs: Sequence[tuple[str, str | None]]) -> list[Reading]:
        if next(backbone.parameters()).requires_grad:  # its weights may have moved
            return read(backbone, pairs)
        keys = [
            hashlib.sha256(json.dumps([repr(backbone.settings), pair]).encode()).hexdigest()
            for pair in pairs
        ]
        readings = [stored(key) for key in keys]
        missing = [i for i, reading in enumerate(readings) if reading is None]
        fresh = read(backbone, [pairs[i] for i in missing])
        with db:
            for i, reading in zip(missing, fresh, strict=True):
                readings[i] = reading
                parts = {k: torch.as_tensor(v).clone() for k, v in vars(reading).items()}
                blob = safetensors.torch.save(parts)
                db.execute("INSERT OR REPLACE INTO readings VALUES (?, ?)", [keys[i], blob])
        return readings

    Backbone.read = cached
