"""Which threads a share is a share of."""

from collections.abc import Mapping
from typing import Any

from debategraph.data.store import GraphStore

# For each filter, the reason under which a reading counts the rows that it left out, and its name.
_FILTERS = {
    "subreddits": ("other_subreddit", "subreddit"),
    "since": ("outside_dates", "date"),
    "until": ("outside_dates", "date"),
    "min_comments": ("thread_size", "size"),
    "max_comments": ("thread_size", "size"),
    "keywords": ("no_keyword", "keyword"),
    "thread_ids": ("not_listed", "a list of ids"),
}
_CUTS = {"sample": "not_sampled", "max_threads": "beyond_max_threads"}


def coverage(graphs: GraphStore) -> str:
    """Words that can follow "these threads are", such as "a random sample of the input"."""
    text = "; and ".join(dict.fromkeys(map(_selection, graphs.reports))) or "of unknown selection"
    return f"a chosen part of graphs that are {text}" if is_subset(graphs) else text


def is_subset(graphs: GraphStore) -> bool:
    """Whether these are only some of the graphs in their folders."""
    return len(graphs) < sum(manifest["built"]["graphs"] for manifest in graphs.manifests)


def is_filtered(report: Mapping[str, Any]) -> bool:
    """Whether the graphs lack some of the input's threads."""
    return _selection(report) != "all of the input's threads"


def _selection(report: Mapping[str, Any]) -> str:
    """The last reading's filters count if they dropped something; of earlier ones that is not known."""
    dropped = {reason for reason, count in report["dropped"].items() if count}
    earlier = {option for options in report.get("selection", [])[:-1] for option in options}
    filters = [name for key, (why, name) in _FILTERS.items() if why in dropped or key in earlier]
    cuts = [key for key, why in _CUTS.items() if why in dropped or key in earlier]
    pool = "the input's threads"
    if filters:
        pool += f" as filtered by {' and '.join(dict.fromkeys(filters))}"
    if cuts == ["max_threads"]:
        return f"the first by id of {pool}: no random sample, and on Reddit the oldest"
    return f"a random sample of {pool}" if cuts else f"all of {pool}"
