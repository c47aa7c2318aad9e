"""What a thread's camps believe: the claims that are typical of their members."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from debategraph.analysis.assertions import plainness, subject_words
from debategraph.analysis.replies import adu_places, is_claim_with_content, passage, title
from debategraph.analysis.rows import ThreadRows
from debategraph.threads import Place

SHOWN_BELIEFS = 3
PADDING = 15  # words added to a claim's length, so that a fragment does not win by being short


class Belief(NamedTuple):
    place: Place
    author: str
    text: str


def beliefs(rows: ThreadRows) -> list[list[Belief]]:
    """For each of the two camps, a few claims with content by different members, the most typical first."""
    thread = rows.thread
    members = {name for camp in rows.camps.named for name in camp}
    claims_of = defaultdict(list)
    for place in adu_places(thread):
        author = rows.authors[place[0]] or ""
        is_by_member = author in members and place not in rows.quotations
        if is_by_member and is_claim_with_content(thread, place):
            claims_of[author].append(Belief(place, author, passage(thread, place)))
    return [
        _typical([claim for name in camp for claim in claims_of[name]], rows)
        for camp in rows.camps.named
    ]


def _typical(claims: Sequence[Belief], rows: ThreadRows) -> list[Belief]:
    """A claim is typical if it is dense in the words that other members use too, or that the title has.

    It counts for more the plainer it is, and the surer its author's side is.
    """
    stems = {claim: _stems(claim.text) for claim in claims}
    users = defaultdict(set)
    for claim in claims:
        for stem in stems[claim]:
            users[stem].add(claim.author)
    in_title = _stems(title(rows.thread))

    def typicality(claim: Belief) -> float:
        shared = math.fsum(math.log(len(users[stem])) + (stem in in_title) for stem in stems[claim])
        density = shared / (len(claim.text.split()) + PADDING)
        return density * math.sqrt(plainness(claim.text) * abs(rows.camps.sides[claim.author]))

    best_of: dict[str, Belief] = {}
    for claim in sorted(claims, key=typicality, reverse=True):
        best_of.setdefault(claim.author, claim)
    shown = list(best_of.values())[:SHOWN_BELIEFS]
    # A member who said nothing nearly as typical as the first does not speak for the camp.
    others = [claim for claim in shown[1:] if typicality(claim) > typicality(shown[0]) / 3]
    return shown[:1] + others


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in subject_words(text)}
