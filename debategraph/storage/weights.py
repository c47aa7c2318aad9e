"""A module's weights as one safetensors file."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from debategraph.errors import DebateGraphError


def fingerprint(tensors: Mapping[str, Tensor], described: object = None) -> str:
    """A short name for some weights, and for whatever else decides what they compute."""
    digest = hashlib.sha256(repr(described).encode())
    for name in sorted(tensors):
        digest.update(
            tensors[name].detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data
        )
    return digest.hexdigest()[:16]


def save_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    # Through bytes, so that a full disk is an OSError like any other.
    copies = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    path.write_bytes(safetensors.torch.save(copies, metadata))


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        tensors = safetensors.torch.load(path.read_bytes())
    except (OSError, SafetensorError) as error:
        raise DebateGraphError(f"{path}: missing or damaged ({error})") from error
    if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise DebateGraphError(f"{path}: its weights {broken[0]} are not finite; train it again")
    return tensors


def load_weights(module: nn.Module, path: Path, tensors: dict[str, Tensor] | None = None) -> None:
    """Load those of a file, or the ``tensors`` that the caller has made of it."""
    try:
        module.load_state_dict(load_tensors(path) if tensors is None else tensors)
    except RuntimeError as error:
        raise DebateGraphError(f"{path}: does not fit its config ({error!s:.300})") from error
