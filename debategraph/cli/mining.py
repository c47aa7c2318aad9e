"""Commands of argument mining."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from debategraph.cli.messages import print_summary
from debategraph.cli.options import (
    Inputs,
    MinerName,
    Output,
    Overwrite,
    PrecisionName,
    Threshold,
    examples,
    grouped,
    lasting_imports,
    miner_imports,
)
from debategraph.cli.printing import metric_lines
from debategraph.errors import DebateGraphError
from debategraph.ingestion.settings import ReadSettings
from debategraph.mining.settings import MinerSettings
from debategraph.pipeline.summaries import learned_lines, read_lines
from debategraph.settings import updated
from debategraph.text.settings import BackboneSettings
from debategraph.training.settings import MINER_TRAINING

app = typer.Typer()


@app.command(epilog=examples("mine dump.zst -o mined.jsonl --threshold 0.3"))
@grouped
def mine(
    inputs: Inputs,
    output: Output,
    reading: ReadSettings,
    miner: MinerName = "bundled",
    threshold: Threshold = None,
    precision: PrecisionName = "fast",
    overwrite: Overwrite = False,
) -> None:
    """Write threads with their claims, premises, relations and stances."""
    with miner_imports():
        from debategraph.building.build import mine

    report = mine(
        *inputs,
        output=output,
        miner=miner,
        threshold=threshold,
        reading=reading,
        precision=precision,  # type: ignore[arg-type]
        overwrite=overwrite,
    )
    print_summary(*read_lines(report))
    print(f"Wrote {report['adus']:,} ADUs and {report['relations']:,} relations to {output}")


@app.command(
    epilog=examples("train-miner annotations/ -o miner", "build dump.zst -o graphs --miner miner")
)
@grouped
def train_miner(
    inputs: Inputs,
    output: Output,
    backbone: BackboneSettings,
    training: dict[str, Any],
    fine_tune: Annotated[bool, Option(help="Train the backbone too, not only the heads.")] = True,
    form: Annotated[str, Option(help="one-window, or two-text.")] = MinerSettings.form,
    stance: Annotated[Path | None, Option(help="A dump whose replies have stance labels.")] = None,
    stance_labels: Annotated[
        Path | None, Option(help="id, label: disagree, neutral or agree.")
    ] = None,
    cross_validate: Annotated[
        bool, Option(help="Test those stances against the untouched miner's; three more trainings.")
    ] = True,
    overwrite: Overwrite = False,
) -> None:
    """Fine-tune the miner on brat, CMV XML or annotated threads."""
    with lasting_imports():
        from debategraph.training.miner.train import train_miner
        from debategraph.training.reporting import learned

    if (stance is None) != (stance_labels is None):
        raise DebateGraphError("--stance and --stance-labels go together")
    settings = updated(MinerSettings(backbone, fine_tune=fine_tune), {"form": form})
    history = train_miner(
        *inputs,
        output=output,
        settings=settings,
        training=updated(MINER_TRAINING, training),
        stance=(stance, stance_labels) if stance and stance_labels else None,
        overwrite=overwrite,
        cross_validate=cross_validate,
    )
    print(*learned_lines(learned(history)), f"Wrote {output}", sep="\n")


@app.command(epilog=examples("evaluate-miner held-out.jsonl --miner miner"))
def evaluate_miner(inputs: Inputs, miner: MinerName = "bundled") -> None:
    """Score a miner on annotated threads, beside the rule miner."""
    with lasting_imports():
        from debategraph.training.miner.train import evaluate_miner

    results = evaluate_miner(*inputs, miner=miner)
    columns: dict[str, dict[str, float]] = {name: {} for name in results}
    for name, by_scope in results.items():
        for scope, scores in by_scope.items():
            columns[name] |= {f"{measure} ({scope})": score for measure, score in scores.items()}
    print(*metric_lines(columns), sep="\n")
