"""Group the items of an iterable into batches, as `itertools.batched` does from Python 3.12."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def iterate_batches(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    """Yield lists of `batch_size` items. The last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch
