"""Commands that do the whole job."""

from pathlib import Path
from typing import Any

import typer

from debategraph.building.settings import BuildSettings, RaySettings
from debategraph.cli.messages import print_summary
from debategraph.cli.options import (
    Inputs,
    Losses,
    Output,
    Overwrite,
    PresetName,
    Stances,
    as_typed,
    examples,
    grouped,
    miner_imports,
)
from debategraph.ingestion.settings import ReadSettings
from debategraph.training.settings import TrainSettings

app = typer.Typer()


@app.command(epilog=examples("demo", "demo -o first-look"))
def demo(output: Output = Path("debategraph-demo"), overwrite: Overwrite = False) -> None:
    """Run everything on a small, model-written sample."""
    with miner_imports():
        from debategraph.pipeline.demo import demo

    print("The sample is model-written: none of its posts or authors is real.")
    print("Their earlier threads, from which author vectors are learned, are simulated.")
    demo(output, overwrite)
    print(f"Wrote {output}. Open {output / 'report.html'} in a browser.")


@app.command(epilog=examples("run comments.zst submissions.zst -o out --sample 200"))
@grouped
def run(
    context: typer.Context,
    inputs: Inputs,
    output: Output,
    reading: ReadSettings,
    building: BuildSettings,
    cluster: RaySettings | None,
    training: dict[str, Any],
    losses: Losses = None,
    preset: PresetName = None,
    stances: Stances = None,
    overwrite: Overwrite = False,
) -> None:
    """From a dump to graphs, author vectors and a report. With --epochs the encoder trains too."""
    with miner_imports():
        from debategraph.pipeline.run import run

    run(
        *inputs,
        output=output,
        reading=as_typed(context, reading),
        building=as_typed(context, building),
        training=TrainSettings(**training) if training else None,
        losses=losses or (),
        preset=preset,
        ray=cluster,
        stances=stances,
        overwrite=overwrite,
        say=print_summary,
    )
    print(f"Wrote {output}. Open {output / 'report.html'} in a browser.")
