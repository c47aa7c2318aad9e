"""The encoders to score on a benchmark that has no training split."""

from dataclasses import replace

from torch import nn

from debategraph.data.dataset import DebateDataset
from debategraph.devices import best_device, seeded
from debategraph.errors import DebateGraphError
from debategraph.models.interface import untrained_twin
from debategraph.models.provenance import is_untrained, training_record
from debategraph.seen import TrainingRecord
from debategraph.training.compare import Arguments, with_seeds
from debategraph.training.recipe import Recipe
from debategraph.training.trainer import fit_inputs

Run = tuple[str, int | None, nn.Module]  # a model's name, its seed if it has one, and the model


def frozen_encoders(
    recipes: dict[str, Arguments], seeds: int, dataset: DebateDataset
) -> tuple[list[Run], TrainingRecord]:
    """Each trained model once, and every model untrained for each seed; and all that they have seen."""
    runs: list[Run] = []
    record = dataset.miner_record()
    for name, recipe in recipes.items():
        if recipe["head"] or recipe.get("losses"):
            raise DebateGraphError(
                f"{name}: this benchmark trains nothing, so a model takes no head or loss"
            )
        for number, run in enumerate(with_seeds(recipe, seeds)):
            settings = replace(run["settings"], freeze=bool(run.get("init")))
            with seeded(settings.seed):
                encoder = Recipe.of(
                    dataset, supervised=True, **run | {"settings": settings}
                ).encoder
                record |= training_record(encoder)
                if is_untrained(encoder):
                    fit_inputs(encoder.to(best_device()), dataset)
                else:
                    if not number:
                        runs.append((name, None, encoder))
                    encoder = untrained_twin(encoder)
            runs.append((f"{name}, untrained", settings.seed, encoder))
    return runs, record
