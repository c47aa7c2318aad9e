"""Every output is written here: whole or not at all, by one run at a time, over nothing of the user's.

The JSON file that describes an output lists every file of that output with its SHA-256.
"""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from debategraph.errors import DebateGraphError
from debategraph.storage.formats import (
    CORPUS,
    FOLDERS,
    GRAPHS,
    HASHES,
    HEAD,
    MINER,
    MODEL,
    REPORT,
    TEXT_MODEL,
    Format,
    write_json,
)
from debategraph.storage.spreadsheets import check_holds_no_work, check_loses_no_column


def record_files(folder: Path, kind: Format) -> None:
    """List all the files of a finished output in its description."""
    description = folder / kind.file
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    hashes = {path.relative_to(folder).as_posix(): _hash(path, description) for path in paths}
    write_json(description, json.loads(description.read_bytes()) | {HASHES: hashes})


def record_again(folder: Path, kind: Format, name: str) -> None:
    """Note the new hash of one listed file. Files that the user has put there stay unlisted."""
    description = folder / kind.file
    content = json.loads(description.read_bytes())
    content[HASHES][name] = _hash(folder / name, description)
    write_json(new := description.with_suffix(".debategraph.new"), content)
    new.replace(description)


def listed_files(folder: Path, kind: Format) -> dict[Path, str | None]:
    """The files of the output of this ``kind`` that are still in ``folder``, with their hashes.

    The hash is None for an output that was stored without any.
    """
    try:
        content = json.loads((folder / kind.file).read_bytes())
        if content["format"] != f"debategraph.{kind.name}":
            return {}
        hashes = dict(content.get(HASHES) or dict.fromkeys(_unlisted_files(folder, kind, content)))
    except (OSError, ValueError, TypeError, KeyError):
        return {}  # absent, or not as we wrote it, so it vouches for nothing
    inside = folder.resolve()  # a description from elsewhere must not lead us out of its folder
    return {
        path: digest
        for name, digest in hashes.items()
        if (path := folder / name).is_file() and path.parent.resolve().is_relative_to(inside)
    }


def changed_files(folder: Path, kind: Format) -> list[Path]:
    """Those of :func:`listed_files` that no longer have their hash."""
    listed = listed_files(folder, kind).items()
    return [path for path, digest in listed if digest and digest != _hash(path, folder / kind.file)]


def _hash(path: Path, description: Path) -> str:
    if path == description:  # it cannot hold its own hash, so that is taken without the list
        content = json.loads(path.read_bytes())
        content.pop(HASHES, None)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unlisted_files(folder: Path, kind: Format, content: dict[str, Any]) -> list[str]:
    """The files of an output of release 0.1, without those that its user may have edited."""
    if kind is CORPUS:
        return [kind.file, *content["parts"]]
    if kind is GRAPHS:
        return [*kind.files, *(shard["file"] for shard in content["shards"])]
    if kind in (MODEL, TEXT_MODEL, MINER):
        names = [*kind.files, *HEAD.files, "README.md", "metrics.jsonl"]
    elif kind is REPORT and not GRAPHS.describes(folder):  # graphs have a report too
        names = [*kind.files, *(f"threads/{n + 1}.html" for n in range(content["threads"]))]
        parts = listed_files(folder / "graphs", GRAPHS) | listed_files(folder / "model", MODEL)
        names += [path.relative_to(folder).as_posix() for path in parts]
    else:
        return []
    return [name for name in names if not name.endswith(".md") or _is_unedited(folder / name)]


def _is_unedited(path: Path) -> bool:
    """Release 0.1 ended a text with its checksum; its earliest cards end with a setting."""
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    body, _, checksum = text.rpartition("<!-- unedited: ")
    if not body:
        return "\nTrained with debategraph on " in text and text.endswith("`\n")
    return checksum == f"{hashlib.sha256(body.encode()).hexdigest()[:12]} -->\n"


_PARTIAL = ".debategraph.partial"
_NOTES = (".md", ".txt", ".pdf", ".cff", "")  # such as a licence or a paper


def partial_path(target: Path) -> Path:
    """Where ``target`` is written until it is whole.

    That is inside a folder that exists, since nothing can be renamed onto a mount point.
    """
    target = target.resolve()
    return (target / _PARTIAL if target.is_dir() else _beside(target)) / "new"


def _beside(target: Path) -> Path:
    return target.with_name(target.name + _PARTIAL)


@contextmanager
def staged_file(
    target: str | Path,
    overwrite: bool = False,
    suffixes: Sequence[str] = (),
    inputs: Iterable[object] = (),
) -> Iterator[Path]:
    """Yield a path to write, which becomes ``target`` if the block succeeds.

    If ``target`` has a suffix, it must be one of ``suffixes``. It may be none of the ``inputs``,
    nor a table that a person has worked on.
    """
    target = Path(target)
    if suffixes and target.suffix.lower() not in (*suffixes, ""):
        raise DebateGraphError(f"{target}: this output is written as {' or '.join(suffixes)}")
    if target.exists() and not target.is_file():
        raise DebateGraphError(f"{target}: is a folder or a device; the output here is a file")
    _spare_inputs({target} if target.exists() else set(), inputs)
    with _staging(target, overwrite, resumable=False) as stage:
        stage = stage.with_suffix(target.suffix)  # writers go by it
        _check_replaceable(target, stage.with_name("link"))
        check_holds_no_work(target)
        yield stage
        _check_free(target, overwrite)
        check_holds_no_work(target)  # it may have been saved in the meantime
        check_loses_no_column(target, stage)
        stage.replace(target.resolve())


@contextmanager
def staged_folder(
    target: str | Path,
    kind: Format,
    overwrite: bool = False,
    writes: Iterable[str] = (),
    inputs: Iterable[object] = (),
    resumable: bool = False,
) -> Iterator[Path]:
    """Yield a folder to fill, which becomes ``target`` if the block succeeds.

    The block must write the description of its ``kind``, which then gets the list of the files.
    Overwriting replaces an earlier output of that kind, if it is unchanged, and no other file.
    ``writes`` names files beside the kind's own, so that a clash is refused before the work.
    A ``resumable`` stage outlives a failure, and is yielded again with what it held.
    """
    target = Path(target)
    if target.exists() and not target.is_dir():
        raise DebateGraphError(f"{target}: is a file; the output here is a folder")
    with _staging(target, overwrite, resumable) as stage:
        planned = {target / name for name in (*kind.files, *writes)}
        _spare_inputs(_replaced(target, kind, planned), inputs)
        stage.mkdir(exist_ok=True)
        yield stage
        record_files(stage, kind)
        _check_free(target, overwrite)
        if not target.exists():
            stage.replace(target.resolve())
            return
        new = {target / p.relative_to(stage): p for p in stage.rglob("*") if p.is_file()}
        stale = _replaced(target, kind, set(new)) - new.keys()
        # What describes a folder comes after what it holds.
        for path in sorted(new, key=lambda path: (path.suffix == ".json", -len(path.parts))):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(new[path], path)
        for path in stale:
            path.unlink()
            with suppress(OSError):  # it ends at the first folder that holds something
                os.removedirs(path.parent)
        shutil.rmtree(stage)


def check_holds_no_other_data(target: Path, kind: Format) -> None:
    """A folder that is to be shared may hold notes beside an earlier output, but no other data."""
    earlier = listed_files(target, kind)
    for path in sorted(target.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(target).parts)
        if path.is_file() and not (is_hidden or path in earlier or path.suffix.lower() in _NOTES):
            raise DebateGraphError(
                f"{path}: would be shared as it is, with any names in it; move it or choose "
                "another output"
            )


def resume(folder: Path) -> None:
    """Turn a finished output inside a stage back into the stage that it came from."""
    _beside(folder).mkdir(exist_ok=True)
    folder.rename(_beside(folder) / "new")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """The same for one file inside a stage, where everything is ours and the lock is held."""
    path.parent.mkdir(exist_ok=True)
    new = path.with_name(f"{path.name}.new")
    yield new
    new.replace(path)


def _replaced(target: Path, kind: Format, planned: set[Path]) -> set[Path]:
    """The files of the earlier output. Refuses if one has changed, or another file is in the way."""
    if changed := changed_files(target, kind):
        raise DebateGraphError(
            f"{changed[0]}: is not as debategraph wrote it, and would be lost; move or delete it, "
            "or choose another output"
        )
    earlier = set(listed_files(target, kind))
    if foreign := sorted(path for path in planned - earlier if os.path.lexists(path)):
        raise DebateGraphError(
            f"{foreign[0]}: is not as debategraph wrote it in an output of this kind, and would be "
            "lost; move it or choose another output"
        )
    for other in FOLDERS:
        if other.file not in kind.files and other.describes(target):
            raise DebateGraphError(
                f"{target}: holds another kind of output ({other.name}), whose files would stay "
                "beside the new ones; delete it or choose another output"
            )
    return earlier


def _spare_inputs(replaced: set[Path], inputs: Iterable[object]) -> None:
    """Refuse to replace an input. Of one of our own folders, only the files that it lists count."""
    if not replaced:
        return
    for source in (Path(item) for item in inputs if isinstance(item, str | Path)):
        if not source.exists():
            continue
        listed = {path.resolve() for kind in FOLDERS for path in listed_files(source, kind)}
        for path in sorted(replaced):
            real = path.resolve()
            is_read = real in listed if listed else real.is_relative_to(source.resolve())
            if is_read or path.samefile(source):
                raise DebateGraphError(
                    f"{path}: is an input, and would be lost; choose another output"
                )


def _check_free(target: Path, overwrite: bool) -> None:
    taken = (
        any(p.name != _PARTIAL for p in target.iterdir()) if target.is_dir() else target.exists()
    )
    if taken and not overwrite:
        raise DebateGraphError(
            f"{target}: already exists; choose another name or pass `overwrite=True`"
        )


def _check_replaceable(target: Path, probe: Path) -> None:
    """A file that is mounted by itself can be neither renamed over nor linked to."""
    try:
        probe.hardlink_to(target.resolve())
    except OSError as error:
        if error.errno == errno.EXDEV:
            raise DebateGraphError(
                f"{target}: is a mount point; mount its folder instead"
            ) from error


@contextmanager
def _staging(target: Path, overwrite: bool, resumable: bool) -> Iterator[Path]:
    _check_free(target, overwrite)
    stage = partial_path(target)
    lock = FileLock(stage.with_name("lock"), blocking=False)
    try:
        stage.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise DebateGraphError(f"{target}: another run is writing it now") from error
    except OSError as error:
        raise DebateGraphError(f"{target}: cannot be written ({error.strerror})") from error
    try:
        if not resumable and stage.is_dir():
            shutil.rmtree(stage)
        yield stage
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DebateGraphError(
                f"{target}: no room to write it ({error.strerror}); free some space and run again"
            ) from error
        raise
    finally:
        spent = not (resumable and any(path.is_file() for path in stage.rglob("*")))
        if spent:  # first, so that no waiting run's work goes with it
            shutil.rmtree(stage.parent, ignore_errors=True)
        lock.release()
        if spent:  # Windows keeps the folder for as long as its lock is open
            with suppress(OSError):
                stage.parent.rmdir()
