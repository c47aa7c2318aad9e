"""Bring what an earlier version of a format stored to today's shape, dict to dict.

They are applied where a file is read, so that no other code asks which version it was. A
version that only added optional keys needs none.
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


def manifest_2_to_3(manifest: Content) -> Content:
    """Version 3 records how its dumps were read, and in a file of its own what its models learned from.

    For that file stand ``trained_weights``, the fingerprints of the trained models that made the graphs.
    """
    features = manifest["features"]
    weights = [mark for name, mark in features.get("scorers", ()) if name.startswith("reader:")]
    if features.get("reading"):
        weights.append(features["fingerprint"])
    if manifest["settings"]["miner"] not in ("rules", "gold"):
        weights.append((manifest.get("miner") or "").partition(" ")[0])
    return manifest | {"takes_more_input": False, "trained_weights": weights}


def miner_1_to_2(config: Content) -> Content:
    """Version 2 is another architecture, whose backbone can also give a graph's features."""
    return config | {"gives_features": False}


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


def model_4_to_5(config: Content) -> Content:
    """Version 5 names the encoder's class, which may be any module."""
    return config | {
        "class_name": "DebateEncoder",
        "encoder": encoder_settings_4_to_5(config["encoder"]),
    }


def encoder_settings_4_to_5(settings: Content) -> Content:
    """``edges_as_stored`` followed from two other settings."""
    return {"edges_as_stored": not (settings["weighted"] or settings["blocks"])} | settings


# How the names of a debate encoder's weights began up to version 4, and how they begin now.
ENCODER_WEIGHTS_4_TO_5 = {
    r"spans\.(?!text\.|extra\.|proposition\.)": "spans.text.",
    r"plain\.": "spans.extra.",
    r"direction\.": "spans.proposition.",
    r"conv\.(?!hetero\.)": "conv.hetero.",
    r"context\.cell\.": "context.lstm.cell.",
    r"blocks\.own\.": "readout.latent.",
    r"blocks\.": "readout.",
}


def head_3_to_4(config: Content) -> Content:
    """Version 4 describes each classifier apart, and calibrates the probabilities."""
    head = config["head"]
    network = {
        key: head[key] for key in ("parts", "additive", "coral", "hidden", "dropout") if key in head
    }
    return config | {
        "classes": head["classes"],
        "level": head.get("node", "comment"),
        "ordered": head.get("ordered", False),
        "parentless": head.get("parentless", False),
        "network": network,
        "linear_channels": head.get("probe", 0),
        "linear_share": head.get("probe_share", 0.0),
        "linear_reads_vectors": head.get("probe_vectors", False),
        "miner_weights": head.get("miner_weights", []),
        "class_factors": [1.0] * len(head["classes"]),
    }


def head_weights_3_to_4(weights: Content) -> Content:
    """Today's names for the weights of a head of any version."""
    owners = {"parts": "network.parts", "output": "network.output", "probe": "linear.layer"}
    names = (name.partition(".") for name in weights)
    renamed = (f"{owners.get(first, first)}.{rest}" for first, _, rest in names)
    return dict(zip(renamed, weights.values(), strict=True))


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
