"""Decode in child processes, so that a codec that crashes or hangs fails only one file."""

import atexit
import errno
import os
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from semblant.common.child_process import TIMEOUT_EXIT_STATUS, ChildProcess
from semblant.common.cores import count_usable_cores
from semblant.datatypes.box import Box
from semblant.errors import PictureError, SemblantError
from semblant.media.decode import DecodedPicture, PictureSource, decode_picture, open_source_stream
from semblant.media.decoded_video import SampledVideo, VideoHeader
from semblant.media.limits import get_limit_variables
from semblant.media.pixel_budget import reserve_pixel_budget

Result = TypeVar("Result", DecodedPicture, SampledVideo, VideoHeader)

_idle_workers: list[ChildProcess] = []  # each exits by itself after an idle timeout


def _start_worker() -> ChildProcess:
    """Start a decoder process, and wait until it is ready. Raises SemblantError if it exits."""
    worker = ChildProcess("semblant.media.decoder_worker")
    if worker.receive_message() is None:
        raise SemblantError(
            f"Cannot start a decoder with {sys.executable}: it ended with status "
            f"{worker.wait_for_exit()}."
        )
    return worker


class DecoderPool:
    """A thread-safe pool of decoder processes. Exiting its context kills the busy ones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy_workers: set[ChildProcess] = set()
        self._is_closed = False
        self._concurrency_limit = threading.Semaphore(count_usable_cores())

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Pickle as a new, empty pool, because locks and processes cannot be pickled."""
        return DecoderPool, ()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._busy_workers:
                worker.process.kill()

    def decode_picture(
        self,
        source: Path | bytes,
        file_name: str,
        min_side: int,
        box: Box | None = None,
        time: float | None = None,
        can_demosaic: bool = False,
    ) -> DecodedPicture:
        """Decode `source` as `decode_stream` does, in a worker process.

        For a video, the result is the frame displayed at `time` seconds, or else the first.
        """
        arguments = min_side, box, time, can_demosaic
        return self._call_worker(DecodedPicture, source, file_name, arguments)

    def sample_video(self, source: Path | bytes, min_side: int) -> SampledVideo:
        """Return a frame of each scene, with a shorter side of `min_side` pixels if it has them.

        Raises NotAPictureError if `source` has only audio, and PictureError if it is damaged.
        """
        return self._call_worker(SampledVideo, source, "", (min_side,))

    def read_video_header(self, source: Path | bytes) -> VideoHeader:
        """Return the metadata of a video without sampling it. Raises as `sample_video` does."""
        return self._call_worker(VideoHeader, source, "", ())

    def _call_worker(
        self,
        result_type: type[Result],
        source: Path | bytes,
        file_name: str,
        arguments: tuple[object, ...],
    ) -> Result:
        """Return a worker's result for `source`. `result_type` selects the operation.

        A crash or a timeout raises PictureError only if it recurs in a newly started worker.
        """
        for is_retry in (False, True):
            with self._concurrency_limit:
                worker = _start_worker() if is_retry else _acquire_worker()
                request = (result_type, source, file_name, arguments, get_limit_variables())
                response = self._run_request(worker, request)
            if isinstance(response, result_type):
                return response
            if response is not None:
                raise response
            exit_status = worker.wait_for_exit()
        if exit_status == TIMEOUT_EXIT_STATUS:
            raise PictureError("its decoder hung, and was stopped")
        raise PictureError(f"its decoder crashed: it ended with status {exit_status}")

    def _run_request(self, worker: ChildProcess, request: object) -> Any:
        """Return the result or exception that `worker` sends for `request`; None if it exited.

        Reserves the pixel budget on the worker's behalf, and afterwards marks it idle or kills it.
        Raises OSError if the pool was closed.
        """
        response = None
        try:
            with self._lock:
                self._busy_workers.add(worker)
            with ExitStack() as reservations:
                response = None if self._is_closed else worker.send_request(request)
                while isinstance(response, int):  # how many pixels it is about to decode
                    pixel_count = response
                    response = None  # so that an interruption kills the worker
                    reservations.enter_context(reserve_pixel_budget(pixel_count))
                    response = worker.send_request(True)
        finally:
            with self._lock:
                self._busy_workers.discard(worker)
                is_reusable = response is not None and not self._is_closed
            if is_reusable:
                _idle_workers.append(worker)
            else:
                worker.kill_and_wait()
        if self._is_closed:
            raise OSError(errno.EINTR, "it was stopped")
        return response


def decode_safely(
    source: PictureSource,
    min_side: int,
    box: Box | None = None,
    *,
    time: float | None = None,
    force_child_process: bool = False,
    can_demosaic: bool = False,
) -> DecodedPicture:
    """Decode `source` as `decode_picture` does, isolating the codec in a child process.

    A JPEG or PNG is decoded in this process to save the start-up time, unless `force_child_process`
    is set. A Pillow image always is. For a video, `time` selects the frame, in seconds.
    `can_demosaic` is that of `decode_stream`.
    """
    if isinstance(source, Path | bytes):
        with open_source_stream(source) as stream:
            is_jpeg_or_png = stream.read(4).startswith((b"\xff\xd8", b"\x89PNG"))
        if force_child_process or not is_jpeg_or_png:
            with DecoderPool() as pool:
                file_name = getattr(source, "name", "")
                return pool.decode_picture(source, file_name, min_side, box, time, can_demosaic)
    return decode_picture(source, min_side, box)


def _acquire_worker() -> ChildProcess:
    """Return an idle worker that is still running, or else start one."""
    with suppress(IndexError):  # no idle worker remains
        while True:
            worker = _idle_workers.pop()
            if worker.process.poll() is None:
                return worker
            worker.wait_for_exit()
    return _start_worker()


@atexit.register
def _kill_idle_workers() -> None:
    for worker in _idle_workers:
        worker.kill_and_wait()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle_workers.clear)
