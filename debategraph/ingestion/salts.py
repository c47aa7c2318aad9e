"""Make sure that threads which are merged have their names hashed alike, without storing the salt."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.earlier import EarlierBuild


def is_anonymised(report: Mapping[str, Any]) -> bool:
    return any(options.get("anonymised") for options in report.get("selection", []))


def salt_check(salt: str) -> str:
    """Slow, and so short that it catches a mistyped salt but cannot confirm a guessed one."""
    return hashlib.pbkdf2_hmac("sha256", salt.encode(), b"debategraph", 100_000, 2).hex()


def check_same_names(
    earlier: EarlierBuild, corpora: Sequence[Mapping[str, Any]], salt: str | None, check: str | None
) -> None:
    """Refuse to add input to an ``earlier`` build in which one person would have another name.

    ``corpora`` are the reports of the corpora among the new input, and ``check`` is its salt's.
    """
    for report in earlier.reports:
        if any(map(is_anonymised, corpora)) and (salt or not is_anonymised(report)):
            raise DebateGraphError(
                f"{earlier.name}: the new corpus is anonymised already, so its names would "
                "not match; add the dump itself"
            )
        if is_anonymised(report) and (not check or report.get("salt_check", check) != check):
            raise DebateGraphError(
                f"{earlier.name}: its names are hashed, so new input needs --anonymise with "
                f"the same salt{', which this is not' if check else ''}"
            )
