"""Where the stages run."""

from dataclasses import dataclass

from debategraph.settings import at_least


@dataclass(frozen=True)
class RaySettings:
    """A Ray cluster's ``address``, or ``local``. By default each GPU, or four cores, is a worker."""

    address: str = "local"
    workers: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 1, "workers")
