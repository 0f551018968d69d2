"""Transcode one video to WebM in a child process, for browsers that lack its codec or container."""

import math
import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
from PIL import Image

from semblant.common.child_process import send_to_parent, serve_parent, set_watchdog
from semblant.common.cores import count_usable_cores
from semblant.errors import PictureError, SemblantError
from semblant.media.decode import translate_decoder_errors
from semblant.media.limits import get_limits
from semblant.video.reader import VideoReader, open_video
from semblant.video.rendering import FrameRenderer

_MAX_SIDES = (720, 1280)  # the shorter and the longer, in pixels
_MIN_FRAME_INTERVAL_SECONDS = 1 / 33
_MAX_DECODER_THREADS = 4
_NICENESS = 10
_BITS_PER_SECOND_AND_PIXEL = 3
_MIN_BIT_RATE = 300_000
_AUDIO_SAMPLE_RATE = 48_000
_TIME_BASE = Fraction(1, 1000)
_ENCODER_OPTIONS = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"}
_MUXER_OPTIONS = {"live": "1", "cluster_time_limit": "500"}
_BT_601_MATRIX = 6  # of ITU-T H.273; the only one that VP8 has


class _ParentSink:
    """A write-only file that sends each chunk to the parent, and blocks while the pipe is full."""

    def __init__(self, responses: BinaryIO) -> None:
        self._responses = responses

    def write(self, data: bytes) -> None:
        send_to_parent(self._responses, bytes(data))
        _restart_watchdog()


class _Transcoder:
    """Writes the part of a video from `start_time` on to `output`, with timestamps from 0."""

    def __init__(
        self, reader: VideoReader, output: av.container.OutputContainer, start_time: float
    ) -> None:
        self._reader = reader
        self._output = output
        self._start_time = start_time
        self._last_frame_time = -math.inf
        reader.stream.codec_context.thread_type = "AUTO"
        reader.stream.codec_context.thread_count = min(_MAX_DECODER_THREADS, count_usable_cores())
        self._first_time, first_frame = reader.decode_frame(start_time)
        self._renderer = FrameRenderer(reader.stream, first_frame)
        sides = sorted((self._renderer.width, self._renderer.height))
        scale = min(1, *(limit / side for limit, side in zip(_MAX_SIDES, sides, strict=True)))
        self._min_side = sides[0] * scale
        self._video = self._add_video_stream(*self._render_frame(first_frame).size)
        self._source_audio = next(filter(_is_decodable, reader.container.streams.audio), None)
        if self._source_audio:
            self._audio = output.add_stream("libopus", _AUDIO_SAMPLE_RATE, layout="stereo")

    def transcode_streams(self) -> None:
        for frame in self._decode_streams():
            _restart_watchdog()
            if isinstance(frame, av.VideoFrame):
                self._encode_video_frame(frame)
            else:
                self._encode_audio_frame(frame)
        for stream in self._output.streams:
            self._output.mux(stream.drain())

    def _add_video_stream(self, width: int, height: int) -> av.VideoStream:
        stream = self._output.add_stream("libvpx", 30, _ENCODER_OPTIONS)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.width = width
        encoder.height = height
        encoder.pix_fmt = "yuv420p"
        encoder.colorspace = _BT_601_MATRIX
        encoder.time_base = _TIME_BASE
        encoder.bit_rate = max(_MIN_BIT_RATE, _BITS_PER_SECOND_AND_PIXEL * width * height)
        encoder.thread_count = 1
        return stream

    def _decode_streams(self) -> Iterator[Any]:
        """Yield the video and audio frames from the key frame on. Corrupt packets are skipped."""
        streams = list(filter(None, (self._reader.stream, self._source_audio)))
        for packet in self._reader.demux_streams(self._first_time, streams):
            with suppress(av.FFmpegError):
                yield from packet.decode()

    def _encode_video_frame(self, frame: av.VideoFrame) -> None:
        """Encode `frame`, unless it precedes the start or exceeds the frame rate."""
        # AVI stores no presentation times, and those that FFmpeg supplies are in decoding order.
        has_pts = frame.pts is not None and self._reader.container.format.name != "avi"
        timestamp = frame.pts if has_pts else frame.dts
        if timestamp is None:
            return
        time = self._reader.convert_to_seconds(timestamp)
        if time < max(self._first_time, self._last_frame_time + _MIN_FRAME_INTERVAL_SECONDS):
            return
        self._last_frame_time = time
        rendered = av.VideoFrame.from_image(self._render_frame(frame)).reformat(
            format="yuv420p", dst_colorspace="ITU601", dst_color_range="MPEG", threads=1
        )
        rendered.time_base = _TIME_BASE
        rendered.pts = math.ceil(max(0, time - self._start_time) / _TIME_BASE)
        self._output.mux(self._video.encode(rendered))

    def _render_frame(self, frame: av.VideoFrame) -> Image.Image:
        return self._renderer.finish_image(self._renderer.scale_frame(frame, self._min_side))

    def _encode_audio_frame(self, frame: av.AudioFrame) -> None:
        time = (frame.time or 0) - self._reader.start_seconds - self._start_time
        if time < 0:
            return
        frame.time_base = Fraction(1, frame.sample_rate)
        frame.pts = round(time * frame.sample_rate)
        with suppress(ValueError):  # a broadcast may change its sample format or channel layout
            self._output.mux(self._audio.encode(frame))


def _is_decodable(stream: av.AudioStream) -> bool:
    return bool(stream.codec_context and stream.codec_context.sample_rate)


def _restart_watchdog() -> None:
    set_watchdog(get_limits().seconds)


def _serve_request(requests: BinaryIO, responses: BinaryIO) -> None:
    """Read (path, start time), and send the WebM's chunks, or the exception that prevented it."""
    path: Path
    path, start_time = pickle.load(requests)
    if sys.platform != "win32":
        os.nice(_NICENESS)
    _restart_watchdog()
    try:
        with (
            translate_decoder_errors(),
            path.open("rb") as stream,
            open_video(stream, lambda: None) as reader,
            av.open(
                _ParentSink(responses), "w", "webm", container_options=_MUXER_OPTIONS
            ) as output,
        ):
            _Transcoder(reader, output, start_time).transcode_streams()
    except (SemblantError, OSError) as error:
        send_to_parent(responses, PictureError(f"Cannot transcode {path}: {error}"))


if __name__ == "__main__":
    serve_parent(_serve_request)
