"""Graphs to a sheet for a person to label, and that sheet to the model's error rates."""

from pathlib import Path

from debategraph.analysis.audit import Audit, draw, score
from debategraph.analysis.audit_sheets import read_filled, write_sheet
from debategraph.analysis.settings import AUDIT_SIZE
from debategraph.data.store import Graphs, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.storage.formats import write_json
from debategraph.storage.outputs import staged_file
from debategraph.storage.spreadsheets import SHEET_SUFFIXES


def draw_audit(
    *graphs: Graphs,
    output: str | Path,
    size: int = AUDIT_SIZE,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write a random sample of replies for a person to label, without the model's answers.

    Args:
        graphs: folders written by ``build``, or datasets.
        output: the sheet to write: ``.xlsx``, ``.csv`` or ``.tsv``.
        size: how many replies to draw.
        seed: of the draw. With the same seed, a larger sample begins with the smaller.
        overwrite: replace a sheet that is there, unless someone has worked on it.

    Returns:
        How many replies were drawn, which is fewer than ``size`` if there are no more.

    Example:
        >>> dg.draw_audit("graphs", output="to-label.csv", size=20)
        20
    """
    store = open_graphs(*graphs)
    with staged_file(output, overwrite, SHEET_SUFFIXES, graphs) as stage:
        if not stage.suffix:
            raise DebateGraphError(
                f"{output}: this output is written as {' or '.join(SHEET_SUFFIXES)}"
            )
        items, population = draw(store, size, seed)
        write_sheet(items, seed, population, stage)
    return len(items)


def audit(
    *graphs: Graphs,
    labels: str | Path,
    column: str | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Audit:
    """Score the graphs' stances against a person's labels, and correct each stance's share.

    Args:
        graphs: the folders or datasets that the sheet was drawn from.
        labels: a sheet from :func:`draw_audit` that has been filled in.
        column: its column of labels, if that is not ``label``.
        output: a JSON file to write the result to as well.
        overwrite: replace that file if it is there.

    Returns:
        The Arrow tables ``agreement`` and ``shares``, with 95% intervals; the counts ``labelled``
        and ``population``; and in words the ``warnings`` and the graphs' ``coverage``.

    Example:
        >>> with open("labelled.csv", "w") as sheet:
        ...     print("id,label", "d1c01,disagree", "d1c04,agree", sep="\\n", file=sheet)
        >>> result = dg.audit("graphs", labels="labelled.csv")
        >>> result.labelled, result.shares["method"].to_pylist()[:3]
        (2, ['model', 'sample', 'corrected'])
    """
    store = open_graphs(*graphs)
    if not output:
        return score(store, read_filled(Path(labels), column))
    with staged_file(output, overwrite, (".json",), [labels, *graphs]) as stage:
        result = score(store, read_filled(Path(labels), column))
        header = {"format": "debategraph.audit", "version": 1}
        rows = {"agreement": result.agreement.to_pylist(), "shares": result.shares.to_pylist()}
        write_json(stage, header | vars(result) | rows)
    return result
