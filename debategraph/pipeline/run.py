"""All the stages in a row."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from debategraph.graph.dataset import DebateDataset
from debategraph.models.encoder import DebateEncoder
from debategraph.pipeline.build import build
from debategraph.pipeline.embed import embed
from debategraph.pipeline.summary import built_lines, learned_lines, read_lines
from debategraph.pipeline.train import train
from debategraph.settings import (
    BuildSettings,
    RaySettings,
    ReadSettings,
    TrainSettings,
    preset_named,
)
from debategraph.storage import REPORT, partial_path, staged_folder
from debategraph.training.card import learned
from debategraph.training.registry import LossSpec, make_objective


def run(
    *inputs: Any,
    output: str | Path,
    reading: ReadSettings | None = None,
    building: BuildSettings | None = None,
    training: TrainSettings | None = None,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Build, train and embed into the folder ``output``, and return the report."""
    for spec in losses:  # a typo must not wait for the build
        make_objective(spec)
    if preset and preset_named(preset).encoder.span_encoder == "lstm-minus":
        building = replace(building or BuildSettings(), span_encoder="lstm-minus")
    with staged_folder(output, overwrite, resumable=True) as folder:
        graphs, model, started = folder / "graphs", folder / "model", perf_counter()
        if graphs.exists():  # from an interrupted run; build checks each shard before it keeps it
            graphs.rename(partial_path(graphs))
        report = build(*inputs, output=graphs, settings=building, reading=reading, ray=ray)
        say("\n".join(read_lines(report) + built_lines(report["built"])))
        built = perf_counter()
        # With nothing else asked for, go on from the bundled model if it can read these graphs.
        fits = not DebateEncoder.from_pretrained().features.differences(
            DebateDataset(graphs).features
        )
        init = "bundled" if fits and not (preset or losses) else None
        history = train(
            graphs,
            output=model,
            losses=losses,
            preset=preset,
            settings=training,
            init=init,
            overwrite=True,
        )
        say("\n".join(learned_lines(learned(history))))
        report["seconds"] = {"build": built - started, "train": perf_counter() - built}
        count, size = embed(
            graphs, model=model, output=folder / "embeddings.parquet", overwrite=True
        )
        say(f"Embedded {count:,} posts and comments in {size} dimensions")
        REPORT.write(folder, report)
    return report
