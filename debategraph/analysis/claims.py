"""The same claim across threads: a typical wording, how often it is made, and how it is answered."""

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
from debategraph.analysis.meanings import Meanings
from debategraph.analysis.passages import Passages, claims_and_answers
from debategraph.analysis.settings import ClaimSettings
from debategraph.data.dataset import DebateDataset
from debategraph.evaluation.probes import Array

COMPARED_WITH, MOST_SPLITS = 3, 4  # these keep the cost linear in the size of a group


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
    dataset: DebateDataset, settings: ClaimSettings, min_confidence: float | None = None
) -> ClaimGroups:
    meanings = Meanings(dataset.features, queries=False)
    claims, answers = claims_and_answers(dataset, meanings, min_confidence)
    words = pc.count_substring_regex(claims.rows["text"], r"\S+").to_numpy()
    stated = [not is_question(text.as_py()) for text in claims.rows["text"]]
    rows = np.flatnonzero((words >= settings.min_words) & stated)
    leaders = typical_rows(claims.vectors, rows, settings.similarity)
    threads = claims.rows["thread_id"].take(rows).combine_chunks().dictionary_encode().indices
    leaders_in_threads = np.unique([leaders, threads.to_numpy()], axis=1)[0]
    widespread = np.bincount(leaders_in_threads)[leaders] >= settings.min_threads
    rows = rows[widespread]  # no part of another group could pass, so none is looked into
    leaders = _without_denials(claims, rows, leaders[widespread], settings.similarity)
    similarity = cosines(claims.vectors, rows, leaders).clip(max=1)
    with duckdb.connect(config={"threads": 1}) as db:
        db.execute("SET enable_progress_bar = false")
        db.register("claims", claims.rows.append_column("row", [np.arange(len(claims.rows))]))
        db.register("joined", pa.table({"row": rows, "leader": leaders, "similarity": similarity}))
        db.execute(
            """CREATE TABLE groups AS SELECT
                row_number() OVER (ORDER BY threads DESC, claims DESC, leader) AS "group", *
            FROM (
                SELECT leader, any_value(text) FILTER (row = leader) AS text, count(*) AS claims,
                    count(DISTINCT thread_id) AS threads, count(DISTINCT author) AS authors,
                    sum(len(attacks))::BIGINT AS attacks, sum(len(supports))::BIGINT AS supports
                FROM claims JOIN joined USING (row) GROUP BY leader
                HAVING count(*) > 1 AND threads >= ?
            )""",
            [settings.min_threads],
        )
        groups = db.sql('SELECT * EXCLUDE (leader) FROM groups ORDER BY "group"').to_arrow_table()
        members = db.sql(
            """SELECT "group", thread_id, id, author, claims.text, similarity, row
            FROM claims JOIN joined USING (row) JOIN groups USING (leader)
            ORDER BY "group", similarity DESC, row"""
        ).to_arrow_table()
    group_of = np.zeros(len(claims.rows), np.int64)
    group_of[members["row"].to_numpy()] = members["group"].to_numpy()
    return ClaimGroups(
        groups, members.drop_columns("row"), _commonest(answers, group_of, settings.similarity)
    )


def _without_denials(passages: Passages, rows: Array, leaders: Array, similarity: float) -> Array:
    """New ``leaders``: whoever denies their group leaves it, for a group of the others who do."""
    texts = dict(zip(rows.tolist(), passages.rows["text"].take(rows).to_pylist(), strict=True))
    leader_of = dict(zip(rows.tolist(), leaders.tolist(), strict=True))
    unchecked = rows
    for _ in range(MOST_SPLITS):
        groups = defaultdict(list)
        closeness = cosines(
            passages.vectors, unchecked, np.array([leader_of[r] for r in unchecked], int)
        )
        for row in unchecked[np.argsort(-closeness, kind="stable")].tolist():
            groups[leader_of[row]].append(row)
        wordings = [[texts[leader], *(texts[row] for row in groups[leader])] for leader in groups]
        moved = []
        for members, denials in zip(groups.values(), _denials(wordings), strict=True):
            if leaving := [row for row in members if texts[row] in denials]:
                new_leaders = typical_rows(passages.vectors, np.array(leaving), similarity)
                leader_of.update(zip(leaving, new_leaders.tolist(), strict=True))
                moved += leaving
        unchecked = np.array(moved, int)
    leader_of.update((row, row) for row in unchecked.tolist())
    return np.array([leader_of[row] for row in rows.tolist()], int)


def _denials(groups: list[list[str]]) -> list[set[str]]:
    """Of each group's wordings, the most typical first, those that deny one of the first few that stay."""
    groups = [list(dict.fromkeys(wordings)) for wordings in groups]
    pairs = [
        (wording, typical)
        for wordings in groups
        for i, wording in enumerate(wordings)
        for typical in wordings[: min(i, COMPARED_WITH)]
    ]
    denied = set(compress(pairs, contradict(pairs)))
    found = []
    for wordings in groups:
        denials = set[str]()
        for i, wording in enumerate(wordings):
            typical = [text for text in wordings[: min(i, COMPARED_WITH)] if text not in denials]
            if any((wording, text) in denied for text in typical):
                denials.add(wording)
        found.append(denials)
    return found


def _commonest(answers: Passages, group_of: Array, similarity: float) -> pa.Table:
    """``group_of`` is each claim's group, or 0."""
    group = group_of[answers.rows["claim"].to_numpy()]
    table = answers.rows.append_column("group", [group]).append_column(
        "row", [np.arange(len(group))]
    )
    alike = table.filter(group > 0).group_by(["group", "type"], use_threads=False)
    parts = [rows.values.to_numpy() for rows in alike.aggregate([("row", "list")])["row_list"]]
    leaders = [typical_rows(answers.vectors, rows, similarity) for rows in parts]
    none = np.zeros(0, np.int64)
    rows, counts = np.unique(
        _without_denials(
            answers, np.concatenate([none, *parts]), np.concatenate([none, *leaders]), similarity
        ),
        return_counts=True,
    )
    found = table.select(["group", "type", "text"]).take(rows).append_column("count", [counts])
    return found.sort_by([("group", "ascending"), ("type", "ascending"), ("count", "descending")])
