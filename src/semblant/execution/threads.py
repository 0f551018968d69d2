"""Thread pools, and the iterators that pipeline the stages of a pass."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from semblant.common.cores import limit_blas_to_one_thread
from semblant.execution.preemption import PreemptedError

PREFETCH_ITEMS_PER_CORE = 16
READER_THREAD_COUNT = 4  # threads that wait for disks

_COMMIT_INTERVAL_SECONDS = 1.0

Item = TypeVar("Item")


def prefetch_items(
    items: Iterable[Item], max_weight: float, get_weight: Callable[[Item], float] = lambda item: 1
) -> Iterator[Item]:
    """Yield `items` in order, reading ahead until the queued weight exceeds `max_weight`.

    No thread is started: `items` is advanced by the caller's iteration.
    """
    queue = deque[tuple[Item, float]]()
    queued_weight = 0.0
    for item in items:
        weight = get_weight(item)
        queue.append((item, weight))
        queued_weight += weight
        while queue and queued_weight > max_weight:
            queued_weight -= queue[0][1]
            yield queue.popleft()[0]
    while queue:
        yield queue.popleft()[0]


def commit_periodically(items: Iterable[Item], commit: Callable[[], None]) -> Iterator[Item]:
    """Yield `items`, calling `commit` between two of them once a second, and after the last.

    It also commits before it propagates a PreemptedError of `items`.
    """
    last_commit_time = time.monotonic()
    try:
        for item in items:
            yield item
            if time.monotonic() - last_commit_time >= _COMMIT_INTERVAL_SECONDS:
                commit()
                last_commit_time = time.monotonic()
    except PreemptedError:
        commit()
        raise
    commit()


@contextmanager
def open_thread_pool(thread_count: int) -> Iterator[ThreadPoolExecutor]:
    """Yield a pool that cancels its queued tasks on exit, so that Ctrl-C takes effect at once.

    The exit waits for running tasks. BLAS is limited to one thread while the pool is open.
    """
    executor = ThreadPoolExecutor(thread_count)
    try:
        with limit_blas_to_one_thread():
            yield executor
    finally:
        executor.shutdown(cancel_futures=True)
