"""The fast Longformer against the stock one and against the matrix-multiply limit."""

import random

import torch

import debategraph as dg
from benchmarks.common import arguments, seconds, table
from debategraph.text.backbone import Backbone
from debategraph.text.settings import NLI_BACKBONE
from debategraph.text.turns import turns_of
from debategraph.text.windows import Window


def stock_seconds(backbone: Backbone, windows: list[Window], batch_size: int) -> float:
    """The stock model, given the same length order that ours has."""
    ordered = sorted(windows, key=lambda window: len(window.ids))
    batches = [ordered[i : i + batch_size] for i in range(0, len(ordered), batch_size)]
    return seconds(
        lambda: [backbone.model.model(**backbone.collate(b)).pooler_output for b in batches]
    )


def multiply_seconds(backbone: Backbone, tokens: int) -> float:
    """The layers' six matrix products alone, at the best rate of several heights."""
    d, wide = backbone.dim, backbone.config.intermediate_size
    per_token = 0.0
    for count, (inner, outer) in ((4, (d, d)), (1, (d, wide)), (1, (wide, d))):
        weight, rates = torch.randn(outer, inner).T, []
        for rows in (512, 1024, 2048, 4096):
            x, out = torch.randn(rows, inner), torch.empty(rows, outer)
            rates.append(seconds(lambda: torch.mm(x, weight, out=out), 5) / rows)  # noqa: B023
        per_token += count * min(rates)
    return per_token * tokens * backbone.config.num_hidden_layers


@torch.no_grad()
def measure(settings: dg.BackboneSettings, pairs: list[tuple[str, str | None]]) -> list[object]:
    backbone, windows = Backbone(settings), []
    for own, parent in pairs:
        own_tokens, parent_tokens = backbone.windower.tokenize([own, parent or ""])
        context = parent_tokens.ids[: settings.context_tokens]
        windows += backbone.windower.windows(own_tokens.ids, context)
    tokens = sum(len(window.ids) for window in windows)
    backbone(pairs[:16])
    ours = seconds(lambda: backbone(pairs), 2)
    best = min((1, 2, 4, 8), key=lambda size: stock_seconds(backbone, windows[:8], size))
    stock = stock_seconds(backbone, windows, best)
    return [
        f"`{settings.name}`",
        settings.context_tokens,
        round(tokens / len(pairs)),
        f"{len(pairs) / ours:.1f}",
        f"{len(pairs) / stock:.1f} (batch {best})",
        f"{stock / ours:.1f}x",
        f"{multiply_seconds(backbone, tokens) / ours:.0%}",
    ]


def main() -> None:
    args = arguments(__doc__, windows=128)
    turns = [turn for t in dg.read_threads(args.data / "forum") for turn in turns_of(t)]
    pairs = [turn.texts for turn in random.Random(0).sample(turns, args.windows)]
    small = "longformer:sentence-transformers/all-MiniLM-L6-v2"
    choices = [
        dg.BackboneSettings(*own) for own in ((NLI_BACKBONE, 128), (small, 128), (small, 2048))
    ]
    header = [
        "Backbone",
        "Context",
        "Tokens a window",
        "Ours /s",
        "Stock /s",
        "Ratio",
        "Of the limit",
    ]
    table(header, (measure(settings, pairs) for settings in dict.fromkeys(choices)))


if __name__ == "__main__":
    main()
