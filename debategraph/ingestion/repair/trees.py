"""Turn each thread's rows into a tree, with array operations over many threads at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from debategraph.errors import DebateGraphError
from debategraph.ingestion.report import ReadReport

MAX_TEXT_BYTES = 1_000_000  # Reddit allows 40,000 characters
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


def repair(table: pa.Table, report: ReadReport, replies_to_post: bool) -> pa.Table:
    """One root a thread, one row an id, a parent for every comment, parents first.

    A comment whose source names no parents is an orphan, unless all are ``replies_to_post``.
    """
    _check_lengths(table)
    table = _without_duplicates(table, report)
    table = _with_roots(_with_columns(table, was_post=table["is_post"]), report)
    thread = _codes(table["thread_id"])
    is_post = _mask(table["is_post"])
    root = np.flatnonzero(is_post)[np.argsort(thread[is_post])][thread]
    parent = _find_parents(table, root)
    missing = parent < 0
    parent[missing] = root[missing]
    age = _ranks(table, "created_utc", "id")  # which the order of the input cannot change
    in_cycle = _cycle_breaks(parent, is_post, age)
    parent[in_cycle] = root[in_cycle]
    depth, _ = _over_ancestors(np.add, (~is_post).astype(np.int64), parent)
    unknown = _mask(table["unknown_parent"]) & ~is_post
    if replies_to_post:
        unknown[:] = False

    has_nul = pc.match_substring_regex(table["text"], r"\x00")
    if nul_count := int(_mask(has_nul).sum()):
        table = _with_columns(table, text=pc.replace_substring(table["text"], "\0", "\ufffd"))
    report.before_filters.update(
        comments=int((~is_post).sum()), with_author=pc.count(table["author"]).as_py()
    )
    report.repaired.update(
        missing_parent=int(missing.sum()),
        unknown_parent=int(unknown.sum()),
        cycle=int(in_cycle.sum()),
        deleted_text=int(_mask(table["deleted"]).sum()),
        placeholder_time=int(_mask(table["placeholder_time"]).sum()),
        nul_character=nul_count,
    )
    named_parent = pc.if_else(missing | in_cycle, table["parent_id"], None)
    table = _with_columns(
        table,
        named_parent=pc.if_else(_mask(table["was_post"]) & ~is_post, "", named_parent),
        parent_id=table["id"].take(pa.array(parent, mask=is_post)),
        orphan=pa.array(missing | in_cycle | unknown | _mask(table["orphan"])),
        unknown_parent=pa.array(unknown),
        depth=pa.array(depth, pa.int32()),
    )
    rank = table["rank"].fill_null(-1).to_numpy()
    keeps_order = _is_in_order(rank, parent, thread, is_post)
    turn = _turns(table, parent, thread, is_post)
    return table.take(np.lexsort((age, depth, np.where(keeps_order, rank, turn), thread)))


def _turns(table: pa.Table, parent: Indices, thread: Indices, is_post: Mask) -> Indices:
    """Where times are equal or absent, a thread's own order must say what came first; elsewhere 0.

    That is the order of its rows, unless a time or a reply contradicts it. Then, and on Reddit, which
    counts its ids up, it is that of the times and the ids.
    """
    time, position = table["created_utc"].to_numpy(), table["position"].to_numpy()
    position = np.where(is_post, -1, position)  # posts often come in a file of their own
    by_time = np.lexsort((position, time, thread))
    later, earlier = by_time[1:], by_time[:-1]
    is_next = (thread[later] == thread[earlier]) & ~np.isnan(time[later])

    def any_in_thread(rows: Indices, flags: Mask) -> Mask:
        return (np.bincount(thread[rows], flags, thread.max() + 1) > 0)[thread]

    rows = np.arange(len(time))
    is_unclear = any_in_thread(later, is_next & (time[later] == time[earlier]))
    is_unclear |= any_in_thread(rows, np.isnan(time) & ~is_post)
    is_contradicted = any_in_thread(later, is_next & (position[later] < position[earlier]))
    is_contradicted |= any_in_thread(
        rows, (position < position[parent]) | _mask(table["on_reddit"])
    )
    keys = _with_columns(table.select(["created_utc", "id"]), length=pc.utf8_length(table["id"]))
    by_id = _ranks(keys, "created_utc", "length", "id")
    turn = np.where(is_contradicted, np.where(is_post, -1, by_id), position) * is_unclear
    return _over_ancestors(np.maximum, turn, parent)[0]  # no reply before its ancestors


def _is_in_order(rank: Indices, parent: Indices, thread: Indices, is_post: Mask) -> Mask:
    """For each row, whether its thread's ranks are 0, 1, 2 and so on, with parents first."""
    size = np.bincount(thread)
    is_misplaced = (rank < 0) | ((rank <= rank[parent]) & ~is_post)
    is_complete = np.bincount(thread, rank) == size * (size - 1) // 2
    return (is_complete & (np.bincount(thread, is_misplaced) == 0))[thread]


def _check_lengths(table: pa.Table) -> None:
    too_long = table.filter(pc.greater(pc.binary_length(table["text"]), MAX_TEXT_BYTES))
    if len(too_long):
        [row] = too_long[:1].to_pylist()
        raise DebateGraphError(
            f"thread {row['thread_id']}, comment {row['id']}: its text is longer "
            f"than the limit of {MAX_TEXT_BYTES:,} bytes"
        )


def _without_duplicates(table: pa.Table, report: ReadReport) -> pa.Table:
    """Of one comment's copies keep the last that has its text, unless a later source deletes it."""
    key = 2 * (_codes(table["thread_id"]) * len(table) + _codes(table["id"]))
    key += _mask(table["is_post"])
    if np.diff(np.sort(key)).all():
        return table
    deleted, source = _mask(table["deleted"]), table["source"].to_numpy()
    comment = np.unique(key, return_inverse=True)[1]
    last_deletion = np.full(len(table), -1)
    np.maximum.at(last_deletion, comment[deleted], source[deleted])
    withdrawn = source < last_deletion[comment]
    table = _with_columns(table, author=pc.if_else(withdrawn, None, table["author"]))
    blank = deleted | _mask(table["placeholder"])
    wordless = pc.equal(pc.utf8_length(table["text"]), table["title_length"])
    worse = [-table["position"].to_numpy(), _mask(wordless), _mask(table["implied"]), blank]
    worse.append(withdrawn | _mask(table["placeholder"]))
    order = np.lexsort((*worse, key))  # each comment's copies together, the best first
    first = np.diff(key[order], prepend=-1) != 0
    report.dropped["duplicate"] += int((~first).sum())
    in_table_order = np.argsort(order[first])

    def best_copies(lacks_value: Mask) -> Indices:
        """For each comment, the row of its best copy among those with the value, if any has it."""
        with_value_first = np.lexsort((lacks_value[order], key[order]))
        return order[with_value_first][first][in_table_order]

    # A later copy may have lost its author to a deleted account while it kept its text.
    filled = {}
    for column in ("author", "created_utc", "score", "subreddit"):
        filled[column] = table[column].take(best_copies(_mask(table[column].is_null())))
    earliest = np.lexsort((table["position"].to_numpy(), key))[first]
    filled["position"] = table["position"].take(earliest[in_table_order])  # an edit is no new turn
    linked = best_copies(_mask(table["unknown_parent"]))
    for column in ("parent_id", "unknown_parent"):
        filled[column] = table[column].take(linked)
    return _with_columns(table.take(order[first][in_table_order]), **filled)


def _with_roots(table: pa.Table, report: ReadReport) -> pa.Table:
    """A placeholder for a thread with no post; of several posts, all but the oldest become replies."""
    thread = _codes(table["thread_id"])
    posts = np.flatnonzero(_mask(table["is_post"]))
    if spare := len(posts) - len(np.unique(thread[posts])):
        report.repaired["second_post"] += spare
        posts = posts[np.argsort(_ranks(table, "created_utc", "id")[posts])]
        oldest = posts[np.unique(thread[posts], return_index=True)[1]]
        table = _without_repeated_titles(table, posts, thread)
        table = _with_columns(table, is_post=pa.array(np.isin(np.arange(len(table)), oldest)))
    first_rows = np.unique(thread, return_index=True)[1]
    rootless = np.delete(first_rows, thread[_mask(table["is_post"])])
    report.repaired["missing_post"] += len(rootless)
    ids = table["thread_id"].take(rootless)
    blank = {"text": "", "title_length": 0, "position": -1, "orphan": False, "deleted": False}
    blank |= {"on_reddit": False}
    blank |= {"placeholder": True, "is_post": True}
    columns = {
        f.name: pa.repeat(pa.scalar(blank.get(f.name), f.type), len(ids)) for f in table.schema
    }
    columns |= {"thread_id": ids, "id": ids, "subreddit": table["subreddit"].take(rootless)}
    return pa.concat_tables([table, pa.table(columns, schema=table.schema)])


def _without_repeated_titles(table: pa.Table, posts: Indices, thread: Indices) -> pa.Table:
    """Where every row carries its thread's title, only the first of ``posts`` keeps it."""
    texts, lengths = table["text"].to_pylist(), table["title_length"].to_pylist()
    titles: dict[int, str] = {}
    is_final = _mask(table["annotation"].is_valid())
    for row in posts:
        title = texts[row][: lengths[row]]
        if titles.get(thread[row]) == title and not is_final[row]:
            texts[row], lengths[row] = texts[row][len(title) :].lstrip("\n"), 0
        titles.setdefault(thread[row], title)
    return _with_columns(table, text=pa.array(texts), title_length=pa.array(lengths, pa.int32()))


def _find_parents(table: pa.Table, root: Indices) -> Indices:
    """The row of each parent: the root's own for a root, -1 where the thread lacks it."""
    replies = np.flatnonzero(~_mask(table["is_post"]))
    keys = pc.binary_join_element_wise(table["thread_id"], table["id"], " ").take(replies)
    threads = table["thread_id"]
    roots = table["id"].take(root)
    is_renamed = "written_thread_id" in table.schema.names
    written = table["written_thread_id"].fill_null("") if is_renamed else threads

    def look_up(names: pa.ChunkedArray) -> Indices:
        to_comment, to_post = pc.starts_with(names, "t1_"), pc.starts_with(names, "t3_")
        bare = pc.if_else(pc.or_(to_comment, to_post), pc.utf8_slice_codeunits(names, 3), names)
        names_root = pc.and_not(pc.or_(pc.equal(bare, roots), pc.equal(bare, written)), to_comment)
        matches = pc.index_in(pc.binary_join_element_wise(threads, bare, " "), keys)
        rows = np.append(replies, -1)[matches.fill_null(-1).to_numpy()]
        to_root = _mask(pc.or_(to_post, names_root).fill_null(True))
        # A name may fit a comment too. It means the comment where the thread's other rows reach
        # the root in another way.
        ambiguous = _mask(pc.and_not(names_root, to_post)) & (rows >= 0)
        if ambiguous.any():
            reached = np.isin(root, root[replies][(to_root & ~ambiguous)[replies]])
            to_root &= ~(ambiguous & reached & (rows != np.arange(len(rows))))
        return np.where(to_root, root, rows)

    parent = look_up(table["parent_id"])
    parent = np.where((parent < 0) & _mask(pc.equal(table["parent_id"], "0")), root, parent)
    # Some archives write the parent as a base-10 integer, where ids are in base 36.
    decimal = (parent < 0) & _mask(
        pc.match_substring_regex(table["parent_id"], r"^\d{1,20}(\.0)?$")
    )
    if decimal.any():
        names = table["parent_id"].to_pylist()
        for spell in (str, lambda number: np.base_repr(number, 36).lower()):
            respelt = list(names)
            for row in np.flatnonzero(decimal & (parent < 0)):
                respelt[row] = spell(int(names[row].removesuffix(".0")))
            parent = np.where(parent < 0, look_up(pa.chunked_array([respelt], pa.string())), parent)
    return parent


def _cycle_breaks(parent: Indices, is_post: Mask, age: Indices) -> Mask:
    """The oldest comment of each cycle."""
    oldest, end = _over_ancestors(np.minimum, age, parent)
    return np.isin(age, oldest[end[~is_post[end]]])


def _over_ancestors(combine: np.ufunc, values: Indices, parent: Indices) -> tuple[Indices, Indices]:
    """Each row's value combined with its ancestors', and the root or cycle where its walk ends.

    The walks double their stride. A root is its own parent, so its value may count many times.
    """
    for _ in range(len(parent).bit_length()):
        values, above = combine(values, values[parent]), parent[parent]
        if np.array_equal(above, parent):
            break
        parent = above
    return values, parent


def _ranks(table: pa.Table, *keys: str) -> Indices:
    """Each row's place when sorted by these columns."""
    return np.argsort(pc.sort_indices(table, [(key, "ascending") for key in keys]).to_numpy())


def _codes(column: pa.ChunkedArray) -> Indices:
    """Equal values get equal numbers, counted in order of first appearance."""
    codes: Indices = column.combine_chunks().dictionary_encode().indices.to_numpy()
    return codes.astype(np.int64)


def _mask(column: pa.ChunkedArray) -> Mask:
    mask: Mask = column.fill_null(False).to_numpy()
    return mask


def _with_columns(table: pa.Table, **columns: pa.Array) -> pa.Table:
    """``table`` with these columns added or replaced."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)
