"""Graphs, or any input, to another tool's format."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from debategraph.analysis import exports
from debategraph.errors import unknown
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.storage.formats import CONVOKIT, GRAPHS
from debategraph.storage.outputs import staged_file, staged_folder
from debategraph.threads import Thread

FORMATS = {
    "graphml": (exports.write_graphml, (".graphml", ".xml")),
    "aif": (exports.write_aif, (".json", ".aif")),
    "convokit": (exports.write_convokit, ()),
    "jsonl": (exports.write_jsonl, (".jsonl", ".ndjson", ".json")),
}
_BY_SUFFIX = {".graphml": "graphml", ".json": "aif", ".jsonl": "jsonl", "": "convokit"}


def export(
    *inputs: Any, output: str | Path, format: str | None = None, overwrite: bool = False
) -> str:
    """Write ``graphml``, ``aif``, ``convokit`` or ``jsonl``, by default as the suffix says. Returns which."""
    format = (format or _BY_SUFFIX.get(Path(output).suffix.lower(), Path(output).suffix)).lower()
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    write, suffixes = FORMATS[format]
    with ExitStack() as stack:
        if format == "convokit":
            stage = stack.enter_context(staged_folder(output, CONVOKIT, overwrite, inputs=inputs))
            CONVOKIT.write(stage, {})
        else:
            stage = stack.enter_context(staged_file(output, overwrite, suffixes, inputs))
        if all(isinstance(item, str | Path) and GRAPHS.describes(Path(item)) for item in inputs):
            write(lambda: _threads_of_graphs(inputs), stage)
        else:
            corpus = stack.enter_context(as_corpus(inputs, ReadSettings()))
            write(lambda: corpus_threads(corpus), stage)
    return format


def _threads_of_graphs(folders: Iterable[str | Path]) -> Iterable[Thread]:
    from debategraph.data.dataset import as_dataset  # only graphs need torch
    from debategraph.data.schema import graph_thread

    return map(graph_thread, as_dataset(*folders))
