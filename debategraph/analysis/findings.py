"""What a corpus shows at a glance: its contested threads and claims, camps, and disagreement over time."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from debategraph.analysis.intervals import wilson
from debategraph.analysis.replies import passage
from debategraph.analysis.rows import Row, ThreadRows
from debategraph.evaluation.probes import Array, Score
from debategraph.threads import STANCES, Place

SHOWN_CLAIMS, SHOWN_THREADS, SHOWN_CAMPS = 6, 8, 4
MOST_PERIODS = 64
_UNITS = {"hour": "h", "day": "D", "week": "W", "month": "M", "year": "Y"}
_TO_MONDAY = np.timedelta64(3, "D")  # NumPy's weeks begin on a Thursday


@dataclass(frozen=True)
class ContestedClaim:
    """``thread`` is a row of ``Findings.threads``, and ``answer`` the surest attack."""

    thread: Row
    place: Place
    text: str
    answer: str
    heat: tuple[int, float]
    supporters: int


@dataclass
class Findings:
    """Takes threads one at a time, and keeps a row of each: that of ``threads``, with what is added."""

    threads: list[Row] = field(default_factory=list)
    claims: list[ContestedClaim] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    _replies: Counter[int] = field(default_factory=Counter)  # by the hour
    _disagreeing: Counter[int] = field(default_factory=Counter)

    def add(self, own: ThreadRows, **more: object) -> None:
        thread, answers = own.thread, own.answers
        row = next(own.threads()) | {"replies": len(own.replies), "camps": own.camps} | more
        self.threads.append(row)
        self.totals += own.totals()
        claims = [
            ContestedClaim(
                row,
                place,
                passage(thread, place),
                passage(thread, answers.to(place, "Attack")[0].source),
                answers.heat(place),
                answers.repliers(place, "Support"),
            )
            for place in answers.contested()[:2]  # so that no thread fills the list
        ]
        self.claims = heapq.nlargest(SHOWN_CLAIMS, self.claims + claims, lambda claim: claim.heat)
        for reply in own.replies:
            if (time := thread.comments[reply.index].created_utc) is not None:
                self._replies[int(time // 3600)] += 1
                self._disagreeing[int(time // 3600)] += reply.stance == "disagree"

    @property
    def stances(self) -> dict[str, int]:
        return {stance: self.totals[stance] for stance in STANCES}

    def by_contest(self) -> list[Row]:
        """By the low end of the interval around their share of disagreement, so that size counts too."""
        return sorted(
            self.threads,
            key=lambda row: -wilson(row["disagree_share"] or 0, row["replies"] or 1).low,
        )

    def contested(self) -> list[Row]:
        return [row for row in self.by_contest()[:SHOWN_THREADS] if row["disagree"]]

    def divided(self) -> list[Row]:
        """The clearest splits, with size counting as above. A camp takes two people."""
        split = [
            row for row in self.threads if row["split"] and min(map(len, row["camps"].named)) > 1
        ]
        return heapq.nlargest(
            SHOWN_CAMPS, split, lambda row: wilson(row["split"], row["replies"]).low
        )

    def over_time(self) -> tuple[str, dict[str, Score]]:
        """The finest unit of time that gives few periods, and each period's share of disagreement."""
        if not self._replies:
            return "", {}
        hours = np.array(list(self._replies), "datetime64[h]")
        few = (
            n for n, u in _UNITS.items() if np.ptp(_periods(hours, u)).astype(int) < MOST_PERIODS
        )
        periods = _periods(hours, unit := _UNITS[name := next(few, "year")])
        numbers = (periods - periods.min()).astype(int)
        replies, disagreeing = (
            np.bincount(numbers, [counts[hour] for hour in self._replies])
            for counts in (self._replies, self._disagreeing)
        )
        starts = periods.min() + np.arange(len(replies))
        labels = map(str, starts - _TO_MONDAY if unit == "W" else starts)
        return name, {
            label.replace("T", " ") + ":00" * (unit == "h"): wilson(part / (whole or 1), int(whole))
            for label, part, whole in zip(labels, disagreeing, replies, strict=True)
        }


def _periods(hours: Array, unit: str) -> Array:
    return (hours + _TO_MONDAY if unit == "W" else hours).astype(f"datetime64[{unit}]")
