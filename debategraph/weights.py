"""A module's weights as one safetensors file."""

from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor, nn

from debategraph.errors import DebateGraphError


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    # Through bytes, so that a full disk is an OSError like any other.
    copies = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    path.write_bytes(safetensors.torch.save(copies))


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise DebateGraphError(f"{path}: missing or damaged ({error})") from error


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_tensors(path))
    except RuntimeError as error:
        raise DebateGraphError(f"{path}: does not fit its config ({error!s:.300})") from error
