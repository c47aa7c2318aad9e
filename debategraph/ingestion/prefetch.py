"""Overlap two stages of a stream, where one spends its time outside the interpreter."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")


def prefetched(items: Iterable[Item]) -> Iterator[Item]:
    """The same items and errors, each made in a thread while the one before is in use."""
    stream = iter(items)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, stream, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, stream, None)
            yield item
