"""The one exception that bad input raises."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches


class DebateGraphError(ValueError):
    """A fault that the user can mend. The message names the file, the place and the cause.

    An argument that would help stands in backticks, and the command line shows it as its option.

    Example:
        >>> try:
        ...     dg.table("no-graphs", name="threads")
        ... except dg.DebateGraphError as error:
        ...     print(error)
        no-graphs: no such folder
    """


def unknown(what: str, name: object, choices: Iterable[str]) -> DebateGraphError:
    """The error for a name outside ``choices``, which it lists, the likeliest first."""
    options = list(choices)
    listed = list(dict.fromkeys(get_close_matches(str(name), options, n=3) + options))
    more = ", ..." if len(listed) > 16 else ""
    return DebateGraphError(f"unknown {what} {name!r}; choose from {', '.join(listed[:16])}{more}")


def check_known(what: str, names: Iterable[str], choices: Collection[str]) -> None:
    """Refuse the first of ``names`` that is not among the ``choices``."""
    for name in names:
        if name not in choices:
            raise unknown(what, name, choices)
