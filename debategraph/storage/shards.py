"""A shard: a zip of graphs, each a safetensors file of its arrays and a JSON file of its text.

Zip gives every entry a checksum, and lets one graph be read without the others. A graph's values
are keyed like ``comment/x`` and ``Attack/edge_index``, and those of the whole graph like ``/thread_id``.
"""

import io
import json
import os
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import numpy as np
import safetensors.numpy

from debategraph.errors import DebateGraphError
from debategraph.storage.migrations import migrate_graph
from debategraph.storage.outputs import replacing

_DAMAGE = (OSError, EOFError, KeyError, ValueError, RuntimeError, BadZipFile, zlib.error)
KEPT_DIRECTORIES = 512  # of at most about 150 kB each


def write_values(path: Path, graphs: Iterable[dict[str, Any]], summary: dict[str, Any]) -> None:
    """Write a shard. The ``summary`` holds the ``digest`` of what it was made from."""
    with replacing(path) as stage, stage.open("wb") as file:
        with ZipFile(file, "w") as archive:
            for number, values in enumerate(graphs):
                arrays = {k: v for k, v in values.items() if isinstance(v, np.ndarray)}
                text = {k: v for k, v in values.items() if k not in arrays}
                # A bare ZipInfo has a fixed date, so that equal graphs give equal files.
                archive.writestr(ZipInfo(f"{number}.safetensors"), safetensors.numpy.save(arrays))
                archive.writestr(ZipInfo(f"{number}.json"), json.dumps(text))
            archive.writestr(ZipInfo("summary.json"), json.dumps(summary))
        file.flush()
        os.fsync(file.fileno())


def read_values(path: Path, digest: str, number: int) -> dict[str, Any]:
    """One graph's lists and NumPy arrays. ``digest`` is the one that the manifest gives."""
    text, arrays = _read(path, digest, f"{number}.json", f"{number}.safetensors")
    return migrate_graph(json.loads(text) | safetensors.numpy.load(arrays))


def read_text(path: Path, digest: str, number: int) -> dict[str, Any]:
    """One graph's ids, authors and text, without loading its arrays."""
    return json.loads(_read(path, digest, f"{number}.json")[0])


def read_summary(path: Path) -> dict[str, Any]:
    return json.loads(_read(path, None, "summary.json")[0])


def is_intact(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.testzip() is None
    except _DAMAGE:
        return False


def _read(path: Path, digest: str | None, *names: str) -> list[bytes]:
    try:
        status = path.stat()
        archive = _archive(path, digest, (status.st_ino, status.st_size, status.st_mtime_ns))
        return [archive.read(name) for name in names]
    except _DAMAGE as error:
        raise DebateGraphError(
            f"{path}: this shard is missing or damaged ({error}); delete it, and build again with "
            "`overwrite=True`"
        ) from error


@lru_cache(KEPT_DIRECTORIES)
def _archive(path: Path, digest: str | None, version: tuple[int, ...]) -> ZipFile:
    """Kept for each ``version`` of the file: its directory takes longer to parse than a small graph."""
    archive = ZipFile(_ReopenedFile(path))
    if digest and digest != json.loads(archive.read("summary.json"))["digest"]:
        raise ValueError("it is of another build than its manifest")
    return archive


class _ReopenedFile(io.RawIOBase):
    """Open only during a read. Forked workers would share a handle's position, and Windows lock its file."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.position = path, path.stat().st_size, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        starts = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}
        self.position = starts[whence] + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        with self.path.open("rb") as file:
            file.seek(self.position)
            count = file.readinto(buffer)
        self.position += count
        return count
