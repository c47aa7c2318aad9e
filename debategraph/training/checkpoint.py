"""The state of a training run after an epoch, or a part of one, as one safetensors file."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.amp import GradScaler

from debategraph.nn.transfer import moved
from debategraph.storage.outputs import replacing
from debategraph.storage.weights import fingerprint, load_tensors, save_tensors

VERSION = 3
CHECKPOINT_FILE = "checkpoint.safetensors"
TEXT_CHECKPOINT_FILE = "text-checkpoint.safetensors"  # of the stage before the graph encoder


@dataclass(frozen=True)
class Checkpoint:
    """``key`` names everything that decides the result; a file with another key is not resumed."""

    path: Path
    key: str

    @classmethod
    def of(cls, folder: Path, model: nn.Module, described: object) -> "Checkpoint":
        """For the run that starts from these weights, with the settings and data ``described``."""
        return cls(folder / CHECKPOINT_FILE, fingerprint(model.state_dict(), described))

    def save(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        best: dict[str, Tensor],
        history: Any,
        scaler: GradScaler | None = None,
    ) -> None:
        groups = {"model": model.state_dict(), "best": best}
        groups |= {f"optimizer {i}": state for i, state in optimizer.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": t for group, part in groups.items() for name, t in part.items()
        }
        scale = scaler.state_dict() if scaler else None
        about = json.dumps(
            {"version": VERSION, "key": self.key, "history": history, "scaler": scale}
        )
        with replacing(self.path) as stage:
            save_tensors(moved(tensors, "cpu"), stage, {"about": about})

    def weights(self) -> dict[str, Tensor]:
        """The model's after the last epoch, whichever was best."""
        stored = load_tensors(self.path).items()
        return {k.removeprefix("model/"): v for k, v in stored if k.startswith("model/")}

    def restore(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, scaler: GradScaler | None = None
    ) -> tuple[dict[str, Tensor], Any] | None:
        """Load the model, the optimiser and fp16's loss scale; return the best weights and the history."""
        if not self.path.exists():
            return None
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in load_tensors(self.path).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        with safe_open(self.path, "pt") as file:
            about = json.loads((file.metadata() or {}).get("about", "{}"))
        if (about.get("version"), about.get("key")) != (VERSION, self.key):
            return None
        model.load_state_dict(groups.pop("model"))
        best = groups.pop("best")
        state = {int(group.removeprefix("optimizer ")): part for group, part in groups.items()}
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        if scaler and about["scaler"]:
            scaler.load_state_dict(about["scaler"])
        return best, about["history"]


@contextmanager
def saving_into(stage: Path) -> Iterator[None]:
    """For writing a finished model. The checkpoints go last, so that a full disk loses no training."""
    checkpoints = {stage / CHECKPOINT_FILE, stage / TEXT_CHECKPOINT_FILE}
    for path in set(stage.iterdir()) - checkpoints:  # a killed run began to save these
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    yield
    for path in checkpoints:
        path.unlink(missing_ok=True)
