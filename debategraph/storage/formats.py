"""The stored formats: the versioned JSON file that describes each."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from debategraph.errors import DebateGraphError
from debategraph.storage.migrations import (
    Content,
    head_3_to_4,
    manifest_1_to_2,
    manifest_2_to_3,
    miner_1_to_2,
    model_3_to_4,
    model_4_to_5,
)

BUNDLED = Path(__file__).parents[1] / "bundled"
HASHES = "sha256"  # the key under which a folder's JSON file lists the folder's files
T = TypeVar("T")


@dataclass(frozen=True)
class Format:
    """A kind of folder that debategraph stores, recognised by one JSON file in it.

    Attributes:
        others: the other files that such a folder may hold under a fixed name.
        keys: what the JSON file must hold, by type.
        migrations: for a version, the function that gives its JSON the shape of the next one.
    """

    name: str
    file: str
    version: int
    others: tuple[str, ...] = ()
    keys: Mapping[str, Any] = field(default_factory=dict)
    migrations: Mapping[int, Callable[[Content], Content]] = field(default_factory=dict)

    @property
    def files(self) -> tuple[str, ...]:
        return (self.file, *self.others)

    def write(self, folder: Path, content: dict[str, Any]) -> None:
        header = {"format": f"debategraph.{self.name}", "version": self.version}
        write_json(folder / self.file, header | content)

    def describes(self, folder: Path) -> bool:
        """True even if the file is damaged further on, so that the damage can be named."""
        mark = rf'"format"\s*:\s*"debategraph\.{self.name}"'.encode()
        return (path := folder / self.file).is_file() and bool(re.search(mark, path.read_bytes()))

    def read(self, folder: Path) -> dict[str, Any]:
        """The JSON file in today's shape. Its ``version`` stays the one that was stored."""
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
        try:
            for version in range(content["version"], self.version):
                if version in self.migrations:
                    content = self.migrations[version](content)
        except (KeyError, TypeError, AttributeError) as error:
            raise DebateGraphError(f"{path}: damaged ({error!r})") from error
        self._as(content, msgspec.defstruct(self.name, list(self.keys.items())), folder)
        content.pop(HASHES, None)
        return content

    def read_as(self, folder: Path, shape: type[T]) -> T:
        """The file as a dataclass."""
        return self._as(self.read(folder), shape, folder)

    def _as(self, content: dict[str, Any], shape: type[T], folder: Path) -> T:
        try:
            return msgspec.convert(content, shape)
        except msgspec.ValidationError as error:
            raise DebateGraphError(f"{folder / self.file}: damaged ({error})") from error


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
    keys=_COUNTS
    | {"parts": list[str], "files": list[dict], "notes": list[str], "annotated": int | bool}
    | {"largest_thread": int, "repaired": dict[str, int], "dropped": dict[str, int]},
)
TRAINED_ON = Format("trained-on", "trained_on.json", 2)
GRAPHS = Format(
    "graphs",
    "manifest.json",
    3,
    ("report.json", TRAINED_ON.file),
    migrations={1: manifest_1_to_2, 2: manifest_2_to_3},
)
AUTHORS = Format("authors", "authors.json", 1, ("authors.safetensors",))
MODEL = Format(
    "model",
    "config.json",
    5,
    ("model.safetensors", "objectives.safetensors", TRAINED_ON.file, *AUTHORS.files),
    migrations={3: model_3_to_4, 4: model_4_to_5},
)
HEAD = Format("head", "head.json", 4, ("head.safetensors",), migrations={3: head_3_to_4})
TEXT_MODEL = Format(
    "text-model", "config.json", 3, (*_BACKBONE, TRAINED_ON.file), {"columns": list[str]}
)
MINER = Format(
    "miner",
    "config.json",
    3,
    ("model.safetensors", *_BACKBONE, TRAINED_ON.file),
    migrations={1: miner_1_to_2},
)
SCORES = Format("scores", "config.json", 1)
REPORT = Format(
    "report", "report.json", 1, ("report.html", "threads.html", "methods.md", "embeddings.parquet")
)
TABLES = Format("tables", "tables.json", 1)
CLAIMS = Format("claims", "claims.json", 1)
POSITIONS = Format("positions", "positions.json", 1)
CONVOKIT = Format(
    "convokit",
    "debategraph.json",
    1,
    ("utterances.jsonl", "speakers.json", "conversations.json", "corpus.json", "index.json"),
)
STUDY = Format("study", "study.json", 1, ("README.md",))
FOLDERS = (
    CORPUS,
    GRAPHS,
    MODEL,
    TEXT_MODEL,
    MINER,
    REPORT,
    TABLES,
    CLAIMS,
    POSITIONS,
    CONVOKIT,
    STUDY,
)


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
