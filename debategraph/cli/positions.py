"""The command that asks who is for a proposition."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from debategraph.cli.options import Graphs, Overwrite, examples
from debategraph.errors import DebateGraphError
from debategraph.studies.settings import MOST_READ

app = typer.Typer()


@app.command(epilog=examples('positions graphs "Buses should be free" -o buses'))
def positions(
    graphs: Graphs,
    proposition: Annotated[
        str, Argument(metavar="PROPOSITION", help="One plain statement, in quotes.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="A folder for the tables and a page.")
    ] = None,
    format: Annotated[
        str | None, Option(help="Of those tables: csv (the default) or parquet.")
    ] = None,
    limit: Annotated[
        int, Option(min=0, help="The most comments that the large model reads; 0 for no limit.")
    ] = MOST_READ,
    overwrite: Overwrite = False,
) -> None:
    """Find who is for a proposition, who is against it, and why."""
    if format and not output:
        raise DebateGraphError("--format needs --output")
    from debategraph.studies.positions.page import positions_lines
    from debategraph.studies.positions.positions import PAGE_FILE, positions

    result = positions(
        *graphs,
        proposition=proposition,
        output=output,
        format=format or "csv",
        limit=limit or None,
        overwrite=overwrite,
    )
    print(*positions_lines(result), sep="\n")
    if output:
        print(f"Wrote {output}. Open {output / PAGE_FILE}")
