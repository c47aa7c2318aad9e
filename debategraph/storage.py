"""The stored formats: the versioned JSON file that describes each, and the files that are its own."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from debategraph.errors import DebateGraphError

BUNDLED = Path(__file__).parent / "bundled"
T = TypeVar("T")


@dataclass(frozen=True)
class Format:
    """A kind of folder that debategraph stores, recognised by one JSON file in it.

    Attributes:
        others: globs for the rest of what such a folder is made of.
        keys: what the JSON file must hold, by type.
    """

    name: str
    file: str
    version: int
    others: tuple[str, ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file, *self.others)

    def write(self, folder: Path, content: dict[str, Any]) -> None:
        header = {"format": f"debategraph.{self.name}", "version": self.version}
        write_json(folder / self.file, header | content)

    def describes(self, folder: Path) -> bool:
        """True even if the file is damaged further on, so that it can be named and replaced."""
        mark = rf'"format"\s*:\s*"debategraph\.{self.name}"'.encode()
        return (path := folder / self.file).is_file() and bool(re.search(mark, path.read_bytes()))

    def read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.file
        if not folder.exists():
            raise DebateGraphError(f"{folder}: no such folder")
        if not self.describes(folder):
            raise DebateGraphError(
                f"{folder}: not a debategraph {self.name} folder (no {self.file} that says so)"
            )
        try:
            content = msgspec.convert(json.loads(path.read_bytes()), dict[str, Any])
        except ValueError as error:
            raise DebateGraphError(f"{path}: damaged ({error})") from error
        if content.get("version") not in range(1, self.version + 1):
            raise DebateGraphError(
                f"{path}: format version {content.get('version')}, but this release reads up to "
                f"{self.version}; upgrade debategraph"
            )
        self._as(content, msgspec.defstruct(self.name, list(self.keys.items())), folder)
        return content

    def read_as(self, folder: Path, shape: type[T]) -> T:
        """The file as a dataclass."""
        return self._as(self.read(folder), shape, folder)

    def _as(self, content: dict[str, Any], shape: type[T], folder: Path) -> T:
        try:
            return msgspec.convert(content, shape)
        except msgspec.ValidationError as error:
            raise DebateGraphError(f"{folder / self.file}: damaged ({error})") from error


_NUMBER = "[0-9]" * 5
_COUNTS = dict.fromkeys(("rows", "threads", "comments", "posts", "threads_with_comments"), int)
_BACKBONE = tuple(
    f"backbone/{name}"
    for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
)
CARD = ("README.md", "metrics.jsonl")
CORPUS = Format(
    "corpus",
    "report.json",
    1,
    (f"comments/part-{_NUMBER}.parquet",),
    _COUNTS
    | {"parts": list[str], "files": list[dict], "notes": list[str], "annotated": int | bool}
    | {"largest_thread": int, "repaired": dict[str, int], "dropped": dict[str, int]},
)
GRAPHS = Format("graphs", "manifest.json", 2, ("report.json", f"shards/{_NUMBER}.zip"))
MODEL = Format("model", "config.json", 3, ("model.safetensors", "objectives.safetensors"))
HEAD = Format("head", "head.json", 2, ("head.safetensors",))
TEXT_MODEL = Format("text-model", "config.json", 1, _BACKBONE, {"columns": list[str]})
MINER = Format("miner", "config.json", 2, ("model.safetensors", *_BACKBONE))
SCORES = Format("scores", "config.json", 1)
REPORT = Format(
    "report",
    "report.json",
    1,
    (
        *("report.html", "threads.html", "methods.md", "embeddings.parquet"),
        *("threads/[0-9].html", "threads/[0-9]*[0-9].html"),
    ),
)
# These two list their files, whose names depend on the format that was asked for.
TABLES = Format("tables", "tables.json", 1, ("*.csv", "*.parquet", "*.graphml", "codebook.md"))
CLAIMS = Format("claims", "claims.json", 1, ("*.csv", "*.parquet"))
CONVOKIT = Format(
    "convokit",
    "debategraph.json",
    1,
    ("utterances.jsonl", "speakers.json", "conversations.json", "corpus.json", "index.json"),
)
RUN_PARTS = {"graphs": GRAPHS.files, "model": (*MODEL.files, *CARD)}
_SEALED = ("threads.html", "methods.md", "codebook.md")
_SEAL = re.compile(r"<!-- unedited: (\w+) -->\n")


def own_files(folder: Path) -> dict[Path, set[Path]]:
    """What debategraph wrote in a folder, by the file that describes it."""
    for kind in (MODEL, TEXT_MODEL, MINER):
        if kind.describes(folder):
            head = HEAD.files if HEAD.describes(folder) else ()
            model = {folder / kind.file: matching(folder, (*kind.files, *head)) | _card(folder)}
            break
    else:
        model = {}
    found = {
        folder / kind.file: matching(folder, kind.files)
        for kind in (CORPUS, GRAPHS, CONVOKIT)
        if kind.describes(folder)
    }
    if REPORT.describes(folder) and not found:  # graphs have a report too, but are no run
        inner = [own for name in RUN_PARTS for own in own_files(folder / name).values()]
        found[folder / REPORT.file] = matching(folder, REPORT.files).union(*inner)
    for kind in (TABLES, CLAIMS):
        if kind.describes(folder):
            listing = _text(folder / kind.file)
            listed = {path for path in matching(folder, kind.others) if f'"{path.name}"' in listing}
            found[folder / kind.file] = {folder / kind.file, *listed}
    edited = {path for path in matching(folder, _SEALED) if not _unedited(_text(path))}
    return {file: own - edited for file, own in found.items()} | model


def matching(folder: Path, globs: tuple[str, ...]) -> set[Path]:
    return {path for pattern in globs for path in folder.glob(pattern)}


def sealed(text: str) -> str:
    """A text with a checksum, by which it is known once its user has written in it."""
    return f"{text}<!-- unedited: {hashlib.sha256(text.encode()).hexdigest()[:12]} -->\n"


def _card(folder: Path) -> set[Path]:
    """Users keep files of these names too."""
    found = set()
    for path in matching(folder, CARD):
        if _SEAL.search(text := _text(path)):
            ours = _unedited(text)
        else:  # the log, or the card of format 1
            ours = bool(
                re.match(r'\{"epoch": 0, "train"|# .*\n\nTrained with debategraph on ', text)
            )
        found |= {path} if ours else set()
    return found


def _unedited(text: str) -> bool:
    return text == sealed(_SEAL.sub("", text))


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
