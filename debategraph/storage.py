"""Atomic outputs, and the versioned JSON file that describes each stored format."""

import errno
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from debategraph.errors import DebateGraphError

BUNDLED = Path(__file__).parent / "bundled"


@dataclass(frozen=True)
class Format:
    """A kind of folder that debategraph stores, recognised by one JSON file in it."""

    name: str
    file: str
    version: int

    def write(self, folder: Path, content: dict[str, Any]) -> None:
        header = {"format": f"debategraph.{self.name}", "version": self.version}
        write_json(folder / self.file, header | content)

    def describes(self, folder: Path) -> bool:
        try:
            with (folder / self.file).open("rb") as file:
                return f'"debategraph.{self.name}"'.encode() in file.read(200)
        except OSError:
            return False

    def read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.file
        if not folder.exists():
            raise DebateGraphError(f"{folder}: no such folder")
        if not self.describes(folder):
            raise DebateGraphError(
                f"{folder}: not a debategraph {self.name} folder (no {self.file} that says so)"
            )
        try:
            content: dict[str, Any] = json.loads(path.read_bytes())
        except ValueError as error:
            raise DebateGraphError(f"{path}: damaged ({error})") from error
        if content.get("version") not in range(1, self.version + 1):
            raise DebateGraphError(
                f"{path}: format version {content.get('version')}, but this release reads up to "
                f"{self.version}; upgrade debategraph"
            )
        return content


CORPUS = Format("corpus", "report.json", 1)
GRAPHS = Format("graphs", "manifest.json", 1)
MODEL = Format("model", "config.json", 1)
HEAD = Format("head", "head.json", 1)
TEXT_MODEL = Format("text-model", "config.json", 1)
MINER = Format("miner", "config.json", 1)
SCORES = Format("scores", "config.json", 1)
REPORT = Format("report", "report.json", 1)
_FOLDERS = (CORPUS, GRAPHS, MODEL, TEXT_MODEL, MINER, REPORT)
_SUBFOLDERS = ("comments", "shards", "graphs", "model", "threads", "backbone")


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def partial_path(target: Path) -> Path:
    """Where ``target`` is written until it is whole."""
    return target.resolve().with_name(target.resolve().name + ".partial")


def check_free(target: Path, overwrite: bool) -> None:
    """Refuse an output that would replace something, unless the user asked for that."""
    taken = any(target.iterdir()) if target.is_dir() else target.exists()
    if taken and not overwrite:
        raise DebateGraphError(f"{target}: already exists; choose another name or pass --overwrite")


@contextmanager
def staged_file(target: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path to write, which becomes ``target`` if the block succeeds."""
    target = Path(target)
    if target.is_dir():
        raise DebateGraphError(f"{target}: is a folder; the output here is a file")
    with _staging(target, overwrite, resumable=False) as stage:
        yield stage
        check_free(target, overwrite)
        stage.replace(target)


@contextmanager
def staged_folder(
    target: str | Path, overwrite: bool = False, resumable: bool = False
) -> Iterator[Path]:
    """Yield a folder to fill, which becomes ``target`` if the block succeeds.

    Overwriting replaces only the entries that were written, so the user's own files stay.
    A ``resumable`` stage outlives a failure, and is yielded again with what it held.
    """
    target = Path(target)
    if target.is_file():
        raise DebateGraphError(f"{target}: is a file; the output here is a folder")
    with _staging(target, overwrite, resumable) as stage:
        _check_ours(target)
        stage.mkdir(exist_ok=True)
        yield stage
        check_free(target, overwrite)
        if not target.exists():
            stage.replace(target)
            return
        for entry in sorted(stage.iterdir()):
            if (target / entry.name).is_dir():
                (target / entry.name).replace(stage / f"{entry.name}.replaced")
            entry.replace(target / entry.name)
        shutil.rmtree(stage)


def _check_ours(target: Path) -> None:
    """A subfolder is replaced whole, so it must be one that debategraph wrote."""
    taken = [name for name in _SUBFOLDERS if (target / name).is_dir()]
    if taken and not any(kind.describes(target) for kind in _FOLDERS):
        raise DebateGraphError(
            f"{target / taken[0]}: is not an earlier output, and could be lost; choose another folder"
        )


@contextmanager
def _staging(target: Path, overwrite: bool, resumable: bool) -> Iterator[Path]:
    check_free(target, overwrite)
    stage = partial_path(target)
    stage.parent.mkdir(parents=True, exist_ok=True)
    if not resumable:
        _remove(stage)
    try:
        yield stage
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DebateGraphError(
                f"{target}: no room to write it ({error.strerror}); free some space and run again"
            ) from error
        raise
    finally:
        if not resumable or not any(path.is_file() for path in stage.rglob("*")):
            _remove(stage)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
