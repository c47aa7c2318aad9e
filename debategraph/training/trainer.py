"""Train an encoder, and with labels a head, and save them with a record of what they learned."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch_geometric.data import HeteroData

from debategraph.data.batching import ThreadBatches
from debategraph.data.dataset import DebateDataset
from debategraph.data.labelling import NodeLabels
from debategraph.errors import DebateGraphError
from debategraph.evaluation.scorable import are_stances, scorable_labels
from debategraph.evaluation.unseen import labels_record, stored_threads
from debategraph.losses.base import balanced_weights
from debategraph.models.heads import Head
from debategraph.models.inference import encode_all
from debategraph.seen import TrainingRecord
from debategraph.storage.weights import load_tensors, save_tensors
from debategraph.training.checkpoint import Checkpoint
from debategraph.training.graph_task import ANCESTORS, GraphTask
from debategraph.training.head_selection import Sample, finish_head
from debategraph.training.loop import Epoch, History, fit
from debategraph.training.recipe import Recipe
from debategraph.training.registry import HeadChoice
from debategraph.training.settings import TrainSettings
from debategraph.training.splitting import TrainingData
from debategraph.wording import many

OBJECTIVES_FILE = "objectives.safetensors"
SCALING_SAMPLE = 4096  # comments
# Labels are often in few threads, and an epoch on them should still take some steps.
LEAST_STEPS = 8
LEAST_BATCH = 32


class Trainer:
    """One training run. Call :meth:`fit`, :meth:`save_encoder`, and with labels :meth:`save_head`."""

    def __init__(
        self, recipe: Recipe, data: TrainingData, head: HeadChoice, settings: TrainSettings
    ) -> None:
        self.recipe = recipe
        self.data = data
        self.head_choice = head
        self.encoder = recipe.encoder
        self.objectives = recipe.objectives
        self.head: Head | None = None
        self.inherited = self.encoder.trained_on | data.used.miner_record()
        if data.labels and self.encoder.settings.causal:
            size = max(sum(data.training.sizes) // LEAST_STEPS, LEAST_BATCH)
            settings = replace(settings, batch_size=min(settings.batch_size, size))
        if head.is_linear and not self.objectives:  # it is fitted in one go, afterwards
            if settings.fine_tune:
                raise DebateGraphError("--head linear trains no network, so it cannot --fine-tune")
            settings = replace(settings, epochs=0)
        self.settings = settings
        if settings.freeze:
            self.encoder.requires_grad_(False)
        if settings.fine_tune:
            self.encoder.attach_backbone()

    def fit(self, folder: Path, log: Callable[[Epoch], None]) -> History:
        """Train, with a checkpoint in ``folder`` from which an interrupted run goes on."""
        data = self.data
        training = data.training
        validation = data.validation
        origin = self._origin()
        if data.training_labels and data.validation_labels:
            training = data.training_labels.on(training)
            validation = data.validation_labels.on(validation)
        if not self.encoder.fitted:
            self.encoder.fit_inputs(self._sample(training, SCALING_SAMPLE))
        paths = self._count_paths(training)
        if data.training_labels:
            self._add_head(data.training_labels)
        if self.encoder.folder:
            self._restore_objectives(self.encoder.folder / OBJECTIVES_FILE)

        task = GraphTask(
            self.encoder, self.objectives, training, validation, self.settings, self.head
        )
        choices = [self.settings, self.encoder.settings, self.recipe.losses, vars(self.head_choice)]
        threads = [training.manifests, training.thread_ids, validation.thread_ids]
        labels = [part.by_thread for part in (data.training_labels, data.validation_labels) if part]
        self.checkpoint = Checkpoint.of(folder, task, [choices, threads, labels])
        pretrained = bool(self.recipe.init) and not data.labels
        history = fit(task, self.settings, pretrained, self.checkpoint, log)
        history.paths = paths
        if data.labels:
            history.notes.append(f"The encoder started from {origin}")
        return history

    def save_encoder(self, folder: Path) -> None:
        """Write the encoder, its record and the objectives' weights into the run's ``folder``."""
        for path in set(folder.iterdir()) - {self.checkpoint.path}:
            if path.is_dir():  # a killed run began to save these
                shutil.rmtree(path)
            else:
                path.unlink()
        record = self.inherited | TrainingRecord.of_encoded(stored_threads(self.data.used))
        if self.data.labels:
            record |= labels_record(self.data.used, self.data.labels)
        self.encoder.trained_on = record
        self.encoder.write(folder)
        weights: dict[str, torch.Tensor] = {}
        for objective in self.objectives:
            weights |= objective.state_dict(prefix=f"{objective.name}/")
        if weights:
            save_tensors(weights, folder / OBJECTIVES_FILE)

    def save_head(self, folder: Path, history: History, validated: bool) -> NodeLabels:
        """Finish the head and write it. Only a run that is ``validated`` can choose between heads.

        Its scores and notes go into ``history``. Returns the labels that it was scored on.
        """
        data = self.data
        head = self.head
        assert head and data.labels and data.training_labels and data.validation_labels
        record = self.inherited | labels_record(data.training, data.training_labels)
        unseen, notes = scorable_labels(
            data.validation, data.validation_labels, record, head.config.gives_stances
        )
        if len(data.validation):
            history.notes += [f"Validation: {note}" for note in notes]
        # Vectors that have learned the labels would look better to the linear head than they are.
        vectors = self.settings.freeze or not any(o.needs_labels for o in self.objectives)
        training, validation = (
            Sample.of(
                labels.on(labels.threads_of(data.used)), self.encoder, labels.node, head, vectors
            )
            for labels in (data.labels.without(unseen), unseen)
        )
        if not len(training.labels):
            raise DebateGraphError("no label is left to train on")
        choice, probe = self.head_choice, self.settings.probe
        if probe is None:
            probe = not choice.is_named
        probe = probe and validated and not choice.is_linear
        balanced = self.settings.balanced
        finish_head(head, choice, training, validation, unseen.ranks, probe, balanced, history)
        head.write(folder)
        return unseen

    def _sample(self, dataset: DebateDataset, comments: int) -> HeteroData:
        batches = ThreadBatches(dataset, comments, ancestors=ANCESTORS)
        return batches.load(batches.plan(0)[0]).to(self.encoder.device)

    @torch.no_grad()
    def _count_paths(self, dataset: DebateDataset) -> str:
        """The pairs along each meta-path in one batch, in words. Lazy modules learn their sizes too."""
        encoding = self.encoder.eval().encode(self._sample(dataset, self.settings.batch_size))
        counts = "; ".join(f"{name} {count:,}" for name, count in encoding.path_counts.items())
        nodes = f"{many(len(encoding.comment), 'comment')} and {many(len(encoding.adu), 'ADU')}"
        return counts and f"Pairs along each meta-path, in a batch of {nodes}: {counts}"

    def _origin(self) -> str:
        if isinstance(self.recipe.init, str | Path):
            return str(self.recipe.init)
        return "the one given" if self.encoder.fitted else "random weights"

    @torch.no_grad()
    def _add_head(self, labels: NodeLabels) -> None:
        """The sizes of its inputs are read off the smallest thread."""
        training = self.data.training
        smallest = training.subset([training.sizes.index(min(training.sizes))])
        [batch, *_] = encode_all(labels.on(smallest), self.encoder, "Preparing", labels.node)
        items = batch.items(labels.node)
        sizes = tuple(part.shape[1] for part in items.parts())
        weights = None
        if self.settings.balanced:
            weights = balanced_weights(labels.values(training), len(labels.classes.names))
        head, self.objectives = self.head_choice.make(
            labels.classes.names, sizes, labels.node, self.objectives, items.additive, weights
        )
        head.config = replace(head.config, ordered=labels.ranks is not None)
        if head.config.gives_stances:
            head.config = replace(head.config, parentless=not are_stances(training, labels))
        self.head = head

    def _restore_objectives(self, path: Path) -> None:
        """An objective with the name and the shapes of a saved one goes on from its weights."""
        saved = load_tensors(path) if path.exists() else {}
        for objective in self.objectives:
            prefix = f"{objective.name}/"
            weights = {k.removeprefix(prefix): v for k, v in saved.items() if k.startswith(prefix)}
            shapes = {key: tensor.shape for key, tensor in objective.state_dict().items()}
            if shapes == {key: tensor.shape for key, tensor in weights.items()}:
                objective.load_state_dict(weights)
