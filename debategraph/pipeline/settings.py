"""Where the stages run."""

from dataclasses import dataclass

from debategraph.settings import at_least


@dataclass(frozen=True)
class RaySettings:
    """A Ray cluster to build or to embed on.

    Args:
        address: that of a running cluster, or ``local`` to start one.
        workers: how many to use. By default each GPU, or every four cores, is one.
    """

    address: str = "local"
    workers: int | None = None

    def __post_init__(self) -> None:
        at_least(self, 1, "workers")
