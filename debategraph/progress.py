"""What is said while a stage runs: results on standard output; the log and progress on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from tqdm import tqdm

LOG_EVERY_SECONDS = 30


class _AboveBars(logging.Handler):
    """Writes to standard error, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


# Notes say what a score leaves out, so they show unless the user raises this logger's level.
log = logging.getLogger("debategraph")
log.addHandler(_AboveBars())
log.setLevel(log.level or logging.INFO)
log.propagate = False


def say(text: str) -> None:
    """Print ``text``, with an escape for each character that standard output cannot encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def progress(label: str, total: int | None, show: bool = True) -> Iterator[Callable[[int], object]]:
    """Yield a function that advances the bar. Without a terminal it logs a line now and then."""
    if not show or sys.stderr.isatty():
        with tqdm(desc=label, total=total, unit="", leave=False, disable=not show) as bar:
            yield bar.update
        return
    started = logged = monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, logged
        done += steps
        if monotonic() - logged > LOG_EVERY_SECONDS:
            logged = monotonic()
            log.info(tqdm.format_meter(done, total, logged - started, 0, label, unit=""))

    yield advance
