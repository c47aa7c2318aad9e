"""The same claim across threads: a typical wording, how often it is made, and how it is answered.

A group is known by its *leader*, the row of its typical wording. Claims are first grouped by their
vectors, and then those that deny their group are moved out of it.
"""

from collections import defaultdict
from itertools import compress
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debategraph.analysis.assertions import is_question
from debategraph.analysis.denials import contradict
from debategraph.analysis.grouping import cosines, typical_rows
from debategraph.analysis.passages import Passages, claims_and_answers
from debategraph.analysis.settings import ClaimSettings
from debategraph.data.store import GraphStore
from debategraph.evaluation.scores import Array

# These two keep the cost linear in the size of a group.
COMPARED_WITH = 3  # of its most typical wordings
MOST_SPLITS = 4

_GROUPS = """
    CREATE TABLE groups AS
    SELECT row_number() OVER (ORDER BY threads DESC, claims DESC, leader) AS "group", *
    FROM (
        SELECT leader, any_value(text) FILTER (row = leader) AS text, count(*) AS claims,
            count(DISTINCT thread_id) AS threads, count(DISTINCT author) AS authors,
            sum(len(attacks))::BIGINT AS attacks, sum(len(supports))::BIGINT AS supports
        FROM claims JOIN leaders USING (row)
        GROUP BY leader HAVING count(*) > 1 AND threads >= ?
    )"""
_MEMBERS = """
    SELECT "group", thread_id, id, author, claims.text, similarity, row
    FROM claims JOIN leaders USING (row) JOIN groups USING (leader)
    ORDER BY "group", similarity DESC, row"""


class ClaimGroups(NamedTuple):
    """Three tables that join on ``group``, which is 1 for the claim made in the most threads.

    Attributes:
        groups: the typical ``text``; how many ``claims``, ``threads`` and ``authors`` make it; and
            the ``attacks`` and ``supports`` that they get.
        members: each claim's ``thread_id``, ``id``, ``author`` and ``text``, and its ``similarity``
            to the typical wording.
        answers: what attacks or supports a group (``type``), itself grouped: a typical ``text`` and
            its ``count``, the commonest first.
    """

    groups: pa.Table
    members: pa.Table
    answers: pa.Table


def group_claims(
    graphs: GraphStore, settings: ClaimSettings, min_confidence: float | None = None
) -> ClaimGroups:
    claims, answers = claims_and_answers(graphs, min_confidence)
    rows = _statements(claims, settings.min_words)
    leaders = typical_rows(claims.vectors, rows, settings.similarity)
    # Looking for denials is slow, and no part of a group that is too small could be kept.
    widespread = _threads_of_group(claims, rows, leaders) >= settings.min_threads
    rows = rows[widespread]
    leaders = _without_denials(claims, rows, leaders[widespread], settings.similarity)
    similarity = cosines(claims.vectors, rows, leaders).clip(max=1)
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute("SET enable_progress_bar = false")
        db.register("claims", claims.rows.append_column("row", [np.arange(len(claims.rows))]))
        db.register("leaders", pa.table({"row": rows, "leader": leaders, "similarity": similarity}))
        db.execute(_GROUPS, [settings.min_threads])
        groups = db.sql('SELECT * EXCLUDE (leader) FROM groups ORDER BY "group"').to_arrow_table()
        members = db.sql(_MEMBERS).to_arrow_table()
    group_of_claim = np.zeros(len(claims.rows), np.int64)
    group_of_claim[members["row"].to_numpy()] = members["group"].to_numpy()
    commonest = _commonest_answers(answers, group_of_claim, settings.similarity)
    return ClaimGroups(groups, members.drop_columns("row"), commonest)


def _statements(claims: Passages, min_words: int) -> Array:
    """The rows of the claims that are long enough, and no questions."""
    texts = claims.rows["text"]
    words = pc.count_substring_regex(texts, r"\S+").to_numpy()
    questions = np.array([is_question(text.as_py()) for text in texts])
    return np.flatnonzero((words >= min_words) & ~questions)


def _threads_of_group(claims: Passages, rows: Array, leaders: Array) -> Array:
    """For each of ``rows``, in how many threads its group is found."""
    threads = claims.rows["thread_id"].take(rows).combine_chunks().dictionary_encode().indices
    leader_once_a_thread, _ = np.unique([leaders, threads.to_numpy()], axis=1)
    return np.bincount(leader_once_a_thread)[leaders]


def _without_denials(passages: Passages, rows: Array, leaders: Array, similarity: float) -> Array:
    """New ``leaders``. Those that deny their group leave it, and are grouped and checked again."""
    text_of = dict(zip(rows.tolist(), passages.texts(rows), strict=True))
    leader_of = dict(zip(rows.tolist(), leaders.tolist(), strict=True))
    unchecked = rows.tolist()
    for _ in range(MOST_SPLITS):
        groups = _by_leader(passages.vectors, {row: leader_of[row] for row in unchecked})
        wordings = []
        for leader, members in groups.items():
            wordings.append(list(dict.fromkeys(text_of[row] for row in [leader, *members])))
        unchecked = []
        for members, denials in zip(groups.values(), _denials(wordings), strict=True):
            leaving = [row for row in members if text_of[row] in denials]
            if leaving:
                new_leaders = typical_rows(passages.vectors, np.array(leaving), similarity)
                leader_of.update(zip(leaving, new_leaders.tolist(), strict=True))
                unchecked += leaving
    for row in unchecked:  # their last groups were never checked, so each stands alone
        leader_of[row] = row
    return np.array(list(leader_of.values()), int)


def _by_leader(vectors: Array, leader_of: dict[int, int]) -> dict[int, list[int]]:
    """The rows of each group, the nearest to its leader first."""
    rows = np.array(list(leader_of), int)
    closeness = cosines(vectors, rows, np.array(list(leader_of.values()), int))
    groups = defaultdict(list)
    for row in rows[np.argsort(-closeness, kind="stable")].tolist():
        groups[leader_of[row]].append(row)
    return groups


def _denials(groups: list[list[str]]) -> list[set[str]]:
    """For each group, the wordings that deny one of its most typical, which come first.

    To deny a wording that is itself a denial does not count.
    """
    pairs_by_group = [_compared_pairs(wordings) for wordings in groups]
    all_pairs = [pair for pairs in pairs_by_group for pair in pairs]
    contradictions = set(compress(all_pairs, contradict(all_pairs)))
    denials_by_group = []
    for pairs in pairs_by_group:
        denials = set()
        for wording, typical in pairs:
            if (wording, typical) in contradictions and typical not in denials:
                denials.add(wording)
        denials_by_group.append(denials)
    return denials_by_group


def _compared_pairs(wordings: list[str]) -> list[tuple[str, str]]:
    """Each wording with those of the most typical that come before it."""
    pairs = []
    for position, wording in enumerate(wordings):
        for typical in wordings[: min(position, COMPARED_WITH)]:
            pairs.append((wording, typical))
    return pairs


def _commonest_answers(answers: Passages, group_of_claim: Array, similarity: float) -> pa.Table:
    """Groups the attacks on each group of claims, and its supports. Group 0 is no group."""
    group = group_of_claim[answers.rows["claim"].to_numpy()]
    kinds = answers.rows["type"].to_pylist()
    alike = defaultdict(list)
    for row in np.flatnonzero(group).tolist():
        alike[group[row], kinds[row]].append(row)
    rows: list[int] = []
    leaders: list[int] = []
    for members in alike.values():
        rows += members
        leaders += typical_rows(answers.vectors, np.array(members), similarity).tolist()
    checked = _without_denials(answers, np.array(rows, int), np.array(leaders, int), similarity)
    typical, counts = np.unique(checked, return_counts=True)
    table = answers.rows.select(["type", "text"]).take(typical)
    table = table.add_column(0, "group", [group[typical]]).append_column("count", [counts])
    return table.sort_by([("group", "ascending"), ("type", "ascending"), ("count", "descending")])
