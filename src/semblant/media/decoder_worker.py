"""Serve the decoding requests of a `DecoderPool` in a child process."""

import os
import pickle
import pkgutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from semblant.common.child_process import send_to_parent, serve_parent, set_watchdog
from semblant.errors import SemblantError
from semblant.media.decode import (
    DecodedPicture,
    decode_stream,
    open_source_stream,
    translate_decoder_errors,
)
from semblant.media.decoded_video import SampledVideo, VideoHeader
from semblant.media.limits import get_limits
from semblant.media.video_formats import detect_video_format

_IDLE_TIMEOUT_SECONDS = 60
_MIN_THROUGHPUT = 1e6  # bytes or pixels per second, of a slow network and a slow codec
_VIDEO_REQUESTS_CLASS = "semblant.video.requests:VideoRequests"  # imports PyAV
_VIDEO_METHOD_BY_RESULT_TYPE = {
    DecodedPicture: "decode_frame",
    SampledVideo: "sample_frames",
    VideoHeader: "read_header",
}


class _RequestHandler:
    """Runs one request under the watchdog."""

    def __init__(self, requests: BinaryIO, responses: BinaryIO) -> None:
        self._requests = requests
        self._responses = responses
        self._timeout_seconds = 0.0
        self._restart_time = 0.0

    def handle_request(
        self,
        result_type: type,
        source: Path | bytes,
        file_name: str,
        arguments: tuple[Any, ...],
        limit_variables: dict[str, str],
    ) -> object:
        """Return an instance of `result_type`, or the exception for the parent to raise."""
        os.environ.update(limit_variables)
        try:
            with open_source_stream(source) as stream:
                byte_count = stream.seek(0, os.SEEK_END)
                self._timeout_seconds = get_limits().seconds + byte_count / _MIN_THROUGHPUT
                set_watchdog(self._timeout_seconds)
                if result_type is not DecodedPicture:
                    return self._read_video(source, result_type, arguments)
                min_side, box, frame_time, can_demosaic = arguments
                if detect_video_format(stream):
                    return self._read_video(source, result_type, (min_side, box, frame_time))
                return decode_stream(
                    stream,
                    file_name,
                    min_side,
                    box,
                    self._reserve_in_parent,
                    can_demosaic=can_demosaic,
                )
        except (SemblantError, OSError) as error:
            # Without the traceback, which references the pixels.
            return type(error)(*error.args)

    def _read_video(
        self, source: Path | bytes, result_type: type, arguments: tuple[Any, ...]
    ) -> object:
        """Answer a request for a video. Once it is open, the timeout applies to each packet."""
        requests_class = pkgutil.resolve_name(_VIDEO_REQUESTS_CLASS)
        with translate_decoder_errors():
            video = requests_class(source, self._reserve_in_parent, self._restart_watchdog)
            return getattr(video, _VIDEO_METHOD_BY_RESULT_TYPE[result_type])(*arguments)

    @contextmanager
    def _reserve_in_parent(self, pixel_count: int) -> Iterator[None]:
        """Wait until the parent has reserved `pixel_count`, then restart the watchdog."""
        send_to_parent(self._responses, pixel_count)
        pickle.load(self._requests)
        set_watchdog(self._timeout_seconds + pixel_count / _MIN_THROUGHPUT)
        yield

    def _restart_watchdog(self) -> None:
        """Restart the base timeout, at most once a second, because each restart starts a thread."""
        if time.monotonic() - self._restart_time > 1:
            self._restart_time = time.monotonic()
            set_watchdog(get_limits().seconds + 1)


def _serve_requests(requests: BinaryIO, responses: BinaryIO) -> None:
    """Signal readiness, then answer each request. The watchdog exits on a hang or when idle."""
    send_to_parent(responses, True)
    while True:
        set_watchdog(_IDLE_TIMEOUT_SECONDS)
        handler = _RequestHandler(requests, responses)
        send_to_parent(responses, handler.handle_request(*pickle.load(requests)))


if __name__ == "__main__":
    serve_parent(_serve_requests)
