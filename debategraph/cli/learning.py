"""Commands that train models."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from debategraph.building.settings import BuildSettings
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
    lasting_imports,
    listed,
)
from debategraph.cli.printing import comparison_lines
from debategraph.errors import DebateGraphError
from debategraph.labels.settings import LabelSettings
from debategraph.pipeline.summaries import learned_lines
from debategraph.settings import updated
from debategraph.storage.formats import GRAPHS
from debategraph.training.settings import (
    ADAPTER_TRAINING,
    TEXT_TRAINING,
    TextModelSettings,
    TrainSettings,
)

app = typer.Typer()

Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME[:KEY=VALUE,...]",
        help="bundled, a preset or a saved model, with head, loss or any setting; may be repeated.",
    ),
]
TextModel = Annotated[
    str | None,
    Option(help="Train an adapter on this language model: large, or a Hugging Face name."),
]
Seeds = Annotated[int, Option(min=1, help="Runs of each model.")]
RunsOutput = Annotated[Path | None, Option("--output", "-o", help="Also write every run here.")]


@app.command(
    epilog=examples(
        "train graphs -o model",
        "train graphs -o model --history comments.zst submissions.zst",
        "train graphs -o model --loss hierarchical --loss triplet:on=thread,weight=0.5",
        "train graphs -o model --labels labels.csv --head oll --classes disagree,neutral,agree",
        "train graphs -o model --labels labels.csv --text-model large",
        "train graphs -o model --labels column:score --bins 1,5 --head oll",
    )
)
@grouped
def train(
    graphs: Graphs,
    output: Output,
    training: dict[str, Any],
    labelling: LabelSettings | None,
    history: Annotated[
        list[Path] | None,
        Option(metavar="DUMP...", help="Learn author vectors from these dumps or corpora too."),
    ] = None,
    until: Annotated[str | None, Option(help="Learn only from before this date.")] = None,
    losses: Losses = None,
    head: HeadName = None,
    text_model: TextModel = None,
    proposition: Annotated[
        str | None, Option(help="What the labels are about, for --text-model to read texts beside.")
    ] = None,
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
    """Train an encoder and author vectors on graphs, and with labels a head."""
    with lasting_imports():
        from debategraph.training.loop import new_accelerator
        from debategraph.training.recipe import Config, read_config
        from debategraph.training.reporting import learned
        from debategraph.training.train import train

    if head and not labelling:
        raise DebateGraphError("--head needs --labels")
    if proposition and not text_model:
        raise DebateGraphError("--proposition needs --text-model; or give it to build")
    file = read_config(config) if config else Config()
    flags = dict(training)
    if freeze or fine_tune:  # they exclude each other, so either replaces the file's choice
        flags |= {"freeze": freeze, "fine_tune": fine_tune}
    for name, value in (("probe", probe), ("balanced", balanced)):
        if value is not None:
            flags[name] = value
    specs, preset = [*file.loss, *(losses or ())], preset or file.preset
    if history and "epochs" in flags and not (specs or preset or init or labelling):
        preset = "default"  # even if that many are the default
    while history and graphs[1:] and not GRAPHS.describes(graphs[-1]):
        history.insert(1, graphs.pop())  # an option takes one value, and leaves the others here
    model = train(
        *graphs,
        history=history or (),
        until=until,
        output=output,
        losses=specs,
        preset=preset,
        encoder=file.encoder | ({"conv": conv} if conv else {}),
        settings=updated(TrainSettings(), file.training | flags),
        labels=labelling,
        head=head,
        text_model=text_model and TextModelSettings(text_model, proposition),
        init=init,
        trackers=trackers or (),
        overwrite=overwrite,
    )
    new_accelerator().end_training()  # a process that exits with its group alive may abort
    if os.environ.get("RANK", "0") == "0":  # one voice for all the processes of a launch
        if model.paths:
            print(f"{model.paths}.")
        print(*learned_lines(learned(model)), f"Wrote {output}", sep="\n")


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
    models: Models = None,
    seeds: Seeds = 3,
    output: RunsOutput = None,
    trackers: Trackers = None,
    overwrite: Overwrite = False,
) -> None:
    """Train models on fixed splits, and score them beside baselines."""
    with lasting_imports():
        from debategraph.training.compare import compare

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
        "benchmark mt-csd --model bundled --model bundled:head=oll",
        "benchmark 4forums --model my-model --split validation",
    )
)
@grouped
def benchmark(
    name: Annotated[str, Argument(help="mt-csd, debagreement, 4forums or winning-arguments.")],
    building: BuildSettings,
    training: dict[str, Any],
    models: Models = None,
    split: Annotated[str, Option(help="test, or validation to tune on.")] = "test",
    seeds: Seeds = 3,
    targets: Annotated[
        list[str] | None, Option("--target", help="Only this target or topic; may be repeated.")
    ] = None,
    propositions: Annotated[
        bool, Option("--propositions", help="Build each target's graphs with its proposition.")
    ] = False,
    root: Annotated[
        Path | None, Option(help="Where to keep the files and graphs; by default your cache.")
    ] = None,
    mirror: Annotated[
        str | None, Option(help="An address or a folder, in place of raw.githubusercontent.com.")
    ] = None,
    output: RunsOutput = None,
    overwrite: Overwrite = False,
) -> None:
    """Score models on a public benchmark, beside baselines and the published figure."""
    with lasting_imports():
        from debategraph.datasets import BENCHMARKS
        from debategraph.datasets.base import WHOLE
        from debategraph.datasets.scoring import benchmark

    runs = benchmark(
        name,
        models=models or ["bundled"],
        split=split,
        seeds=seeds,
        settings=updated(TrainSettings(), training),
        output=output,
        overwrite=overwrite,
        root=root,
        targets=targets or (),
        building=building,
        propositions=propositions,
        mirror=mirror,
    ).to_pylist()
    kind = BENCHMARKS[name.lower()]
    print(*comparison_lines([run for run in runs if run.pop("target") == WHOLE]), sep="\n")
    only = f", for {', '.join(kind.targets_named(targets))} only" if targets else ""
    spread = f" ± is the standard deviation over {seeds} seeds." if seeds > 1 else ""
    print(f"On the {split} split{only}.{spread}")
    print(f"Measure: {kind.measure}.\nPublished: {kind.published}.\nData: {kind.credit}.")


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
    text_model: TextModel = None,
    backbone: Annotated[
        str | None, Option(help="Or fine-tune all of this encoder; by default a small one.")
    ] = None,
    held_out: Annotated[Path | None, Option(help="A table to validate on.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune a classifier on a table of texts or text pairs."""
    with lasting_imports():
        from debategraph.training.reporting import learned
        from debategraph.training.text.table import train_text

    usual = ADAPTER_TRAINING if text_model else TEXT_TRAINING
    history = train_text(
        table,
        output=output,
        columns=text or ["text"],
        label=label_column,
        classes=listed(classes),
        head=head or "ce",
        losses=losses or (),
        text_model=text_model,
        backbone=backbone,
        settings=updated(usual, training | {"balanced": balanced}),
        held_out=held_out,
        overwrite=overwrite,
    )
    print(*learned_lines(learned(history)), f"Wrote {output}", sep="\n")
