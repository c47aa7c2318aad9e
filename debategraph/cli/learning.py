"""Commands that train models."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from debategraph.cli.options import (
    Balanced,
    ClassList,
    Graphs,
    HeadName,
    Losses,
    Output,
    Overwrite,
    PresetName,
    Trackers,
    examples,
    grouped,
    listed,
)
from debategraph.cli.printing import comparison_lines
from debategraph.data.settings import LabelSettings
from debategraph.errors import DebateGraphError
from debategraph.report.stages import learned_lines
from debategraph.settings import updated
from debategraph.text.settings import NLI_BACKBONE
from debategraph.training.settings import TEXT_TRAINING, TrainSettings

app = typer.Typer()


@app.command(
    epilog=examples(
        "train graphs -o model",
        "train graphs -o model --loss hierarchical --loss triplet:on=thread,weight=0.5",
        "train graphs -o model --labels labels.csv --head oll --classes disagree,neutral,agree",
        "train graphs -o model --labels column:score --bins 1,5 --head oll",
    )
)
@grouped
def train(
    graphs: Graphs,
    output: Output,
    training: dict[str, Any],
    labelling: LabelSettings | None,
    losses: Losses = None,
    head: HeadName = None,
    balanced: Balanced = None,
    preset: PresetName = None,
    conv: Annotated[str | None, Option(help="The convolution: metapath, hgt or rgcn.")] = None,
    init: Annotated[str | None, Option(help="A model to start from, or bundled.")] = None,
    freeze: Annotated[bool, Option("--freeze", help="Train only the head, on that model.")] = False,
    fine_tune: Annotated[
        bool, Option("--fine-tune", help="Train the backbone too; far slower.")
    ] = False,
    probe: Annotated[
        bool | None,
        Option(help="Let validation choose the linear head instead; the default with no --head."),
    ] = None,
    trackers: Trackers = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings and losses.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train an encoder on graphs, and with labels a head."""
    from debategraph.pipeline.train import train
    from debategraph.training.card import learned
    from debategraph.training.config import Config, read_config

    if head and not labelling:
        raise DebateGraphError("--head needs --labels")
    file = read_config(config) if config else Config()
    shape = file.encoder | ({"conv": conv} if conv else {})
    flags = dict(training)
    if freeze or fine_tune:  # they exclude each other, so either replaces the file's choice
        flags |= {"freeze": freeze, "fine_tune": fine_tune}
    for name, value in (("probe", probe), ("balanced", balanced)):
        if value is not None:
            flags[name] = value
    history = train(
        *graphs,
        output=output,
        losses=[*file.loss, *(losses or ())],
        preset=preset or file.preset,
        encoder=shape,
        settings=updated(TrainSettings(), file.training | flags),
        labels=labelling,
        head=head,
        init=init,
        trackers=trackers or (),
        overwrite=overwrite,
    )
    if os.environ.get("RANK", "0") == "0":  # one voice for all the processes of a launch
        print(*learned_lines(learned(history)), f"Wrote {output}", sep="\n")


@app.command(
    epilog=examples(
        "compare graphs --labels labels.csv --model bundled --model plain:conv=hgt",
        "compare graphs --labels links --model bundled:head=oll --model default:adus=false",
    )
)
@grouped
def compare(
    graphs: Graphs,
    labelling: LabelSettings | None,
    training: dict[str, Any],
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            metavar="NAME[:KEY=VALUE,...]",
            help="bundled, a preset or a saved model, with head, loss or any setting; may be repeated.",
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, help="Runs of each model.")] = 3,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write every run here.")
    ] = None,
    trackers: Trackers = None,
    overwrite: Overwrite = False,
) -> None:
    """Train models on fixed splits, and score them beside baselines."""
    from debategraph.pipeline.compare import compare

    if not labelling:
        raise DebateGraphError("compare needs --labels")
    if "validation" in training:
        raise DebateGraphError("compare has fixed splits; give the labels a column named split")
    runs = compare(
        *graphs,
        labels=labelling,
        models=models or ["bundled"],
        seeds=seeds,
        settings=updated(TrainSettings(), training),
        output=output,
        overwrite=overwrite,
        trackers=trackers or (),
    )
    print(*comparison_lines(runs.to_pylist()), sep="\n")
    print(f"On the test threads. ± is the standard deviation over {seeds} seeds.")


@app.command(
    epilog=examples(
        "train-text reviews.csv -o model --head oll --label-column stars",
        "train-text pairs.tsv -o model --text premise --text hypothesis",
    )
)
@grouped
def train_text(
    table: Annotated[Path, Argument(help="A CSV, TSV or Parquet file.")],
    output: Output,
    training: dict[str, Any],
    text: Annotated[list[str] | None, Option(help="The text's column; twice for pairs.")] = None,
    label_column: Annotated[str, Option(help="The column of labels.")] = "label",
    classes: ClassList = None,
    head: HeadName = None,
    balanced: Balanced = None,
    losses: Losses = None,
    backbone: Annotated[str, Option(help="The encoder to fine-tune.")] = NLI_BACKBONE,
    held_out: Annotated[Path | None, Option(help="A table to validate on.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune a classifier on a table of texts or text pairs."""
    from debategraph.pipeline.train_text import train_text
    from debategraph.training.card import learned

    history = train_text(
        table,
        output=output,
        columns=text or ["text"],
        label=label_column,
        classes=listed(classes),
        head=head or "ce",
        losses=losses or (),
        backbone=backbone,
        settings=updated(TEXT_TRAINING, training | {"balanced": balanced}),
        held_out=held_out,
        overwrite=overwrite,
    )
    print(*learned_lines(learned(history)), f"Wrote {output}", sep="\n")
