"""SSLCL against the original's losses and gradients, and against a direct N x N version."""

import json
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import normalize

from benchmarks.common import arguments, seconds, table
from debategraph.losses import SSLCLLoss

OPTIONS = ("positive_focus", "negative_focus", "class_weight_power", "label_loss_weight")


def soft_hgr(x: Tensor, y: Tensor) -> Tensor:
    x, y = x - x.mean(0), y - y.mean(0)
    return (x * y).sum(1) / (len(x) - 1) - (torch.cov(x) * torch.cov(y)).sum(1) / 2


def direct(views: Sequence[Tensor], embeddings: Tensor, labels: Tensor) -> Tensor:
    """The loss at its default options, with an N x N covariance for each view and assignment."""
    views, classes, count = [normalize(view) for view in views], normalize(embeddings), len(views)
    scores = [soft_hgr(view, classes[labels]) for view in views]
    scores += [
        soft_hgr(views[-1], classes[torch.where(labels == k, 0, k)]) for k in range(1, len(classes))
    ]
    p = torch.stack(scores, dim=1).softmax(1)
    true, wrong = p[:, :count], p[:, count:]
    weights = p.new_tensor([1.0] if count == 1 else [1 / 3, 2 / 3, 2 / 3, 1])
    losses = -(weights * true.log() * (1 - true) ** 2).mean(1) - (
        (1 - wrong).log() * wrong**0.5
    ).mean(1)
    sizes, apart = labels.bincount().to(p), []
    for k, row in enumerate(classes @ classes.T):
        q = torch.cat([row.new_zeros(1), row[:k], row[k + 1 :]]).softmax(0)[1:]
        apart.append(-((1 - q).log() * q**0.5).mean())
    return (sizes.max() / sizes[labels] * losses).mean() + torch.stack(apart).mean()


def reference_error(case: dict) -> float:
    """The largest difference from one recorded case, over the loss and all its gradients."""
    inputs = [
        torch.tensor(x, requires_grad=True) for x in (*case["views"], case["label_embeddings"])
    ]
    loss = SSLCLLoss(**{k: case[k] for k in OPTIONS})(
        inputs[:-1], inputs[-1], torch.tensor(case["labels"])
    )
    recorded = (case["loss"], *case["grad_views"], case["grad_label_embeddings"])
    ours = (loss, *torch.autograd.grad(loss, inputs))
    return max(
        (a - torch.tensor(b)).abs().max().item() for a, b in zip(ours, recorded, strict=True)
    )


def timing(size: int, count: int) -> list[object]:
    views = [torch.randn(size, 256, requires_grad=True) for _ in range(count)]
    inputs = views, torch.randn(7, 256, requires_grad=True), torch.randint(7, (size,))
    ours = seconds(lambda: SSLCLLoss()(*inputs).backward(), 30 if size < 2000 else 2)
    theirs = seconds(lambda: direct(*inputs).backward(), 5) if size < 2000 else None
    compared = [f"{1000 * theirs:.0f}", f"{theirs / ours:.0f}x"] if theirs else ["", ""]
    return [f"{size:,}", count, f"{1000 * ours:.1f}", *compared]


def main() -> None:
    args = arguments(__doc__)
    cases = json.loads((args.data.parent / "reference/sslcl.json").read_text())
    print(
        f"Largest difference from the original, in float32: {max(map(reference_error, cases)):.1e}"
    )
    rows = (timing(*shape) for shape in ((1024, 1), (1024, 4), (100_000, 4)))
    table(["N", "Views", "Ours, ms", "Direct, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
