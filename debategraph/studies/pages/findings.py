"""What a corpus shows at a glance: its contested threads and claims, camps, and disagreement over time."""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from debategraph.scores import Array, Score
from debategraph.studies.analysis import Analysis, TableRow
from debategraph.studies.assertions import has_content, plainness
from debategraph.studies.audit.intervals import GroupShares, wilson
from debategraph.studies.claims.passages import most_opposed
from debategraph.studies.replies import adu_places, is_claim_with_content, passage, title
from debategraph.text.quotations import phrase_of
from debategraph.threads import Place

MOST_CLAIMS = 200  # of a camp, since each is compared with each of the other's
MOST_PAIRS = 12  # that the direction model reads for one thread
# The cosine of two claims that are about one thing. The model finds unrelated claims opposed too.
LEAST_SIMILARITY = 0.45


class Belief(NamedTuple):
    place: Place
    author: str
    text: str


def opposed_beliefs(analysis: Analysis, meanings: Array) -> list[Belief]:
    """A claim of each camp that contradicts the other's, or nothing if no such pair is found.

    Args:
        analysis: the analysed thread.
        meanings: ``[adus, dim]``, the unit vectors of its ADUs.
    """
    vectors = dict(zip(adu_places(analysis.thread), meanings, strict=True))
    pairs = _candidates([_claims(analysis, set(camp)) for camp in analysis.camps.named], vectors)
    chosen = most_opposed([(first.text, second.text) for first, second in pairs])
    return [] if chosen is None else list(pairs[chosen])


def _claims(analysis: Analysis, members: set[str]) -> list[Belief]:
    """Their own claims with content. The title heads the page already, and is often only a subject."""
    thread = analysis.thread
    heading = phrase_of(title(thread))
    claims = []
    for place in adu_places(thread):
        comment, text = thread.comments[place[0]], passage(thread, place)
        if comment.author not in members or place in analysis.quotations:
            continue
        is_title = comment.adus[place[1]].end <= comment.title_length or phrase_of(text) == heading
        if not is_title and is_claim_with_content(thread, place):
            claims.append(Belief(place, comment.author, text))
    return claims


def _candidates(
    camps: list[list[Belief]], vectors: Mapping[Place, Array]
) -> list[tuple[Belief, Belief]]:
    """Pairs of a claim of each camp: plain ones, near each other and near the thread's subject."""
    if not all(camps):
        return []
    subject = np.mean([vectors[claim.place] for camp in camps for claim in camp], axis=0)
    typicality = {
        claim: max(float(vectors[claim.place] @ subject), 0) * plainness(claim.text) ** 0.5
        for camp in camps
        for claim in camp
    }
    first, second = (sorted(camp, key=lambda c: -typicality[c])[:MOST_CLAIMS] for camp in camps)
    of_first, of_second = (np.stack([vectors[c.place] for c in camp]) for camp in (first, second))
    similarity = of_first @ of_second.T
    scores = {
        (first[i], second[j]): similarity[i, j] * typicality[first[i]] * typicality[second[j]]
        for i, j in np.argwhere(similarity >= LEAST_SIMILARITY)
    }
    return sorted(scores, key=lambda pair: -scores[pair])[:MOST_PAIRS]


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


def _starts(hours: Array, unit: str) -> Array:
    if unit == "week":
        hours = hours + _TO_MONDAY
    return hours.astype(f"datetime64[{_UNITS[unit]}]")


def _label(period: np.datetime64, unit: str) -> str:
    if unit == "hour":
        return f"{period}:00".replace("T", " ")
    return str(period - _TO_MONDAY if unit == "week" else period)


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
    """Takes threads one at a time, and keeps each one's row of the table ``threads``.

    ``timed`` has ``[replies, 3]`` for each thread: its number, the hour since 1970, and 1 to disagree.
    """

    threads: list[TableRow] = field(default_factory=list)
    claims: list[ContestedClaim] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)
    timed: list[Array] = field(default_factory=list)

    def add(self, analysis: Analysis, link: str = "", beliefs: list[Belief] | None = None) -> None:
        """``link`` leads to the thread's page, and ``beliefs`` are its camps' opposed claims."""
        thread = analysis.thread
        summary = analysis.summary()
        summary |= {"replies": len(analysis.replies), "camps": analysis.camps, "link": link}
        summary["beliefs"] = beliefs
        self.threads.append(summary)
        self.totals += analysis.totals()
        for place in analysis.received.contested()[:CLAIMS_A_THREAD]:
            answers = [passage(thread, r.source) for r in analysis.received.to(place, "Attack")]
            claim = ContestedClaim(
                thread=summary,
                place=place,
                text=passage(thread, place),
                answer=max(answers, key=has_content),  # the surest that can be read on its own
                heat=analysis.received.heat(place),
                supporters=analysis.received.repliers(place, "Support"),
            )
            self.claims.append(claim)
        self.claims = heapq.nlargest(SHOWN_CLAIMS, self.claims, lambda claim: claim.heat)
        timed = [
            (len(self.timed), time // 3600, reply.stance == "disagree")
            for reply in analysis.replies
            if (time := thread.comments[reply.index].created_utc) is not None
        ]
        if timed:
            self.timed.append(np.array(timed, int))

    def periods(self) -> tuple[str, dict[str, Period | None]]:
        """The finest unit of time that gives few periods, and those; None for one without a reply."""
        if not self.timed:
            return "", {}
        threads, hours, disagrees = np.concatenate(self.timed).T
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
