"""Training in two stages: a text model learns the labels, and then the graph encoder reads its outputs."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import torch
from torch.nn.functional import pad

from debategraph.data.dataset import DebateDataset
from debategraph.errors import DebateGraphError
from debategraph.evaluation.held_out import labels_record
from debategraph.labels.table import Labels
from debategraph.models.encoder import DebateEncoder
from debategraph.models.interface import is_causal
from debategraph.models.provenance import keeping_record
from debategraph.models.spans import ExtraFeatures
from debategraph.models.text_classifier import TextConfig, Texts
from debategraph.models.text_features import TEXT_LEVELS, TextOutputs, item_texts
from debategraph.training.loop import Epoch
from debategraph.training.recipe import Recipe
from debategraph.training.registry import HeadChoice
from debategraph.training.settings import ADAPTER_TRAINING, TextModelSettings, TrainSettings
from debategraph.training.text.learner import TextLearner, inherited_record
from debategraph.training.trainer import TrainedModel, Trainer


class TextModelTrainer(Trainer):
    """Trains a text model first, on the labels that then train the encoder and the head.

    Of a training label, the graphs get what the text model said before it saw that label. Otherwise
    the graph stage would trust it more than it deserves on new threads.
    """

    def __init__(
        self,
        text_model: str | TextModelSettings,
        recipe: Recipe,
        dataset: DebateDataset,
        settings: TrainSettings,
        labels: Labels | None = None,
        validating: Collection[str] = (),
    ) -> None:
        if labels is None or labels.level not in TEXT_LEVELS:
            raise DebateGraphError("`text_model` needs `labels` of comments, ADUs or edges")
        if settings.fine_tune:
            raise DebateGraphError("`text_model` takes the place of `fine_tune`; give one of them")
        for folder, manifest in zip(dataset.folders, dataset.manifests, strict=True):
            if "shared" in manifest and not manifest["shared"]["text"]:
                raise DebateGraphError(
                    f"{folder}: was shared without the text that `text_model` reads"
                )
        text = TextModelSettings.of(text_model)
        if labels.level == "edge" and text.proposition:
            raise DebateGraphError("an edge's source is read beside its target, not a proposition")
        if (stated := dataset.features.proposition) and labels.level != "edge":
            text = replace(text, proposition=text.proposition or stated.text)
        self.text, self.outputs = text, TextOutputs(labels.level, len(labels.classes))
        if isinstance(recipe.encoder, DebateEncoder):
            _add_columns(recipe.encoder, self.outputs.widths)
        recipe = replace(recipe, is_left_open=False)  # so that the miner never predicts instead
        super().__init__(recipe, dataset.with_transform(self.outputs), settings, labels, validating)
        if not isinstance(self.encoder, DebateEncoder):
            self._check_width()

    def _check_width(self) -> None:
        """Try the user's own encoder on the wider ``x`` now, and not after the first stage."""
        try:
            self._first_pass()
        except RuntimeError as error:
            comment, adu = self.outputs.widths
            raise DebateGraphError(
                f"the text model appends {comment} columns to the x of comments and {adu} to that "
                f"of ADUs, which this {type(self.encoder).__name__} must take ({error})"
            ) from error

    def _loop(self, folder: Path | None, log: Callable[[Epoch], None]) -> TrainedModel:
        assert self.labels
        text, head, training = self.text, self.recipe.head, self.labels.in_split("train")
        settings = replace(
            ADAPTER_TRAINING,
            batch_size=text.batch_size,
            learning_rate=text.learning_rate,
            seed=self.settings.seed,
            balanced=self.settings.balanced,
        )
        config = TextConfig(("text", "context"), level=training.level, proposition=text.proposition)
        learner = TextLearner(text.name, True, config, settings)
        texts = self._labelled_texts(training)
        examples = [(texts[item.key], item.y) for item in training]
        choice = HeadChoice("ce") if head.is_linear else head
        history = learner.fit(examples, [], choice=choice, labels=training, folder=folder)

        network, logits = learner.model.head.network, learner.unseen
        assert network
        with torch.no_grad():
            if choice.ordinal and settings.balanced:  # the earlier logits move with the cuts
                blank = torch.zeros(1, network.hidden)
                before = network(blank)
                logits = logits - before + network.fit(learner.sample(examples))(blank)
            scores = network.probabilities(logits)
        unseen = {item.key: row for item, row in zip(training, scores, strict=True)}
        reads_less = is_causal(self.encoder) and all(one.needs_labels for one in self.objectives)
        self.outputs.read(learner.model, self.used, unseen, self.labels if reads_less else None)
        self.inherited |= inherited_record(text.name)

        model = super()._loop(folder, log)
        model.text_model = learner.model
        learner.model.record |= labels_record(self.used, self.labels)  # its base may be used again
        model.settings.insert(0, text)
        beside = repr(text.proposition) if text.proposition else "its parent"
        losses = " and ".join(history.epochs[-1].train)
        model.notes[:0] = [
            f"The text model is an adapter on {learner.model.backbone.settings.name}. It made one "
            f"pass over {len(training):,} labels with {losses} as its loss, and reads each text beside "
            + ("its target" if training.level == "edge" else beside),
            *history.notes,
        ]
        return model

    def _labelled_texts(self, labels: Labels) -> dict[tuple[str, int], Texts]:
        graphs = self.training.of_threads(labels.by_thread)
        texts: dict[tuple[str, int], Texts] = {}
        for index, thread in enumerate(graphs.thread_ids):
            pairs = item_texts(graphs.stored(index), labels.level, self.text.proposition)
            texts |= {(thread, position): pairs[position] for position in labels.by_thread[thread]}
        return texts


def _add_columns(encoder: DebateEncoder, widths: tuple[int, int]) -> None:
    """Let it read more columns of comments and of ADUs. Their weights start at zero, so its vectors stay."""
    comment, adu = encoder.settings.extra_features
    settings = replace(encoder.settings, extra_features=(comment + widths[0], adu + widths[1]))
    wider, old = ExtraFeatures(settings, encoder.spans.channels), encoder.spans.extra.state_dict()
    weights = {}
    for name, new in wider.state_dict().items():
        kept = old.get(name, new[..., :0]).to(new)
        more = new.shape[-1] - kept.shape[-1]
        weights[name] = pad(kept, (0, more), value=float(name.endswith("std")))
    wider.load_state_dict(weights)
    with keeping_record(encoder):
        encoder.settings, encoder.spans.extra = settings, wider
