"""Commands that lead from graphs to a finding."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from debategraph.cli.options import Graphs, Output, Overwrite, examples, lasting_imports
from debategraph.cli.printing import audit_lines, claim_lines, search_lines
from debategraph.errors import DebateGraphError
from debategraph.studies.settings import AUDIT_SIZE, MOST_READ, ClaimSettings
from debategraph.wording import many

app = typer.Typer()
Count = Annotated[int, Option("-k", min=1, help="How many to show.")]
MinConfidence = Annotated[
    float | None,
    Option(
        min=0, max=1, help="Count relations from this on; by default where six in ten are right."
    ),
]


@app.command(epilog=examples("tables graphs -o tables", "tables graphs -o tables --format parquet"))
def tables(
    graphs: Graphs,
    output: Output,
    format: Annotated[str, Option(help="csv or parquet.")] = "csv",
    min_confidence: MinConfidence = None,
    overwrite: Overwrite = False,
) -> None:
    """Write tables of threads, comments, claims, camps and who disagrees with whom."""
    from debategraph.studies.tables.tables import CODEBOOK_FILE, tables

    counts = tables(
        *graphs, output=output, format=format, overwrite=overwrite, min_confidence=min_confidence
    )
    print(*(f"  {name}: {many(count, 'row')}" for name, count in counts.items()), sep="\n")
    print(f"Wrote {output}. {output / CODEBOOK_FILE} explains every column.")


@app.command(epilog=examples('search graphs "buses should be free" -k 5'))
def search(
    graphs: Graphs,
    text: Annotated[str, Argument(metavar="TEXT", help="A claim or a topic, in quotes.")],
    count: Count = 10,
    denials: Annotated[
        bool, Option("--denials", help="List the claims that deny it instead.")
    ] = False,
    min_confidence: MinConfidence = None,
) -> None:
    """List the claims nearest to a text, and what attacks them."""
    with lasting_imports():
        from debategraph.studies.claims.search import search

    result = search(*graphs, text=text, k=count, denials=denials, min_confidence=min_confidence)
    print(*search_lines(result.to_pylist()), sep="\n")


@app.command(epilog=examples("claims graphs", "claims graphs -o claims --similarity 0.85"))
def claims(
    graphs: Graphs,
    count: Count = 10,
    similarity: Annotated[
        float, Option(help="The least cosine of a claim to its group's typical wording.")
    ] = ClaimSettings.similarity,
    min_threads: Annotated[
        int, Option(help="Leave out groups found in fewer threads.")
    ] = ClaimSettings.min_threads,
    min_words: Annotated[int, Option(help="Leave out shorter claims.")] = ClaimSettings.min_words,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write all groups into this folder.")
    ] = None,
    format: Annotated[
        str | None, Option(help="Of that output: csv (the default) or parquet.")
    ] = None,
    min_confidence: MinConfidence = None,
    overwrite: Overwrite = False,
) -> None:
    """Group the same claim across threads, with its commonest answers."""
    with lasting_imports():
        from debategraph.studies.claims.claims import claims

    if format and not output:
        raise DebateGraphError("--format needs --output")
    settings = ClaimSettings(similarity, min_threads, min_words)
    result = claims(
        *graphs,
        settings=settings,
        output=output,
        format=format or "csv",
        overwrite=overwrite,
        min_confidence=min_confidence,
    )
    print(*claim_lines(result, settings, count), sep="\n")
    if output:
        print(f"Wrote {output}")


@app.command(
    epilog=examples(
        "audit graphs -o audit.xlsx --size 200 --by subreddit",
        "audit graphs --labels audit.xlsx --width 0.1",
        "audit graphs --top-up audit.xlsx -o more.xlsx --size 100",
        "audit out/graphs --labels more.xlsx --report",
    )
)
def audit(
    graphs: Graphs,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The sheet to write, .xlsx or .csv. With --labels: a page (.html), the methods "
            "paragraph (.md) or the figures (.json).",
        ),
    ] = None,
    by: Annotated[
        str | None,
        Option(
            metavar="NAME[:EDGES]",
            help="Compare groups: subreddit, month, year, depth, score or a kept column. "
            "month:2020-03 is before against since.",
        ),
    ] = None,
    size: Annotated[
        int | None, Option("--size", "-n", min=1, help=f"Replies to draw; by default {AUDIT_SIZE}.")
    ] = None,
    seed: Annotated[int | None, Option(help="The seed of that draw; by default 0.")] = None,
    top_up: Annotated[
        Path | None, Option(metavar="SHEET", help="Begin with a copy of this sheet and its labels.")
    ] = None,
    labels: Annotated[Path | None, Option(help="The sheet, once it is filled in.")] = None,
    label_column: Annotated[str | None, Option(help="Its column of labels.")] = None,
    stance: Annotated[
        str | None, Option(help="The stance to compare; by default disagree.")
    ] = None,
    width: Annotated[
        float | None,
        Option(help="Say how many more labels an interval of this width takes; 0.1 is ±5 points."),
    ] = None,
    report: Annotated[
        bool, Option("--report", help="Put the figures into the run's report.html and methods.md.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Draw replies for you to label; then correct the model's errors, and compare groups."""
    if labels and (size, seed, top_up) != (None, None, None):
        raise DebateGraphError(
            "--size, --seed and --top-up draw a sheet, and do not go with --labels"
        )
    if not labels and (label_column or stance or report or width is not None):
        raise DebateGraphError("--label-column, --stance, --width and --report need --labels")
    from debategraph.storage.spreadsheets import GUIDE
    from debategraph.studies.audit.audit import audit, draw_audit

    if labels:
        result = audit(
            *graphs,
            labels=labels,
            column=label_column,
            output=output,
            overwrite=overwrite,
            by=by,
            stance=stance or "disagree",
            width=width,
            report=report,
        )
        print(*audit_lines(result), sep="\n")
        if output:
            print(f"Wrote {output}")
        if report:
            print(f"Updated report.html and methods.md in {graphs[0].resolve().parent}")
        if not output and not report:
            print(
                "\nTo keep these figures: --report puts them into a run's report and methods "
                "paragraph;\n-o audit.html and -o methods.md write them by themselves."
            )
    elif output:
        size = size or AUDIT_SIZE
        count = draw_audit(
            *graphs, output=output, size=size, seed=seed, overwrite=overwrite, by=by, top_up=top_up
        )
        drawn = many(count, "reply", "replies")
        every = ", which is all that there are," if count < size else ""
        if top_up:
            print(
                f"Wrote the rows of {top_up}, which is unchanged, and {drawn} more{every} to {output}."
            )
        else:
            print(f"Wrote {drawn}{every} to {output}.")
        print(*GUIDE, sep="\n")
        print("Then: debategraph audit", *graphs, "--labels", output)
    else:
        raise DebateGraphError("give -o SHEET to draw a sample, or --labels SHEET to score one")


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
    with lasting_imports():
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
