"""Index directories again whenever they change."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from semblant.common.paths import encode_real_path
from semblant.datatypes.results import Report
from semblant.errors import LibraryBusyError
from semblant.execution.preemption import Preemption, enable_preemption
from semblant.ingest.change_listener import FileChangeListener
from semblant.ingest.partial_reports import PreemptedRunError, merge_reports
from semblant.media.walk import is_within_directory
from semblant.storage.database import has_database, open_reader
from semblant.storage.files import FileRepository, decode_path

_TICK_SECONDS = 0.25
_POLL_INTERVAL_SECONDS = 60  # between scans, if change notifications do not cover every root
_NOTIFIED_POLL_INTERVAL_SECONDS = 3600  # between scans, if they do
_MIN_POLL_TO_SCAN_TIME_RATIO = 20  # a poll waits at least so many times as long as a scan takes

_DirectoryInodes = dict[bytes, tuple[int, int] | None]
"""The device and inode of each directory, which change when a volume is mounted or unmounted."""


def watch_directories(
    library_path: Path,
    directories: Sequence[Path],
    run_initial_index: Callable[[], Report],
    reindex_roots: Callable[[Sequence[Path]], Report],
    list_roots: Callable[[], list[bytes]],
    stop_event: threading.Event,
) -> Iterator[Report]:
    """Yield the report of `run_initial_index`, then of `reindex_roots` after each change or poll.

    Watch the roots at or below `directories`, or all of `list_roots` if it is empty, until
    `stop_event` is set. The library is locked only during a run. A change preempts the long passes
    of a run, which is repeated at once; the report then covers both.
    """
    # The tracker starts before the first scan, so that no change is missed.
    with closing(_RootTracker(library_path, directories, list_roots)) as tracker:
        partial_report: Report | None = None
        is_initial_run = True
        while True:
            preemption = Preemption(tracker.has_changes)
            start_time = time.monotonic()
            try:
                with enable_preemption(preemption):
                    if is_initial_run:
                        report = run_initial_index()
                    else:
                        report = reindex_roots(tracker.list_pending_roots())
            except LibraryBusyError:  # the roots stay pending
                if is_initial_run and not partial_report:
                    raise
            except PreemptedRunError as error:
                partial_report = _add_partial_report(partial_report, error.report)
                tracker.record_scan(error.report, _get_scan_seconds(preemption, start_time))
                # Only the initial run imports files, and they must not be imported repeatedly.
                if partial_report.labels or partial_report.metadata:
                    is_initial_run = False
            else:
                tracker.record_scan(report, _get_scan_seconds(preemption, start_time))
                tracker.clear_pending_roots()
                yield _add_partial_report(partial_report, report)
                partial_report = None
                is_initial_run = False
            if not tracker.wait_for_pending_roots(stop_event):
                return


def _add_partial_report(partial_report: Report | None, report: Report) -> Report:
    return merge_reports(partial_report, report) if partial_report else report


def _get_scan_seconds(preemption: Preemption, start_time: float) -> float:
    """Return the duration of the run that began at `start_time`, without its models' passes."""
    return (preemption.first_result_time or time.monotonic()) - start_time


class _RootTracker:
    """Track the roots that need a scan, after a change, a mount or unmount, or the poll interval.

    At first, every root is pending.
    """

    def __init__(
        self, library_path: Path, directories: Sequence[Path], list_roots: Callable[[], list[bytes]]
    ) -> None:
        self._library_path = library_path
        self._list_roots = list_roots
        self._requested_roots = [encode_real_path(directory) for directory in directories]
        known_roots = _select_roots(list_roots(), self._requested_roots)
        self._root_inodes = _get_inodes([*self._requested_roots, *known_roots])
        self._offline_inodes: _DirectoryInodes = {}
        self._pending_roots = set(self._root_inodes)
        self._last_poll_time = time.monotonic()
        self._scan_seconds = 0.0
        self._is_polling = False
        self._listener = self._start_listener()

    def has_changes(self) -> bool:
        """Return whether a scan is due for a cause that is newer than the current run.

        A change to another kind of file, such as a log or an editor's database, does not count.
        """
        if self._listener.has_settled_changes(only_media=True):
            return True
        inodes = self._root_inodes | self._offline_inodes
        return _get_inodes(list(inodes)) != inodes or self._is_poll_due()

    def wait_for_pending_roots(self, stop_event: threading.Event) -> bool:
        """Block until a root needs a scan and return True, or return False on `stop_event`."""
        while not stop_event.wait(_TICK_SECONDS):
            self._refresh_inodes()
            if self._pending_roots or self._listener.has_settled_changes():
                self._pending_roots |= self._listener.pop_changed_roots()
            if self._is_poll_due():
                self._is_polling = True
                self._last_poll_time = time.monotonic()
                self._pending_roots.update(self._root_inodes)
            self._pending_roots.intersection_update(self._root_inodes)
            if self._pending_roots:
                return True
        return False

    def list_pending_roots(self) -> list[Path]:
        return [decode_path(root) for root in sorted(self._pending_roots)]

    def clear_pending_roots(self) -> None:
        self._pending_roots = set()

    def record_scan(self, report: Report, scan_seconds: float) -> None:
        """Track the offline directories of `report`, and if it was a poll, schedule the next."""
        if self._is_polling:
            self._is_polling = False
            self._last_poll_time = time.monotonic()
            self._scan_seconds = scan_seconds
        self._offline_inodes = _get_offline_inodes(report) | self._offline_inodes
        self._listener.check_watch_limit()

    def close(self) -> None:
        self._listener.close()

    def _start_listener(self) -> FileChangeListener:
        online_roots = [root for root, inode in self._root_inodes.items() if inode]
        return FileChangeListener(online_roots, encode_real_path(self._library_path))

    def _is_poll_due(self) -> bool:
        poll_interval = _get_poll_interval(self._listener.covers_all_roots, self._scan_seconds)
        return time.monotonic() - self._last_poll_time > poll_interval

    def _refresh_inodes(self) -> None:
        """Mark each root that was added, mounted or unmounted as pending, and listen to it."""
        root_inodes = _get_inodes(_select_roots(self._list_roots(), self._requested_roots))
        offline_inodes = _get_inodes(list(self._offline_inodes))
        if root_inodes == self._root_inodes and offline_inodes == self._offline_inodes:
            return
        self._pending_roots |= _find_changed_paths(self._root_inodes, root_inodes)
        remounted_paths = _find_changed_paths(self._offline_inodes, offline_inodes)
        for root in root_inodes:
            if any(is_within_directory(path, root) for path in remounted_paths):
                self._pending_roots.add(root)
        self._root_inodes = root_inodes
        self._offline_inodes = offline_inodes
        self._listener.close()
        self._pending_roots |= self._listener.pop_changed_roots()
        self._listener = self._start_listener()


def _get_poll_interval(has_notifications: bool, scan_seconds: float) -> float:
    """Return the seconds between full scans, given that the last one took `scan_seconds`."""
    interval = _NOTIFIED_POLL_INTERVAL_SECONDS if has_notifications else _POLL_INTERVAL_SECONDS
    return max(interval, _MIN_POLL_TO_SCAN_TIME_RATIO * scan_seconds)


def list_root_directories(library_path: Path) -> list[bytes]:
    """Return the library's current roots, so that a forgotten one is not indexed again."""
    if not has_database(library_path):
        return []
    with open_reader(library_path) as db:
        return list(FileRepository(db).get_root_directories())


def _select_roots(roots: list[bytes], requested_roots: Sequence[bytes]) -> list[bytes]:
    """Return the `roots` at or below `requested_roots`, or all if it is empty."""
    if not requested_roots:
        return roots
    return [
        root
        for root in roots
        if any(is_within_directory(root, requested) for requested in requested_roots)
    ]


def _get_inodes(directories: Sequence[bytes]) -> _DirectoryInodes:
    """Return the device and inode of each directory, or None for one that is inaccessible."""
    inodes: _DirectoryInodes = dict.fromkeys(directories)
    for directory in directories:
        with suppress(OSError):
            status = os.stat(directory)
            inodes[directory] = status.st_dev, status.st_ino
    return inodes


def _get_offline_inodes(report: Report) -> _DirectoryInodes:
    """Return the inodes of the report's offline directories, which include links to volumes."""
    return _get_inodes([os.fsencode(directory) for directory in report.offline])


def _find_changed_paths(old_inodes: _DirectoryInodes, new_inodes: _DirectoryInodes) -> set[bytes]:
    """Return the paths in `new_inodes` whose inode differs from that in `old_inodes`."""
    return {path for path, inode in new_inodes.items() if inode != old_inodes.get(path)}
