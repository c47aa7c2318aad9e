"""Metrics to accelerate's trackers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

from accelerate.tracking import GeneralTracker, get_available_trackers

from debategraph.errors import DebateGraphError
from debategraph.training.loop import new_accelerator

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
