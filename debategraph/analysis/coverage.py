"""Which threads a share is a share of."""

from collections.abc import Mapping
from typing import Any

from debategraph.graph.dataset import DebateDataset

# The reasons under which a reading counts the rows of threads that a filter left out.
_FILTERS = {
    "other_subreddit": "subreddit",
    "outside_dates": "date",
    "thread_size": "size",
    "no_keyword": "keyword",
    "not_listed": "a list of ids",
}


def coverage(dataset: DebateDataset) -> str:
    """Words that can follow "these threads are", such as "a random sample of the input"."""
    text = "; and ".join(dict.fromkeys(map(_selection, dataset.reports))) or "of unknown selection"
    if len(dataset) < sum(manifest["built"]["graphs"] for manifest in dataset.manifests):
        return f"a chosen part of graphs that are {text}"
    return text


def _selection(report: Mapping[str, Any]) -> str:
    dropped = {reason for reason, count in report["dropped"].items() if count}
    dropped.update(report.get("dropped_earlier", ()))
    filters = [name for reason, name in _FILTERS.items() if reason in dropped]
    pool = (
        f"the input's threads as filtered by {' and '.join(filters)}"
        if filters
        else "the input's threads"
    )
    if "not_sampled" in dropped:
        return f"a random sample of {pool}"
    if "beyond_max_threads" in dropped:
        return f"the first by id of {pool}: no random sample, and on Reddit the oldest"
    return f"all of {pool}"
