"""What a training run reports: a model's card and log, and metrics for accelerate's trackers."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

from accelerate.tracking import GeneralTracker, get_available_trackers

from debategraph.errors import DebateGraphError
from debategraph.training.loop import History, new_accelerator


def write_card(
    folder: Path,
    title: str,
    data: str,
    history: History,
    settings: Sequence[Any],
    caution: str = "",
) -> None:
    """Write ``README.md`` and ``metrics.jsonl``."""
    lines = [f"# {title}", "", f"Trained with debategraph on {data}.", ""]
    lines += [f"{line}." for line in learned(history)]
    if history.paths:
        lines.append(f"{history.paths}.")
    if caution:
        lines += ["", caution]
    for group in settings:
        lines += ["", f"## {type(group).__name__}", ""]
        lines += [f"- {name}: `{value}`" for name, value in asdict(group).items()]
    (folder / "README.md").write_text("\n".join(lines) + "\n", encoding="utf-8")
    log = [asdict(epoch) | {"kept": epoch.epoch == history.best} for epoch in history.epochs]
    text = "".join(json.dumps(entry) + "\n" for entry in log)
    (folder / "metrics.jsonl").write_text(text, encoding="utf-8")


def learned(history: History) -> list[str]:
    """How each loss moved, and which had batches without valid pairs."""
    if not history.epochs:
        return history.notes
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


Tracker: TypeAlias = str | GeneralTracker
Log = Callable[
    [Mapping[str, Mapping[str, float]], int], None
]  # values by group and name, and a step


@contextmanager
def tracking(trackers: Sequence[Tracker], output: Path, *settings: Any) -> Iterator[Log]:
    """The run has the name of ``output``. Trackers that write files do so in ``logs`` beside it."""
    installed = list(map(str, get_available_trackers())) if trackers else []
    names = [tracker.lower() if isinstance(tracker, str) else tracker for tracker in trackers]
    if absent := [name for name in names if isinstance(name, str) and name not in installed]:
        raise DebateGraphError(  # accelerate would pass over it without a word
            f"the tracker {absent[0]!r} is not installed; there is {', '.join(installed) or 'none'}"
        )
    accelerator = new_accelerator(
        log_with=names or None, project_dir=output.resolve().parent / "logs"
    )
    groups = [group for group in settings if is_dataclass(group) and not isinstance(group, type)]
    config = {k: v for group in groups for k, v in asdict(group).items()}
    accelerator.init_trackers(
        output.resolve().name,
        {name: v if isinstance(v, int | float) else str(v) for name, v in config.items()},
    )

    def log(groups: Mapping[str, Mapping[str, float]], step: int) -> None:
        values = {
            f"{group}/{name}": v for group, part in groups.items() for name, v in part.items()
        }
        accelerator.log(values, step)

    try:
        yield log
    finally:
        for tracker in accelerator.trackers if accelerator.is_main_process else ():
            tracker.finish()
