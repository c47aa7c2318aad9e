"""Graphs to a sheet for a person to label, and that sheet to corrected shares and comparisons."""

import json
import re
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa

from debategraph.data.coverage import is_subset
from debategraph.data.store import Graphs, GraphStore, open_graphs
from debategraph.errors import DebateGraphError, unknown
from debategraph.progress import log
from debategraph.storage.formats import REPORT
from debategraph.storage.outputs import changed_files, listed_files, record_again, staged_file
from debategraph.storage.spreadsheets import SHEET_SUFFIXES
from debategraph.studies.analysis import each_thread
from debategraph.studies.audit import wording
from debategraph.studies.audit.population import Population
from debategraph.studies.audit.scoring import Audit, score
from debategraph.studies.audit.sheets import (
    Draw,
    EarlierSheet,
    read_earlier,
    read_filled,
    write_sheet,
)
from debategraph.studies.methods import WORKS_HEADING, methods
from debategraph.studies.pages import Page
from debategraph.studies.settings import AUDIT_SIZE
from debategraph.threads import STANCES
from debategraph.wording import many

FEW_LABELS_A_GROUP = 30
_PLACE_IN_REPORT = re.compile("<!-- audit -->.*?<!-- /audit -->", re.DOTALL)
_CITED = (
    "- Angelopoulos, A. N., Bates, S., Fannjiang, C., Jordan, M. I. and Zrnic, T. (2023). "
    "Prediction-Powered Inference. arXiv:2301.09633.\n"
)
_BY_ITSELF = '`output="audit.html"` and `output="methods.md"` write the figures by themselves'


def draw_audit(
    *graphs: Graphs,
    output: str | Path,
    size: int = AUDIT_SIZE,
    seed: int | None = None,
    overwrite: bool = False,
    by: str | None = None,
    top_up: str | Path | None = None,
) -> int:
    """Write a random sample of replies for a person to label, without the model's answers.

    Args:
        graphs: folders written by ``build``, or datasets.
        output: the sheet to write: ``.xlsx``, ``.csv`` or ``.tsv``.
        size: how many replies to draw.
        seed: of the draw; by default 0. With the same seed, a larger sample begins with the smaller.
        overwrite: replace a sheet that is there, unless someone has worked on it.
        by: draw equally from groups that are to be compared: ``subreddit``, ``month``, ``year``,
            ``depth``, ``score`` or a kept column. Edges may follow, as in ``month:2020-03``.
        top_up: an earlier sheet, which is left as it is. The new one begins with its rows and
            labels, and goes on with its seed and groups. If the corpus has grown, more than ``size``
            replies may be drawn, so that the new part is covered as well as the old.

    Returns:
        How many replies were drawn, which is fewer than ``size`` if there are no more.

    Example:
        >>> dg.draw_audit("graphs", output="to-label.csv", size=20, by="depth")
        20
        >>> dg.draw_audit("graphs", output="more.csv", size=5, top_up="to-label.csv")
        5
    """
    if size < 1:
        raise DebateGraphError(f"the size of a sample must be at least 1, not {size}")
    store = open_graphs(*graphs)
    with staged_file(output, overwrite, SHEET_SUFFIXES, [*graphs, top_up]) as stage:
        if not stage.suffix:
            raise DebateGraphError(
                f"{output}: this output is written as {' or '.join(SHEET_SUFFIXES)}"
            )
        if top_up:
            earlier = read_earlier(Path(top_up))
            seed, by = _continued(earlier.draw, seed, by, top_up)
        else:
            # A first draw tops up an empty sheet.
            seed = seed or 0
            earlier = EarlierSheet([], [], untouched=0, draw=Draw(seed, 0, 0), next_row=1)
        population = Population(store, seed, [by])
        names, strata = population.groups(by)
        drawn = population.mask(earlier.rows)
        if earlier.rows and not drawn.any():
            raise DebateGraphError(f"{top_up}: none of its replies can be audited in these graphs")
        items, overdue = population.draw(size + earlier.untouched, strata, drawn)
        write_sheet(items, Draw(seed, earlier.next_row, len(population), by), stage, earlier.cells)
    notes = population.notes()
    deleted = max(earlier.next_row - 1 - len(earlier.rows), 0)
    if overdue > deleted:  # a row that was deleted from the sheet is overdue too
        notes.append(
            "The corpus has grown: all the earlier labels count again once you have labelled "
            f"{many(overdue, 'more reply', 'more replies')}, which the sheet puts first"
        )
    size_of_sheet = len(earlier.rows) + len(items)
    if by and size_of_sheet < min(FEW_LABELS_A_GROUP * len(names), len(population)):
        fewer = ", or cut fewer groups, as in month:2020-03" if len(names) > 2 else ""
        notes.append(
            f"With {many(len(names), 'group')}, each gets under {FEW_LABELS_A_GROUP} labels, so only "
            f"a very large difference can show; draw more{fewer}"
        )
    for note in notes:
        log.warning(f"{note}.")
    return max(len(items) - earlier.untouched, 0)


def _continued(
    earlier: Draw, seed: int | None, by: str | None, sheet: object
) -> tuple[int, str | None]:
    """The seed and the groups of a top-up. A plain draw may go on by groups."""
    if seed not in (None, earlier.seed):
        raise DebateGraphError(f"{sheet}: was drawn with the seed {earlier.seed}; leave out `seed`")
    if earlier.by and by not in (None, earlier.by):
        raise DebateGraphError(
            f"{sheet}: was drawn by {earlier.by}, and is topped up so too; it can still be scored "
            f"by {by}"
        )
    return earlier.seed, earlier.by or by


def audit(
    *graphs: Graphs,
    labels: str | Path,
    column: str | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
    by: str | None = None,
    stance: str = "disagree",
    width: float | None = None,
    report: bool = False,
) -> Audit:
    """Score the graphs' stances against a person's labels, correct their shares, and compare groups.

    Args:
        graphs: the folders or datasets that the sheet was drawn from.
        labels: a sheet from :func:`draw_audit` that has been filled in.
        column: its column of labels, if that is not ``label``.
        output: a file to write as well: the result as ``.json``, a page as ``.html``, or the methods
            paragraph with the corrected figures as ``.md``.
        overwrite: replace that file if it is there.
        by: the groups to compare, as for :func:`draw_audit`; by default those of the draw.
        stance: the one whose shares are compared.
        width: a wanted width of the intervals, such as 0.1 for ±5 points, to plan more labels for.
        report: put the figures into ``report.html`` and ``methods.md`` of the run that holds the graphs.

    Returns:
        The Arrow tables ``agreement`` and ``shares``, with 95% intervals; the counts ``labelled``,
        ``population`` and ``more_labels``; and in words the ``warnings`` and the graphs' ``coverage``.
        With groups, its ``comparison`` has the tables ``groups`` and ``differences``.

    Example:
        >>> with open("labelled.csv", "w") as sheet:
        ...     print("id,label", "d1c01,disagree", "d1c04,agree", sep="\\n", file=sheet)
        >>> result = dg.audit("graphs", labels="labelled.csv")
        >>> result.labelled, result.shares["method"].to_pylist()[:3]
        (2, ['model', 'sample', 'corrected'])
    """
    stance = stance.lower()
    if stance not in STANCES:
        raise unknown("stance", stance, STANCES)
    if width is not None and not 0 < width < 1:
        raise DebateGraphError(
            f"a width is between 0 and 1, as in 0.1 for ±5 points, not {width:g}"
        )
    store = open_graphs(*graphs)
    run = _run_of(store) if report else None
    suffixes, inputs = (".json", ".html", ".md"), [labels, *graphs]
    with staged_file(output, overwrite, suffixes, inputs) if output else nullcontext() as stage:
        result = score(store, read_filled(Path(labels), column), by, stance, width)
        if stage:
            stage.write_text(_as_text(result, store, stage.suffix.lower()), encoding="utf-8")
    if run:
        for name, updated in _IN_RUN.items():
            with staged_file(run / name, overwrite=True) as stage:
                text = updated((run / name).read_text(encoding="utf-8"), result)
                stage.write_text(text, encoding="utf-8")
            record_again(run, REPORT, name)
    return result


def _as_text(result: Audit, graphs: GraphStore, suffix: str) -> str:
    if suffix == ".html":
        values = {"audit": result, "wording": wording, "in_report": False}
        return Page.render("audit_page.html", title="debategraph audit", **values).html
    if suffix == ".md":
        totals = (analysis.totals() for _, analysis in each_thread(graphs, "Counting"))
        return _in_methods(methods(graphs, sum(totals, Counter())), result)

    def plain(value: object) -> object:
        return value.to_pylist() if isinstance(value, pa.Table) else vars(value)

    header = {"format": "debategraph.audit", "version": 2}
    return json.dumps(header | vars(result), indent=1, default=plain) + "\n"


def _in_report(report: str, result: Audit) -> str:
    """A report's HTML, with these figures in place of any earlier audit's."""
    section = Page.render("audit.html", audit=result, wording=wording, in_report=True)
    return _PLACE_IN_REPORT.sub(lambda _: section.html.strip(), report, count=1)


def _in_methods(markdown: str, result: Audit) -> str:
    """What :func:`methods` gave, with a paragraph on the audit in place of any earlier one."""
    text, _, works = markdown.partition(WORKS_HEADING)
    text = text.partition(f"\n\n{wording.OPENING}")[0]
    paragraph = " ".join(wording.methods_sentences(result))
    paragraph = re.sub(r"[\\`*_<\[]", r"\\\g<0>", paragraph)  # a group's name may hold Markdown
    return f"{text}\n\n{paragraph}{WORKS_HEADING}{works.removesuffix(_CITED)}{_CITED}"


_IN_RUN = {"report.html": _in_report, "methods.md": _in_methods}


def _run_of(graphs: GraphStore) -> Path:
    """The run whose graphs these are, if its report and its methods are as they were written."""
    run = graphs.folders[0].parent
    listed = listed_files(run, REPORT)
    is_whole = graphs.folders == [run / "graphs"] and not is_subset(graphs)
    if not is_whole or not all(run / name in listed for name in _IN_RUN):
        raise DebateGraphError(
            f"{graphs.folders[0]}: `report=True` needs the graphs of a run, as in out/graphs; "
            f"{_BY_ITSELF}"
        )
    if edited := {run / name for name in _IN_RUN}.intersection(changed_files(run, REPORT)):
        raise DebateGraphError(
            f"{min(edited)}: has been edited, and is left as it is; {_BY_ITSELF}"
        )
    if not _PLACE_IN_REPORT.search((run / "report.html").read_text(encoding="utf-8")):
        raise DebateGraphError(
            f"{run}: the report of an earlier release takes no audit; {_BY_ITSELF}"
        )
    return run
