"""All the stages in a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import Any

from debategraph import progress
from debategraph.building.build import build
from debategraph.building.settings import BuildSettings, RaySettings, chosen
from debategraph.data.dataset import DebateDataset
from debategraph.devices import seeded
from debategraph.evaluation.evaluate import Scores, as_json, evaluate
from debategraph.ingestion.settings import ReadSettings
from debategraph.models.embed import embed
from debategraph.models.encoder import DebateEncoder
from debategraph.models.model import bundled_for
from debategraph.models.saving import write_encoder
from debategraph.models.settings import preset_named
from debategraph.pipeline.report import write_report
from debategraph.pipeline.summaries import built_lines, learned_lines, read_lines, score_lines
from debategraph.seen import NothingToScoreError
from debategraph.storage.formats import CARD, GRAPHS, MODEL, REPORT
from debategraph.storage.outputs import resume, staged_folder
from debategraph.storage.weights import fingerprint
from debategraph.studies.methods import listed, methods
from debategraph.training.loop import Epoch, History
from debategraph.training.registry import LossSpec, make_objective
from debategraph.training.reporting import learned, write_card
from debategraph.training.settings import TrainSettings
from debategraph.training.train import train


@seeded()
def run(
    *inputs: Any,
    output: str | Path,
    reading: ReadSettings | Mapping[str, Any] | None = None,
    building: BuildSettings | Mapping[str, Any] | None = None,
    training: TrainSettings | None = None,
    losses: Sequence[LossSpec] = (),
    preset: str | None = None,
    ray: RaySettings | None = None,
    overwrite: bool = False,
    say: Callable[[str], None] = progress.say,
    stances: str | Path | None = None,
) -> dict[str, Any]:
    """Go from dumps to graphs, a model, vectors and an HTML report, all in one folder.

    The model is the bundled one as it is, provided that it takes the graphs' features. With ``training``
    it is trained further, and with ``preset`` or ``losses`` a new one is trained. The vectors are
    scored on threads that the model has not seen.

    Args:
        *inputs: Dumps, folders of them, a corpus, stored graphs, or :class:`Thread` objects.
        output: The folder to write.
        reading: How the dumps are read and filtered.
        building: How threads become graphs.
        training: The settings of the training loop.
        losses: The objectives, as for :func:`train`.
        preset: The architecture with its losses, as for :func:`train`.
        ray: A Ray cluster to build on.
        overwrite: Whether to replace an earlier run in ``output``.
        say: A function that is given each stage's summary.
        stances: A table of stances that take the place of the miner's, as for :func:`build`.

    Returns:
        The content of the folder's ``report.json``: what was read and built, and the scores.

    Example:
        >>> quick = dg.TrainSettings(epochs=1)
        >>> lines = []
        >>> dumps = ["comments.zst", "submissions.zst"]
        >>> report = dg.run(*dumps, output="out", training=quick, say=lines.append)
        >>> report["threads"]
        6
    """
    for spec in losses:  # a typo must not wait for the build
        make_objective(spec)
    if preset and preset_named(preset).encoder.span_encoder == "lstm-minus":
        building = chosen(building) | {"span_encoder": "lstm-minus"}
    writes = [f"graphs/{name}" for name in GRAPHS.files]
    writes += [f"model/{name}" for name in (*MODEL.files, *CARD)]
    with staged_folder(output, REPORT, overwrite, writes, inputs, resumable=True) as folder:
        graphs = folder / "graphs"
        model = folder / "model"
        started = perf_counter()
        if graphs.exists():  # from an interrupted run; build checks each shard before it keeps it
            resume(graphs)
        report = build(
            *inputs, output=graphs, settings=building, reading=reading, ray=ray, stances=stances
        )
        say("\n".join(read_lines(report) + built_lines(report["built"])))

        built = perf_counter()
        dataset = DebateDataset(graphs)
        init = None if preset or losses else bundled_for(dataset.features)
        if init and not training:
            history, unseen = _keep_bundled(model), dataset
        else:
            training = training or TrainSettings()
            seen, unseen = dataset.split(1 - training.validation, training.validation, seed=1)
            if not len(seen):
                seen, unseen = unseen, seen
            recipe: dict[str, Any] = {"losses": losses, "preset": preset, "init": init}
            history = train(seen, output=model, settings=training, overwrite=True, **recipe)
        report["seconds"] = {"build": built - started, "train": perf_counter() - built}
        scores = _test_scores(unseen, model)
        lines = learned_lines(learned(history)) if training else ["Took the bundled encoder"]
        say("\n".join(lines + score_lines(scores)))

        count, size = embed(
            dataset, model=model, output=folder / "embeddings.parquet", overwrite=True
        )
        say(f"Embedded {count:,} posts and comments in {size} dimensions")
        encoder = DebateEncoder.from_pretrained(model)
        findings = write_report(folder, dataset, encoder, report, history, scores)
        trained = _encoder_sentence(encoder, training, history, init)
        paragraph = methods(dataset, findings.totals, more=[trained])
        (folder / "methods.md").write_text(paragraph, encoding="utf-8")
        report["scores"] = as_json(scores)
        REPORT.write(folder, report)
    return report


def _keep_bundled(folder: Path) -> History:
    """Store a copy, so that the run gives the same vectors whatever a later release bundles."""
    encoder, history = DebateEncoder.from_pretrained(), History([Epoch(0, {}, {})])
    with staged_folder(folder, MODEL, True, CARD) as stage:
        write_encoder(encoder, stage)
        data = "the data that the card of the bundled encoder lists. This is a copy of it"
        write_card(stage, "Debate encoder", data, history, [encoder.settings])
    return history


def _test_scores(unseen: DebateDataset, model: Path) -> Scores:
    """The text baseline is the graphs' own mean vector, so that a run needs no second model."""
    try:
        return evaluate(unseen, model=model, text_model=None)
    except NothingToScoreError:
        return {}


def _encoder_sentence(
    encoder: DebateEncoder,
    training: TrainSettings | None,
    history: History,
    start: str | None,
) -> str:
    """How a run's encoder was trained. ``start`` names the model that the training went on from."""
    mark = fingerprint(encoder.state_dict(), encoder.settings)
    if not training:
        return f"Comment vectors came from the {start} encoder as it is, with fingerprint {mark}."
    losses = list(dict.fromkeys(name for epoch in history.epochs for name in epoch.train))
    details = {
        "fingerprint": mark,
        "losses": losses or None,
        **asdict(training),
        "epoch kept": history.best,
    }
    origin = f"the {start} encoder" if start else "random weights"
    return (
        f"Comment vectors came from an encoder trained on these threads from {origin}, with "
        f"{listed(details)}."
    )
