"""Which files of a folder debategraph wrote, and whether they are still as it wrote them.

The JSON file that describes an output lists every file of that output with its SHA-256.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from debategraph.storage.formats import (
    CORPUS,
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
