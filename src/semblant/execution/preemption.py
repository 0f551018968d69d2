"""Let the caller of a long run end it between two items, without discarding finished work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_MAX_TIME_SLICE_SECONDS = 10


class PreemptedError(BaseException):
    """End a run that will be resumed. Like `KeyboardInterrupt`, it bypasses error handlers."""


class Preemption:
    """Decide when the passes of one run must end: once `is_requested()`, which any thread calls.

    Each pass first gets a time slice as long as the run took to reach its first result, up to
    `_MAX_TIME_SLICE_SECONDS`, so frequent requests cannot starve it.
    """

    def __init__(self, is_requested: Callable[[], bool]) -> None:
        self.first_result_time: float | None = None  # of `time.monotonic`
        self._is_requested = is_requested
        self._is_preempted = False
        self._last_preemptible_time = time.monotonic()
        self._slice_end_time: float | None = None

    def start_pass(self) -> None:
        """Defer preemption until the end of the time slice that `record_result` starts."""
        self._slice_end_time = None

    def record_result(self) -> None:
        """Start the current pass's time slice, unless it has started."""
        now = time.monotonic()
        self.first_result_time = self.first_result_time or now
        if self._slice_end_time is None:
            overhead_seconds = now - self._last_preemptible_time
            self._slice_end_time = now + min(overhead_seconds, _MAX_TIME_SLICE_SECONDS)

    def raise_if_due(self) -> None:
        """Raise PreemptedError if no further item may start."""
        now = time.monotonic()
        if self._slice_end_time is not None and now >= self._slice_end_time:
            self._last_preemptible_time = now
            if self._is_requested():
                self._is_preempted = True
        if self._is_preempted:
            raise PreemptedError


_current_preemption: ContextVar[Preemption | None] = ContextVar("preemption", default=None)


@contextmanager
def enable_preemption(preemption: Preemption) -> Iterator[None]:
    """Apply `preemption` to each `PreemptibleExecutor` that this thread uses in the block."""
    token = _current_preemption.set(preemption)
    try:
        yield
    finally:
        _current_preemption.reset(token)


def get_current_preemption() -> Preemption | None:
    """Return the argument of the `enable_preemption` block that this thread is in, if any."""
    return _current_preemption.get()
