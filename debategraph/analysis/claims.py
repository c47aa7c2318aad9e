"""The same claim across threads: a typical wording, how often it is made, and how it is answered."""

from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debategraph.analysis.grouping import cosines, typical_rows
from debategraph.analysis.meanings import Meanings
from debategraph.analysis.passages import Passages, claims_and_answers
from debategraph.analysis.settings import ClaimSettings
from debategraph.evaluation.probes import Array
from debategraph.graph.dataset import DebateDataset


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


def group_claims(dataset: DebateDataset, settings: ClaimSettings) -> ClaimGroups:
    claims, answers = claims_and_answers(dataset, Meanings(dataset.features, queries=False))
    words = pc.count_substring_regex(claims.rows["text"], r"\S+").to_numpy()
    rows = np.flatnonzero(words >= settings.min_words)
    leaders = typical_rows(claims.vectors, rows, settings.similarity)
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


def _commonest(answers: Passages, group_of: Array, similarity: float) -> pa.Table:
    """``group_of`` is each claim's group, or 0."""
    group = group_of[answers.rows["claim"].to_numpy()]
    table = answers.rows.append_column("group", [group]).append_column(
        "row", [np.arange(len(group))]
    )
    alike = table.filter(group > 0).group_by(["group", "type"], use_threads=False)
    leaders = [
        typical_rows(answers.vectors, rows.values.to_numpy(), similarity)
        for rows in alike.aggregate([("row", "list")])["row_list"]
    ]
    rows, counts = np.unique(np.concatenate([np.zeros(0, np.int64), *leaders]), return_counts=True)
    found = table.select(["group", "type", "text"]).take(rows).append_column("count", [counts])
    return found.sort_by([("group", "ascending"), ("type", "ascending"), ("count", "descending")])
