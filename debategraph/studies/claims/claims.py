"""The stage ``claims``: the same claim across threads, how often it is made, and how it is answered.

A group is known by its *leader*, the row of its typical wording. Claims are first grouped by their
vectors, and then those that deny their group are moved out of it.
"""

import math
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debategraph.data.store import Graphs, GraphStore, open_graphs
from debategraph.scores import Array
from debategraph.storage.formats import CLAIMS
from debategraph.storage.outputs import staged_folder
from debategraph.storage.spreadsheets import write_for_spreadsheets
from debategraph.studies.assertions import has_content, plainness, title_asserts
from debategraph.studies.claims.passages import Passages, claims_and_answers, contradict
from debategraph.studies.settings import ClaimSettings
from debategraph.studies.tables.tables import file_names

BLOCK = 1024  # vectors that are compared all with all
ROUNDS = 16


def typical_rows(
    vectors: Array, rows: Array, similarity: float, preference: Array | None = None
) -> Array:
    """For each of ``rows``, the row that leads its group; its cosine to it is at least ``similarity``.

    The vector with the most others near it takes them as its group, then the next of those left.
    ``preference``, ``[vectors]``, multiplies that number for each.
    Beyond one block this goes in rounds: leaders that random hyperplanes put in one block are
    grouped, and their followers go with them. Whoever ends too far from their leader stands alone.
    """
    rng = np.random.default_rng(0)
    weights = np.ones(len(rows)) if preference is None else preference[rows]
    leader = np.arange(len(rows))  # as a position in ``rows``
    for _ in range(ROUNDS):
        leaders, sizes = np.unique(leader, return_counts=True)
        merged_into = np.arange(len(rows))
        for block in _blocks(vectors, rows[leaders], rng):
            members = leaders[block]
            centres = _group_block(
                vectors[rows[members]], sizes[block], weights[members], similarity
            )
            merged_into[members] = members[centres]
        leader = merged_into[leader]
        if len(leaders) <= BLOCK:
            break
    near = cosines(vectors, rows, rows[leader]) >= similarity - 1e-5
    return np.where(near, rows[leader], rows)


def cosines(vectors: Array, rows: Array, others: Array) -> Array:
    """Of each of ``rows`` with its counterpart in ``others``."""
    pairs = zip(_chunks(rows), _chunks(others), strict=True)
    return np.concatenate([(vectors[a] * vectors[b]).sum(1) for a, b in pairs])


def _group_block(x: Array, sizes: Array, weights: Array, similarity: float) -> Array:
    """Each vector's leader. A vector stands for as many passages as ``sizes`` says."""
    cosine = x @ x.T
    near = cosine >= similarity - 1e-5
    leader = np.arange(len(x))
    free = near.sum(1) > 1
    candidates = np.flatnonzero(free)
    density = (cosine[candidates] * near[candidates]) @ sizes * weights[candidates]
    for centre in candidates[np.argsort(-density, kind="stable")]:
        if free[centre]:
            leader[near[centre] & free] = centre
            free &= ~near[centre]
    return leader


def _blocks(vectors: Array, rows: Array, rng: np.random.Generator) -> list[Array]:
    """Positions in ``rows``, sorted by their side of each hyperplane and cut into blocks."""
    if len(rows) <= BLOCK:
        return [np.arange(len(rows))]
    planes = math.ceil(math.log2(len(rows) / BLOCK)) + 2
    first, second = vectors[rng.choice(rows, (2, planes))]
    heights = np.concatenate([vectors[part] @ (first - second).T for part in _chunks(rows)])
    return _chunks(np.lexsort((heights > np.median(heights, axis=0)).T))


def _chunks(rows: Array) -> list[Array]:
    return np.array_split(rows, math.ceil(len(rows) / BLOCK) or 1)


MOST_SPLITS = 4  # which keeps the cost linear in the size of a group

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
    preference = np.zeros(len(claims.rows))
    preference[rows] = list(map(plainness, claims.texts(rows)))
    leaders = typical_rows(claims.vectors, rows, settings.similarity, preference)
    leaders = _without_denials(claims, rows, leaders, settings.similarity, settings.min_threads)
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
    """The rows of the claims that are long enough, and state something about a subject."""
    texts = claims.rows["text"]
    words = pc.count_substring_regex(texts, r"\S+").to_numpy()
    with_content = np.array([has_content(text.as_py()) for text in texts])
    titles = np.flatnonzero(pc.equal(texts, claims.rows["title"]).to_numpy())
    with_content[titles] &= np.array(list(map(title_asserts, claims.texts(titles))), bool)
    return np.flatnonzero((words >= min_words) & with_content)


def _threads_of_group(claims: Passages, rows: Array, leaders: Array) -> Array:
    """For each of ``rows``, in how many threads its group is found."""
    threads = claims.rows["thread_id"].take(rows).combine_chunks().dictionary_encode().indices
    leader_once_a_thread, _ = np.unique([leaders, threads.to_numpy()], axis=1)
    return np.bincount(leader_once_a_thread)[leaders]


def _without_denials(
    passages: Passages, rows: Array, leaders: Array, similarity: float, min_threads: int = 1
) -> Array:
    """New ``leaders``. Those that deny theirs leave its group, and are grouped and checked again.

    The check is slow, so it passes over the groups that are found in too few threads to be kept.
    """
    leaders = leaders.copy()
    unchecked = np.arange(len(rows))  # as positions in ``rows``
    for _ in range(MOST_SPLITS):
        if min_threads > 1:
            threads = _threads_of_group(passages, rows[unchecked], leaders[unchecked])
            unchecked = unchecked[threads >= min_threads]
        unchecked = unchecked[rows[unchecked] != leaders[unchecked]]
        pairs = zip(
            passages.texts(rows[unchecked]), passages.texts(leaders[unchecked]), strict=True
        )
        unchecked = unchecked[contradict(list(pairs))]
        leaving = defaultdict(list)
        for position in unchecked.tolist():
            leaving[leaders[position]].append(position)
        for positions in leaving.values():
            leaders[positions] = typical_rows(passages.vectors, rows[positions], similarity)
    leaders[unchecked] = rows[unchecked]  # their last groups were never checked
    return leaders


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


def claims(
    *graphs: Graphs,
    settings: ClaimSettings | None = None,
    output: str | Path | None = None,
    format: str = "csv",
    overwrite: bool = False,
    min_confidence: float | None = None,
) -> ClaimGroups:
    """Group the same claim across threads, and keep it apart from its denial.

    Args:
        graphs: folders written by ``build``, or datasets. They must hold ``meaning`` vectors, as
            a default build does.
        settings: when two claims count as the same one.
        output: a folder to write the three tables to as well.
        format: of those files, ``csv`` or ``parquet``.
        overwrite: replace the tables that are there, unless they have been changed.
        min_confidence: the least confidence of the attacks and supports that count. By default it
            is the one from which six in ten are right.

    Returns:
        The Arrow tables ``groups``, ``members`` and ``answers``, which join on ``group``.

    Example:
        >>> groups, members, answers = dg.claims("graphs")
        >>> groups.column_names
        ['group', 'text', 'claims', 'threads', 'authors', 'attacks', 'supports']
    """
    store = open_graphs(*graphs)
    settings = settings or ClaimSettings()
    files = list(file_names(ClaimGroups._fields, format).values())
    if not output:
        return group_claims(store, settings, min_confidence)
    with staged_folder(output, CLAIMS, overwrite, files, graphs) as folder:
        result = group_claims(store, settings, min_confidence)
        for table, file in zip(result, files, strict=True):
            write_for_spreadsheets([table], folder / file)
        CLAIMS.write(folder, {"files": files})
    return result
