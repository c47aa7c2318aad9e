"""Graphs, or any input, to another tool's format or to a study that can be shared."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from debategraph.data.coverage import is_filtered
from debategraph.data.store import GraphStore, graph_thread, open_graphs
from debategraph.errors import DebateGraphError, unknown
from debategraph.ingestion.privacy.anonymising import is_anonymised
from debategraph.ingestion.readers.annotated import write_jsonl
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_threads
from debategraph.progress import log
from debategraph.storage.formats import CONVOKIT, GRAPHS, REPORT, STUDY
from debategraph.storage.outputs import check_holds_no_other_data, staged_file, staged_folder
from debategraph.storage.tables import TABLE_SUFFIXES
from debategraph.studies.export import formats
from debategraph.threads import Thread

FORMATS = {
    "graphml": (formats.write_graphml, (".graphml", ".xml")),
    "aif": (formats.write_aif, (".json", ".aif")),
    "convokit": (formats.write_convokit, ()),
    "jsonl": (write_jsonl, (".jsonl", ".ndjson", ".json")),
    "pairs": (formats.write_pairs, TABLE_SUFFIXES),
}
_BY_SUFFIX = {".graphml": "graphml", ".json": "aif", ".jsonl": "jsonl", "": "convokit"}
_BY_SUFFIX |= dict.fromkeys(TABLE_SUFFIXES, "pairs")


def export(
    *inputs: Any,
    output: str | Path,
    format: str | None = None,
    overwrite: bool = False,
    share: bool = False,
    text: bool = True,
    keep: Sequence[str] = (),
) -> str:
    """Write threads in another tool's format, as replies to label, or as a study to share.

    Args:
        inputs: folders written by ``build`` or ``run``, or anything that :func:`read_threads` takes.
        output: the file to write; for ConvoKit and a study, the folder.
        format: ``graphml``, ``aif``, ``convokit``, ``jsonl``, ``pairs`` of a reply and its parent,
            or ``study``, which is graphs and tables to share. By default the suffix of ``output``
            decides: ``.graphml``, ``.json`` for AIF, ``.jsonl``, and that of a table for pairs.
            With none it is ConvoKit, or a study if it is shared.
        overwrite: replace an earlier output.
        share: replace names and ids by random ones, also in the text, and remove its addresses.
        text: with False, share without the text and its vectors, and with times cut to the day.
        keep: the kept columns to share. The others are left out.

    Returns:
        The name of the format that was written.

    Example:
        >>> dg.export("graphs", output="debates.graphml")
        'graphml'
        >>> dg.export("graphs", output="shared", text=False)
        'study'
    """
    suffix = Path(output).suffix.lower()
    share = share or not text
    by_suffix = "study" if share and not suffix else _BY_SUFFIX.get(suffix, suffix)
    format = (format or by_suffix).lower()
    if format not in (*FORMATS, "study"):
        raise unknown("format", format, [*FORMATS, "study"])
    share = share or format == "study"
    if keep and not share:
        raise DebateGraphError("`keep` names the columns to share, and needs `share=True`")
    if share and format == "pairs":
        raise DebateGraphError("pairs need their own ids to come back, so they cannot be shared")
    graphs = _stored_graphs(inputs)
    if format == "study" and not graphs:
        raise DebateGraphError(f"{output}: a study is made from graphs, so `build` the input first")

    with ExitStack() as stack:
        if format in ("convokit", "study"):
            kind = STUDY if format == "study" else CONVOKIT
            stage = stack.enter_context(staged_folder(output, kind, overwrite, inputs=inputs))
            if share:
                check_holds_no_other_data(Path(output), kind)
            kind.write(stage, {})
        else:
            stage = stack.enter_context(staged_file(output, overwrite, FORMATS[format][1], inputs))
        if not graphs:
            corpus = stack.enter_context(as_corpus(inputs, ReadSettings(keep=tuple(keep))))

        def threads() -> Iterator[Thread]:
            return map(graph_thread, graphs) if graphs else corpus_threads(corpus)

        if not share:
            FORMATS[format][0](threads, stage)
            return format
        from debategraph.studies.export.share import Disguise, write_study  # imports torch

        disguise = Disguise(threads(), text, keep, graphs.features.info if graphs else ())
        if left_out := ", ".join(disguise.left_out):
            log.warning(f"note: left out the kept columns {left_out}; see `keep`")
        reports = graphs.reports if graphs and text else []
        if any(is_filtered(report) and not is_anonymised(report) for report in reports):
            log.warning(
                "note: the graphs do not know the authors of the threads that were filtered out, so "
                "a bare mention of one may stay; build with `anonymise` to replace those too"
            )
        if graphs and format == "study":
            write_study(graphs, disguise, stage)
        else:
            FORMATS[format][0](lambda: map(disguise, threads()), stage)
    return format


def _stored_graphs(inputs: Sequence[Any]) -> GraphStore | None:
    """The graphs, if every input is a dataset, or a folder of graphs or of a run."""
    if inputs and all(isinstance(item, GraphStore) for item in inputs):
        return open_graphs(*inputs)
    if not all(isinstance(item, str | Path) for item in inputs):
        return None
    folders = [
        path / "graphs" if REPORT.describes(path) and not GRAPHS.describes(path) else path
        for path in map(Path, inputs)
    ]
    return open_graphs(*folders) if all(map(GRAPHS.describes, folders)) else None
