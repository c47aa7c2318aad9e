"""A shard: a zip of graphs, each a safetensors file of its tensors and a JSON file of its text.

Zip gives every entry a checksum and lets one graph be read without the others.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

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


def read_summary(path: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(_read(path, "summary.json")[0])
    return summary


def is_intact(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except _DAMAGE:
        return False


def _read(path: Path, *names: str) -> list[bytes]:
    try:
        entries = _directory(path, path.stat().st_mtime_ns)
        with path.open("rb") as file:
            return [_content(file, entries[name]) for name in names]
    except _DAMAGE as error:
        raise DebateGraphError(
            f"{path}: this shard is missing or damaged ({error}); build again with --overwrite"
        ) from error


@lru_cache(maxsize=256)
def _directory(path: Path, modified: int) -> dict[str, zipfile.ZipInfo]:
    """Parsing it costs more than reading a small graph, and an open archive would not survive a fork."""
    with zipfile.ZipFile(path) as archive:
        return {entry.filename: entry for entry in archive.infolist()}


def _content(file: BinaryIO, entry: zipfile.ZipInfo) -> bytes:
    file.seek(entry.header_offset + 26)  # the lengths of the name and the extra field, which follow
    file.seek(sum(int.from_bytes(file.read(2), "little") for _ in range(2)), os.SEEK_CUR)
    if zlib.crc32(content := file.read(entry.file_size)) != entry.CRC:
        raise zipfile.BadZipFile(f"wrong checksum for {entry.filename}")
    return content
