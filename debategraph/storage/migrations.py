"""Bring what an earlier version of a format stored to today's shape, dict to dict.

They are applied where a file is read, so that no other code asks which version it was.
"""

from typing import Any

import numpy as np

Content = dict[str, Any]


def manifest_1_to_2(manifest: Content) -> Content:
    """Version 1 recorded no fingerprints, and its ``bundled`` miner was not today's."""
    settings = {"precision": None} | manifest["settings"]
    if settings["miner"] == "bundled":
        settings["miner"] = "bundled-1"
    features = {"fingerprint": None} | manifest["features"]
    return {"miner": None} | manifest | {"settings": settings, "features": features}


def migrate_graph(values: Content) -> Content:
    """Add the columns that a graph of version 1 or 2 lacks. The keys are like ``comment/id``."""
    comments = len(values["comment/id"])
    added_in_2 = {
        "/subreddit": "",
        "comment/stance": np.full(comments, -1, np.int64),
        "comment/stance_probabilities": np.full((comments, 3), np.nan, np.float32),
    }
    added_in_3 = {"comment/unreadable": np.zeros(comments, bool)}
    return added_in_2 | added_in_3 | values
