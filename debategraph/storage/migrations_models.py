"""Bring the ``config.json`` of an encoder that an earlier release stored up to date.

Every version of ``head.json`` is read as it is: a field that a head lacks is switched off, and
that is also the field's default.
"""

from typing import Any


def migrated_model(config: dict[str, Any]) -> dict[str, Any]:
    """The content of a model's ``config.json``, as this release would have written it."""
    if "blocks_version" in config or not isinstance(config.get("encoder"), dict):
        return config  # it is up to date, or damaged in a way that the caller will name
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
