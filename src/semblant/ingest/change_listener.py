"""Receive the operating system's notifications of changes below the root directories."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import closing

from semblant.media.extensions import get_extension, has_picture_extension, has_video_extension
from semblant.media.walk import iterate_reaching_ancestors
from semblant.storage.files import decode_path
from semblant.storage.network_mounts import get_network_filesystem_type

_DEBOUNCE_SECONDS = 1  # without a change, before a scan starts
_MAX_DEBOUNCE_SECONDS = 4


class FileChangeListener:
    """Collect, in a thread, the roots below which the operating system reports changes.

    `covers_all_roots` is False if some changes can be found only by polling, as on a network mount.
    """

    def __init__(self, online_roots: list[bytes], library_path: bytes) -> None:
        self._watched_roots = [
            root for root in online_roots if not get_network_filesystem_type(decode_path(root))
        ]
        self.covers_all_roots = self._watched_roots == online_roots
        self._library_path = library_path
        self._lock = threading.Lock()
        self._stop_event = threading.Event()
        self._changed_roots: set[bytes] = set()
        self._has_media_changes = False
        self._first_event_time = 0.0
        self._last_event_time = 0.0
        ready_event = threading.Event()
        self._thread = threading.Thread(target=self._run_listener, args=(ready_event,), daemon=True)
        self._thread.start()
        ready_event.wait()

    def has_settled_changes(self, *, only_media: bool = False) -> bool:
        """Return whether a root has changed, and events have paused or have lasted too long.

        This debouncing makes a copy of many files cause few scans. With `only_media`, a change
        counts only if it may concern a picture.
        """
        with self._lock:
            now = time.monotonic()
            is_idle = now - self._last_event_time > _DEBOUNCE_SECONDS
            is_overdue = now - self._first_event_time > _MAX_DEBOUNCE_SECONDS
            has_changes = self._has_media_changes if only_media else bool(self._changed_roots)
            return has_changes and (is_idle or is_overdue)

    def pop_changed_roots(self) -> set[bytes]:
        """Return and clear the changed roots."""
        with self._lock:
            changed_roots = self._changed_roots
            self._changed_roots = set()
            self._has_media_changes = False
            return changed_roots

    def check_watch_limit(self) -> None:
        """Release the watches and switch to polling if no further watch can be registered.

        watchfiles reports no error when a directory created later exceeds the inotify limit.
        """
        if not self._watched_roots or not self._thread.is_alive():
            return
        import watchfiles

        probe = watchfiles.watch(
            os.fsdecode(self._watched_roots[0]),
            recursive=False,
            debounce=1,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=False,
        )
        try:
            with closing(probe):
                next(probe)
        except (OSError, RuntimeError):
            self.covers_all_roots = False
            self.close()

    def close(self) -> None:
        """Stop watching, and wait for the thread to exit. The collected roots remain."""
        self._stop_event.set()
        self._thread.join()

    def _run_listener(self, ready_event: threading.Event) -> None:
        """Collect events, and clear `covers_all_roots` on failure. Always set `ready_event`."""
        try:
            try:
                # ignore_permission_denied also hides other errors, such as the inotify limit.
                self._collect_events(ready_event, ignore_permission_denied=False)
            except PermissionError:
                # Registration stops at an unreadable directory, so polling must cover the rest.
                self.covers_all_roots = False
                self._collect_events(ready_event, ignore_permission_denied=True)
        except (OSError, RuntimeError, UnicodeError):  # The inotify limit, or a non-UTF-8 path.
            self.covers_all_roots = False
            self._record_changes([os.path.join(root, b"any") for root in self._watched_roots])
        finally:
            ready_event.set()

    def _collect_events(
        self, ready_event: threading.Event, *, ignore_permission_denied: bool
    ) -> None:
        """Record changes until `close` is called. Set `ready_event` once the watches exist."""
        if not self._watched_roots:
            return
        import watchfiles

        for changes in watchfiles.watch(
            *map(os.fsdecode, self._watched_roots),
            watch_filter=None,
            stop_event=self._stop_event,
            rust_timeout=100,
            yield_on_timeout=True,
            ignore_permission_denied=ignore_permission_denied,
        ):
            ready_event.set()
            self._record_changes([os.fsencode(path) for _, path in changes])

    def _record_changes(self, paths: Sequence[bytes]) -> None:
        """Mark as changed each watched root whose walk would reach one of `paths`."""
        changed_roots = {
            directory
            for path in paths
            if path != self._library_path
            for directory in (path, *iterate_reaching_ancestors(path, self._library_path))
            if directory in self._watched_roots
        }
        if changed_roots:
            with self._lock:
                self._last_event_time = time.monotonic()
                if not self._changed_roots:
                    self._first_event_time = self._last_event_time
                self._changed_roots |= changed_roots
                self._has_media_changes |= any(map(_may_be_media, paths))


def _may_be_media(path: bytes) -> bool:
    """Return whether `path` may be a picture, a video, an XMP sidecar or a directory."""
    has_media_extension = has_picture_extension(path) or has_video_extension(path)
    return has_media_extension or get_extension(path) in ("", "xmp") or os.path.isdir(path)
