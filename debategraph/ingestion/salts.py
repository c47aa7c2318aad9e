"""Make sure that threads which are merged have their names hashed alike, without storing the salt."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from debategraph.errors import DebateGraphError
from debategraph.ingestion.recognition import Source
from debategraph.storage.formats import CORPUS


def is_anonymised(report: Mapping[str, Any]) -> bool:
    return any(options.get("anonymised") for options in report.get("selection", []))


def checked_salt(sources: Sequence[Source], salt: str | None) -> str | None:
    """The ``salt_check`` of a reading. Refuses to add to an earlier build under other names."""
    corpora = [CORPUS.read(source.item) for source in sources if source.format == "corpus"]
    checks = {report.get("salt_check") for report in corpora}
    check = _check_of(salt) if salt else None
    if not salt and len(corpora) == sum(source.format != "graphs" for source in sources):
        check = checks.pop() if len(checks) == 1 else None
    for earlier in (source.item for source in sources if source.format == "graphs"):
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
    return check


def _check_of(salt: str) -> str:
    """Slow, and so short that it catches a mistyped salt but cannot confirm a guessed one."""
    return hashlib.pbkdf2_hmac("sha256", salt.encode(), b"debategraph", 100_000, 2).hex()
