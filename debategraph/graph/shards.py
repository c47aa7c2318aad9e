"""A shard: a zip of graphs, each a safetensors file of its tensors and a JSON file of its text.

Zip gives every entry a checksum and lets one graph be read without the others.
"""

import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.errors import DebateGraphError
from debategraph.graph.schema import EDGE_TYPES, NODE_TYPES
from debategraph.storage import staged_file

_STORES: dict[str, Any] = {name: name for name in NODE_TYPES} | {e[1]: e for e in EDGE_TYPES}
_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


def write_shard(path: Path, graphs: Sequence[HeteroData], summary: dict[str, Any]) -> None:
    with staged_file(path, overwrite=True) as stage, stage.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            for number, data in enumerate(graphs):
                values = {f"/{key}": value for key, value in data.stores[0].items()}
                for name, store in _STORES.items():
                    values |= {f"{name}/{key}": value for key, value in data[store].items()}
                tensors = {k: v.clone() for k, v in values.items() if isinstance(v, Tensor)}
                text = {k: v for k, v in values.items() if k not in tensors}
                # A bare ZipInfo has a fixed date, so that equal graphs give equal files.
                archive.writestr(
                    zipfile.ZipInfo(f"{number}.safetensors"), safetensors.torch.save(tensors)
                )
                archive.writestr(zipfile.ZipInfo(f"{number}.json"), json.dumps(text))
            archive.writestr(zipfile.ZipInfo("summary.json"), json.dumps(summary))
        file.flush()
        os.fsync(file.fileno())


def read_graph(path: Path, number: int) -> HeteroData:
    text, tensors = _read(path, f"{number}.json", f"{number}.safetensors")
    data = HeteroData()
    stores = {name: data[store] for name, store in _STORES.items()} | {"": data}
    for key, value in sorted((json.loads(text) | safetensors.torch.load(tensors)).items()):
        store, _, name = key.partition("/")
        stores[store][name] = value
    return data


def read_text(path: Path, number: int) -> dict[str, Any]:
    """A graph's ids, authors and text, keyed like ``comment/id``, without loading its tensors."""
    text: dict[str, Any] = json.loads(_read(path, f"{number}.json")[0])
    return text


def intact_summary(path: Path) -> dict[str, Any] | None:
    """The summary of a shard that is there and whole."""
    try:
        with zipfile.ZipFile(path) as archive:
            return None if archive.testzip() else json.loads(archive.read("summary.json"))
    except _DAMAGE:
        return None


def _read(path: Path, *names: str) -> list[bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in names]
    except _DAMAGE as error:
        raise DebateGraphError(
            f"{path}: this shard is missing or damaged ({error}); build again with --overwrite"
        ) from error
