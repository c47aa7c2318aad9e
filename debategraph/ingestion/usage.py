"""Which columns or keys of one input were taken for what, and which were left unread."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from debategraph.ingestion.fields import Match, plain_name
from debategraph.ingestion.readers.flat import Flat

MAX_KEYS = 1000  # an object that is keyed by ids has no end of them


@dataclass
class Usage:
    """``unlinked`` counts comments with nothing to name a parent, ``in_html`` texts with tags.

    ``has_parents`` says whether any record had a key for its parent, or for the replies to it.
    """

    keep: tuple[str, ...]
    layout: str = ""
    fields: dict[str, dict[str, None]] = field(default_factory=dict)
    keys: dict[str, None] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # plain, of what the user may ask for
    unlinked: int = 0
    has_parents: bool = False
    in_html: int = 0
    faults: dict[str, str] = field(default_factory=dict)
    _noted: set[tuple[Match, bool]] = field(default_factory=set)

    def add(self, flat: Flat, by_address: bool = False) -> None:
        """Note a record that was read."""
        if (match := flat.match, by_address) in self._noted:
            return
        self._noted = self._noted if len(self._noted) < MAX_KEYS else set()
        self._noted.add((match, by_address))
        self.layout = self.layout or match.layout.name
        for name, keys in match.fields.items():
            self.take(name, keys if by_address or name != "address" else ())
        self.take("kept", filter(None, (match.by_name.get(plain_name(n)) for n in self.keep)))
        self.meet([*flat.cells, *flat.lists])
        self.names.update(match.by_name, map(plain_name, flat.cells))

    def take(self, name: str, keys: Iterable[str]) -> None:
        for key in keys:
            self.fields.setdefault(name, {})[key] = None

    def meet(self, keys: Iterable[str]) -> None:
        if len(self.keys) < MAX_KEYS:
            self.keys.update(dict.fromkeys(keys))

    def unread(self) -> list[str]:
        taken = {key for keys in self.fields.values() for key in keys}
        return [key for key in self.keys if key and key not in taken][:MAX_KEYS]
