"""Hold a trained head against a linear probe, and let it predict only as far as it is better."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from debategraph.data.dataset import DebateDataset
from debategraph.evaluation.metrics import Ranks, beside_majority, quadratic_kappa, ranked_metrics
from debategraph.evaluation.scores import Array, macro_f1
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head, one_class
from debategraph.models.inference import encode_all
from debategraph.training.loop import History
from debategraph.training.probe import fit_probe

MOST_LABELS = 20_000  # that a probe is fitted or judged on
LEAST_TO_JUDGE, RESAMPLES, CLEARLY = 20, 300, 0.9


@dataclass
class Sample:
    """Labelled items: a probe's groups of columns, the classes, and a head's probabilities."""

    groups: dict[str, Tensor]
    labels: Tensor
    predicted: Tensor

    @classmethod
    @torch.no_grad()
    def of(
        cls,
        dataset: DebateDataset,
        encoder: DebateEncoder,
        kind: str,
        head: Head | None = None,
        vectors: bool = False,
        most: int | None = MOST_LABELS,
    ) -> "Sample":
        """From threads in a random order, until there are ``most``."""
        groups: dict[str, list[Tensor]] = defaultdict(list)
        labels, predicted = [torch.zeros(0).long()], [torch.zeros(0)]
        dataset = dataset.subset(Random(0).sample(range(len(dataset)), len(dataset)))
        for batch in encode_all(dataset, encoder, "Reading labels", kind):
            items = batch.items(kind)
            known = items.labels >= 0
            for name, x in items.groups(encoder.features, vectors).items():
                groups[name].append(x[known].cpu())
            labels.append(items.labels[known].cpu())
            if head:
                predicted.append(head.to(known.device).probabilities(items.parts())[known].cpu())
            if most and sum(map(len, labels)) >= most:
                break
        joined = {name: torch.cat(parts) for name, parts in groups.items()}
        return cls(joined, torch.cat(labels), torch.cat(predicted))

    def probe(self, classes: int, *names: str) -> nn.Linear:
        """On the named groups, or on all."""
        return fit_probe([self.groups[name] for name in names or self.groups], self.labels, classes)

    def probed(self, probe: nn.Linear, *names: str) -> Tensor:
        return probe(torch.cat([self.groups[name] for name in names or self.groups], 1)).softmax(1)

    def __add__(self, other: "Sample") -> "Sample":
        if not other.groups:
            return self
        groups = {name: torch.cat([x, other.groups[name]]) for name, x in self.groups.items()}
        labels = torch.cat([self.labels, other.labels])
        return Sample(groups, labels, torch.cat([self.predicted, other.predicted]))


def judge_head(
    head: Head,
    training: Sample,
    held: Sample,
    ordinal: bool,
    ranks: Ranks,
    probe: bool,
    history: History,
) -> None:
    """Score the head on the ``held`` labels, against a ``probe`` if asked, and note it in ``history``."""
    if probe:
        predicted = _settle_head(head, training, held, ordinal, ranks, history)
    else:
        predicted = head.choose((training + held).predicted)
        if len(held.labels):
            history.metrics = beside_majority(held.labels, head.choose(held.predicted), ranks)
    classes = predicted.unique()
    if len(classes) == 1:
        history.notes.append(f"Warning: {one_class(head.config.classes[classes[0]])}")


def _settle_head(
    head: Head, training: Sample, held: Sample, ordinal: bool, ranks: Ranks, history: History
) -> Tensor:
    """Give the probe its share of the head: all, half or none. Returns the classes then predicted."""
    share = 1.0
    count = len(held.labels)
    classes = len(head.config.classes)
    if count:
        probed, truth = held.probed(training.probe(classes)), held.labels.numpy()
        guesses = {s: head.choose(held.predicted.lerp(probed, s)).numpy() for s in (0.5, 0.0)}
        guesses = {1.0: probed.argmax(1).numpy()} | guesses
        share = _best_share(truth, guesses, ordinal) if count >= LEAST_TO_JUDGE else share
        history.metrics = beside_majority(truth, guesses[share], ranks)
        history.metrics["trained head alone"] = ranked_metrics(truth, guesses[0.0], ranks)
        history.metrics["linear probe alone"] = ranked_metrics(truth, guesses[1.0], ranks)
    history.notes.append(
        {
            1.0: "A linear probe predicts, since the trained head was not clearly better "
            f"(validation labels: {count}; --no-probe keeps the head)",
            0.5: "The trained head and a linear probe predict together, which beat the probe alone",
            0.0: "The trained head predicts, since it beat a linear probe",
        }[share]
    )
    every = training + held
    if not share:
        return head.choose(every.predicted)
    probe = every.probe(classes)
    probabilities = every.predicted.lerp(every.probed(probe), share)
    head.with_probe(probe, share, vectors="vector" in every.groups)
    return head.choose(probabilities)


def _best_share(truth: Array, guesses: dict[float, Array], ordinal: bool) -> float:
    """The best of those that beat the probe alone in nearly all resamples of the labels."""
    measure = quadratic_kappa if ordinal else macro_f1
    draws = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    scores = {s: np.array([measure(truth[r], y[r]) for r in draws]) for s, y in guesses.items()}
    better = [share for share, drawn in scores.items() if (drawn > scores[1.0]).mean() >= CLEARLY]
    return max(better, key=lambda share: scores[share].mean(), default=1.0)
