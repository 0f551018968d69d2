"""Limit the pixels that are decoded concurrently, so that huge pictures fit in memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

PixelBudgetReserver = Callable[[int], AbstractContextManager[None]]

_MAX_CONCURRENT_PIXELS = 200_000_000  # in all threads together; a larger picture is decoded alone

_pixels_in_use = 0
_pixels_freed = threading.Condition()


@contextmanager
def reserve_pixel_budget(pixel_count: int) -> Iterator[None]:
    """Block until `pixel_count` fits in the process-wide budget, and reserve it until exit."""
    global _pixels_in_use
    with _pixels_freed:
        _pixels_freed.wait_for(
            lambda: not _pixels_in_use or _pixels_in_use + pixel_count <= _MAX_CONCURRENT_PIXELS
        )
        _pixels_in_use += pixel_count
    try:
        yield
    finally:
        with _pixels_freed:
            _pixels_in_use -= pixel_count
            _pixels_freed.notify_all()
