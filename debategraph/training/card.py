"""What a saved model says about its training: a card and a log."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from debategraph.training.loop import History


def write_card(
    folder: Path, title: str, data: str, history: History, settings: Sequence[Any]
) -> None:
    """Write ``README.md`` and ``metrics.jsonl``."""
    lines = [f"# {title}", "", f"Trained with debategraph on {data}.", ""]
    lines += [f"{line}." for line in learned(history)]
    if history.paths:
        lines.append(f"{history.paths}.")
    for group in settings:
        lines += ["", f"## {type(group).__name__}", ""]
        lines += [f"- {name}: `{value}`" for name, value in asdict(group).items()]
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    log = [asdict(epoch) | {"kept": epoch.epoch == history.best} for epoch in history.epochs]
    text = "".join(json.dumps(entry) + "\n" for entry in log)
    (folder / "metrics.jsonl").write_text(text, encoding="utf-8")


def learned(history: History) -> list[str]:
    """How each loss moved, and which had batches without valid pairs."""
    start, kept, trained = history.epochs[0], history.epochs[history.best], history.epochs[1:]
    lines = [f"Kept epoch {history.best} of {len(trained)}"]
    if not (trained or kept.validation):  # as with the linear head
        lines = ["Trained no network"]
    elif trained and not history.best:
        lines[0] += ": training did not improve on the model that it started from"
    for name, loss in kept.validation.items():
        lines.append(
            f"{name}: validation loss {start.validation.get(name, loss):.4g} -> {loss:.4g}"
        )
    for name, loss in kept.train.items():
        if name not in kept.validation:
            first = trained[0].train.get(name, loss)
            lines.append(
                f"{name}: training loss {first:.4g} -> {loss:.4g} (nothing to validate on)"
            )
    for name in dict.fromkeys(name for epoch in trained for name in epoch.idle_batches):
        idle = sum(epoch.idle_batches.get(name, 0) for epoch in trained)
        lines.append(
            f"{name}: {idle} of {sum(epoch.batches for epoch in trained)} batches had no valid "
            "pairs (no positive pair, no negative pair or no label)"
        )
    for who, metrics in history.metrics.items():
        lines.append(f"Validation, {who}: " + ", ".join(f"{k} {v:.3f}" for k, v in metrics.items()))
    return lines + history.notes
