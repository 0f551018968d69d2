"""Report the progress of long-running operations to their caller, and to the log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


@dataclass(frozen=True)
class Progress:
    """`done` of `total` units of a stage are finished. `total` is None while it is unknown."""

    stage: str
    done: int
    total: int | None
    unit: str


OnProgress = Callable[[Progress], None]


def ignore_progress(progress: Progress) -> None:
    """Do nothing. This is the default `OnProgress` callback."""


@contextmanager
def log_duration(logger: "Logger", operation: str) -> Iterator[dict[str, int]]:
    """Log at INFO level that `operation` starts and, unless it raises, how long it took.

    The second record includes the counts that the caller stores in the yielded dictionary, by unit.
    """
    logger.info("%s: started", operation)
    counts: dict[str, int] = {}
    start_time = time.monotonic()
    yield counts
    details = "".join(f", {unit}: {count:,}" for unit, count in counts.items())
    logger.info("%s: finished in %.2f s%s", operation, time.monotonic() - start_time, details)
