"""What is said while a stage runs: lines on standard output, and progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

console = Console(stderr=True, highlight=False, markup=False, emoji=False, soft_wrap=True)
LOG_EVERY_SECONDS = 30


def say(text: str) -> None:
    """Print ``text``, with an escape for each character that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def progress(label: str, total: int | None, show: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. Without a terminal it logs a line now and then."""
    bar = Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        speed_estimate_period=600,
        disable=not (show and console.is_terminal),
    )
    task = bar.add_task(label, total=total)
    logged = monotonic()

    def advance(steps: int) -> None:
        nonlocal logged
        bar.advance(task, steps)
        if show and bar.disable and monotonic() - logged > LOG_EVERY_SECONDS:
            logged, state = monotonic(), bar.tasks[0]
            left = (
                f" of {total:,}, {state.time_remaining:.0f} s left" if state.time_remaining else ""
            )
            console.print(f"{label}: {state.completed:,.0f}{left}")

    with bar:
        yield advance
