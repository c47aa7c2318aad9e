"""The encoders to score on a benchmark that has no training split."""

from dataclasses import replace

from debategraph.data.batching import ThreadBatches
from debategraph.data.dataset import DebateDataset
from debategraph.errors import DebateGraphError
from debategraph.models.encoder import DebateEncoder
from debategraph.pipeline.compare import Arguments, seeded, starting_encoder
from debategraph.seen import TrainingRecord
from debategraph.training.trainer import SCALING_SAMPLE

Run = tuple[str, int | None, DebateEncoder]  # a model's name, its seed if it has one, and the model


def frozen_encoders(
    recipes: dict[str, Arguments], seeds: int, dataset: DebateDataset
) -> tuple[list[Run], TrainingRecord]:
    """Each trained model once, and each untrained one for every seed; and all that they have seen."""
    runs: list[Run] = []
    record = dataset.miner_record()
    for name, recipe in recipes.items():
        if recipe["head"] or recipe.get("losses"):
            raise DebateGraphError(
                f"{name}: this benchmark trains nothing, so a model takes no head or loss"
            )
        for run in seeded(recipe, seeds):
            settings = replace(run["settings"], freeze=bool(run.get("init")))
            encoder = starting_encoder(dataset, run | {"settings": settings}).eval()
            record |= encoder.trained_on
            if encoder.fitted:
                runs.append((name, None, encoder))
                break
            batches = ThreadBatches(dataset, SCALING_SAMPLE)
            encoder.fit_inputs(batches.load(batches.plan(0)[0]))
            runs.append((f"{name}, untrained", settings.seed, encoder))
    return runs, record
