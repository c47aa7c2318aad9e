"""Small linear models on frozen features."""

import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from debategraph.nn.standardise import Standardise


def fit_linear(x: Tensor, labels: Tensor, strength: float) -> nn.Linear:
    """Logistic regression on standardised ``x``, as one layer that takes ``x`` as it is.

    ``labels`` are class numbers ``[n]`` for a softmax, or flags ``[n, classes]`` for sigmoids.
    ``strength`` is scikit-learn's ``C``.
    """
    scale = Standardise(x.shape[1])
    scale.fit(x)
    scaled = scale(x).numpy()
    fits = [
        LogisticRegression(C=strength, max_iter=300, tol=1e-3).fit(scaled, column.numpy())
        for column in (labels.T if labels.dim() == 2 else [labels])
    ]
    weight = torch.cat([torch.as_tensor(fit.coef_) for fit in fits]).float() / scale.std
    bias = torch.cat([torch.as_tensor(fit.intercept_) for fit in fits]).float()
    layer = nn.Linear(x.shape[1], len(weight)).requires_grad_(False)
    layer.load_state_dict({"weight": weight, "bias": bias - weight @ scale.mean})
    return layer
