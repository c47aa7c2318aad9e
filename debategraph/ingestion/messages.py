"""One post or comment on its way from a reader to the sort on disk."""

import json
import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

MAX_VALUE_NESTING = 100
TOO_DEEP = f"a value to read or keep is nested beyond the limit of {MAX_VALUE_NESTING} levels"


class Message(msgspec.Struct, gc=False):
    """The first fields have Pushshift's names, so that its lines decode straight into messages.

    Attributes:
        is_post: Whether it opens its thread.
        annotation: JSON that ``annotations`` writes. With one, the text is kept as it stands.
        extra: The columns that the user keeps, as JSON.
        scope: A number shared by the messages that their file holds together as one thread.
        rank: Its position in a thread whose order is to be kept.
        implied: Whether it is a post that is known only from what its comments repeat of it.
    """

    id: str
    link_id: str | None = None
    parent_id: str | None = None
    author: str | None = None
    body: str | None = None
    title: str | None = None
    selftext: str | None = None
    subreddit: str | None = None
    created_utc: float | None = None
    score: float | None = None
    # These are renamed so that no key of an archive decodes into them.
    is_post: bool = msgspec.field(default=False, name="debategraph.is_post")
    annotation: str | None = msgspec.field(default=None, name="debategraph.annotation")
    extra: str | None = msgspec.field(default=None, name="debategraph.extra")
    scope: int | None = msgspec.field(default=None, name="debategraph.scope")
    rank: int | None = msgspec.field(default=None, name="debategraph.rank")
    implied: bool = msgspec.field(default=False, name="debategraph.implied")


_NOT_TEXT = {"created_utc": "double", "score": "double", "scope": "int64", "rank": "int64"}
_NOT_TEXT |= {"is_post": "bool", "implied": "bool"}
SCHEMA = pa.schema((name, _NOT_TEXT.get(name, "string")) for name in Message.__struct_fields__)
_TEXTS = [name for name in SCHEMA.names if name not in _NOT_TEXT]
SURROGATE = re.compile("[\ud800-\udfff]")


def to_table(messages: Sequence[Message]) -> pa.Table:
    columns = [pa.array(list(map(attrgetter(f.name), messages)), f.type) for f in SCHEMA]
    return pa.Table.from_arrays(columns, schema=SCHEMA)


def to_json(values: dict[str, Any]) -> str:
    """Raises RecursionError for values that are nested deeper than later stages could follow."""
    level = list(values.values())
    for _ in range(MAX_VALUE_NESTING + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return json.dumps(values, default=_as_builtin)
        level = []
        for container in containers:
            level += container.values() if isinstance(container, dict) else container
    raise RecursionError(TOO_DEEP)


def _as_builtin(value: Any) -> Any:
    """NumPy's values become Python's, and anything else becomes text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def mend_surrogates(message: Message) -> bool:
    """Put U+FFFD for each half of a surrogate pair, which UTF-8 cannot hold. True if any."""
    mended = False
    for name in _TEXTS:
        text = getattr(message, name)
        if text and not text.isascii() and SURROGATE.search(text):
            setattr(message, name, SURROGATE.sub("\ufffd", text))
            mended = True
    return mended
