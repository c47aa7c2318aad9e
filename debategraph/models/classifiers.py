"""The three classifiers that a head is made of. Each has ``fit`` and ``predict_proba`` on a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, cast

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn
from torch.nn.functional import one_hot

from debategraph.losses import CoralLayer
from debategraph.nn.standardise import Standardise
from debategraph.threads import STANCES

EVIDENCE_ROWS, EVIDENCE_AXES, EVIDENCE_STEPS = 3000, 128, 25
ABSENT = -20.0  # the logit of a class that no label has
_POOLS = ThreadpoolController()


def fit_probe(
    groups: Sequence[Tensor],
    labels: Tensor,
    classes: int,
    balanced: bool = False,
    c: float | None = None,
) -> nn.Linear:
    """Logistic regression on the standardised groups of columns, side by side.

    Args:
        balanced: Whether each class counts alike, however rare.
        c: scikit-learn's inverse penalty. By default each group gets the one that suits it: with a
            hundred labels, one for all would drown three telling columns among a thousand.
    """
    from sklearn.linear_model import LogisticRegression  # slow, and only a fit needs it

    x = torch.cat(list(groups), dim=1)
    scale = Standardise(x.shape[1])
    present = labels.unique()
    layer = nn.Linear(x.shape[1], classes).requires_grad_(False)
    layer.weight.zero_()
    layer.bias.fill_(ABSENT)[present] = 0
    if len(present) < 2:
        return layer
    scale.fit(x)
    x = scale(x)
    gain = torch.ones(x.shape[1])
    if c is None:
        sizes = [group.shape[1] for group in groups]
        rows = slice(None, None, math.ceil(len(x) / EVIDENCE_ROWS))
        ridges = _ridges(x[rows].split(sizes, dim=1), one_hot(labels)[rows][:, present])
        # Near even odds, the log-loss curves 1 / classes as much as the squared error does.
        gain = (len(present) / ridges).sqrt().repeat_interleave(torch.tensor(sizes)).float()
    weights = "balanced" if balanced else None
    fit = LogisticRegression(C=c or 1.0, class_weight=weights, max_iter=1000)
    # NumPy and SciPy each have a pool of threads. Taking turns, they make a fit many times slower.
    with _POOLS.limit(limits=1, user_api="blas"):
        fit.fit((x * gain).numpy(), labels.numpy())
    weight = torch.as_tensor(fit.coef_).float() * gain / scale.std
    bias = torch.as_tensor(fit.intercept_).float() - weight @ scale.mean
    scored = present[-len(weight) :]  # of two classes, only the second has a logit
    layer.weight[scored], layer.bias[scored] = weight, bias
    return layer


def _ridges(groups: Sequence[Tensor], flags: Tensor) -> Tensor:
    """Each group's penalty that makes a linear model of the flags likeliest (MacKay 1992)."""
    axes = [torch.linalg.svd(group.double(), full_matrices=False) for group in groups]
    parts = [(u * spread)[:, :EVIDENCE_AXES] for u, spread, _ in axes]
    member = torch.block_diag(*(torch.ones(1, part.shape[1]) for part in parts)).double()
    x, y = torch.cat(parts, dim=1), flags - flags.double().mean(0)
    gram, moments, classes = x.T @ x, x.T @ y, y.shape[1]
    ridges = 30.0 * torch.tensor([max(group.shape[1], 1) for group in groups]).double()
    for _ in range(EVIDENCE_STEPS):
        penalty = ridges @ member
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalty.diag()))
        weights, used = inverse @ moments, 1 - penalty * inverse.diag()
        noise = (y - x @ weights).square().sum() / classes / (len(y) - 1 - used.sum()).clamp(min=1)
        noise = noise.clamp(min=0.02 * y.var())
        sizes = member @ weights.square().sum(1)
        ridges = (noise * classes * (member @ used) / sizes).nan_to_num(np.inf).clamp(0.1, 1e8)
    return ridges


TEXT_GROUP = "text model"
MATCHING_ROUNDS = 20
# The prior's standard deviations, around the untouched miner: of the weights of its three
# log-probabilities, and of the offsets.
MINER_SPREADS = np.array([0.1, 0.1, 0.1, 0.3])


@dataclass
class Sample:
    """Some items, as the classifiers read them. Each needs only its own field.

    Attributes:
        parts: The inputs of a network: text, argument graph and context, or one vector.
        groups: The inputs of a linear classifier, by name.
        mined: ``[items, 3]``, the miner's probabilities of the stances; NaN where it gave none.
        y: ``[items]``, the true classes.

    The group ``TEXT_GROUP``, if there is one, has a text model's logits.
    """

    parts: list[Tensor] = field(default_factory=list)
    groups: dict[str, Tensor] = field(default_factory=dict)
    mined: Tensor = field(default_factory=lambda: torch.zeros(0, len(STANCES)))
    y: Tensor = field(default_factory=lambda: torch.zeros(0, dtype=torch.long))

    @classmethod
    def joined(cls, *samples: "Sample") -> "Sample":
        """The items of several samples, one after the other."""
        if not (filled := [sample for sample in samples if len(sample.y)]):
            return cls()
        parts = [torch.cat(part) for part in zip(*(one.parts for one in filled), strict=True)]
        groups = {
            name: torch.cat([one.groups[name] for one in filled]) for name in filled[0].groups
        }
        mined, y = torch.cat([one.mined for one in filled]), torch.cat([one.y for one in filled])
        return cls(parts, groups, mined, y)


@dataclass(frozen=True)
class NetworkShape:
    """The sizes of a network.

    Attributes:
        parts: The sizes of its inputs.
        additive: Whether those add up to one vector, and so share a layer.
        coral: Whether it ends in CORAL's one logit with a threshold between each two classes.
    """

    parts: tuple[int, ...]
    additive: bool = False
    coral: bool = False
    hidden: int = 128
    dropout: float = 0.1


class NetworkClassifier(nn.Module):
    """One hidden layer over the parts of an item's vector. The training loop trains it with the encoder.

    Attributes:
        classes: The names of the classes.
        hidden: The size of the hidden layer.
    """

    def __init__(self, classes: tuple[str, ...], shape: NetworkShape) -> None:
        super().__init__()
        self.classes, self.shape, self.hidden = classes, shape, shape.hidden
        self.dropout = nn.Dropout(shape.dropout)
        sizes = shape.parts[:1] if shape.additive else shape.parts
        self.parts = nn.ModuleList(
            nn.Linear(size, shape.hidden, bias=not i) for i, size in enumerate(sizes) if size
        )
        self.output = (CoralLayer if shape.coral else nn.Linear)(shape.hidden, len(classes))

    def views(self, parts: list[Tensor]) -> list[Tensor]:
        """The hidden layer from the text alone, with each other part, and with all: SSLCL's views."""
        text, *others = (self.dropout(part) for part in parts if part.shape[1])
        first, *layers = cast(list[nn.Linear], self.parts)
        text = first(text[:, : first.in_features])  # some stored heads read fewer columns
        if self.shape.additive:
            others = [part @ first.weight[:, : part.shape[1]].T for part in others]
        else:
            others = [layer(part) for layer, part in zip(layers, others, strict=True)]
        sums = [text, *(text + other for other in others)]
        if len(others) > 1:
            sums.append(text + sum(others))
        return [torch.tanh(total) for total in sums]

    def forward(self, view: Tensor) -> Tensor:
        """The logits, from the hidden layer."""
        return self.output(self.dropout(view))

    def predict_proba(self, sample: Sample) -> Tensor:
        return self.probabilities(self(self.views(sample.parts)[-1]))

    def probabilities(self, logits: Tensor) -> Tensor:
        return CoralLayer.probabilities(logits) if self.shape.coral else logits.softmax(1)

    @torch.no_grad()
    def fit(self, sample: Sample) -> Self:
        """Shift the output's biases, so that it names each class as often as ``sample.y`` does.

        An ordinal loss is least when a head in doubt answers with the middle class. Such a head ranks
        its items well, but left alone it seldom names either end.
        """
        logits = self(self.views(sample.parts)[-1])
        shares = sample.y.bincount(minlength=len(self.classes)) / len(sample.y)
        if isinstance(self.output, CoralLayer):
            cuts = zip(logits.T, shares.cumsum(0).tolist(), strict=False)
            self.output.biases.sub_(torch.stack([_cut(column, below) for column, below in cuts]))
            return self
        for _ in range(MATCHING_ROUNDS):
            for label, share in enumerate(shares.tolist()):
                rivals = torch.cat([logits[:, :label], logits[:, label + 1 :]], dim=1)
                shift = _cut(rivals.amax(1) - logits[:, label], share)
                logits[:, label] += shift
                self.output.bias[label] += shift
        return self


class LinearClassifier(nn.Module):
    """A logistic regression on groups of columns, each with its own ridge penalty.

    Args:
        in_channels: The number of columns, for weights that are to be loaded.
        balanced: Whether each class counts alike, however rare.
    """

    def __init__(self, num_classes: int, in_channels: int = 1, balanced: bool = False) -> None:
        super().__init__()
        self.balanced = balanced
        self.layer = nn.Linear(in_channels, num_classes)

    def fit(self, sample: Sample) -> Self:
        groups = list(sample.groups.values())
        self.layer = fit_probe(groups, sample.y, self.layer.out_features, self.balanced)
        return self

    def predict_proba(self, sample: Sample) -> Tensor:
        return self.layer(torch.cat(list(sample.groups.values()), dim=1)).softmax(1)


class MinerClassifier:
    """The miner's own probabilities of the stances, moved a little towards the labels.

    A head that starts from nothing needs thousands of labels to catch up with the miner. What a few
    hundred can teach is where its user draws the lines between the stances.

    Args:
        weights: ``[4, classes]``, from the three centred log-probabilities and 1 to the logits.
    """

    def __init__(self, weights: np.ndarray) -> None:
        self.weights = weights

    @classmethod
    def untouched(cls, stances: list[int]) -> Self:
        """The miner as it is. ``stances`` has each class's place in ``STANCES``."""
        return cls(np.eye(len(STANCES) + 1)[:, stances])

    def fit(self, sample: Sample) -> Self:
        inputs = self._inputs(sample).double().numpy()
        change = ridge_shift(inputs @ self.weights, inputs * MINER_SPREADS, sample.y.numpy())
        self.weights = self.weights + MINER_SPREADS[:, None] * change
        return self

    def predict_proba(self, sample: Sample) -> Tensor:
        inputs = self._inputs(sample)
        return (inputs @ inputs.new_tensor(self.weights)).softmax(1)

    @staticmethod
    def _inputs(sample: Sample) -> Tensor:
        logarithms = sample.mined.clamp(min=1e-4).log()
        return nn.functional.pad(logarithms - logarithms.mean(1, keepdim=True), (0, 1), value=1)


def ridge_shift(
    logits: np.ndarray, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None
) -> np.ndarray:
    """``[columns, classes]``: the weights on ``x`` to add to ``logits``, under a standard normal prior.

    It is a logistic regression with an offset, which scikit-learn's does not take.
    """
    targets = np.eye(logits.shape[1])[y]
    weights = np.ones((len(y), 1)) if weight is None else weight[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(x.shape[1], -1)
        log_p = log_softmax(logits + x @ change, axis=1)
        gradient = x.T @ (weights * (np.exp(log_p) - targets)) + change
        return flat @ flat / 2 - (weights * targets * log_p).sum(), gradient.ravel()

    start = np.zeros(x.shape[1] * logits.shape[1])
    return minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(x.shape[1], -1)


def _cut(values: Tensor, share: float) -> Tensor:
    """A number with this share of the values below it: 0 if that will do, or else the middle of the gap."""
    ordered = torch.cat([values.min()[None] - 2, values.sort().values, values.max()[None] + 2])
    count = round(share * len(values))
    if (values < 0).sum() == count:
        return values.new_zeros(())
    return ordered[count : count + 2].mean()
