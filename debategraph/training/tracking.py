"""Metrics to accelerate's trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from accelerate.tracking import GeneralTracker, get_available_trackers

from debategraph.errors import DebateGraphError
from debategraph.training.loop import Epoch, new_accelerator

Tracker: TypeAlias = str | GeneralTracker


class Tracking:
    def __init__(self, trackers: Sequence[GeneralTracker]) -> None:
        self.trackers = trackers

    def epoch(self, epoch: Epoch) -> None:
        self.log({"train": epoch.train, "validation": epoch.validation}, epoch.epoch)

    def log(self, groups: Mapping[str, Mapping[str, float]], step: int) -> None:
        values = {
            f"{group}/{name}": v for group, part in groups.items() for name, v in part.items()
        }
        for tracker in self.trackers:
            tracker.log(values, step=step)


@contextmanager
def tracking(trackers: Sequence[Tracker], output: Path, *settings: Any) -> Iterator[Tracking]:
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
    config = {k: v for group in settings for k, v in asdict(group).items()}
    accelerator.init_trackers(
        output.resolve().name,
        {name: v if isinstance(v, int | float) else str(v) for name, v in config.items()},
    )
    running = accelerator.trackers if accelerator.is_main_process else []
    try:
        yield Tracking(running)
    finally:
        for tracker in running:
            tracker.finish()
