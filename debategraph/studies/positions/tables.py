"""The tables of who is for a proposition, who is against it, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from debategraph.mining.direction import direction_model
from debategraph.mining.settings import DIRECTIONS
from debategraph.studies.analysis import TableRow
from debategraph.studies.assertions import has_content, plainness
from debategraph.studies.claims.claims import typical_rows
from debategraph.studies.positions.leanings import (
    evidence_so_far,
    pooled,
    position,
    thread_evidence,
    turning_point,
)
from debategraph.studies.positions.remarks import NOT_READ, Remark, Sentence
from debategraph.studies.tables.codebook import COUNT, FLAG, NUMBER, TEXT, TableSpec

_POSITION = "From -1 (against) to 1 (for); empty where the evidence is weak"
_THREAD = {"thread_id": (TEXT, "As in the dump")}
_AUTHOR = {"author": (TEXT, "Names that differ in letter case are one")}
_COUNTS = {
    "comments": (COUNT, "Posts and comments that they wrote"),
    "read": (COUNT, "Those that the model read"),
}
POSITION_TABLES = {
    "comments": TableSpec(
        "a post or a comment",
        ("thread_id", "id"),
        {
            **_THREAD,
            "id": (TEXT, "As in the dump"),
            "author": (TEXT, "Empty if deleted, unknown or a bot"),
            "p_pro": (NUMBER, "The probability that its passage is for the proposition"),
            "p_con": (NUMBER, "That it is against. What is left of 1 is for neither"),
            "not_read": (
                TEXT,
                "Why it has no probabilities: "
                + "; ".join(f"{name} ({words})" for name, words in NOT_READ.items()),
            ),
            "passage": (TEXT, "Its sentences that are nearest to the proposition, up to three"),
        },
    ),
    "participants": TableSpec(
        "a known author in one thread",
        ("thread_id", "author"),
        {
            **_THREAD,
            **_AUTHOR,
            "position": (NUMBER, f"{_POSITION}. From their words, and from their exchanges there"),
            "moved": (FLAG, "Their earlier and their later words clearly point to opposite sides"),
            "moved_at": (COUNT, "The first round of those later words"),
            **_COUNTS,
        },
    ),
    "rounds": TableSpec(
        "a turn of a known author in one thread",
        ("thread_id", "author", "round"),
        {
            **_THREAD,
            **_AUTHOR,
            "round": (COUNT, "1 for their first comment there, in the order of time"),
            "comment_id": (TEXT, "That comment; joins `comments.id`"),
            "created_utc": (NUMBER, "Its time in Unix seconds"),
            "position": (NUMBER, f"{_POSITION}. From what had been posted by then"),
        },
    ),
    "authors": TableSpec(
        "a known author, across threads",
        ("author",),
        {
            **_AUTHOR,
            "position": (NUMBER, _POSITION),
            "threads": (COUNT, "Threads that they wrote in"),
            "threads_pro": (COUNT, "Those in which their position is above 0"),
            "threads_con": (COUNT, "Those in which it is below"),
            **_COUNTS,
        },
    ),
    "arguments": TableSpec(
        "a main point for or against",
        ("side", "rank"),
        {
            "side": (TEXT, "pro or con"),
            "rank": (COUNT, "1 for the point of its side that the most people make"),
            "text": (TEXT, "A typical wording"),
            "count": (COUNT, "Comments of that side with a sentence like it"),
            "authors": (COUNT, "Their known authors"),
            "threads": (COUNT, "Their threads"),
            "thread_id": (TEXT, "Where the wording is from"),
            "comment_id": (TEXT, "The same; joins `comments.id`"),
            "rebuttal": (TEXT, "The commonest answer of the other side to those comments, if any"),
            "rebuttal_count": (COUNT, "Replies with a sentence like it"),
            "rebuttal_thread_id": (TEXT, "Where its wording is from"),
            "rebuttal_comment_id": (TEXT, "The same"),
        },
    ),
}


class Positions(NamedTuple):
    """Who is for a proposition, who is against it, and why, as Arrow tables.

    Attributes:
        comments: each comment's ``p_pro`` and ``p_con``, or why it was ``not_read``.
        participants: each author's ``position`` in each thread, from -1 (against) to 1 (for).
        rounds: the same after each of their comments, from what had been posted by then.
        authors: the same across threads.
        arguments: the main points of each ``side``, with their ``count`` and their ``rebuttal``.
    """

    comments: pa.Table
    participants: pa.Table
    rounds: pa.Table
    authors: pa.Table
    arguments: pa.Table


def position_tables(threads: list[list[Remark]], proposition: str) -> Positions:
    """The tables, from the remarks of each thread once they are read."""
    participants = [row for remarks in threads for row in _participants(remarks)]
    evidence = {(row["thread_id"], row["author"]): row["evidence"] for row in participants}
    every = [remark for remarks in threads for remark in remarks]
    # One who leans the other way than usual is more likely mocking or quoting than arguing.
    sincere = [r for r in every if evidence.get((r.thread_id, r.author), 0) * r.lean >= 0]
    rows = {
        "comments": map(_comment, every),
        "participants": participants,
        "rounds": (row for remarks in threads for row in _rounds(remarks)),
        "authors": _authors(participants),
        "arguments": _arguments(sincere, proposition),
    }
    tables = {}
    for name, spec in POSITION_TABLES.items():
        tables[name] = pa.Table.from_pylist(list(rows[name]), spec.schema)
    return Positions(**tables)


def _comment(remark: Remark) -> TableRow:
    row: TableRow = {"thread_id": remark.thread_id, "id": remark.id, "author": remark.author}
    row |= {"not_read": remark.not_read, "passage": remark.passage or None}
    if not remark.not_read:
        row |= {"p_pro": round(remark.pro, 6), "p_con": round(remark.con, 6)}
    return row


def _participants(remarks: list[Remark]) -> Iterator[TableRow]:
    written = defaultdict(list)
    for remark in remarks:
        written[remark.author].append(remark)
    for author, evidence in thread_evidence(remarks).items():
        turn = turning_point(written[author])
        yield {
            "thread_id": remarks[0].thread_id,
            "author": author,
            "evidence": evidence,
            "position": position(evidence),
            "moved": turn is not None,
            "moved_at": None if turn is None else turn + 1,
            "comments": len(written[author]),
            "read": sum(not remark.not_read for remark in written[author]),
        }


def _rounds(remarks: list[Remark]) -> Iterator[TableRow]:
    rounds = Counter[str]()
    for remark, evidence in zip(remarks, evidence_so_far(remarks), strict=True):
        if remark.author:
            rounds[remark.author] += 1
            yield {
                "thread_id": remark.thread_id,
                "author": remark.author,
                "round": rounds[remark.author],
                "comment_id": remark.id,
                "created_utc": remark.created_utc,
                "position": position(evidence),
            }


def _authors(participants: list[TableRow]) -> Iterator[TableRow]:
    by_author = defaultdict(list)
    for row in participants:
        by_author[row["author"]].append(row)
    for author, rows in sorted(by_author.items()):
        yield {
            "author": author,
            "position": position(pooled([row["evidence"] for row in rows])),
            "threads": len(rows),
            "threads_pro": sum((row["position"] or 0) > 0 for row in rows),
            "threads_con": sum((row["position"] or 0) < 0 for row in rows),
            **{name: sum(row[name] for row in rows) for name in _COUNTS},
        }


LEAST_LEAN = 0.3  # to either side, of a comment that makes a point
LEAST_PROBABILITY = 0.7  # of its side, for a wording that is shown
ON_SUBJECT, SAME_POINT, ANSWERS_POINT = 0.35, 0.65, 0.45  # cosines
MOST_POINTS, WORDINGS_TRIED = 10, 4  # for a side; for a point


class Statement(NamedTuple):
    """A sentence, and the comment that it is of."""

    sentence: Sentence
    remark: Remark


def _arguments(remarks: Sequence[Remark], proposition: str) -> Iterator[TableRow]:
    """The main points of each side. ``remarks`` are those that may speak for the side they lean to."""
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
