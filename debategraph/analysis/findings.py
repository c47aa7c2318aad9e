"""What a corpus shows at a glance: its contested threads and claims, camps, and disagreement over time."""

import heapq
from collections import Counter
from dataclasses import dataclass, field

from debategraph.analysis.assertions import has_content
from debategraph.analysis.beliefs import Belief
from debategraph.analysis.intervals import wilson
from debategraph.analysis.replies import passage
from debategraph.analysis.rows import TableRow, ThreadRows
from debategraph.analysis.timeline import Timeline
from debategraph.threads import STANCES, Place

SHOWN_CLAIMS = 6
SHOWN_THREADS = 8
SHOWN_CAMPS = 4
CLAIMS_A_THREAD = 2  # so that no thread fills the list


@dataclass(frozen=True)
class ContestedClaim:
    """``thread`` is a row of ``Findings.threads``, and ``answer`` one of the attacks."""

    thread: TableRow
    place: Place
    text: str
    answer: str
    heat: tuple[int, float]
    supporters: int


@dataclass
class Findings:
    """Takes threads one at a time, and keeps each one's row of the table ``threads``."""

    threads: list[TableRow] = field(default_factory=list)
    claims: list[ContestedClaim] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    timeline: Timeline = field(default_factory=Timeline)

    def add(self, rows: ThreadRows, link: str = "", beliefs: list[Belief] | None = None) -> None:
        """``link`` leads to the thread's page, and ``beliefs`` are its camps' opposed claims."""
        thread = rows.thread
        summary = next(rows.threads())
        summary |= {"replies": len(rows.replies), "camps": rows.camps, "link": link}
        summary["beliefs"] = beliefs
        self.threads.append(summary)
        self.totals += rows.totals()
        for place in rows.received.contested()[:CLAIMS_A_THREAD]:
            answers = [passage(thread, r.source) for r in rows.received.to(place, "Attack")]
            claim = ContestedClaim(
                thread=summary,
                place=place,
                text=passage(thread, place),
                answer=max(answers, key=has_content),  # the surest that can be read on its own
                heat=rows.received.heat(place),
                supporters=rows.received.repliers(place, "Support"),
            )
            self.claims.append(claim)
        self.claims = heapq.nlargest(SHOWN_CLAIMS, self.claims, lambda claim: claim.heat)
        self.timeline.add(rows)

    @property
    def stances(self) -> dict[str, int]:
        return {stance: self.totals[stance] for stance in STANCES}

    def by_contest(self) -> list[TableRow]:
        """All threads, by the low end of the interval of their disagreement, so that size counts."""
        return sorted(
            self.threads,
            key=lambda row: -wilson(row["disagree_share"] or 0, row["replies"] or 1).low,
        )

    def contested(self) -> list[TableRow]:
        return [row for row in self.by_contest()[:SHOWN_THREADS] if row["disagree"]]

    def divided(self) -> list[TableRow]:
        """The clearest splits, with size counting as above, and first those with opposed claims.

        A camp takes two people.
        """
        split = [
            row for row in self.threads if row["split"] and min(map(len, row["camps"].named)) > 1
        ]
        return heapq.nlargest(
            SHOWN_CAMPS,
            split,
            lambda row: (bool(row["beliefs"]), wilson(row["split"], row["replies"]).low),
        )
