"""One training run: from a recipe and graphs to a trained model, with a record of what it learned."""

from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn.parameter import is_lazy
from torch_geometric.data import HeteroData

from debategraph.data.batching import ThreadBatches
from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS
from debategraph.devices import best_device, seeded
from debategraph.errors import DebateGraphError
from debategraph.evaluation.held_out import are_stances, labels_record, stored_threads
from debategraph.evaluation.metrics import metrics_by_name
from debategraph.labels.table import Labels, split_by_hash
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head
from debategraph.models.inference import encode_all
from debategraph.models.interface import EncodedBatch, is_causal
from debategraph.models.model import Model, features_as_read
from debategraph.models.participants import authors_of, participant_encoder
from debategraph.models.provenance import certify, is_untrained, provenance_of, training_record
from debategraph.nn.standardise import Standardise
from debategraph.participants.vectors import PRIVACY, AuthorVectors, HeldOutCheck
from debategraph.seen import TrainingRecord
from debategraph.training.authors import check_lines
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.graph_task import ANCESTORS, GraphTask
from debategraph.training.loop import Epoch, History, fit, new_accelerator
from debategraph.training.objectives import by_name
from debategraph.training.recipe import Recipe
from debategraph.training.reporting import write_card
from debategraph.training.selection import Selection
from debategraph.training.settings import TrainSettings
from debategraph.wording import many

SCALING_SAMPLE = 4096  # comments
# Labels are often in few threads, and an epoch on them should still take some steps.
LEAST_STEPS = 8
LEAST_BATCH = 32


@dataclass
class TrainedModel(History, Model):
    """What :func:`train` gives: a :class:`Model`, with the history of its training.

    Attributes:
        encoder, head: The trained modules, on the CPU and in eval mode.
        epochs: The mean losses of each, on training and validation data. Epoch 0 is before training.
            There are none if only author vectors were learned.
        best: The epoch whose weights were kept.
        metrics: A head's scores on the validation labels, beside the baselines.
        notes: What was set aside or left out, and which head was chosen.
        author_check: What author vectors gained on held-out threads, if the loss ``authors`` ran.
    """

    author_check: HeldOutCheck | None = None
    data: str = ""  # what it was trained on, in words
    settings: list[Any] = field(default_factory=list, repr=False)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        is_ours = isinstance(self.encoder, DebateEncoder)
        title = "Debate encoder" if is_ours else type(self.encoder).__name__
        write_card(folder, title, self.data, self, self.settings, PRIVACY if self.authors else "")


class Trainer:
    """Divides the graphs, trains the recipe's modules in place, and finishes the head.

    Args:
        labels: Those of every split. The test split is never used.
        validating: The ids of threads that validate, beside the labels of the validation split.
    """

    def __init__(
        self,
        recipe: Recipe,
        dataset: DebateDataset,
        settings: TrainSettings,
        labels: Labels | None = None,
        validating: Collection[str] = (),
    ) -> None:
        self.recipe, self.encoder, self.objectives = recipe, recipe.encoder, recipe.objectives
        self.all_labels = labels
        self.labels = (
            None if labels is None else labels.for_training(settings.validation, validating)
        )
        self.is_validated = bool(settings.validation or validating)
        self.has_loop = bool(self.objectives) or labels is not None
        if not self.has_loop and recipe.earlier_head and recipe.earlier_head.level == "author":
            raise DebateGraphError(
                "the model's head on authors would not fit new author vectors; give its `labels` too"
            )
        self.training, self.validation = dataset, dataset.subset([])
        if self.has_loop:
            self.training, self.validation = self._divide(dataset, settings.validation, validating)
        self.used = dataset.of_threads({*self.training.thread_ids, *self.validation.thread_ids})
        self.inherited = training_record(self.encoder) | dataset.miner_record()

        if labels is not None and is_causal(self.encoder):
            size = max(sum(self.training.sizes) // LEAST_STEPS, LEAST_BATCH)
            settings = replace(settings, batch_size=min(settings.batch_size, size))
        if recipe.head.is_linear and not self.objectives:  # it is fitted in one go, afterwards
            if settings.fine_tune:
                raise DebateGraphError(
                    '`head="linear"` trains no network, so it excludes `fine_tune`'
                )
            settings = replace(settings, epochs=0)
        self.settings = settings

    def fit(
        self, folder: Path | None, log: Callable[[Epoch], None], authors: AuthorVectors | None
    ) -> TrainedModel:
        """Train, with a checkpoint in ``folder`` from which an interrupted run goes on.

        ``authors`` are newly learned vectors, which take the place of any that the encoder has.
        """
        participants = participant_encoder(self.encoder)
        kept = participants.authors if participants and authors is None else authors or None
        if participants:
            # They have seen the exchanges that the loop predicts, which would learn to trust them too much.
            participants.authors = kept if self.labels and self.labels.level == "author" else None
        model = self._loop(folder, log) if self.has_loop else self._unchanged()
        if participants:
            participants.authors = kept
        if authors is not None and self.recipe.authors:
            model.author_check = authors.check
            model.notes[:0] = check_lines(authors.check)
            model.settings.append(self.recipe.authors.settings)
        elif kept:
            model.notes.append("Kept the author vectors of the model that it started from")
        return model

    def _unchanged(self) -> TrainedModel:
        """The network as it is, for a run that learns author vectors alone."""
        encoder, own = self.encoder.to(best_device()), provenance_of(self.encoder)
        if len(self.training):
            fit_inputs(encoder, self.training)
        certify(encoder.cpu().eval(), training_record(encoder), own.features if own else None)
        model = TrainedModel(encoder, self.recipe.earlier_head, self.recipe.objective_weights)
        model.notes.append(f"The encoder's own weights ({self.recipe.origin}) were not trained")
        model.data = "who answered whom"
        return model

    def _loop(self, folder: Path | None, log: Callable[[Epoch], None]) -> TrainedModel:
        encoder, settings, labels = self.encoder.to(best_device()), self.settings, self.labels
        fit_inputs(encoder, self.training, is_new=not (self.recipe.is_continued or settings.freeze))
        paths = self._first_pass()
        head = None if labels is None else self._new_head(labels)
        self._restore_objectives()
        frozen = [p for p in encoder.parameters() if p.requires_grad and settings.freeze]
        for parameter in frozen:
            parameter.requires_grad_(False)

        task = GraphTask(encoder, self.objectives, self.training, self.validation, settings, head)
        threads = [self.training.manifests, self.training.thread_ids, self.validation.thread_ids]
        choices = [settings, self.recipe.described, threads, labels and labels.items]
        choices += [authors.salt] if (authors := authors_of(encoder)) else []
        checkpoint = Checkpoint.of(folder, task, [*choices, self._trial(head)]) if folder else None
        history = fit(task, settings, self.recipe.is_continued and head is None, checkpoint, log)
        for parameter in frozen:
            parameter.requires_grad_(True)

        model = TrainedModel(encoder, head, epochs=history.epochs, best=history.best, paths=paths)
        if head and labels and new_accelerator().is_main_process:
            self._finish_head(model, head, labels)
        elif not head and self.recipe.earlier_head:
            model.notes.append("Left out the starting model's head, since its encoder has changed")
        record = self.inherited | TrainingRecord.of_encoded(stored_threads(self.used))
        if labels:
            record |= labels_record(self.used, labels)
        certify(encoder.cpu(), record, features_as_read(self.used))
        for name, objective in by_name(self.objectives).items():
            model.objective_weights |= objective.cpu().state_dict(prefix=f"{name}/")
        counts = len(self.training), len(self.validation)
        model.data = "{:,} threads for training and {:,} for validation".format(*counts)
        architecture = [encoder.settings] if isinstance(encoder, DebateEncoder) else []
        model.settings = [self.used.features.backbone, *architecture, settings]
        return model

    def _divide(
        self, dataset: DebateDataset, share: float, validating: Collection[str]
    ) -> tuple[DebateDataset, DebateDataset]:
        """The graphs that train and those that validate, each with the labels of its split alone.

        Threads with no label are used if an objective needs none.
        """
        every, labels = self.all_labels, self.labels
        unlabelled = [t for t in dataset.thread_ids if not (every and t in every.by_thread)]
        if all(objective.needs_labels for objective in self.objectives):
            unlabelled = []
        rest, drawn = split_by_hash(unlabelled, (1 - share, share))
        is_named = bool(validating or (every and every.in_split("validation")))
        aside = set(validating) if is_named or not rest else {unlabelled[i] for i in drawn}
        parts = []
        for split, validates in (("train", False), ("validation", True)):
            own = None if labels is None else labels.in_split(split)
            threads = {t for t in unlabelled if (t in aside) == validates}
            graphs = dataset.of_threads(threads.union(own.by_thread if own else ()))
            if not validates and not len(graphs if own is None else own):
                why = ": no label has the split train" if every and every.has_splits else ""
                raise DebateGraphError(f"no thread is left to train on{why}")
            parts.append(graphs if own is None else graphs.with_labels(own))
        return parts[0], parts[1]

    @torch.no_grad()
    def _first_pass(self) -> str:
        """Lazy modules learn their sizes. Returns the pairs along each meta-path, in words."""
        encoded = EncodedBatch(
            self.encoder.eval(), _sample(self.training, self.settings.batch_size)
        )
        for name in (name for name, w in self.encoder.named_parameters() if is_lazy(w)):
            raise DebateGraphError(
                f"no input reaches the encoder's lazy weight {name}; remove it, or give it its size"
            )
        if not (encoding := encoded.encoding):
            return ""
        counts = "; ".join(f"{name} {count:,}" for name, count in encoding.path_counts.items())
        nodes = f"{many(len(encoding.comment), 'comment')} and {many(len(encoding.adu), 'ADU')}"
        return counts and f"Pairs along each meta-path, in a batch of {nodes}: {counts}"

    @torch.no_grad()
    def _new_head(self, labels: Labels) -> Head:
        """The sizes of its inputs are read off the smallest thread."""
        smallest = self.training.subset([self.training.sizes.index(min(self.training.sizes))])
        [encoded, *_] = encode_all(smallest, self.encoder, "Preparing", labels.level)
        items = LEVELS[labels.level](encoded.data)
        sizes = tuple(part.shape[1] for part in encoded.network_inputs(items))
        additive = bool(encoded.encoding and encoded.encoder.readout.additive)
        training = labels.in_split("train")
        head, self.objectives = self.recipe.head.make(
            training,
            sizes,
            self.objectives,
            self.settings.balanced,
            additive and items.node == "comment" and not encoded.author_vectors(items),
        )
        head.parentless = head.gives_stances and not are_stances(self.training, training)
        # Vectors that have learned the labels would look better to the linear head than they are.
        learns_labels = any(objective.needs_labels for objective in self.objectives)
        head.linear_reads_vectors = self.settings.freeze or not learns_labels
        return head

    @torch.no_grad()
    def _trial(self, head: Head | None) -> list[str]:
        """The first losses of a copy. They tell runs apart that differ only in the user's own code."""
        if not self.settings.epochs:
            return []
        encoder, objectives, head = deepcopy((self.encoder, self.objectives, head))
        task = GraphTask(encoder, objectives, self.training, self.training[:0], self.settings, head)
        with seeded(self.settings.seed):
            terms = task.to(best_device()).train()(task.training_batches(self.settings.seed)[0])
        return [f"{term:.5g}" for term in terms.values() if term is not None]

    def _finish_head(self, model: TrainedModel, head: Head, labels: Labels) -> None:
        recipe, settings = self.recipe, self.settings
        model.notes.append(f"The encoder started from {recipe.origin}")
        if tests := self.all_labels and len(self.all_labels.in_split("test")):
            model.notes.append(f"Set aside {many(tests, 'label')} of the test split")
        probe = not recipe.head.is_named if settings.probe is None else settings.probe
        selection = Selection(
            head,
            recipe.head,
            settings.balanced,
            may_be_linear=probe and self.is_validated and not recipe.head.is_linear,
            may_be_miner=probe and recipe.is_left_open and not settings.fine_tune,
        )
        selection.on_graphs(self.used, labels, self.encoder, self.inherited)
        model.metrics = metrics_by_name(selection.guesses, labels.classes.ranks)
        model.notes += selection.notes

    def _restore_objectives(self) -> None:
        """An objective with the name and the shapes of a saved one goes on from its weights."""
        saved = self.recipe.objective_weights
        for name, objective in by_name(self.objectives).items():
            prefix = f"{name}/"
            weights = {k.removeprefix(prefix): v for k, v in saved.items() if k.startswith(prefix)}
            shapes = {key: tensor.shape for key, tensor in objective.state_dict().items()}
            if shapes == {key: tensor.shape for key, tensor in weights.items()}:
                objective.load_state_dict(weights)


def fit_inputs(encoder: nn.Module, dataset: DebateDataset, is_new: bool = False) -> None:
    """Fix the scaling of each debate encoder in a module, unless it has one or its weights rely on none.

    In a module that ``is_new``, weights that the user has changed are taken to be initial ones.
    """
    for module in encoder.modules():
        is_initial = is_new and (own := provenance_of(module)) and own.record == TrainingRecord()
        if isinstance(module, DebateEncoder) and (is_initial or is_untrained(module)):
            scales = [one for one in module.modules() if isinstance(one, Standardise)]
            if not any(scale.is_fitted for scale in scales):
                module.fit_inputs(_sample(dataset, SCALING_SAMPLE))


def _sample(dataset: DebateDataset, comments: int) -> HeteroData:
    batches = ThreadBatches(dataset, comments, ancestors=ANCESTORS)
    return batches.load(batches.plan(0)[0]).to(best_device())
