"""Commands that train models and apply them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from debategraph.cli.options import Graphs, Losses, Output, Overwrite, PresetName, examples, grouped
from debategraph.pipeline.summary import learned_lines
from debategraph.settings import TrainSettings

app = typer.Typer()


@app.command(epilog=examples("train graphs -o model --loss hierarchical"))
@grouped
def train(
    graphs: Graphs,
    output: Output,
    training: dict[str, Any],
    losses: Losses = None,
    preset: PresetName = "plain",
    overwrite: Overwrite = False,
) -> None:
    """Train an encoder on graphs."""
    from debategraph.pipeline.train import train
    from debategraph.training.card import learned

    settings = TrainSettings(**training)
    history = train(
        *graphs,
        output=output,
        losses=losses or (),
        preset=preset,
        settings=settings,
        overwrite=overwrite,
    )
    print(*learned_lines(learned(history)), f"Wrote {output}", sep="\n")


@app.command(epilog=examples("embed graphs --model model -o embeddings.parquet"))
def embed(
    graphs: Graphs,
    output: Output,
    model: Annotated[Path, typer.Option(help="A folder written by train.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a vector for each comment."""
    from debategraph.pipeline.embed import embed

    count, size = embed(*graphs, model=model, output=output, overwrite=overwrite)
    print(f"Wrote {count:,} vectors of {size} dimensions to {output}")
