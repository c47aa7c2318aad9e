"""Reddit's addresses, which hold the ids of a thread and of a comment."""

import re
from typing import Any, NamedTuple

ADDRESS = re.compile(
    r"(?:(?:\breddit\.com|(?<![\w./-]))/?(?:r/(?P<subreddit>[\w.:-]+)/|u(?:ser)?/[\w-]+/)"
    r"|\breddit\.com/)comments/(?P<thread>[a-z0-9]+)(?:/[^/?#\s]*/(?P<comment>[a-z0-9]+))?"
    r"|(?<![\w.])redd\.it/(?P<short>[a-z0-9]+)"
)


class Address(NamedTuple):
    """The ids have their prefixes."""

    thread: str
    comment: str | None
    subreddit: str | None


def parse_address(value: Any) -> Address | None:
    """None unless the whole of ``value`` is one address on Reddit, with or without its host."""
    if not isinstance(value, str) or "/" not in value or " " in value.strip():
        return None
    if not (found := ADDRESS.search(value)):
        return None
    thread, comment = found["thread"] or found["short"], found["comment"]
    return Address(f"t3_{thread}", comment and f"t1_{comment}", found["subreddit"])
