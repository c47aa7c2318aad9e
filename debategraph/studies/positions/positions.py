"""Graphs to positions on a proposition."""

from pathlib import Path

from debategraph.data.store import Graphs, GraphStore, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.mining.settings import checked_proposition
from debategraph.storage.formats import POSITIONS
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets
from debategraph.studies.positions.page import positions_page
from debategraph.studies.positions.propositions import check_takes_a_side
from debategraph.studies.positions.remarks import Remark, find_remarks, read_remarks
from debategraph.studies.positions.tables import POSITION_TABLES, Positions, position_tables
from debategraph.studies.settings import MOST_READ
from debategraph.studies.tables.codebook import table_sections
from debategraph.studies.tables.tables import CODEBOOK_FILE, file_names

PAGE_FILE = "positions.html"


def positions(
    *inputs: Graphs,
    proposition: str | None = None,
    output: str | Path | None = None,
    format: str = "csv",
    limit: int | None = MOST_READ,
    overwrite: bool = False,
) -> Positions:
    """Find who is for a proposition, who is against it, and why.

    The passages on its subject are found by their vectors, and a large model reads those.

    Args:
        inputs: folders written by ``build``, or datasets, with ``meaning`` vectors as a default
            build gives them. The proposition may follow them, as on the command line.
        proposition: one plain statement, such as "Guns should be controlled more strictly", or a
            yes-or-no question.
        output: a folder to write the tables to as well, with a codebook and a page.
        format: of those tables, ``csv`` or ``parquet``.
        limit: the most comments that the large model reads; None for all near the subject.
        overwrite: replace the files that are there, unless they have been changed.

    Returns:
        The Arrow tables ``comments``, ``participants``, ``rounds``, ``authors`` and ``arguments``.

    Example:
        >>> result = dg.positions("graphs", proposition="Buses should be free.", limit=4)
        >>> result.participants.column_names[:3]
        ['thread_id', 'author', 'position']
    """
    if proposition is None:
        if len(inputs) < 2 or not isinstance(inputs[-1], str):
            raise DebateGraphError("give the graphs, and then the proposition")
        inputs, proposition = inputs[:-1], str(inputs[-1])
    proposition = checked_proposition(proposition)
    if limit is not None and limit < 1:
        raise DebateGraphError(f"the limit must be at least 1, not {limit}")
    store = open_graphs(*inputs)
    table_files = list(file_names(POSITION_TABLES, format).values())
    check_takes_a_side(proposition)
    if not output:
        return position_tables(_read(store, proposition, limit), proposition)
    files = [*table_files, CODEBOOK_FILE, PAGE_FILE]
    with staged_folder(output, POSITIONS, overwrite, files, inputs) as folder:
        threads = _read(store, proposition, limit)
        result = position_tables(threads, proposition)
        for table, file in zip(result, table_files, strict=True):
            write_for_spreadsheets([table], folder / file)
        codebook = "\n".join(["# Codebook\n", *table_sections(POSITION_TABLES)])
        (folder / CODEBOOK_FILE).write_text(codebook, encoding="utf-8")
        positions_page(result, threads, proposition).save(folder / PAGE_FILE)
        POSITIONS.write(folder, {"proposition": proposition, "limit": limit, "files": files})
    return result


def _read(store: GraphStore, proposition: str, limit: int | None) -> list[list[Remark]]:
    threads = find_remarks(store, proposition)
    read_remarks(threads, proposition, limit)
    return threads
