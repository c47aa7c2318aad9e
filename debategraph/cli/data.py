"""Commands that turn dumps into corpora and graphs, and those into other tools' formats."""

from pathlib import Path
from typing import Annotated

import typer

from debategraph.building.settings import BuildSettings, RaySettings
from debategraph.cli.messages import print_summary
from debategraph.cli.options import (
    Inputs,
    Output,
    Overwrite,
    Stances,
    as_typed,
    examples,
    grouped,
    miner_imports,
)
from debategraph.ingestion.settings import ReadSettings
from debategraph.pipeline.summaries import built_lines, read_lines

app = typer.Typer()


@app.command(
    epilog=examples(
        "ingest comments.zst submissions.zst -o corpus",
        "ingest forum.json --column author=user.name --dry-run",
    )
)
@grouped
def ingest(
    inputs: Inputs,
    reading: ReadSettings,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where to write; a dry run needs none.")
    ] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show how the first rows are read, and write nothing."),
    ] = False,
) -> None:
    """Group a dump into repaired threads, stored as Parquet."""
    from debategraph.ingestion.reading import ingest, preview, thread_lines

    if dry_run:
        report, thread = preview(inputs, reading)
        print_summary(*read_lines(report, whole=True))
        print(
            *thread_lines(thread),
            "Dry run: no filter was applied, and nothing was written",
            sep="\n",
        )
    elif output is None:
        raise typer.BadParameter(
            "is needed, unless this is a --dry-run", param_hint="--output / -o"
        )
    else:
        report = ingest(*inputs, output=output, settings=reading, overwrite=overwrite)
        print_summary(*read_lines(report), f"Wrote {output}")


@app.command(
    epilog=examples(
        "build corpus -o graphs",
        "build threads.jsonl -o graphs --miner gold",
        "build graphs -o new-graphs --for-model model",
        "build graphs next-month.zst -o new-graphs",
        "build graphs -o new-graphs --stances stances.csv",
    )
)
@grouped
def build(
    context: typer.Context,
    inputs: Inputs,
    output: Output,
    reading: ReadSettings,
    building: BuildSettings,
    cluster: RaySettings | None,
    for_model: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL", help="Give the graphs the features that this model was trained on."
        ),
    ] = None,
    stances: Stances = None,
    overwrite: Overwrite = False,
) -> None:
    """Mine threads and store them as graphs; or give stored graphs more input, stances or features."""
    with miner_imports():
        from debategraph.building.build import build

    report = build(
        *inputs,
        output=output,
        settings=as_typed(context, building),
        reading=as_typed(context, reading),
        ray=cluster,
        overwrite=overwrite,
        for_model=for_model,
        stances=stances,
    )
    print_summary(*read_lines(report), *built_lines(report["built"]), f"Wrote {output}")


@app.command(
    epilog=examples(
        "export graphs -o debates.graphml",
        "export mined.jsonl -o corpus --format convokit",
        "export graphs -o pairs.csv",
        "export graphs -o shared --share",
    )
)
def export(
    inputs: Inputs,
    output: Output,
    format: Annotated[
        str | None,
        typer.Option(
            help="graphml, aif, convokit, jsonl, pairs (replies to label) or study (graphs and "
            "tables to share); by default from the suffix."
        ),
    ] = None,
    share: Annotated[
        bool, typer.Option("--share", help="Replace names, ids and links, and name no file.")
    ] = False,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Share without the text and its vectors.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="A kept column to share; the others are left out.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write GraphML, AIF, ConvoKit, replies to label, or a study to share."""
    from debategraph.studies.export.export import export

    written = export(
        *inputs,
        output=output,
        format=format,
        overwrite=overwrite,
        share=share,
        text=not no_text,
        keep=keep or (),
    )
    print(f"Wrote {output} as {written}")
