"""A module's weights as one safetensors file."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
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
    copies = {name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}
    with like_other_files(path.parent, path.name):
        safetensors.torch.save_file(copies, path, metadata)


@contextmanager
def like_other_files(folder: Path, pattern: str) -> Iterator[None]:
    """For safetensors writing these files: a full disk is an OSError, and the folder says who may read.

    Left to itself, it raises an error of its own, and makes files that only their owner can read.
    """
    try:
        yield
    except SafetensorError as error:
        if not (number := re.search(r"os error (\d+)", str(error))):
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1])), str(folder)) from error
    for path in folder.glob(pattern):
        with suppress(PermissionError):  # some file systems have no modes
            path.chmod(folder.stat().st_mode & 0o644)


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
