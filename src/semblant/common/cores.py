"""Count the usable processor cores, and limit how many of them BLAS uses."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

# It takes effect only if it is set before NumPy is imported.
BLAS_SPIN_TIMEOUT_VARIABLE = "OPENBLAS_THREAD_TIMEOUT"

_lock = threading.Lock()
_active_limit = ExitStack()
_max_core_count = sys.maxsize
_reference_count = 0  # open `limit_blas_to_one_thread` contexts, in all threads


def count_usable_cores() -> int:
    """Return the number of cores that this process may use, respecting CPU affinity on Linux."""
    if sys.platform == "linux":
        return min(len(os.sched_getaffinity(0)), _max_core_count)
    return min(os.cpu_count() or 1, _max_core_count)


def limit_usable_cores(max_count: int) -> None:
    """Cap `count_usable_cores`, in a process that shares its machine with other shards."""
    global _max_core_count
    _max_core_count = max_count


@contextmanager
def limit_blas_to_one_thread() -> Iterator[None]:
    """Limit BLAS to one thread, process-wide, until the last concurrent context exits.

    Idle BLAS threads spin on cores that the models need.
    """
    global _reference_count
    with _lock:
        if not _reference_count:
            controller = _get_threadpool_controller(len(sys.modules))
            _active_limit.enter_context(controller.limit(limits=1, user_api="blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if not _reference_count:
                _active_limit.close()


@lru_cache(1)
def _get_threadpool_controller(module_count: int) -> Any:
    """Return a controller of the loaded BLAS libraries, cached until `module_count` changes.

    Finding the libraries is slow, and only an import can load another.
    """
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
