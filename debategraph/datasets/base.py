"""What the benchmarks share: their arguments, their cache, and the models that they score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import pooch
from torch import nn
from torch_geometric.data import HeteroData

from debategraph.building.settings import BuildSettings
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import resolve
from debategraph.datasets.files import Contents, cached_graphs, downloaded
from debategraph.devices import best_device, seeded
from debategraph.errors import DebateGraphError, unknown
from debategraph.evaluation.metrics import Metrics
from debategraph.labels.settings import LabelSettings, LevelName
from debategraph.labels.table import SPLITS, Labels
from debategraph.models.interface import untrained_twin
from debategraph.models.provenance import is_untrained, training_record
from debategraph.scores import Array
from debategraph.seen import TrainingRecord
from debategraph.settings import updated
from debategraph.training.compare import Arguments, runs, with_seeds
from debategraph.training.recipe import Recipe
from debategraph.training.trainer import fit_inputs

WHOLE = "all"  # the one target of a benchmark that has none


class Benchmark(DebateDataset):
    """A public benchmark, as a :class:`~debategraph.DebateDataset` whose graphs have their labels.

    Its files are downloaded from a pinned commit and checked. Its graphs are built on first use, and
    again for other settings, other weights of a local model, or another release.

    Args:
        root: The folder to keep the files and the graphs in. By default it is the user's cache.
        split: ``train``, ``validation`` or ``test``. By default the dataset has all the threads.
        targets: Only these targets or topics, whose graphs are built apart. By default all.
        settings: How the graphs are built.
        propositions: Whether the graphs get the features of their proposition. That takes one target.
        mirror: An address or a folder to take the place of ``https://raw.githubusercontent.com``.
            By default it is the environment's ``DEBATEGRAPH_MIRROR``.
        transform: A function that is applied to each graph as it is read.

    Attributes:
        labels: The labels of every split, which :func:`~debategraph.train` takes as its ``labels``.
        label_rows: The same as rows, each with its ``id``, ``thread`` and ``value``.
        classes: The names of the classes, in the order of ``y``.
        stated: The proposition of each target.
        splits: The splits that the benchmark has.
        measure: What its score is.
        credit: Who made it.
        published: The published figure.
    """

    labels: Labels
    name: ClassVar[str]
    address: ClassVar[str]  # OWNER/REPOSITORY/COMMIT/FOLDER on GitHub
    measure: ClassVar[str]
    credit: ClassVar[str]
    published: ClassVar[str]
    classes: ClassVar[tuple[str, ...]]
    node: ClassVar[LevelName] = "comment"
    splits: ClassVar[tuple[str, ...]] = SPLITS
    stated: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        root: str | Path | None = None,
        split: str | None = None,
        *,
        targets: Sequence[str] = (),
        settings: BuildSettings | None = None,
        propositions: bool = False,
        mirror: str | Path | None = None,
        transform: Callable[[HeteroData], Any] | None = None,
    ) -> None:
        if split:
            self.check_split(split)
        if propositions and not self.stated:
            raise DebateGraphError(f"{self.name} has no targets, and so no propositions")
        self.targets = self.targets_named(targets)
        if propositions and len(self.targets) > 1:
            raise DebateGraphError(
                f"each target of {self.name} has its own proposition, and so its own features; name one"
            )
        home = Path(root or pooch.os_cache("debategraph")).expanduser() / self.name
        raw = downloaded(self.name, self.address, home / "raw", mirror)

        folders, self.label_rows = [], []
        self._split_of: dict[str, str] = {}
        self._target_of: dict[str, str] = {}
        for target in self.targets:
            contents, building = self._read(raw, target), settings or BuildSettings()
            if propositions:
                building = updated(building, {"proposition": self.stated[target]})
            stem = home / "graphs" / target.lower().replace(" ", "-")
            folders.append(cached_graphs(contents.rows, building, stem))
            self.label_rows += contents.labels
            self._split_of |= contents.splits
            self._target_of |= dict.fromkeys(contents.splits, target)
        super().__init__(*folders)

        if "train" in self.splits:
            self.label_rows = [
                replace(row, split=self._split_of[row.thread or ""]) for row in self.label_rows
            ]
        wanted = LabelSettings(self.name, self.classes, self.node)
        self._label(resolve(self, wanted, self.label_rows))
        self.transform = transform
        self._indices: Sequence[int] | None = self.part(split).indices() if split else None

    def part(self, split: str | None = None, target: str | None = None) -> Self:
        """Take the threads of one split, of one target, or of both.

        Args:
            split: One of ``splits``, or None for all.
            target: One of ``targets``, or None for all.

        Returns:
            A dataset of those threads.
        """
        if split:
            self.check_split(split)
        if target and target not in self.targets:
            raise unknown("target", target, self.targets)
        kept = [
            index
            for index, thread in enumerate(self.thread_ids)
            if split in (None, self._split_of[thread]) and target in (None, self._target_of[thread])
        ]
        return self.subset(kept)

    @classmethod
    def check_split(cls, split: str) -> None:
        """Refuse a split that the benchmark lacks.

        Args:
            split: Its name.
        """
        if split not in cls.splits:
            raise unknown(f"split of {cls.name}", split, cls.splits)

    @classmethod
    def targets_named(cls, names: Sequence[str]) -> list[str]:
        """Find targets by their names, in any letter case.

        Args:
            names: The names. None at all stands for every target.

        Returns:
            The targets as the benchmark spells them.
        """
        known = {target.lower(): target for target in cls.stated or [WHOLE]}
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name.lower() not in known:
                raise unknown(f"target of {cls.name}", name, known.values())
        return list(dict.fromkeys(known[name.lower()] for name in names or known))

    @classmethod
    def _read(cls, raw: Path, target: str) -> Contents:
        """One target's threads and labels, from the folder of the downloaded files."""
        raise NotImplementedError

    @staticmethod
    def _measures(truth: Array, guess: Array) -> Metrics:
        """The benchmark's own, if the usual metrics of a head lack it."""
        return {}

    def _scores(
        self, recipes: dict[str, Arguments], seeds: int, split: str, balanced: bool
    ) -> Iterator[dict[str, Any]]:
        """A row for each run and baseline, with the ``weight`` of these threads in a mean of targets."""
        labels = self.labels.only(self.thread_ids)
        for row in runs(self, labels, recipes, seeds, balanced, self._measures, split):
            yield row | {"weight": 1}


Run = tuple[str, int | None, nn.Module]  # a model's name, its seed if it has one, and the model


def frozen_encoders(
    recipes: dict[str, Arguments], seeds: int, dataset: DebateDataset
) -> tuple[list[Run], TrainingRecord]:
    """Each trained model once, and every model untrained for each seed; and all that they have seen."""
    runs: list[Run] = []
    record = dataset.miner_record()
    for name, recipe in recipes.items():
        if recipe["head"] or recipe.get("losses") or recipe.get("text_model"):
            raise DebateGraphError(
                f"{name}: this benchmark trains nothing, so a model takes no head, loss or text model"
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
