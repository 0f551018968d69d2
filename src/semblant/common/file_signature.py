"""Detect changes to a file from its size and timestamps, without opening it."""

import os
import sys

FileSignature = tuple[int, int, int]
"""Size, modification time and change time (on Windows, creation time), in nanoseconds."""

_MAX_TIMESTAMP = 2**63 - 1  # SQLite's largest integer; wrong clocks give dates after 2262.


def get_file_signature(status: os.stat_result) -> FileSignature:
    """Return the same signature whether `status` is from `os.stat`, `os.fstat` or `os.scandir`."""
    # The change time detects an edit that restores the modification time.
    change_time_ns = status.st_ctime_ns
    if sys.platform == "win32":
        # From Python 3.12, st_ctime_ns is the change time in os.fstat but the creation time in
        # os.stat. Python 3.11 has no st_birthtime_ns, and gives the creation time in both.
        change_time_ns = _clamp_timestamp(getattr(status, "st_birthtime_ns", change_time_ns))
    return status.st_size, _clamp_timestamp(status.st_mtime_ns), change_time_ns


def _clamp_timestamp(nanoseconds: int) -> int:
    if abs(nanoseconds) <= _MAX_TIMESTAMP:
        return nanoseconds
    return _MAX_TIMESTAMP if nanoseconds > 0 else -_MAX_TIMESTAMP
