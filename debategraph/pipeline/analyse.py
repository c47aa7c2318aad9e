"""Graphs to tables, groups of claims and audits."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from debategraph.analysis.audit import Audit, draw, score
from debategraph.analysis.audit_sheets import read_filled, write_sheet
from debategraph.analysis.claims import ClaimGroups, group_claims
from debategraph.analysis.codebook import CODEBOOK, codebook
from debategraph.analysis.methods import methods
from debategraph.analysis.networks import write_network
from debategraph.analysis.settings import AUDIT_SIZE, ClaimSettings
from debategraph.analysis.tables import Tables
from debategraph.data.dataset import DebateDataset, as_dataset
from debategraph.errors import DebateGraphError, unknown
from debategraph.storage.formats import CLAIMS, TABLES, Format, write_json
from debategraph.storage.outputs import staged_file, staged_folder
from debategraph.storage.spreadsheets import SHEET_SUFFIXES, write_for_spreadsheets

Graphs = str | Path | DebateDataset
FORMATS = ("csv", "parquet")
NETWORK, CODEBOOK_FILE = "author_pairs.graphml", "codebook.md"


def table(*graphs: Graphs, name: str, min_confidence: float | None = None) -> pa.Table:
    """One of the tables that :func:`tables` writes, in memory; ``.to_pandas()`` makes it a frame."""
    if name not in CODEBOOK:
        raise unknown("table", name, CODEBOOK)
    with TemporaryDirectory(prefix="tables-") as scratch:
        return (
            Tables(as_dataset(*graphs), Path(scratch), [name], min_confidence)
            .batches(name)
            .read_all()
        )


def tables(
    *graphs: Graphs,
    output: str | Path,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> dict[str, int]:
    """Write tidy tables, their codebook and the authors' network. Returns each table's rows.

    They are ``threads``, ``comments``, ``adus``, ``relations``, ``participants``, ``authors`` and
    ``author_pairs``, as ``csv`` or ``parquet``. Relations count from ``min_confidence``, which by
    default is where six in ten are right.
    """
    dataset, files = as_dataset(*graphs), _files(CODEBOOK, format)
    with (
        _folder(
            TABLES, [*files.values(), NETWORK, CODEBOOK_FILE], output, overwrite, graphs
        ) as folder,
        TemporaryDirectory(dir=folder) as scratch,
    ):
        made = Tables(dataset, Path(scratch), CODEBOOK, min_confidence)
        counts = {name: _write(made.batches(name), folder / file) for name, file in files.items()}
        write_network(
            made.batches("authors"), made.batches("author_pairs"), "replies", folder / NETWORK
        )
        text = codebook(dataset.features.info, methods(dataset, made.totals, min_confidence))
        (folder / CODEBOOK_FILE).write_text(text, encoding="utf-8")
    return counts


def claims(
    *graphs: Graphs,
    settings: ClaimSettings | None = None,
    output: str | Path | None = None,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> ClaimGroups:
    """Group the same claim across threads. The folder ``output`` gets the three tables."""
    dataset, files = as_dataset(*graphs), _files(ClaimGroups._fields, format)
    stage = _folder(CLAIMS, list(files.values()), output, overwrite, graphs) if output else None
    with stage or nullcontext() as folder:
        found = group_claims(dataset, settings or ClaimSettings(), min_confidence)
        if folder:
            for own, file in zip(found, files.values(), strict=True):
                write_for_spreadsheets([own], folder / file)
    return found


def draw_audit(
    *graphs: Graphs,
    output: str | Path,
    size: int = AUDIT_SIZE,
    seed: int = 0,
    overwrite: bool = False,
) -> int:
    """Write a random sample of replies to label, as .xlsx, .csv or .tsv. Returns how many."""
    dataset = as_dataset(*graphs)
    with staged_file(output, overwrite, SHEET_SUFFIXES, graphs) as stage:
        if not stage.suffix:
            raise DebateGraphError(
                f"{output}: this output is written as {' or '.join(SHEET_SUFFIXES)}"
            )
        items, population = draw(dataset, size, seed)
        write_sheet(items, seed, population, stage)
    return len(items)


def audit(
    *graphs: Graphs,
    labels: str | Path,
    column: str | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Audit:
    """Score the graphs' stances against a sheet from :func:`draw_audit` that has been filled in.

    ``column`` names its column of labels, if that is not ``label``. ``output`` gets JSON.
    """
    dataset = as_dataset(*graphs)
    stage = staged_file(output, overwrite, (".json",), [labels, *graphs]) if output else None
    with stage or nullcontext() as file:
        result = score(dataset, read_filled(Path(labels), column))
        if file:
            content = {
                k: v.to_pylist() if isinstance(v, pa.Table) else v for k, v in vars(result).items()
            }
            write_json(file, {"format": "debategraph.audit", "version": 1} | content)
    return result


def _files(names: Iterable[str], format: str) -> dict[str, str]:
    if (suffix := format.lower().lstrip(".")) not in FORMATS:
        raise unknown("format", format, FORMATS)
    return {name: f"{name}.{suffix}" for name in names}


@contextmanager
def _folder(
    kind: Format, files: list[str], output: str | Path, overwrite: bool, inputs: Iterable[object]
) -> Iterator[Path]:
    with staged_folder(output, kind, overwrite, files, inputs) as folder:
        yield folder
        kind.write(folder, {"files": files})


def _write(batches: pa.RecordBatchReader, path: Path) -> int:
    return write_for_spreadsheets(
        chain([batches.schema.empty_table()], map(pa.table, batches)), path
    )
