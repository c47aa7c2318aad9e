"""A language model learns some labels: by an adapter in one pass, or as a whole."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from debategraph.data.sources import backbone_record, miner_record
from debategraph.labels.table import Labels
from debategraph.mining.settings import ACCURATE_FOLDER, DIRECTION_FOLDER
from debategraph.models.classifiers import NetworkClassifier, Sample, fit_probe
from debategraph.models.text_classifier import (
    TEXTS_AT_ONCE,
    Base,
    TextClassifier,
    TextConfig,
    Texts,
)
from debategraph.progress import progress
from debategraph.seen import TrainingRecord, text_fingerprint
from debategraph.storage.weights import fingerprint
from debategraph.text.adapters import AdaptedDeberta, Adapter, add_adapter, load_adapter
from debategraph.text.backbone import Backbone
from debategraph.text.fast.longformer import encode_packed
from debategraph.text.large_model import BASE
from debategraph.text.settings import BackboneSettings
from debategraph.training.checkpoint import TEXT_CHECKPOINT_FILE, Checkpoint
from debategraph.training.loop import AdapterTask, History, Terms, fit, shuffled_batches
from debategraph.training.objectives import Objective, Step, weighted_terms
from debategraph.training.registry import HeadChoice, LossSpec, make_objective
from debategraph.training.settings import TrainSettings

Example = tuple[Texts, int]
Batch = list[tuple[int, Example]]  # each with its number
LARGE = "large"
# The bundled adapters of the large model, each with whether it reads a text after its context.
STARTS = {DIRECTION_FOLDER: False, ACCURATE_FOLDER: True}
HEAD_RATE = 5.0  # beside a whole model's rate: a new head needs larger steps
FIRST_LABELS, FIRST_OF_CLASS = 384, 8  # on which the head is fitted before the model learns
FOLDS, HEAD_STEPS, DRAWS = 4, 100, 8
INPUT_LENGTH = 4.0  # of the head's centred input, so that Adam's steps suit any size of model
SAMPLED_ROWS = 1024
BATCH_CHARACTERS = 16_000  # bounds what a step keeps for its backward pass


def inherited_record(name: str) -> TrainingRecord:
    """What a text model of this name may have learned from before it meets any label."""
    if name not in (LARGE, BASE):
        return backbone_record(name)
    return TrainingRecord.read(DIRECTION_FOLDER, "miner") | miner_record("accurate")


class TextTask(AdapterTask):
    """A text classifier under some objectives.

    Attributes:
        unseen: ``[examples, outputs]``, the logits of each from before the model had seen its label.
        first: The examples that the head was fitted on beforehand. They open the first epoch.
        centre, gain: The head reads ``gain * (vector - centre)``.
    """

    unseen: Tensor
    centre: Tensor
    gain: Tensor

    def __init__(
        self,
        model: TextClassifier,
        objectives: Sequence[Objective],
        parts: Sequence[Sequence[Example]],
        batch_size: int,
    ) -> None:
        super().__init__()
        assert model.head.network
        self.classifier, self.batch_size = model, batch_size
        self.backbone, self.network = model.backbone, model.head.network
        self.objectives: Any = nn.ModuleList(objectives)
        self.training_set, self.validation_set = (list(enumerate(part)) for part in parts)
        self.first: list[int] = []
        outputs = len(self.network.classes) - self.network.shape.coral
        self.register_buffer("unseen", torch.zeros(len(parts[0]), outputs))
        self.register_buffer("centre", torch.zeros(self.network.shape.parts))
        self.register_buffer("gain", torch.ones(()))
        self.fast = None
        if model.is_quantised:
            self.fast = AdaptedDeberta(model.pretrained, model.windower.tokenizer)

    def train(self, mode: bool = True) -> "TextTask":
        """An adapter learns without dropout, which a single pass does not need."""
        super().train(mode)
        if self.classifier.config.base:
            self.backbone.eval()
            self.network.eval()
        return self

    def parameter_groups(self) -> list[tuple[list[nn.Parameter], float]]:
        if self.classifier.config.base:
            return super().parameter_groups()
        new = [*self.network.parameters(), *self.objectives.parameters()]
        return [(list(self.backbone.parameters()), 1.0), (new, HEAD_RATE)]

    def training_batches(self, seed: int) -> list[Batch]:
        first, size = set(self.first), self.batch_size
        order = Random(seed).sample(self.training_set, len(self.training_set))
        order.sort(key=lambda example: example[0] not in first)
        batches = [order[start : start + size] for start in range(0, len(order), size)]
        if not self.classifier.config.base:
            return batches
        return [part for batch in batches for part in _within_memory(batch)]

    def validation_batches(self) -> list[Batch]:
        return shuffled_batches(self.validation_set, self.batch_size, 0)

    def vectors(self, texts: Sequence[Texts]) -> Tensor:
        windows = self.classifier.windows(texts)
        flat = [window for own in windows for window in own]
        if self.fast:
            states = self.fast([window.ids for window in flat])
        elif self.backbone.training:  # a whole model
            states = encode_packed(self.backbone, flat)
        else:
            states = self.backbone.encode(flat)
        return self.classifier.pool(windows, iter(states))

    def forward(self, batch: Batch) -> Terms:
        numbers, examples = zip(*batch, strict=True)
        vectors = self.gain * (self.vectors([texts for texts, _ in examples]) - self.centre)
        labels = torch.tensor([label for _, label in examples], device=vectors.device)
        views, nobody = self.network.views([vectors]), torch.full_like(labels, -1)
        logits = self.network(views[-1])
        if self.training:
            new = [row for row, number in enumerate(numbers) if number not in self.first]
            self.unseen[[numbers[row] for row in new]] = logits[new].detach().float()
        step = Step(vectors, nobody, nobody, nobody, labels, views, logits)
        return weighted_terms(self.objectives, step)


class TextLearner:
    """Trains one text classifier.

    Args:
        name: ``large``, or a checkpoint.
        adapter: Whether an adapter learns, and not the whole model.

    Attributes:
        model: The classifier. After ``fit`` it is frozen, with its adapter merged into it.
        unseen: After one pass of an adapter, ``[examples, outputs]``: the logits that each training
            example got before the model had seen its label.
    """

    unseen: Tensor

    def __init__(
        self, name: str, adapter: bool, config: TextConfig, settings: TrainSettings
    ) -> None:
        backbone = Backbone(BackboneSettings(BASE if adapter and name == LARGE else name))
        if adapter:
            base = Base(backbone.settings.name, backbone.revision, backbone.fingerprint)
            # No commit pins a local checkpoint, so the model's folder must hold it.
            config = replace(config, base=base, merged=not base.revision and base.name != BASE)
        self.model, self.settings = TextClassifier(backbone, config), settings

    def fit(
        self,
        training: Sequence[Example],
        validation: Sequence[Example],
        *,
        choice: HeadChoice,
        labels: Labels,
        losses: Sequence[LossSpec] = (),
        folder: Path | None = None,
    ) -> History:
        """Train on the examples of the training ``labels``, with a checkpoint in ``folder``."""
        model, settings, base = self.model, self.settings, self.model.config.base
        size = 2 * model.backbone.dim
        further = list(map(make_objective, losses))
        rows = replace(labels, level="text")
        model.head, objectives = choice.make(rows, (size,), further, settings.balanced)
        task = TextTask(model, objectives, [training, validation], settings.batch_size)
        task.to(model.backbone.device).eval()
        weights = task.objectives[0].class_weights
        adapted = add_adapter(model.pretrained, base.name, base.revision) if base else None
        if base and weights is not None:
            # At full strength, a rare class's few examples would toss a small batch about.
            weights.sqrt_().div_(weights[labels.y].mean())
        notes = self._start(task, adapted, training)
        if not base:
            task.first = []  # its epochs are all shuffled alike
            task.checkpoint_steps = None  # it would write the whole model each time

        described = [model.backbone.fingerprint, model.config, settings, vars(choice), losses]
        key = fingerprint({}, [*described, training, validation])
        checkpoint = Checkpoint(folder / TEXT_CHECKPOINT_FILE, key) if folder else None
        history = fit(task, settings, checkpoint=checkpoint)
        history.notes += notes

        self.unseen, layer = task.unseen.cpu(), task.network.parts[0]
        with torch.no_grad():  # the stored head reads the vectors as they are
            layer.weight.mul_(task.gain)  # type: ignore[operator]
            layer.bias.sub_(layer.weight @ task.centre)  # type: ignore[operator]
        model.head.cpu().eval()
        if base and weights is not None and not choice.ordinal:  # an ordinal head gets cuts instead
            # By Bayes' rule, this shift is worth the other half of the weighting.
            task.network.output.bias.data += weights.log()
            self.unseen += weights.log()
        if adapted:
            model.adapter = None if model.config.merged else Adapter(adapted)
            adapted.merge_and_unload()
        texts = frozenset(text_fingerprint(*pair) for pair, _ in (*training, *validation))
        model.record |= TrainingRecord(texts)
        return history

    def sample(self, examples: Sequence[Example]) -> Sample:
        """What the head reads of some examples, which are enough to set its cuts and calibrate it."""
        if not (drawn := Random(0).sample(examples, min(len(examples), SAMPLED_ROWS))):
            return Sample()
        sample = self.model.sample([texts for texts, _ in drawn])
        return replace(sample, y=torch.tensor([y for _, y in drawn]))

    def _start(self, task: TextTask, adapted: Any, training: Sequence[Example]) -> list[str]:
        """Fit the head on the frozen model, with the bundled adapter that cross-validates best.

        A head that starts at random does not learn a rare class in one pass, nor any class from a
        few hundred labels. ``adapted`` is None if the whole model learns.
        """
        model = self.model
        task.first = _first_examples([y for _, y in training], self.settings.seed)
        texts = [training[number][0] for number in task.first]
        y = torch.tensor([training[number][1] for number in task.first])
        is_large = bool(adapted) and model.backbone.settings.name == BASE
        starts: list[Path | None] = [*STARTS] if is_large else [None]

        def begin_with(start: Path | None) -> None:
            if start:
                load_adapter(adapted, start)
                model.config = replace(model.config, context_first=STARTS[start])

        trials, objective = {}, deepcopy(task.objectives[0]).cpu()
        with torch.no_grad(), progress("Fitting the head", len(starts) * len(texts)) as advance:
            for start in starts:
                begin_with(start)
                parts = []
                for at in range(0, len(texts), TEXTS_AT_ONCE):
                    parts.append(task.vectors(texts[at : at + TEXTS_AT_ONCE]).cpu())
                    advance(len(parts[-1]))
                x = torch.cat(parts)
                centre = x.mean(0)
                gain = INPUT_LENGTH / (x - centre).norm(dim=1).mean().clamp(min=1e-2)
                x, logits = gain * (x - centre), torch.zeros(len(x), task.unseen.shape[1])
                for fold in range(FOLDS if len(x) > 1 else 0):
                    held = torch.arange(len(x)) % FOLDS == fold
                    network = _fitted_head(task.network, objective, x[~held], y[~held])
                    logits[held] = network(network.views([x[held]])[-1])
                loss = float(objective.loss(logits, y, objective.class_weights))
                trials[start] = loss, x, centre, gain, logits

            start = min(trials, key=lambda start: trials[start][0])
            _, x, *state = trials[start]
            begin_with(start)
            task.centre, task.gain, task.unseen[task.first] = (t.to(task.gain) for t in state)
            task.network.load_state_dict(_fitted_head(task.network, objective, x, y).state_dict())
        if not start:
            return []
        model.record |= inherited_record(LARGE)  # validation has looked at both
        losses = ", ".join(f"{one.name} {trials[one][0]:.3f}" for one in STARTS)
        return [
            f"The text model started from the bundled {start.name} adapter, by the "
            f"cross-validated loss on {len(y):,} labels ({losses})"
        ]


def _within_memory(batch: Batch) -> list[Batch]:
    """A batch of long texts takes several steps."""
    characters = sum(len(text or "") for _, (texts, _) in batch for text in texts)
    count = min(characters // BATCH_CHARACTERS + 1, len(batch))
    return [batch[start::count] for start in range(count)]


def _first_examples(y: list[int], seed: int) -> list[int]:
    """The numbers of some examples at random, with a few of even the rarest class, sorted by class."""
    counts, places = Counter[int](), {}
    for place, number in enumerate(Random(seed).sample(range(len(y)), len(y))):
        counts[y[number]] += 1
        # The classes take turns until each has had its few.
        places[number] = min(counts[y[number]], FIRST_OF_CLASS + 1), place
    chosen = sorted(places, key=places.__getitem__)[: max(FIRST_LABELS, len(counts))]
    return sorted(chosen, key=y.__getitem__)


def _fitted_head(
    network: NetworkClassifier, objective: Any, x: Tensor, y: Tensor
) -> NetworkClassifier:
    """A copy of the network that has learned from frozen vectors, under its own loss.

    It would learn so few labels by heart. So a logistic regression, whose penalty suits them, learns
    them, and the network learns from labels that are drawn from that regression's probabilities.
    """
    classes, network = len(network.classes), deepcopy(network).cpu()
    probabilities = fit_probe(x.chunk(2, dim=1), y, classes)(x).softmax(1)
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, HEAD_STEPS)
    with torch.enable_grad():
        for _ in range(HEAD_STEPS):
            drawn = torch.multinomial(probabilities, DRAWS, replacement=True).flatten()
            logits = network(network.views([x])[-1]).repeat_interleave(DRAWS, dim=0)
            optimizer.zero_grad()
            objective.loss(logits, drawn, objective.class_weights).backward()
            optimizer.step()
            schedule.step()
    return network
