"""All the stages in a row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from debategraph import progress
from debategraph.building.build import build
from debategraph.building.plan import holds_graphs
from debategraph.building.settings import BuildSettings, RaySettings, chosen
from debategraph.data.dataset import DebateDataset
from debategraph.devices import seeded
from debategraph.evaluation.evaluate import Scores, as_json, evaluate
from debategraph.ingestion.settings import ReadSettings
from debategraph.models.embed import embed
from debategraph.models.encoder import DebateEncoder
from debategraph.models.model import bundled_for
from debategraph.models.provenance import is_untrained
from debategraph.models.settings import preset_named
from debategraph.participants.history import as_dumps
from debategraph.pipeline.report import write_report
from debategraph.pipeline.summaries import built_lines, learned_lines, read_lines, score_lines
from debategraph.seen import NothingToScoreError
from debategraph.storage.formats import CARD, GRAPHS, MODEL, REPORT
from debategraph.storage.outputs import resume, staged_folder
from debategraph.storage.weights import fingerprint
from debategraph.studies.methods import listed, methods
from debategraph.training.loop import History
from debategraph.training.registry import LossSpec, make_objective
from debategraph.training.reporting import learned
from debategraph.training.settings import TrainSettings
from debategraph.training.train import train
from debategraph.training.trainer import TrainedModel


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
    history: Any = (),
) -> dict[str, Any]:
    """Go from dumps to graphs, a model, vectors and an HTML report, all in one folder.

    It learns author vectors from the graphs, and from all the threads that a ``sample`` or
    ``max_threads`` was drawn from, unless those are stored graphs. The encoder is the bundled one as it
    is, provided that it takes the graphs' features. With ``training`` it is trained further, and with
    ``preset`` or ``losses`` a new one is trained. Every score is of threads that were kept out of training.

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
        history: More dumps for the author vectors, which are read like the inputs but not built.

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
    asked = reading if isinstance(reading, ReadSettings) else ReadSettings(**(reading or {}))
    whole, history = replace(asked, sample=None, max_threads=None), as_dumps(history)
    if (whole != asked or training or losses or preset) and not any(map(holds_graphs, inputs)):
        inputs = tuple(list(item) if isinstance(item, Iterator) else item for item in inputs)
        history += inputs  # the graphs that are trained on are only a part of them
    writes = [f"graphs/{name}" for name in GRAPHS.files]
    writes += [f"model/{name}" for name in (*MODEL.files, *CARD)]
    with staged_folder(
        output, REPORT, overwrite, writes, [*inputs, *history], resumable=True
    ) as folder:
        graphs = folder / "graphs"
        started = perf_counter()
        if graphs.exists():  # from an interrupted run; build checks each shard before it keeps it
            resume(graphs)
        report = build(
            *inputs, output=graphs, settings=building, reading=reading, ray=ray, stances=stances
        )
        say("\n".join(read_lines(report) + built_lines(report["built"])))

        built = perf_counter()
        dataset = DebateDataset(graphs)
        model, unseen = _trained(
            dataset, folder / "model", history, whole, training, losses, preset
        )
        report["seconds"] = {"build": built - started, "train": perf_counter() - built}
        scores = _test_scores(unseen, model)
        say("\n".join(learned_lines(learned(model)) + score_lines(scores if model.epochs else {})))

        count, size = embed(
            dataset, model=model, output=folder / "embeddings.parquet", overwrite=True
        )
        say(f"Embedded {count:,} posts and comments in {size} dimensions")
        encoder = DebateEncoder.from_pretrained(folder / "model")
        findings = write_report(folder, dataset, encoder, report, model, scores)
        start = None if preset or losses else bundled_for(dataset.features)
        sentences = [_encoder_sentence(encoder, training or TrainSettings(), model, start)]
        if check := model.author_check:
            report["author_check"] = asdict(check)
        if check and check.authors:
            sentences.append(
                f"Author vectors were learned by InfoNCE from who answered whom in {check.comments:,} posts "
                f"and comments, and lowered the held-out loss from {check.baseline:.3f} to {check.loss:.3f}."
            )
        paragraph = methods(dataset, findings.totals, more=sentences)
        (folder / "methods.md").write_text(paragraph, encoding="utf-8")
        report["scores"] = as_json(scores)
        REPORT.write(folder, report)
    return report


def _trained(
    dataset: DebateDataset,
    output: Path,
    history: Sequence[Any],
    reading: ReadSettings,
    training: TrainSettings | None,
    losses: Sequence[LossSpec],
    preset: str | None,
) -> tuple[TrainedModel, DebateDataset]:
    """The model, and the graphs that its encoder has not been trained on.

    The bundled encoder is stored as a copy, so that later releases give the run's vectors too.
    """
    init = None if preset or losses else bundled_for(dataset.features)
    seen = unseen = dataset
    if init and not training:
        losses = ["authors"]
    else:
        share = (training or TrainSettings()).validation
        seen, unseen = dataset.split(1 - share, share, seed=1)
        if not len(seen):
            seen, unseen = unseen, seen
        if not (preset or losses):
            preset, losses = None if init else "default", preset_named("default").losses
    recipe: dict[str, Any] = {
        "losses": losses,
        "preset": preset,
        "init": init,
        "settings": training,
    }
    model = train(seen, output=output, overwrite=True, history=history, reading=reading, **recipe)
    return model, unseen


def _test_scores(unseen: DebateDataset, model: TrainedModel) -> Scores:
    """The text baseline is the graphs' own mean vector, so that a run needs no second model."""
    try:
        return evaluate(unseen, model=model, text_model=None)
    except NothingToScoreError:
        return {}


def _encoder_sentence(
    encoder: DebateEncoder,
    training: TrainSettings,
    history: History,
    start: str | None,
) -> str:
    """How a run's encoder was trained. ``start`` names the model that the training went on from."""
    mark = fingerprint(encoder.state_dict(), encoder.settings)
    if not history.epochs:
        name = "an untrained" if is_untrained(encoder) else "the bundled"
        return f"Comment vectors came from {name} encoder as it is, with fingerprint {mark}."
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
