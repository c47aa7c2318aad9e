"""Bring what an earlier version of a format stored to today's shape, dict to dict.

They are applied where a file is read, so that no other code asks which version it was. A
version that only added optional keys needs none: every ``head.json`` is read as it is.
"""

from typing import Any

Content = dict[str, Any]


def manifest_1_to_2(manifest: Content) -> Content:
    """Version 1 recorded no fingerprints, and its ``bundled`` miner was not today's."""
    settings = {"precision": None} | manifest["settings"]
    if settings["miner"] == "bundled":
        settings["miner"] = "bundled-1"
    features = {"fingerprint": None} | manifest["features"]
    return {"miner": None} | manifest | {"settings": settings, "features": features}


def model_3_to_4(config: Content) -> Content:
    """Version 4 names the architecture of an encoder's projection heads, as ``blocks_version``."""
    encoder = {"blocks": False, "weighted": False, "typed": False} | config["encoder"]
    if not encoder["blocks"]:
        blocks_version = None
    elif config.get("legacy", True):
        # These blocks sat on an unchanged plain body, whereas `blocks` now also alters the body.
        blocks_version = 1
        encoder["blocks"] = False
    else:
        blocks_version = 2
    return config | {"encoder": encoder, "blocks_version": blocks_version}


def migrate_graph(values: Content) -> Content:
    """Add the columns that a graph of version 1 or 2 lacks. The keys are like ``comment/id``."""
    import numpy as np  # not above, since the command line's help imports this module

    comments = len(values["comment/id"])
    added_in_2 = {
        "/subreddit": "",
        "comment/stance": np.full(comments, -1, np.int64),
        "comment/stance_probabilities": np.full((comments, 3), np.nan, np.float32),
    }
    added_in_3 = {
        "/named_parents": "{}",
        "comment/unreadable": np.zeros(comments, bool),
        "comment/stance_from_table": np.zeros(comments, bool),
    }
    return added_in_2 | added_in_3 | values
