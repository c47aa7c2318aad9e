"""Model selection for a head: among the network, the logistic regression, and for stances the miner."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.model_selection import GroupKFold
from torch import nn

from debategraph.data.dataset import DebateDataset
from debategraph.data.levels import LEVELS
from debategraph.errors import DebateGraphError
from debategraph.evaluation.baselines import MOST_LABELS, baseline_guesses, commonest_label
from debategraph.evaluation.held_out import scorable, stored_threads
from debategraph.evaluation.metrics import (
    LEAST_THREADS,
    Guesses,
    can_judge,
    judge_gain,
    quadratic_kappa,
)
from debategraph.labels.classes import stance_numbers
from debategraph.labels.table import Labels
from debategraph.models.classifiers import TEXT_GROUP, LinearClassifier, MinerClassifier, Sample
from debategraph.models.heads import Head, one_class
from debategraph.models.inference import labelled_sample
from debategraph.scores import Array, macro_f1, mean_score
from debategraph.seen import TrainingRecord
from debategraph.training.registry import HeadChoice

LEAST_TO_JUDGE, RESAMPLES = 20, 300
CLEARLY = 0.99  # strict, since the labels of one thread go together and resamples ignore that
_VERDICTS = {
    1.0: "The linear head predicts, since {count:,} validation labels show no gain from the {name} head",
    0.5: "The {name} head and the linear head predict together, since neither is clearly better alone",
    0.0: "The {name} head predicts, since {count:,} validation labels show no gain from the linear head",
}
_TEXT_VERDICTS = {
    1.0: "The text model predicts alone, since validation shows no gain from the graph stage",
    0.5: "The text model and the graph stage predict together, as the mean of their probabilities",
    0.0: "The graph stage predicts, from the text model's outputs and the graphs' features",
}


@dataclass
class Selection:
    """Finishes a head whose network has been trained. The labels' validation split chooses.

    Attributes:
        may_be_linear: Whether the logistic regression competes with the network.
        may_be_miner: Whether the miner's stances compete with both.
        guesses: The result on validation, for the ``model`` and for what it stands beside.
        notes: What was left out of that, and what was chosen.
    """

    head: Head
    choice: HeadChoice
    balanced: bool
    may_be_linear: bool = False
    may_be_miner: bool = False

    def __post_init__(self) -> None:
        self.guesses: Guesses = {}
        self.notes: list[str] = []

    def on_graphs(
        self, dataset: DebateDataset, labels: Labels, encoder: nn.Module, record: TrainingRecord
    ) -> None:
        """``record`` is what the encoder had learned from before these labels."""
        head, training = self.head, labels.in_split("train")
        scored, notes = scorable(
            dataset, labels, record, training, head.gives_stances, "validation"
        )
        if len(training) < len(labels):
            self.notes += [f"Validation: {note}" for note in notes]
        vectors = head.linear_reads_vectors
        self.on_samples(
            labelled_sample(dataset, labels.without(scored), encoder, vectors, MOST_LABELS),
            labelled_sample(dataset, scored, encoder, vectors, MOST_LABELS),
        )
        if self.guesses:
            fitted = training if LEVELS[labels.level].is_structural else None
            self.guesses |= baseline_guesses(dataset, scored, fitted)
        if head.gives_stances:
            self._challenge_by_miner(dataset, labels, scored)

    @torch.no_grad()
    def on_samples(self, training: Sample, validation: Sample) -> None:
        """Set an ordinal network's cuts, choose the classifiers, and calibrate the probabilities."""
        if not len(training.y):
            raise DebateGraphError("no label is left to train on")
        head, choice, every = self.head.cpu(), self.choice, Sample.joined(training, validation)
        if head.network and choice.ordinal and self.balanced:
            head.network.fit(replace(every, y=training.y))

        head.linear_share = float(choice.is_linear or self.may_be_linear)
        if head.linear_share:
            head.linear = LinearClassifier(len(head.classes), balanced=self.balanced).fit(training)
        if self.may_be_linear:
            self._choose("linear_share", validation, "trained head alone", "linear head alone")
            verdict = _VERDICTS[head.linear_share].format(name=choice.name, count=len(validation.y))
            if not len(validation.y):
                verdict = "The linear head predicts, since no label is left to validate a network"
            has_text = TEXT_GROUP in training.groups
            self.notes.append(f"In the graph stage: {verdict}" if has_text else verdict)
        if TEXT_GROUP in training.groups:
            head.text_share = 0.5
            self._choose("text_share", validation, "graph stage alone", "text model alone")
            self.notes.append(_TEXT_VERDICTS[head.text_share])
        held = torch.zeros(0, len(head.classes))
        if len(validation.y):
            held = head.scores(validation)
            self.guesses = {
                "model": (validation.y.numpy(), head.choose(held).numpy())
            } | self.guesses

        head.network = head.network if head.linear_share < 1 else None
        head.linear = head.linear if head.linear_share else None
        if head.linear and len(validation.y):
            head.linear.fit(every)
        scores = head.scores(every)
        if self.balanced or choice.ordinal:
            weighed = self.balanced and not (choice.ordinal and head.network)
            head.calibrate((scores, every.y), (held, validation.y), weighed)
        if len(named := head.choose(scores).unique()) == 1:
            self.notes.append(f"Warning: {one_class(head.classes.names[named[0]])}")

    def _choose(self, share: str, validation: Sample, without: str, alone: str) -> None:
        """Set the head's ``share`` of a classifier, and note the results ``without`` it and ``alone``.

        It is a half, unless one side alone is as good in nearly all resamples of the labels.
        """
        head, truth = self.head, validation.y.numpy()
        if not len(truth):
            return
        chosen, guesses = getattr(head, share), {}
        for value in (0.0, 0.5, 1.0):
            setattr(head, share, value)
            guesses[value] = head.choose(head.scores(validation)).numpy()
        if len(truth) >= LEAST_TO_JUDGE:
            measure = quadratic_kappa if self.choice.ordinal else macro_f1
            draws = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
            scores = {
                s: np.array([measure(truth[r], y[r]) for r in draws]) for s, y in guesses.items()
            }
            enough = [s for s in (1.0, 0.0) if (scores[s] >= scores[0.5]).mean() >= CLEARLY]
            chosen = max(enough, key=lambda s: scores[s].mean(), default=0.5)
        setattr(head, share, chosen)
        self.guesses |= {without: (truth, guesses[0.0]), alone: (truth, guesses[1.0])}

    def _challenge_by_miner(self, dataset: DebateDataset, labels: Labels, scored: Labels) -> None:
        """The miner predicts, adjusted or not, unless the head is clearly better on ``scored``."""
        mined = {
            (thread.id, i): thread.comments[i].stance_probabilities
            for thread in stored_threads(dataset, labels.by_thread)
            for i in labels.by_thread[thread.id]
        }
        unseen, _ = scorable(dataset, labels, dataset.miner_record(), split=None)
        if not (known := unseen.where(lambda item: mined[item.key])):
            return  # no model gave these stances, or it has learned all of these labels
        truth, threads = known.y, np.array([item.thread for item in known])
        probabilities = np.array([mined[item.key] for item in known])
        stances = stance_numbers(labels.classes.names) or []
        adjustment = adjust_miner(probabilities, truth, threads.tolist(), stances)

        rival = adjustment.guesses if self.may_be_miner else adjustment.untouched
        name = (
            "the adjusted miner"
            if self.may_be_miner and adjustment.gains
            else "the untouched miner"
        )
        validates = np.array(
            [item.position in scored.by_thread.get(item.thread, ()) for item in known]
        )
        if can_judge(threads[validates].tolist()):
            bar = mean_score((rival == truth)[validates], threads[validates].tolist())
            if (accuracy := np.equal(*self.guesses["model"]).mean()) > bar.high:
                self.notes.append(
                    f"A gain over {name}: on the validation labels the head's accuracy is "
                    f"{accuracy:.3f}, against its {bar:.3f}"
                )
                return
        if not self.may_be_miner:
            self.notes.append(
                "No gain over the untouched miner is shown by the validation labels. Given labels and no "
                "choice of model, train starts from the miner's stances and cannot fall below them"
            )
            return
        self.head.miner = adjustment.classifier
        self.guesses = {"model": (truth, rival), "miner's stance": (truth, adjustment.untouched)}
        self.guesses |= commonest_label(known)
        self.notes += [
            f"That head is not clearly better than {name}, so predict will write the stances of {name} "
            f"instead; the scores above are theirs, on all {len(truth):,} labels",
            adjustment.verdict,
        ]


@dataclass(frozen=True)
class Adjustment:
    """Whether labels improve the miner's stances, by cross-validation.

    Attributes:
        classifier: The adjusted miner; without a gain, the untouched one.
        guesses, untouched: For each label, the class by such a classifier from the other folds, and
            the miner's own.
    """

    classifier: MinerClassifier
    gains: bool
    verdict: str
    guesses: Array
    untouched: Array


def adjust_miner(
    probabilities: Array, truth: Array, threads: list[str], stances: list[int]
) -> Adjustment:
    """``stances`` has each class's place in ``STANCES``, and ``truth`` each label's class."""

    def sample(rows: Array | slice) -> Sample:
        return Sample(mined=torch.as_tensor(probabilities[rows]), y=torch.as_tensor(truth[rows]))

    miner = MinerClassifier.untouched(stances)
    untouched = miner.predict_proba(sample(np.s_[:])).argmax(1).numpy()
    guesses = untouched.copy()
    if can_judge(threads):
        for rest, fold in GroupKFold(LEAST_THREADS).split(truth, groups=threads):
            adjusted = MinerClassifier.untouched(stances).fit(sample(rest))
            guesses[fold] = adjusted.predict_proba(sample(fold)).argmax(1).numpy()
    gains, verdict = judge_gain(truth, guesses, untouched, threads, "cross-validated by thread")
    if not gains:
        return Adjustment(miner, False, verdict, untouched, untouched)
    return Adjustment(miner.fit(sample(np.s_[:])), True, verdict, guesses, untouched)
