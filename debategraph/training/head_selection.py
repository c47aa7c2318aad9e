"""Finish a head: fit the linear one, set an ordinal one's cuts, or let validation choose."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

import numpy as np
import torch
from torch import Tensor, nn

from debategraph.data.dataset import DebateDataset
from debategraph.evaluation.linear import fit_probe
from debategraph.evaluation.metrics import Ranks, beside_majority, quadratic_kappa, ranked_metrics
from debategraph.evaluation.scores import Array, macro_f1
from debategraph.models.encoder import DebateEncoder
from debategraph.models.heads import Head, one_class
from debategraph.models.inference import encode_all
from debategraph.training.loop import History
from debategraph.training.registry import HeadChoice

MOST_LABELS = 20_000  # that a probe is fitted or judged on
LEAST_TO_JUDGE, RESAMPLES = 20, 300
CLEARLY = 0.99  # strict, since the labels of one thread go together and resamples ignore that
_VERDICTS = {
    1.0: "The linear head predicts, since {count:,} validation labels show no gain from the {name} head",
    0.5: "The {name} head and the linear head predict together, since neither is clearly better alone",
    0.0: "The {name} head predicts, since {count:,} validation labels show no gain from the linear head",
}


@dataclass
class Sample:
    """Labelled items: a probe's groups of columns, the classes, and a head's hidden layer."""

    groups: dict[str, Tensor]
    labels: Tensor
    hidden: Tensor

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
        labels, hidden = [torch.zeros(0).long()], [torch.zeros(0)]
        dataset = dataset.subset(Random(0).sample(range(len(dataset)), len(dataset)))
        for batch in encode_all(dataset, encoder, "Reading labels", kind):
            items = batch.items(kind)
            known = items.labels >= 0
            for name, x in items.groups(encoder.features, vectors).items():
                groups[name].append(x[known].cpu())
            labels.append(items.labels[known].cpu())
            if head:
                hidden.append(head.to(known.device).views(items.parts())[-1][known].cpu())
            if most and sum(map(len, labels)) >= most:
                break
        joined = {name: torch.cat(parts) for name, parts in groups.items()}
        return cls(joined, torch.cat(labels), torch.cat(hidden))

    def probe(self, classes: int, *names: str, balanced: bool = True) -> nn.Linear:
        """On the named groups, or on all."""
        groups = [self.groups[name] for name in names or self.groups]
        return fit_probe(groups, self.labels, classes, balanced)

    def probed(self, probe: nn.Linear, *names: str) -> Tensor:
        return probe(torch.cat([self.groups[name] for name in names or self.groups], 1)).softmax(1)

    def __add__(self, other: "Sample") -> "Sample":
        if not other.groups:
            return self
        groups = {name: torch.cat([x, other.groups[name]]) for name, x in self.groups.items()}
        labels = torch.cat([self.labels, other.labels])
        return Sample(groups, labels, torch.cat([self.hidden, other.hidden]))


@torch.no_grad()
def finish_head(
    head: Head,
    choice: HeadChoice,
    training: Sample,
    held: Sample,
    ranks: Ranks,
    probe: bool,
    balanced: bool,
    history: History,
) -> None:
    """Make the head ready to predict, and note its scores on the ``held`` labels in ``history``.

    With ``probe``, the linear head competes with the trained one.
    """
    head.cpu()
    every = training + held
    classes = len(head.config.classes)
    if choice.ordinal and balanced:
        head.match_shares(every.hidden, training.labels)

    share = 1.0 if choice.is_linear or probe else 0.0  # of the linear head in the probabilities
    truth = held.labels.numpy()
    if len(truth):
        trained = head.classify(held.hidden)
        guesses = {0.0: head.choose(trained).numpy()}
        if share:
            linear = held.probed(training.probe(classes, balanced=balanced))
            guesses[1.0] = linear.argmax(1).numpy()
            guesses[0.5] = head.choose(trained.lerp(linear, 0.5)).numpy()
        if probe and len(truth) >= LEAST_TO_JUDGE:
            share = _best_share(truth, guesses, choice.ordinal)
        history.metrics = beside_majority(truth, guesses[share], ranks)
        if probe:
            history.metrics["trained head alone"] = ranked_metrics(truth, guesses[0.0], ranks)
            history.metrics["linear head alone"] = ranked_metrics(truth, guesses[1.0], ranks)
    if probe:
        history.notes.append(_VERDICTS[share].format(name=choice.name, count=len(truth)))

    probabilities = head.classify(every.hidden)
    if share:
        layer = every.probe(classes, balanced=balanced)
        probabilities = probabilities.lerp(every.probed(layer), share)
        head.with_probe(layer, share, vectors="vector" in every.groups)
    predicted = head.choose(probabilities).unique()
    if len(predicted) == 1:
        history.notes.append(f"Warning: {one_class(head.config.classes[predicted[0]])}")


def _best_share(truth: Array, guesses: dict[float, Array], ordinal: bool) -> float:
    """The mean of the two heads, unless one alone is as good in nearly all resamples of the labels."""
    measure = quadratic_kappa if ordinal else macro_f1
    draws = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    scores = {s: np.array([measure(truth[r], y[r]) for r in draws]) for s, y in guesses.items()}
    enough = [share for share in (1.0, 0.0) if (scores[share] >= scores[0.5]).mean() >= CLEARLY]
    return max(enough, key=lambda share: scores[share].mean(), default=0.5)
