"""The filters: keep the threads that the user asked for, and count the rest."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from unicodedata import east_asian_width

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from debategraph.errors import DebateGraphError
from debategraph.ingestion.archives import read_head, read_text
from debategraph.ingestion.columns.fields import find_columns
from debategraph.ingestion.columns.times import parse_time
from debategraph.ingestion.columns.values import located, parse_key
from debategraph.ingestion.messages import Message
from debategraph.ingestion.report import ReadReport
from debategraph.ingestion.settings import ReadSettings
from debategraph.ingestion.tables import PARQUET_MAGIC, WORKBOOK_MAGIC, find_header, read_table
from debategraph.storage.tables import safe_key, unguarded
from debategraph.wording import many

_ID_NAMES = "thread_id link_id submission_id post_id thread_ids id ids permalink url"
_ID_COLUMN = {"id": _ID_NAMES.split()}


def read_thread_ids(path: Path) -> list[str]:
    """A table's column of ids, or a bare list with lines, commas or spaces between them."""
    if not path.is_file():
        raise DebateGraphError(f"{path}: no such file")
    head = read_head(path)
    top = head.decode(errors="replace").splitlines()
    if head.startswith((PARQUET_MAGIC, *WORKBOOK_MAGIC)) or find_header(top, _is_header):
        rows = read_table(path, _is_header, "a column thread_id", strict=False)
        cells = [(place, row[find_columns(_ID_COLUMN, list(row))["id"]]) for place, row in rows]
    else:
        cells = [
            (f"{path}, line {number}", word)
            for number, line in enumerate(read_text(path).splitlines(), start=1)
            if not line.lstrip().startswith("#")
            for word in re.findall(r"\d,\d+[eE]\+\d+|[^\s,;\"'\[\]]+", line)
        ]
    ids = []
    for place, cell in cells:
        with located(place):
            ids.append(parse_key(cell))
    if not any(ids):
        raise DebateGraphError(f"{path}: holds no id")
    return list(filter(None, ids))


def _is_header(names: list[str]) -> bool:
    return bool(find_columns(_ID_COLUMN, names))


def in_subreddits(rows: list[Message], settings: ReadSettings, report: ReadReport) -> list[Message]:
    """Drop rows of other subreddits before they are sorted. Rows that name none wait for their thread."""
    if not settings.subreddits:
        return rows
    wanted = {"", *settings.subreddits}
    kept = [row for row in rows if (row.subreddit or "").lower().removeprefix("r/") in wanted]
    report.dropped["other_subreddit"] += len(rows) - len(kept)
    return kept


def period(settings: ReadSettings) -> tuple[float, float]:
    """``since`` and ``until`` in Unix seconds; infinite where they are not set."""
    with located("`since` and `until`"):
        since, until = (
            parse_time(date and re.sub(r"^(\d{4})$", r"\1-01-01", date), settings.date_order)
            for date in (settings.since, settings.until)
        )
    return -np.inf if since is None else since, np.inf if until is None else until


def select(
    tables: Iterable[pa.Table], settings: ReadSettings, report: ReadReport
) -> Iterator[pa.Table]:
    """Filter repaired tables by whole threads, and tally what stays."""
    thread_ids = list(dict.fromkeys(map(unguarded, settings.thread_ids)))
    listed = pa.array([*thread_ids, *map(safe_key, thread_ids)], pa.string())
    met_ids: set[str] = set()
    for table in tables:
        roots = np.flatnonzero(table["depth"].to_numpy() == 0)
        sizes = np.diff(roots, append=len(table))
        comments = sizes - 1
        has_post = ~table["placeholder"].to_numpy()[roots]
        rows = sizes - (table["position"].to_numpy()[roots] < 0)  # a made-up root was no row
        keep = np.ones(len(roots), bool)
        filters = dict(_filters(table, roots, comments, settings))
        if settings.thread_ids:
            ids = pc.utf8_lower(table["thread_id"].take(roots))
            wanted = pc.is_in(ids, pc.utf8_lower(listed))
            met_ids.update(map(unguarded, ids.filter(wanted).to_pylist()))
            filters = {"not_listed": wanted.to_numpy()} | filters
        for reason, passes in filters.items():
            report.dropped[reason] += int(rows[keep & ~passes].sum())
            keep &= passes
        for reason, most in (
            ("not_sampled", settings.sample),
            ("beyond_max_threads", settings.max_threads),
        ):
            beyond = keep & (np.cumsum(keep) + report.threads > (most or np.inf))
            report.dropped[reason] += int(rows[beyond].sum())
            keep &= ~beyond
        report.threads += int(keep.sum())
        report.threads_with_comments += int((sizes[keep] > 1).sum())
        report.largest_thread = int(sizes[keep].max(initial=report.largest_thread))
        report.posts += int(has_post[keep].sum())
        report.comments += int(comments[keep].sum())
        report.dropped["placeholder"] += int((rows - comments - has_post)[keep].sum())
        kept = table if keep.all() else table.filter(np.repeat(keep, sizes))
        report.annotated += pc.sum(pc.starts_with(kept["annotation"], '{"adus"')).as_py() or 0
        yield kept
    if missing := [name for name in thread_ids if name.lower() not in met_ids]:
        names = ", ".join(missing[:5]) + (", ..." if len(missing) > 5 else "")
        report.warn(f"{many(len(missing), 'listed thread')} not found: {names}")


def _filters(
    table: pa.Table, roots: NDArray[np.int64], comments: NDArray[np.int64], settings: ReadSettings
) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    """For each filter, its reason for dropping a thread, and which of the threads pass it."""
    if settings.subreddits:
        names_subreddit = table["subreddit"].is_valid().to_numpy()
        yield "other_subreddit", np.logical_or.reduceat(names_subreddit, roots)
    if settings.since or settings.until:
        since, until = period(settings)
        began = np.fmin.reduceat(table["created_utc"].to_numpy(), roots)
        yield "outside_dates", (began >= since) & (began < until)
    most = np.inf if settings.max_comments is None else settings.max_comments
    yield "thread_size", (comments >= settings.min_comments) & (comments <= most)
    if settings.keywords:
        yield "no_keyword", _has_keyword(table, roots, settings)


def _has_keyword(
    table: pa.Table, roots: NDArray[np.int64], settings: ReadSettings
) -> NDArray[np.bool_]:
    whole = settings.keywords_in == "thread"
    texts = table["text"] if whole else table["text"].take(roots)
    if settings.keywords_in == "title":
        ends = table["title_length"].take(roots).to_pylist()
        titles = [text[:end] for text, end in zip(texts.to_pylist(), ends, strict=True)]
        texts = pa.chunked_array([titles], pa.string())
    pattern = "|".join(map(_keyword_pattern, settings.keywords))
    hits: NDArray[np.bool_] = pc.match_substring_regex(texts, pattern, ignore_case=True).to_numpy()
    return np.logical_or.reduceat(hits, roots) if whole else hits


def _keyword_pattern(keyword: str) -> str:
    """Whole words, except in the scripts that put no space between them."""
    keyword = keyword.strip()
    words = r"[\s\pZ]+".join(map(re.escape, keyword.split())).replace(r"\*", r"[\pL\pN]*")
    pattern = re.sub("['’]", "['’]", words)
    if _needs_boundary(keyword[0]):
        pattern = r"(?:^|[^\pL\pN])" + pattern
    if _needs_boundary(keyword[-1]):
        pattern += r"(?:$|[^\pL\pN])"
    return pattern


def _needs_boundary(letter: str) -> bool:
    return letter.isalnum() and east_asian_width(letter) != "W"
