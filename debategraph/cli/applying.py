"""Commands that apply a trained model."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from debategraph.cli.options import Graphs, Output, Overwrite, examples, grouped
from debategraph.pipeline.summary import metric_lines
from debategraph.settings import LabelSettings

app = typer.Typer()


@app.command(epilog=examples("embed graphs --model model -o embeddings.parquet"))
def embed(
    graphs: Graphs,
    output: Output,
    model: Annotated[Path, Option(help="A folder written by train.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a vector for each comment."""
    from debategraph.pipeline.embed import embed

    count, size = embed(*graphs, model=model, output=output, overwrite=overwrite)
    print(f"Wrote {count:,} vectors of {size} dimensions to {output}")


@app.command(
    epilog=examples(
        "predict graphs --model model -o predictions.csv",
        "predict test-graphs --model model -o predictions.parquet --labels test.csv",
    )
)
@grouped
def predict(
    inputs: Annotated[
        list[Path], Argument(metavar="GRAPHS...", help="Graphs; tables for a text model.")
    ],
    output: Output,
    model: Annotated[Path, Option(help="A model that was trained with labels.")],
    labelling: LabelSettings | None,
    overwrite: Overwrite = False,
) -> None:
    """Write labels and probabilities; with --labels, score them."""
    from debategraph.pipeline.predict import predict

    result = predict(*inputs, model=model, output=output, labels=labelling, overwrite=overwrite)
    print(*metric_lines(result.metrics), f"Wrote {result.rows:,} predictions to {output}", sep="\n")
