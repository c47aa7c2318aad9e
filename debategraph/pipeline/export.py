"""Graphs, or any input, to another tool's format."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from debategraph.analysis import exports
from debategraph.data.arrays import graph_thread
from debategraph.data.store import open_graphs
from debategraph.errors import unknown
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.storage.formats import CONVOKIT, GRAPHS
from debategraph.storage.outputs import staged_file, staged_folder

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
    """Write threads with their annotations in another tool's format.

    Args:
        inputs: folders written by ``build``, or anything that :func:`read_threads` takes.
        output: the file to write; for ConvoKit, the folder.
        format: ``graphml``, ``aif``, ``convokit`` or ``jsonl``. By default the suffix of ``output``
            decides: ``.graphml``, ``.json`` for AIF, ``.jsonl``, or none for ConvoKit.
        overwrite: replace an earlier output.

    Returns:
        The name of the format that was written.

    Example:
        >>> dg.export("graphs", output="debates.graphml")
        'graphml'
    """
    suffix = Path(output).suffix.lower()
    format = (format or _BY_SUFFIX.get(suffix, suffix)).lower()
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
            write(lambda: map(graph_thread, open_graphs(*inputs)), stage)
        else:
            corpus = stack.enter_context(as_corpus(inputs, ReadSettings()))
            write(lambda: corpus_threads(corpus), stage)
    return format
