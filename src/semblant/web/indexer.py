"""Index a library in a background thread."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from semblant.datatypes.results import Report
from semblant.errors import InputError, LibraryBusyError, NoLibraryError, SemblantError
from semblant.library import Library
from semblant.progress import OnProgress, Progress
from semblant.web.messages import reword_message, reword_report

_RETRY_SECONDS = 5
_PAUSE_TIMEOUT_SECONDS = 30
_BUSY_MESSAGE = "Another program is writing to the library. Indexing resumes when it finishes."


@dataclass(frozen=True)
class IndexingState:
    """Describe background indexing: its current progress, or the last report or error."""

    running: bool = False
    progress: Progress | None = None
    report: Report | None = None  # of the last run
    error: str | None = None


class _InterruptedError(BaseException):
    """Abort indexing. Like `KeyboardInterrupt`, it bypasses the per-file error handlers."""


class BackgroundIndexer:
    """Run indexing in one background thread, and publish its status as `state`.

    `open_library` takes a progress callback and returns a new `Library`. `index_options` are
    keyword arguments of `Library.index` for every run, except `faces`: the library remembers that
    setting and the user may change it, so it applies only until a run completes.
    """

    def __init__(
        self,
        open_library: Callable[[OnProgress], Library],
        index_options: Mapping[str, Any] | None = None,
    ) -> None:
        self._open_library = open_library
        self._index_options = dict(index_options or {})
        self.state = IndexingState()
        self._lock = threading.Lock()
        self._interrupt_event = threading.Event()  # set by a new request, and by `stop_indexing`
        self._pause_lock = threading.Lock()  # no run starts while it is held
        self._run_ended_event = threading.Event()
        self._is_stopped = False
        self._is_watching = False
        # These apply to each run until one completes.
        self._pending_directories: Sequence[Path] = ()
        self._pending_options = {"faces": self._index_options.pop("faces", None)}
        self._pending_notes: list[str] = []
        self._thread = threading.Thread(target=self._serve_requests, daemon=True)

    def start_indexing(self, directories: Sequence[Path] = (), **options: Any) -> None:
        """Start a run of `directories`, or of the indexed ones, with `options` of `Library.index`.

        During another run, a `faces` option restarts that run, which keeps its results so far.
        Any other request then raises `LibraryBusyError`. Options that are None are ignored.
        """
        options = _omit_none_values(options)
        with self._lock:
            if self.state.running and "faces" not in options:
                raise LibraryBusyError("Indexing is under way. Wait for it to finish.")
            self._pending_directories = directories or self._pending_directories
            self._pending_options |= options
            self.state = IndexingState(running=True)
            self._interrupt_event.set()
            if self._thread.ident is None:
                self._thread.start()

    def start_watching(self, directories: Sequence[Path]) -> None:
        """Index `directories` and the library's other directories, now and after each change."""
        self._is_watching = True
        self.start_indexing(directories)

    @contextmanager
    def pause_for_face_erasure(self) -> Iterator[None]:
        """Interrupt any run, so that the library can be written, and resume it afterwards.

        A pending request to switch faces on is dropped.
        """
        with self._pause_lock:
            with self._lock:
                self._pending_options.pop("faces", None)
                is_running = self.state.running
                if is_running:
                    self._interrupt_event.set()
            if is_running:
                self._run_ended_event.wait(_PAUSE_TIMEOUT_SECONDS)
            yield

    def stop_indexing(self) -> None:
        """Signal the thread to stop, and wait up to 10 seconds for it."""
        with self._lock:
            self._is_stopped = True
            self._interrupt_event.set()
        if self._thread.is_alive():
            self._thread.join(10)

    def _serve_requests(self) -> None:
        """Run indexing for each request until stopped, and retry a busy or missing library."""
        while True:
            with self._pause_lock, self._lock:
                if self._is_stopped:
                    return
                self._interrupt_event.clear()
                self._run_ended_event.clear()
            should_retry = self._run_indexing()
            self._run_ended_event.set()
            self._interrupt_event.wait(_RETRY_SECONDS if should_retry else None)

    def _run_indexing(self) -> bool:
        """Index until finished or interrupted, and return whether a transient error ended it."""
        try:
            with self._open_library(self._record_progress) as library:
                previous_report = None
                for report in self._produce_reports(library):
                    if _may_have_new_pictures(report, previous_report):
                        self._update_methods(library, report)
                    previous_report = report
                    report.notes += self._pending_notes
                    library.close()  # frees the models' memory, because changes are rare
                    self._publish_state(IndexingState(report=reword_report(report)))
        except _InterruptedError:
            pass
        except NoLibraryError:
            self._publish_state(IndexingState())
            return self._is_watching
        except LibraryBusyError:
            self._publish_state(IndexingState(error=_BUSY_MESSAGE))
            return True
        except SemblantError as error:
            logging.getLogger(__name__).error("Indexing stopped: %r", str(error))
            message = reword_message(str(error))
            self._publish_state(IndexingState(error=message))
            return self._drop_failed_method(message)
        except Exception:
            logging.getLogger(__name__).exception("Indexing failed")
            message = "Indexing failed. The server's log has the cause."
            self._publish_state(IndexingState(error=message))
        return False

    def _produce_reports(self, library: Library) -> Iterable[Report]:
        """Return the report of one run, or while watching, an iterator with one for each change."""
        options = self._index_options | _omit_none_values(self._pending_options)
        directories = self._pending_directories
        if not self._is_watching:
            return [library.index(*directories, **options)]
        if directories:
            with suppress(NoLibraryError):
                directories = [*directories, *(root.path for root in library.status().folders)]
        elif not library.status().folders:
            raise NoLibraryError
        return library.watch(*directories, stop=self._interrupt_event, **options)

    def _update_methods(self, library: Library, report: Report) -> None:
        """Add the pending pictures to each prepared method. `report` gets a note if one refuses."""
        for method in library.status().methods:
            options: dict[str, Any] = self._index_options | {"method": method}
            try:
                library.index(**options)
            except InputError as error:
                report.notes.append(f"{method} was not updated. {error}")

    def _drop_failed_method(self, message: str) -> bool:
        """Cancel any request to prepare a method, and return whether watching should resume.

        The next report gets `message` as a note.
        """
        with self._lock:
            if self._interrupt_event.is_set():  # the pending options are those of a newer request
                return False
            method = self._pending_options.pop("method", "default")
            if method == "default" or not self._is_watching:
                return False
            self._pending_notes = [f"{method} was not prepared. {message}"]
            return True

    def _publish_state(self, state: IndexingState) -> None:
        """Set `state` at the end of a run, unless a newer request is waiting.

        A report completes the pending request. An error keeps it for the next attempt.
        """
        with self._lock:
            if self._interrupt_event.is_set():
                return
            self.state = state
            if state.report:
                self._pending_directories = ()
                self._pending_options = {}
                self._pending_notes = []

    def _record_progress(self, progress: Progress) -> None:
        """Publish `progress` in `state`, or raise `_InterruptedError` if the run must end."""
        if self._interrupt_event.is_set():
            raise _InterruptedError
        self.state = replace(self.state, running=True, progress=progress, error=None)


def _may_have_new_pictures(report: Report, previous_report: Report | None) -> bool:
    """Return whether pictures may have been added or come online since `previous_report`."""
    if not previous_report or report.offline != previous_report.offline:
        return True
    return bool(report.added or report.updated)


def _omit_none_values(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}
