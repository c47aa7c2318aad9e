"""The one logistic regression: the linear head, the probes of ``evaluate``, and the baselines."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import one_hot

from debategraph.nn.standardise import Standardise

EVIDENCE_ROWS, EVIDENCE_AXES, EVIDENCE_STEPS = 3000, 128, 25
ABSENT = -20.0  # the logit of a class that no label has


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
