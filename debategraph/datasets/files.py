"""A benchmark's files: their download, what they hold in one form, and the cache of its graphs."""

import hashlib
import logging
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import pooch

from debategraph import __version__
from debategraph.building.build import build
from debategraph.building.settings import BuildSettings
from debategraph.errors import DebateGraphError
from debategraph.labels.files import Label
from debategraph.mining.settings import (
    ACCURATE_FOLDER,
    DIRECTION_FOLDER,
    LARGE_MINERS,
    miner_folder,
)
from debategraph.progress import log, progress
from debategraph.storage.formats import GRAPHS
from debategraph.text.settings import BUNDLED_MINER, parse_backbone

Row = dict[str, Any]  # with the keys of a Pushshift dump, so that it is cleaned as any dump is


@dataclass
class Contents:
    """Each label names its thread, and ``splits`` has the split of each thread."""

    rows: list[Row] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)

    def add_post(
        self,
        thread: str,
        split: str,
        title: str,
        text: str = "",
        author: str | None = None,
        time: float | None = None,
    ) -> None:
        self.splits[thread] = split
        row = {"id": thread, "title": title, "selftext": text}
        self.rows.append(row | {"author": author, "created_utc": time})

    def add_reply(
        self,
        thread: str,
        name: str,
        parent: str,
        text: str,
        author: str | None = None,
        time: float | None = None,
    ) -> None:
        parent_id = f"t3_{parent}" if parent == thread else f"t1_{parent}"
        row = {"id": name, "link_id": f"t3_{thread}", "parent_id": parent_id, "body": text}
        self.rows.append(row | {"author": author, "created_utc": time})

    def add_label(self, thread: str, item: str, value: str, group: str | None = None) -> None:
        self.labels.append(Label(f"thread {thread}", item, value, thread, group))


def digest(name: str) -> int:
    """The SHA-256 of a name, as a number to split by."""
    return int(hashlib.sha256(name.encode()).hexdigest(), 16)


GITHUB = "https://raw.githubusercontent.com"
CHECKSUMS = Path(__file__).with_name("checksums")
RETRIES = 4  # for each file, after pauses of 1, 2, 3 and 4 seconds


def downloaded(name: str, address: str, folder: Path, mirror: str | Path | None) -> Path:
    """``folder``, once it holds every file of ``checksums/NAME.txt`` unchanged."""
    base = str(mirror or os.environ.get("DEBATEGRAPH_MIRROR") or GITHUB).rstrip("/")
    remote = "://" in base
    files = pooch.create(folder, f"{base}/{address}/", retry_if_failed=RETRIES if remote else 0)
    files.load_registry(CHECKSUMS / f"{name}.txt")
    pooch.get_logger().setLevel("WARNING")  # it would print a line for each file
    with progress("Downloading", len(files.registry)) as advance:
        for file in files.registry:
            url = files.get_url(file)
            try:
                files.fetch(file, downloader=None if remote else _copy)
            except OSError as error:  # those of requests too
                raise DebateGraphError(
                    f"{url}: cannot be downloaded; run again to go on from this file, or name "
                    f"another place with `mirror` ({error})"
                ) from error
            except ValueError as error:  # another checksum
                raise DebateGraphError(f"{url}: {error}") from error
            advance(1)
    return folder


def _copy(source: str, target: str, _: object) -> None:
    shutil.copyfile(source, target)


def cached_graphs(rows: Sequence[Row], settings: BuildSettings, stem: Path) -> Path:
    """The folder of the rows' graphs: ``stem`` and a hash of all that they depend on."""
    dump = msgspec.json.Encoder().encode_lines(rows)
    chosen = {k: v for k, v in msgspec.to_builtins(settings).items() if v is not None}
    recipe = msgspec.json.encode([__version__, chosen, _weights(settings)], order="sorted")
    folder = stem.with_name(f"{stem.name}-{hashlib.sha256(dump + recipe).hexdigest()[:12]}")
    if not GRAPHS.describes(folder):
        log.info(f"Building {folder}, once.")
        with TemporaryDirectory() as scratch:
            path = Path(scratch, f"{stem.name}.ndjson")
            path.write_bytes(dump)
            log.addFilter(_is_not_about_authors)
            try:
                build(path, output=folder, settings=settings)
            finally:
                log.removeFilter(_is_not_about_authors)
    return folder


def _is_not_about_authors(record: logging.LogRecord) -> bool:
    """A build would advise naming their column, but a benchmark without authors has none."""
    return "no authors" not in record.getMessage()


def _weights(settings: BuildSettings) -> list[str]:
    """The hashes of the models on this machine that a build may use: one name, but new weights."""
    backbone = parse_backbone(settings.backbone.name)[0]
    names = {BUNDLED_MINER, settings.miner, backbone, settings.score_miner, *settings.scores}
    folders = [miner_folder(name) for name in names if name]
    if settings.proposition:
        folders.append(DIRECTION_FOLDER)
    if settings.miner in LARGE_MINERS:
        folders.append(ACCURATE_FOLDER)
    files = [file for folder in folders for file in folder.rglob("*.safetensors")]
    files += [folder / "config.json" for folder in folders]
    return sorted(pooch.file_hash(str(file)) for file in files if file.is_file())
