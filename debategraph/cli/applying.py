"""Commands that apply a trained model."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from debategraph.building.settings import RaySettings
from debategraph.cli.analysing import MinConfidence
from debategraph.cli.options import (
    Graphs,
    Output,
    Overwrite,
    examples,
    grouped,
    lasting_imports,
    listed,
)
from debategraph.cli.printing import metric_lines, table_lines
from debategraph.errors import DebateGraphError
from debategraph.labels.settings import LabelSettings

app = typer.Typer()


Model = Annotated[
    str,
    Option(help="A folder written by train, a name on the Hugging Face hub, or bundled."),
]


@app.command(
    epilog=examples(
        "embed graphs -o comments.parquet",
        "embed graphs --model model -o rounds.npy --level participant --block stance",
        "embed graphs --model model -o people.parquet --level author",
    )
)
@grouped
def embed(
    graphs: Graphs,
    output: Output,
    cluster: RaySettings | None,
    model: Model = "bundled",
    level: Annotated[str, Option(help="comment, adu, participant, author or thread.")] = "comment",
    block: Annotated[
        str | None,
        Option(help="Instead of the classifier's vector: text, stance, speaker or counts."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write vectors, as Parquet or as .npy."""
    with lasting_imports():
        from debategraph.models.embed import embed

    count, size = embed(
        *graphs,
        model=model,
        output=output,
        level=level,
        block=block,
        ray=cluster,
        overwrite=overwrite,
    )
    print(f"Wrote {count:,} vectors of {size} dimensions to {output}")
    if block == "counts":
        from debategraph.models.inputs import COUNTS

        print(f"They are: {', '.join(COUNTS)}")


@app.command(epilog=examples("neighbours comments.parquet --id cl6h9w5 --graphs graphs"))
def neighbours(
    embeddings: Annotated[Path, Argument(help="A file written by embed.")],
    name: Annotated[str, Option("--id", help="The comment, ADU, author or thread to start from.")],
    count: Annotated[int, Option("-k", min=1, help="How many to show.")] = 10,
    thread: Annotated[str | None, Option(help="Its thread, if the id recurs.")] = None,
    graphs: Annotated[Path | None, Option(help="The graphs, to show the text.")] = None,
) -> None:
    """List the nearest vectors by cosine."""
    from debategraph.data.store import GraphStore
    from debategraph.studies.neighbours import nearest

    rows = nearest(embeddings, name, count, thread).to_pylist()
    lines = [[f"{row['cosine']:.3f}", row["thread_id"], row["id"]] for row in rows]
    if graphs:
        store = GraphStore(graphs)
        for line, row in zip(lines, rows, strict=True):
            stored = store.text(store.position(row["thread_id"]))
            texts = dict(zip(stored["comment/id"], stored["comment/text"], strict=True))
            text = texts.get(row.get("comment_id", row["id"]), "")
            line.append(" ".join(text[row.get("start") : row.get("end")].split())[:100])
    print(*table_lines(lines), sep="\n")


@app.command(
    epilog=examples(
        "evaluate graphs",
        "evaluate graphs --labels labels.csv -o scores.json",
        "evaluate graphs --labels labels.csv --vectors mine.npy --shots 20,100",
        "evaluate graphs --pairs pairs.csv",
    )
)
@grouped
def evaluate(
    graphs: Graphs,
    labelling: LabelSettings | None,
    model: Annotated[
        str | None,
        Option(help="A folder written by train, a name on the hub, or by default bundled."),
    ] = None,
    vectors: Annotated[
        Path | None, Option(help="Your own instead: a file as embed writes it, or a .npy matrix.")
    ] = None,
    shots: Annotated[
        str | None, Option(metavar="20,100", help="Also learn from only so many labels.")
    ] = None,
    pairs: Annotated[Path | None, Option(help="A table of winner and loser ids.")] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Also write JSON here.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Score vectors on a task, beside simple baselines."""
    with lasting_imports():
        from debategraph.evaluation.evaluate import evaluate

    if not all(map(str.isdecimal, listed(shots))):
        raise DebateGraphError(f"--shots takes whole numbers with commas between, not {shots!r}")
    scores = evaluate(
        *graphs,
        model=model,
        vectors=vectors,
        labels=labelling,
        shots=list(map(int, listed(shots))),
        pairs=pairs,
        output=output,
        overwrite=overwrite,
    )
    print(
        *metric_lines(scores),
        "In brackets: 95% intervals, resampling threads, or for their labels authors.",
        sep="\n",
    )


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
    """Write labels and probabilities; with --labels, score those that the model has not seen."""
    with lasting_imports():
        from debategraph.evaluation.predict import predict

    result = predict(*inputs, model=model, output=output, labels=labelling, overwrite=overwrite)
    lines = [*metric_lines(result.metrics), *(f"{note}." for note in result.notes)]
    print(*lines, f"Wrote {result.rows:,} predictions to {output}", sep="\n")


@app.command(
    epilog=examples(
        "show graphs --thread 2ixv41", "show graphs --thread 2ixv41 --model model -o debate.html"
    )
)
def show(
    graphs: Graphs,
    thread: Annotated[str | None, Option(help="The thread's id; by default the first.")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default thread-ID.html.")
    ] = None,
    model: Annotated[
        str | None, Option(help="Whose attention to show; by default the bundled model's.")
    ] = None,
    min_confidence: MinConfidence = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one thread and its arguments as an HTML page."""
    with lasting_imports():
        from debategraph.pipeline.report import show

    output = output or Path(re.sub(r"[^\w.-]", "_", f"thread-{thread or 'first'}.html"))
    page = show(*graphs, thread=thread, model=model, min_confidence=min_confidence)
    page.save(output, overwrite)
    print(f"Wrote {output}")
