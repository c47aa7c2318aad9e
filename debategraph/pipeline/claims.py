"""Graphs to groups of the same claim."""

from pathlib import Path

from debategraph.analysis.claims import ClaimGroups, group_claims
from debategraph.analysis.settings import ClaimSettings
from debategraph.data.store import Graphs, open_graphs
from debategraph.pipeline.tables import file_names
from debategraph.storage.formats import CLAIMS
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets


def claims(
    *graphs: Graphs,
    settings: ClaimSettings | None = None,
    output: str | Path | None = None,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> ClaimGroups:
    """Group the same claim across threads, and keep it apart from its denial.

    Args:
        graphs: folders written by ``build``, or datasets. They must hold ``meaning`` vectors, as
            a default build does.
        settings: when two claims count as the same one.
        output: a folder to write the three tables to as well.
        format: of those files, ``csv`` or ``parquet``.
        overwrite: replace the tables that are there, unless they have been changed.
        min_confidence: the least confidence of the attacks and supports that count. By default it
            is the one from which six in ten are right.

    Returns:
        The Arrow tables ``groups``, ``members`` and ``answers``, which join on ``group``.

    Example:
        >>> groups, members, answers = dg.claims("graphs")
        >>> groups.column_names
        ['group', 'text', 'claims', 'threads', 'authors', 'attacks', 'supports']
    """
    store = open_graphs(*graphs)
    settings = settings or ClaimSettings()
    files = list(file_names(ClaimGroups._fields, format).values())
    if not output:
        return group_claims(store, settings, min_confidence)
    with staged_folder(output, CLAIMS, overwrite, files, graphs) as folder:
        result = group_claims(store, settings, min_confidence)
        for table, file in zip(result, files, strict=True):
            write_for_spreadsheets([table], folder / file)
        CLAIMS.write(folder, {"files": files})
    return result
