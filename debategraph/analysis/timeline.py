"""Disagreement over time, as the model counts it, with the threads behind each period."""

from dataclasses import dataclass

import numpy as np

from debategraph.analysis.group_shares import GroupShares
from debategraph.analysis.rows import ThreadRows
from debategraph.evaluation.scores import Array, Score

MOST_PERIODS = 64
_UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}
_TO_MONDAY = np.timedelta64(3, "D")  # NumPy's weeks begin on a Thursday


@dataclass(frozen=True)
class Period:
    """``share`` disagree. Its interval allows for threads, and one thread alone leaves it open."""

    share: Score
    threads: int
    largest_thread: float  # its part of the replies

    @property
    def rests_on_one_thread(self) -> bool:
        return self.largest_thread > 0.5


class Timeline:
    """Takes threads one at a time."""

    def __init__(self) -> None:
        # For each thread, ``[replies, 3]``: its number, the hour since 1970, and 1 if it disagrees.
        self._replies: list[Array] = []

    def add(self, rows: ThreadRows) -> None:
        timed = [
            (len(self._replies), time // 3600, reply.stance == "disagree")
            for reply in rows.replies
            if (time := rows.thread.comments[reply.index].created_utc) is not None
        ]
        if timed:
            self._replies.append(np.array(timed, int))

    def periods(self) -> tuple[str, dict[str, Period | None]]:
        """The finest unit of time that gives few periods, and those; None for one without a reply."""
        if not self._replies:
            return "", {}
        threads, hours, disagrees = np.concatenate(self._replies).T
        for unit in _UNITS:
            starts = _starts(hours.astype("datetime64[h]"), unit)
            if (starts.max() - starts.min()).astype(int) < MOST_PERIODS:
                break
        present, groups = np.unique(starts, return_inverse=True)
        # The model's answers are taken as labels of every reply, which need no correction.
        count = len(groups)
        shares = GroupShares(
            threads, groups, np.zeros(count), np.arange(count), disagrees, np.ones(count)
        )
        every = np.arange(present[0], present[-1] + 1)
        periods: dict[str, Period | None] = {_label(start, unit): None for start in every}
        for number, share in enumerate(shares.shares()):
            if not shares.measurable[number]:
                share = Score(share.value, 0, 1, share.count)
            periods[_label(present[number], unit)] = Period(
                share, int(shares.threads[number]), float(shares.largest_thread[number])
            )
        return unit, periods


def _starts(hours: Array, unit: str) -> Array:
    if unit == "week":
        hours = hours + _TO_MONDAY
    return hours.astype(f"datetime64[{_UNITS[unit]}]")


def _label(period: np.datetime64, unit: str) -> str:
    if unit == "hour":
        return f"{period}:00".replace("T", " ")
    return str(period - _TO_MONDAY if unit == "week" else period)
