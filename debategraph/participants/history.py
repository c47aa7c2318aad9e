"""Who answered whom, as arrays: from dumps, which give the replies, and from graphs, which add stances."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from debategraph.data.store import Graphs, GraphStore, graph_thread, open_graphs
from debategraph.errors import DebateGraphError
from debategraph.ingestion.privacy.anonymising import is_anonymised
from debategraph.ingestion.reading import as_corpus
from debategraph.ingestion.selection import period
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.store import corpus_batches
from debategraph.progress import log
from debategraph.stances import is_bot
from debategraph.storage.formats import CORPUS
from debategraph.storage.tables import safe_key
from debategraph.text.quotations import quoted_sources
from debategraph.threads import STANCES, Comment, Thread, posting_order

_TEXT = pa.large_string()
_ROWS = pa.schema(
    dict.fromkeys(("thread_id", "subreddit", "id", "parent_id", "author"), _TEXT)
    | {"depth": pa.int32(), "orphan": pa.bool_(), "created_utc": pa.float64()}
    | {"stance": pa.float32(), "quoted": pa.list_(_TEXT)}  # only mined threads have these
)


@dataclass(frozen=True)
class History:
    """Comments, by thread and then in posting order, and the exchanges between their authors.

    An exchange is a comment and another person whom it answers or quotes. Bots and deleted accounts
    take part in none.

    Attributes:
        thread_ids: Of all the threads that were read, also those whose comments were left out.
        communities: The subreddits in lower case; ``""`` for the threads that name none.
        authors: The names in lower case.
        community: ``[threads]``, positions in ``communities``.
        thread: ``[comments]``, positions in ``thread_ids``.
        author: ``[comments]``, positions in ``authors``, or -1.
        time: ``[comments]``, in Unix seconds and never before the parent's; NaN if unknown.
        comment: ``[exchanges]``, the comment that addresses someone.
        addressee: ``[exchanges]``, the author whom it addresses.
        stance: ``[exchanges]``, the comment's P(agree) - P(disagree); NaN if it was not mined.
    """

    thread_ids: list[str]
    communities: list[str]
    authors: list[str]
    community: np.ndarray
    thread: np.ndarray
    author: np.ndarray
    time: np.ndarray
    comment: np.ndarray
    addressee: np.ndarray
    stance: np.ndarray

    @classmethod
    def of(cls, threads: Iterable[Thread] = (), corpus: Path | None = None) -> "History":
        """Join mined threads and a corpus. A comment that is in both counts once.

        Args:
            threads: Threads whose stances and quotations are used.
            corpus: A corpus folder, of which only the reply structure is used.

        Returns:
            Their history. A thread's subreddit comes from whichever of the two names one.
        """
        batches = chain(_corpus_rows(corpus) if corpus else (), map(_thread_rows, threads))
        return _history(pa.Table.from_batches(batches, _ROWS).combine_chunks())

    def before(self, time: float) -> "History":
        """Keep the comments that are known to have been posted before a time.

        Args:
            time: In Unix seconds.

        Returns:
            The shorter history.
        """
        return self._only(self.time < time)

    def without(self, thread_ids: Collection[str]) -> "History":
        """Leave out the comments of some threads.

        Args:
            thread_ids: Those threads.

        Returns:
            The shorter history.
        """
        left_out = set(thread_ids)
        is_kept = np.array([name not in left_out for name in self.thread_ids], bool)
        return self._only(is_kept[self.thread])

    def _only(self, keep: np.ndarray) -> "History":
        exchanges = keep[self.comment]
        # What is kept is numbered first, so that a fit does not depend on what was left out.
        thread_order, thread = _used_first(self.thread[keep], len(self.thread_ids))
        community_order, community = _used_first(
            self.community[thread_order], len(self.communities)
        )
        people = np.concatenate([self.author[keep], self.addressee[exchanges]])
        author_order, people = _used_first(people, len(self.authors))
        return History(
            [self.thread_ids[i] for i in thread_order],
            [self.communities[i] for i in community_order],
            [self.authors[i] for i in author_order],
            community,
            thread,
            people[: len(thread)],
            self.time[keep],
            (keep.cumsum() - 1)[self.comment[exchanges]],
            people[len(thread) :],
            self.stance[exchanges],
        )


def _used_first(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """All of ``range(count)`` in the order of first use, and ``numbers`` as places in that; -1 stays."""
    order = pc.unique(np.concatenate([numbers[numbers >= 0], np.arange(count)])).to_numpy()
    return order, np.append(order.argsort(), -1)[numbers]


def read_history(
    *graphs: Graphs,
    dumps: Any = (),
    settings: ReadSettings | None = None,
    until: str | None = None,
    scratch: Path | None = None,
) -> History:
    """Read who answered whom.

    Args:
        *graphs: Folders of graphs, or datasets. They give replies, stances and quotations.
        dumps: What :func:`~debategraph.ingest` takes, or a list of such. They give replies alone.
        settings: How to read the dumps, and which of their threads to keep.
        until: A date. Only comments that were posted before it are kept, even in older threads.
        scratch: Where the dumps' temporary corpus goes.

    Returns:
        The history of them all, in which a comment counts once.
    """
    end = cut_off(until, settings)
    store = open_graphs(*graphs) if graphs else None
    threads = map(graph_thread, store or ())
    if dumps := as_dumps(dumps):
        with as_corpus(dumps, settings or ReadSettings(), scratch) as corpus:
            if store:
                _check_same_names(store, CORPUS.read(corpus))
            history = History.of(threads, corpus)
    else:
        history = History.of(threads)
    if until and (undated := int(np.isnan(history.time[history.author >= 0]).sum())):
        log.warning(f"warning: left out {undated:,} comments of the history that have no time")
    return history.before(end) if until else history


def as_dumps(history: Any) -> list[Any]:
    """One input, or several, as a list."""
    return list(history) if isinstance(history, list | tuple) else [history]


def cut_off(until: str | None, settings: ReadSettings | None = None) -> float:
    """A date in Unix seconds; infinite for None."""
    return period(replace(settings or ReadSettings(), since=None, until=until and str(until)))[1]


def _check_same_names(graphs: GraphStore, history: dict[str, Any]) -> None:
    """Where the two share no thread, nothing else would show that no author has a vector."""
    for report in graphs.reports:
        salts = {one["salt_check"] for one in (report, history) if "salt_check" in one}
        if is_anonymised(report) != is_anonymised(history) or len(salts) > 1:
            raise DebateGraphError(
                f"{graphs.folders[0]} and the history are not anonymised alike, so one person would "
                "have two names; for anonymised graphs, give as history the corpus that "
                "`debategraph ingest DUMP -o CORPUS --anonymise SALT` writes with the same salt"
            )


def community_name(subreddit: str | None) -> str:
    """One spelling for each subreddit."""
    return (subreddit or "").casefold().removeprefix("r/")


def _corpus_rows(folder: Path) -> Iterator[pa.RecordBatch]:
    stored = [name for name in _ROWS.names if name not in ("stance", "quoted")]
    for batch in corpus_batches(folder, 1 << 16, [*stored, "text"]):
        columns = {name: batch[name] for name in stored} | {"author": _people(batch)}
        for name in ("thread_id", "id", "parent_id", "author"):  # as graphs spell them
            numbers, keys = _numbered(columns[name], safe_key)
            columns[name] = pa.array(keys, _TEXT).take(pa.array(numbers, mask=numbers < 0))
        columns |= dict.fromkeys(("stance", "quoted"), pa.nulls(len(batch)))
        yield pa.record_batch(columns).cast(_ROWS)


def _people(batch: pa.RecordBatch) -> pa.Array:
    """The authors, with null where a bot wrote the comment."""
    author, names = _numbered(batch["author"], str)
    bot = np.array([*(is_bot(Comment("", author=name)) for name in names), False])[author]
    suspects = pc.indices_nonzero(pc.match_substring_regex(batch["text"], "bot|delta"))
    for row, text in zip(
        suspects.to_pylist(), batch["text"].take(suspects).to_pylist(), strict=True
    ):
        bot[row] |= is_bot(Comment("", text=text))
    return pc.if_else(bot, None, batch["author"])


def _thread_rows(thread: Thread) -> pa.RecordBatch:
    comments, order = thread.comments, posting_order(thread)
    authors = [None if is_bot(c) or c.author == "[deleted]" else c.author or None for c in comments]
    quoted = dict(zip(order, quoted_sources([comments[i].text for i in order]), strict=True))
    agreements = _agreements(thread)
    rows = [
        {
            "thread_id": thread.id,
            "subreddit": thread.subreddit,
            "id": comment.id,
            "parent_id": comment.parent_id,
            "author": authors[i],
            "depth": min(parent + 1, 2),  # it only has to tell the post and its children
            "orphan": comment.orphan,
            "created_utc": comment.created_utc,
            "stance": agreements.get(i),
            "quoted": [name for source in quoted[i] if (name := authors[order[source]])],
        }
        for i, (comment, parent) in enumerate(zip(comments, thread.parents(), strict=True))
    ]
    return pa.RecordBatch.from_pylist(rows, _ROWS)


def _agreements(thread: Thread) -> dict[int, float]:
    """P(agree) - P(disagree) of the replies that have a stance, by their position."""
    known: dict[int, float] = {}
    for i, comment in enumerate(thread.comments):
        if comment.stance_probabilities:
            disagree, _, agree = comment.stance_probabilities
            known[i] = agree - disagree
        elif comment.stance:
            known[i] = STANCES.index(comment.stance) - 1
    if known:
        return known
    parents = thread.parents()  # the rule miner and some annotations give relations alone
    for relation in thread.relations:
        if parents[reply := relation.source[0]] == relation.target[0]:
            sign = 1 if relation.type == "Support" else -1
            known[reply] = known.get(reply, 0) + sign * relation.confidence
    return {reply: float(np.sign(support)) for reply, support in known.items()}


def _history(rows: pa.Table) -> History:
    thread, thread_ids = _numbered(rows["thread_id"], str)
    subreddit, communities = _numbered(rows["subreddit"].fill_null(""), community_name)
    community = np.full(len(thread_ids), communities.index("") if "" in communities else 0)
    is_named = np.array([bool(name) for name in communities], bool)[subreddit]
    in_dump, named = rows["quoted"].is_null().to_numpy(), np.unique(subreddit[is_named])
    if len(named) == 1 and not is_named[in_dump].any():  # the graphs say what the dump is of
        community[thread[in_dump]] = named[0]
    community[thread[is_named]] = subreddit[is_named]
    for row in np.flatnonzero(is_named & (community[thread] != subreddit))[:1]:
        raise DebateGraphError(
            f"thread {thread_ids[thread[row]]} is in another subreddit in the graphs than in the "
            "history; give unrelated threads different ids"
        )
    quoted = pc.list_flatten(rows["quoted"])
    names, authors = _numbered(
        pa.chunked_array(rows["author"].chunks + quoted.chunks, _TEXT), str.casefold
    )
    author, quoted_author = np.split(names, [len(rows)])

    # From here on a comment is known by its first row, and `first` leads there from a second copy.
    first, parent = _first_copies_and_parents(rows, thread)
    differs = (author != author[first]) & (author >= 0) & (author[first] >= 0)
    if differs.any():
        raise DebateGraphError(
            f"thread {thread_ids[thread[differs.argmax()]]} has other authors in the graphs than in "
            "the history; anonymise both with the same salt or neither, and give unrelated threads "
            "different ids"
        )
    np.maximum.at(author, first, author.copy())  # a later crawl may have lost a name
    stance = rows["stance"].to_numpy().copy()
    is_mined = ~np.isnan(stance)
    stance[first[is_mined]] = stance[is_mined]

    posted = rows["created_utc"].to_numpy().copy()
    np.fmin.at(posted, first, posted.copy())  # one copy may lack its time
    time = _latest_on_path(np.nan_to_num(posted, nan=-math.inf), parent)
    order = np.flatnonzero(first == np.arange(len(rows)))
    order = order[np.lexsort((time[order], thread[order]))]
    position = np.full(len(rows), -1)
    position[order] = np.arange(len(order))

    replies = np.flatnonzero((parent >= 0) & ~rows["orphan"].to_numpy())
    quoting = pc.list_parent_indices(rows["quoted"]).to_numpy()
    source = first[np.concatenate([replies, quoting])]
    target = np.concatenate([author[parent[replies]], quoted_author])
    is_exchange = (author[source] >= 0) & (target >= 0) & (author[source] != target)
    distinct = np.unique((position[source] * len(authors) + target)[is_exchange])
    comment, addressee = np.divmod(distinct, max(len(authors), 1))
    return History(
        thread_ids,
        communities,
        authors,
        community,
        thread[order],
        author[order],
        np.where(np.isnan(posted), np.nan, time)[order],
        comment,
        addressee,
        stance[order][comment],
    )


def _numbered(column: Any, spelling: Callable[[str], str]) -> tuple[np.ndarray, list[str]]:
    """A number for each text, or -1 for null, and the distinct spellings that the numbers stand for."""
    distinct = pc.unique(column).drop_null()
    numbers: dict[str, int] = {}
    merged = [numbers.setdefault(spelling(text), len(numbers)) for text in distinct.to_pylist()]
    return np.array([*merged, -1])[pc.index_in(column, distinct).fill_null(-1)], list(numbers)


def _first_copies_and_parents(rows: pa.Table, thread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the first row of the same comment, and that of its parent or -1."""
    depth, ids = rows["depth"].to_numpy(), pc.unique(rows["id"])

    def key(column: str, is_post: np.ndarray) -> np.ndarray:
        number = pc.index_in(rows[column], ids).fill_null(0).to_numpy()
        number = np.where(is_post, len(ids), number)  # a reply may share its post's id
        return thread * (len(ids) + 1) + number

    keys, first, copy = np.unique(key("id", depth == 0), return_index=True, return_inverse=True)
    parent = first[keys.searchsorted(key("parent_id", depth <= 1))]
    return first[copy], np.where(depth > 0, parent, -1)


def _latest_on_path(time: np.ndarray, parent: np.ndarray) -> np.ndarray:
    """The latest time among each row and its ancestors, by pointer doubling."""
    above = parent.copy()
    while len(rows := np.flatnonzero(above >= 0)):
        time[rows] = np.maximum(time[rows], time[above[rows]])
        above[rows] = above[above[rows]]
    return time
