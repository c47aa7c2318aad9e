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


def check_hashed_alike(
    name: str, reports: Sequence[Mapping[str, Any]], salt: str | None, has_dumps: bool = False
) -> None:
    """Refuse to hash names twice, or to join threads in which one person would have two names.

    Args:
        name: that of the inputs, for the error.
        reports: those of the corpora or graphs among them.
        salt: the one that is asked for now, if any.
        has_dumps: whether there is other input, whose names are not hashed.
    """
    hashed = list(filter(is_anonymised, reports))
    if not hashed:
        return
    checks = {report["salt_check"] for report in hashed if "salt_check" in report}
    if has_dumps or len(hashed) < len(reports) or len(checks) > 1:
        raise DebateGraphError(
            f"{name}: only some of these are anonymised, or with different salts, so one person "
            "would have two names; add the dumps themselves to anonymised graphs, as in "
            "`build GRAPHS DUMP --anonymise SALT`"
        )
    if salt:
        raise DebateGraphError(
            f"{name}: is anonymised already, and later input would not match names that are hashed "
            "twice; leave out --anonymise, or use `export --share` for new names"
        )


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
