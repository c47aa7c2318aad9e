"""Graphs to tidy tables, in memory or in a folder."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from debategraph.analysis.codebook import CODEBOOK, codebook
from debategraph.analysis.graphml import write_author_network
from debategraph.analysis.methods import methods
from debategraph.analysis.tables import Tables
from debategraph.data.store import Graphs, open_graphs
from debategraph.errors import unknown
from debategraph.storage.formats import TABLES
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets

FORMATS = ("csv", "parquet")
NETWORK_FILE = "author_pairs.graphml"
CODEBOOK_FILE = "codebook.md"


def table(*graphs: Graphs, name: str, min_confidence: float | None = None) -> pa.Table:
    """Make one of the tables that :func:`tables` writes, in memory.

    Args:
        graphs: folders written by ``build``, or datasets.
        name: ``threads``, ``comments``, ``adus``, ``relations``, ``participants``, ``authors`` or
            ``author_pairs``.
        min_confidence: the least confidence of a relation that counts. By default it is the one
            from which six in ten are right.

    Returns:
        An Arrow table. Its ``to_pandas()`` makes it a data frame.

    Example:
        >>> comments = dg.table("graphs", name="comments")
        >>> len(comments), comments["id"][1].as_py()
        (66, 'd1c01')
    """
    if name not in CODEBOOK:
        raise unknown("table", name, CODEBOOK)
    with TemporaryDirectory(prefix="tables-") as scratch:
        made = Tables(open_graphs(*graphs), Path(scratch), [name], min_confidence)
        return made.batches(name).read_all()


def tables(
    *graphs: Graphs,
    output: str | Path,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> dict[str, int]:
    """Write seven tidy tables, a codebook that explains them, and the authors' network as GraphML.

    Args:
        graphs: folders written by ``build``, or datasets.
        output: the folder to write.
        format: ``csv`` or ``parquet``.
        overwrite: replace the tables that are there, unless they have been changed.
        min_confidence: the least confidence of a relation that counts. By default it is the one
            from which six in ten are right.

    Returns:
        The number of rows of each table, by the names that :func:`table` takes.

    Example:
        >>> dg.tables("graphs", output="my-tables")
        {'threads': 6, 'comments': 66, 'adus': ...}
    """
    store = open_graphs(*graphs)
    table_files = file_names(CODEBOOK, format)
    files = [*table_files.values(), NETWORK_FILE, CODEBOOK_FILE]
    with (
        staged_folder(output, TABLES, overwrite, files, graphs) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        made = Tables(store, Path(scratch), CODEBOOK, min_confidence)
        counts = {}
        for name, file in table_files.items():
            batches = made.batches(name)
            parts = chain([batches.schema.empty_table()], map(pa.table, batches))
            counts[name] = write_for_spreadsheets(parts, folder / file)
        authors, pairs = made.batches("authors"), made.batches("author_pairs")
        write_author_network(authors, pairs, folder / NETWORK_FILE)
        text = codebook(store.features.info, methods(store, made.totals, min_confidence))
        (folder / CODEBOOK_FILE).write_text(text, encoding="utf-8")
        TABLES.write(folder, {"files": files})
    return counts


def file_names(names: Iterable[str], format: str) -> dict[str, str]:
    """The file of each table, in the format that the user asked for."""
    suffix = format.lower().lstrip(".")
    if suffix not in FORMATS:
        raise unknown("format", format, FORMATS)
    return {name: f"{name}.{suffix}" for name in names}
