"""Keep the threads that the user asked for, and count the rest."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from debategraph.io.report import ReadReport
from debategraph.settings import ReadSettings


def select(
    tables: Iterable[pa.Table], settings: ReadSettings, report: ReadReport
) -> Iterator[pa.Table]:
    """Filter repaired tables by whole threads, and tally what stays."""
    for table in tables:
        roots = np.flatnonzero(table["depth"].to_numpy() == 0)
        sizes = np.diff(roots, append=len(table))
        has_post = ~table["placeholder"].to_numpy()[roots]
        rows = sizes - (table["position"].to_numpy()[roots] < 0)
        keep = np.ones(len(roots), bool)
        if settings.max_threads is not None:
            beyond = keep & (np.cumsum(keep) + report.threads > settings.max_threads)
            report.dropped["beyond_max_threads"] += int(rows[beyond].sum())
            keep &= ~beyond
        report.threads += int(keep.sum())
        report.threads_with_comments += int((sizes[keep] > 1).sum())
        report.posts += int(has_post[keep].sum())
        report.comments += int((sizes - 1)[keep].sum())
        report.dropped["placeholder"] += int((rows - (sizes - 1) - has_post)[keep].sum())
        kept = table if keep.all() else table.filter(np.repeat(keep, sizes))
        report.annotated += len(kept) - kept["annotation"].null_count
        yield kept
