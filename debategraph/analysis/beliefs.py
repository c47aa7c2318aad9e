"""What a thread's camps differ on: a claim of each, where the direction model finds the two opposed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from debategraph.analysis.assertions import plainness
from debategraph.analysis.denials import most_opposed
from debategraph.analysis.replies import adu_places, is_claim_with_content, passage, title
from debategraph.analysis.rows import ThreadRows
from debategraph.evaluation.scores import Array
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


def opposed_beliefs(rows: ThreadRows, meanings: Array) -> list[Belief]:
    """A claim of each camp that contradicts the other's, or nothing if no such pair is found.

    Args:
        rows: the analysed thread.
        meanings: ``[adus, dim]``, the unit vectors of its ADUs.
    """
    vectors = dict(zip(adu_places(rows.thread), meanings, strict=True))
    pairs = _candidates([_claims(rows, set(camp)) for camp in rows.camps.named], vectors)
    chosen = most_opposed([(first.text, second.text) for first, second in pairs])
    return [] if chosen is None else list(pairs[chosen])


def _claims(rows: ThreadRows, members: set[str]) -> list[Belief]:
    """Their own claims with content. The title heads the page already, and is often only a subject."""
    thread = rows.thread
    heading = phrase_of(title(thread))
    claims = []
    for place in adu_places(thread):
        comment, text = thread.comments[place[0]], passage(thread, place)
        if comment.author not in members or place in rows.quotations:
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
