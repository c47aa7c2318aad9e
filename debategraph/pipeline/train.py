"""Graphs to a trained model."""

from collections.abc import Sequence
from pathlib import Path

from accelerate.utils import set_seed

from debategraph.graph.batching import ThreadBatches
from debategraph.graph.dataset import DebateDataset, as_dataset
from debategraph.models.encoder import DebateEncoder
from debategraph.settings import EncoderSettings, TrainSettings, preset_named
from debategraph.storage import staged_folder
from debategraph.training.card import write_card
from debategraph.training.graph_task import GraphTask
from debategraph.training.loop import History, fit
from debategraph.training.registry import LossSpec, make_objective

SCALING_SAMPLE = 4096  # comments


def train(
    *graphs: str | Path | DebateDataset,
    output: str | Path,
    losses: Sequence[LossSpec] = (),
    preset: str = "plain",
    encoder: EncoderSettings | None = None,
    settings: TrainSettings | None = None,
    overwrite: bool = False,
) -> History:
    """Train an encoder on folders of graphs, or one dataset, and save it in ``output``."""
    recipe = preset_named(preset)
    settings, dataset = settings or TrainSettings(), as_dataset(*graphs)
    set_seed(settings.seed)
    objectives = [make_objective(spec) for spec in losses or recipe.losses]
    model = DebateEncoder(dataset.features, encoder or recipe.encoder)
    training, validation = dataset.split(1 - settings.validation, settings.validation)
    if not len(training):
        training, validation = validation, training
    with staged_folder(output, overwrite) as folder:
        sample = ThreadBatches(training, SCALING_SAMPLE)
        model.fit_inputs(sample.load(sample.plan(0)[0]))
        task = GraphTask(model, objectives, training, validation, settings.batch_size)
        history = fit(task, settings)
        model.write(folder)
        data = f"{len(training):,} threads for training and {len(validation):,} for validation"
        used = [model.features.backbone, model.settings, settings]
        write_card(folder, "Debate encoder", data, history, used)
    return history
