"""What a thread's camps believe: the claims that are typical of their members."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from debategraph.analysis.assertions import subject_words
from debategraph.analysis.replies import adu_places, is_claim_with_content, passage, title
from debategraph.analysis.rows import ThreadRows
from debategraph.threads import Place

SHOWN_BELIEFS = 3
MOST_CHARACTERS = 240


class Belief(NamedTuple):
    place: Place
    author: str
    text: str


def beliefs(rows: ThreadRows) -> list[list[Belief]]:
    """For each of the two camps, a few claims with content by different members, the most typical first."""
    thread = rows.thread
    claims_of = defaultdict(list)
    members = {name for camp in rows.camps.named for name in camp}
    for place in adu_places(thread):
        author = rows.authors[place[0]]
        if author in members and place not in rows.quotations and is_claim_with_content(thread, place):
            claims_of[author].append(Belief(place, author, passage(thread, place)))
    return [
        _typical([claim for name in camp for claim in claims_of[name]], rows)
        for camp in rows.camps.named
    ]


def _typical(claims: Sequence[Belief], rows: ThreadRows) -> list[Belief]:
    users = defaultdict(set)
    for claim in claims:
        for stem in _stems(claim.text):
            users[stem].add(claim.author)
    in_title = _stems(title(rows.thread))

    def typicality(claim: Belief) -> float:
        stems = _stems(claim.text)
        shared = sum(math.log(len(users[stem])) + (stem in in_title) for stem in stems)
        return (shared + 0.1) / (len(claim.text.split()) + 8) * abs(rows.camps.sides[claim.author]) ** 0.5

    best_of = {}
    for claim in sorted(claims, key=typicality, reverse=True):
        best_of.setdefault(claim.author, claim)
    return list(best_of.values())[:SHOWN_BELIEFS]


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in subject_words(text)}
