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
from debategraph.settings import BuildSettings, ReadSettings, TrainSettings, preset_named
from debategraph.storage import REPORT, staged_folder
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
    overwrite: bool = False,
    say: Callable[[str], None] = print,
) -> dict[str, Any]:
    """Build, train and embed into the folder ``output``, and return the report."""
    objectives = [make_objective(spec) for spec in losses]  # a typo must not wait for the build
    if preset and preset_named(preset).encoder.span_encoder == "lstm-minus":
        building = replace(building or BuildSettings(), span_encoder="lstm-minus")
    with staged_folder(output, overwrite) as folder:
        graphs, model, started = folder / "graphs", folder / "model", perf_counter()
        report = build(*inputs, output=graphs, settings=building, reading=reading)
        say("\n".join(read_lines(report) + built_lines(report["built"])))
        built = perf_counter()
        # With nothing else asked for, go on from the bundled model if it can read these graphs.
        fits = not DebateEncoder.from_pretrained().features.differences(
            DebateDataset(graphs).features
        )
        init = "bundled" if fits and not (preset or losses) else None
        history = train(
            graphs, output=model, losses=objectives, preset=preset, settings=training, init=init
        )
        say("\n".join(learned_lines(learned(history))))
        report["seconds"] = {"build": built - started, "train": perf_counter() - built}
        count, size = embed(graphs, model=model, output=folder / "embeddings.parquet")
        say(f"Embedded {count:,} posts and comments in {size} dimensions")
        REPORT.write(folder, report)
    return report
