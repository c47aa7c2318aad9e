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
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from debategraph.data.graph import DebateGraph
from debategraph.data.schema import EDGE_TYPES, NODE_TYPES, stance_columns
from debategraph.errors import DebateGraphError
from debategraph.storage.outputs import replacing
from debategraph.threads import Comment

_STORES: dict[str, Any] = {name: name for name in NODE_TYPES} | {e[1]: e for e in EDGE_TYPES}
_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)


def write_shard(path: Path, graphs: Sequence[HeteroData], summary: dict[str, Any]) -> None:
    with replacing(path) as stage, stage.open("wb") as file:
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


def read_graph(path: Path, digest: str, number: int) -> HeteroData:
    text, tensors = _read(path, digest, f"{number}.json", f"{number}.safetensors")
    data = DebateGraph()
    stores = {name: data[store] for name, store in _STORES.items()} | {"": data}
    for key, value in sorted((json.loads(text) | safetensors.torch.load(tensors)).items()):
        store, _, name = key.partition("/")
        stores[store][name] = value
    if "stance" not in data["comment"]:  # format 1
        data.subreddit = ""
        data["comment"].update(stance_columns([Comment(name) for name in data["comment"].id]))
    if "unreadable" not in data["comment"]:  # formats 1 and 2
        data["comment"].unreadable = torch.zeros_like(data["comment"].deleted)
    return data.with_texts()


def read_text(path: Path, digest: str, number: int) -> dict[str, Any]:
    """A graph's ids, authors and text, keyed like ``comment/id``, without loading its tensors."""
    text: dict[str, Any] = json.loads(_read(path, digest, f"{number}.json")[0])
    return text


def read_summary(path: Path) -> dict[str, Any]:
    summary: dict[str, Any] = json.loads(_read(path, None, "summary.json")[0])
    return summary


def is_intact(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except _DAMAGE:
        return False


def _read(path: Path, digest: str | None, *names: str) -> list[bytes]:
    """``digest`` is what the manifest says that the shard was made from."""
    try:
        status = path.stat()
        entries, found = _directory(path, (status.st_ino, status.st_ctime_ns, status.st_size))
        if digest not in (None, found):
            raise ValueError("it is of another build than its manifest")
        with path.open("rb") as file:
            return [_content(file, entries[name]) for name in names]
    except _DAMAGE as error:
        raise DebateGraphError(
            f"{path}: this shard is missing or damaged ({error}); delete it, and build again with --overwrite"
        ) from error


@lru_cache(maxsize=256)
def _directory(path: Path, version: object) -> tuple[dict[str, zipfile.ZipInfo], str]:
    """Parsing it costs more than reading a small graph, and an open archive would not survive a fork."""
    with zipfile.ZipFile(path) as archive:
        digest = json.loads(archive.read("summary.json"))["digest"]
        return {entry.filename: entry for entry in archive.infolist()}, digest


def _content(file: BinaryIO, entry: zipfile.ZipInfo) -> bytes:
    file.seek(entry.header_offset + 26)  # the lengths of the name and the extra field, which follow
    file.seek(sum(int.from_bytes(file.read(2), "little") for _ in range(2)), os.SEEK_CUR)
    if zlib.crc32(content := file.read(entry.file_size)) != entry.CRC:
        raise zipfile.BadZipFile(f"wrong checksum for {entry.filename}")
    return content
