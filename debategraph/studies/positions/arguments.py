"""The main points for and against a proposition: how often each is made, and how it is rebutted."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTIONS
from debategraph.studies.analysis import TableRow
from debategraph.studies.assertions import has_content, plainness
from debategraph.studies.claims.claims import typical_rows
from debategraph.studies.positions.remarks import Remark, Sentence

LEAST_LEAN = 0.3  # to either side, of a comment that makes a point
LEAST_PROBABILITY = 0.7  # of its side, for a wording that is shown
ON_SUBJECT, SAME_POINT, ANSWERS_POINT = 0.35, 0.65, 0.45  # cosines
MOST_POINTS, WORDINGS_TRIED = 10, 4  # for a side; for a point


class Statement(NamedTuple):
    """A sentence, and the comment that it is of."""

    sentence: Sentence
    remark: Remark


def main_points(remarks: Sequence[Remark], proposition: str) -> Iterator[TableRow]:
    """The rows of ``arguments``. ``remarks`` are those that may speak for the side that they lean to."""
    statements: dict[str, list[Statement]] = {"pro": [], "con": []}
    for remark in remarks:
        if abs(remark.lean) >= LEAST_LEAN:
            side = "pro" if remark.lean > 0 else "con"
            for sentence in remark.sentences:
                if sentence.similarity >= ON_SUBJECT and has_content(sentence.text):
                    statements[side].append(Statement(sentence, remark))
    for side, other in (("pro", "con"), ("con", "pro")):
        objections = defaultdict(list)
        for objection in statements[other]:
            if objection.remark.reply and objection.remark.reply.stance == "disagree":
                objections[objection.remark.parent].append(objection)
        points = _points(statements[side], side, proposition, MOST_POINTS)
        for rank, (wording, group) in enumerate(points, start=1):
            comments = dict.fromkeys(remark for _, remark in group)
            row = {
                "side": side,
                "rank": rank,
                "text": wording.sentence.text,
                "count": len(comments),
                "authors": len({remark.author for remark in comments} - {None}),
                "threads": len({remark.thread_id for remark in comments}),
                "thread_id": wording.remark.thread_id,
                "comment_id": wording.remark.id,
            }
            answers = [
                objection
                for remark in comments
                for objection in objections[remark]
                if objection.sentence.vector @ wording.sentence.vector >= ANSWERS_POINT
            ]
            for rebuttal, alike in _points(answers, other, proposition, most=1):
                row["rebuttal"] = rebuttal.sentence.text
                row["rebuttal_count"] = len({remark for _, remark in alike})
                row["rebuttal_thread_id"] = rebuttal.remark.thread_id
                row["rebuttal_comment_id"] = rebuttal.remark.id
            yield row


def _points(
    statements: list[Statement], side: str, proposition: str, most: int
) -> list[tuple[Statement, list[Statement]]]:
    """Groups of like sentences, each after its wording; those of the most people first.

    A comment's side need not show in each of its sentences, so the model reads a wording by itself.
    """
    points = []
    for group in _groups(statements)[: 3 * most]:
        centre = np.mean([sentence.vector for sentence, _ in group], axis=0)
        group.sort(key=lambda one: -plainness(one.sentence.text) * (one.sentence.vector @ centre))
        tried = group[:WORDINGS_TRIED]
        read = direction_model()([(sentence.text, proposition) for sentence, _ in tried])
        is_on_side = read.probabilities[:, DIRECTIONS.index(side)] >= LEAST_PROBABILITY
        if is_on_side.any():
            points.append((tried[is_on_side.tolist().index(True)], group))
        if len(points) == most:
            break
    return points


def _groups(statements: list[Statement]) -> list[list[Statement]]:
    if not statements:
        return []
    vectors = np.stack([sentence.vector for sentence, _ in statements])
    leaders = typical_rows(vectors, np.arange(len(statements)), SAME_POINT)
    groups = defaultdict(list)
    for statement, leader in zip(statements, leaders, strict=True):
        groups[leader].append(statement)
    return sorted(groups.values(), key=_people, reverse=True)


def _people(group: list[Statement]) -> tuple[int, int]:
    """How many people say it, and how often."""
    return len({remark.author or remark for _, remark in group}), len(group)
