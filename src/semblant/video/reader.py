"""Demux and decode the main video stream of a file, with no access to anything but that file."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO, NamedTuple, TypeAlias

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from semblant.errors import NotAPictureError, PictureError
from semblant.media.limits import get_limits
from semblant.media.video_formats import detect_demuxer

VideoPacket: TypeAlias = "av.Packet[av.VideoStream]"

MAX_FRAME_MEGAPIXELS = 40  # 8K has 35; a decoder holds up to 16 frames

_STILL_DISPOSITIONS = Disposition.attached_pic | Disposition.timed_thumbnails
_INTERLACED_FIELD_ORDERS = (2, 3, 4, 5)  # of AVFieldOrder
_MAX_REORDERED_PACKETS = 32
_MAX_SEEK_SECONDS = 1e7  # keeps a timestamp within 64 bits


class PacketInfo(NamedTuple):
    """The position and size of one encoded frame."""

    time: float  # seconds from the start of the video, rounded up to a millisecond
    size: int  # bytes
    is_key: bool
    is_visible: bool = True  # false if an edit list trims it


class VideoReader:
    """Random access to the packets and frames of a container's main video stream.

    It calls `on_progress` for each packet, so that a timeout need not depend on the duration.
    """

    def __init__(self, container: InputContainer, on_progress: Callable[[], None]) -> None:
        self.container = container
        self.stream = _select_video_stream(container)
        self.start_seconds = (container.start_time or 0) / av.time_base
        self._on_progress = on_progress
        self._time_base = float(self.stream.time_base)
        for stream in container.streams:
            if stream is not self.stream:
                stream.discard = Discard.all

    @property
    def declared_duration(self) -> float | None:
        """Return the container's duration in seconds, or None if it is absent or a guess."""
        duration = self.container.duration
        if not duration or duration < 0 or self.container.duration_estimation_method == "bitrate":
            return None
        return duration / av.time_base

    @property
    def frame_pixel_count(self) -> int:
        """The stored width times the stored height, or 0 if the header has neither."""
        return self.stream.codec_context.width * self.stream.codec_context.height

    def convert_to_seconds(self, timestamp: int) -> float:
        """Convert the video stream's `timestamp` to the unit of `PacketInfo.time`."""
        seconds = timestamp * self._time_base - self.start_seconds
        return math.ceil(round(seconds * 1000, 2)) / 1000

    def iterate_packet_infos(self, start_time: float) -> Iterator[PacketInfo]:
        """Yield a description of each packet that `iterate_packets` yields."""
        for time, packet in self.iterate_packets(start_time):
            yield PacketInfo(time, packet.size, packet.is_keyframe, not packet.is_discard)

    def iterate_packets(self, start_time: float) -> Iterator[tuple[float, VideoPacket]]:
        """Yield (time, packet) in decoding order, from a key frame at or before `start_time`.

        Without such a key frame, it starts at the first one. It ends at unreadable data.
        """
        yield from self._find_key_frame(start_time)[1]

    def demux_streams(self, start_time: float, streams: Sequence[Stream]) -> Iterator[Any]:
        """Yield the unaltered packets of `streams`, from before the key frame for `start_time`."""
        seek_time, _ = self._find_key_frame(start_time)
        for stream in streams:
            stream.discard = Discard.default
        self.stream.codec_context.skip_frame = "DEFAULT"
        self._seek_to_time(seek_time)
        with suppress(av.InvalidDataError, av.EOFError):
            yield from self.container.demux(*streams)

    def _find_key_frame(
        self, start_time: float
    ) -> tuple[float, Iterable[tuple[float, VideoPacket]]]:
        """Return the time to seek to, and the items of `iterate_packets`."""
        margin_seconds = 0.0
        while True:
            # MPEG streams have no index, so a seek ends at any packet.
            seek_time = start_time - margin_seconds
            self._seek_to_time(seek_time)
            packets = self._demux_packets()
            first_key = next((item for item in packets if item[1].is_keyframe), None)
            if seek_time < 0 or (first_key and first_key[0] <= start_time):
                return seek_time, chain([first_key], packets) if first_key else ()
            margin_seconds = max(1, 4 * margin_seconds)

    def _seek_to_time(self, time: float) -> None:
        """Move the demuxer to a position near `time`, and reset the decoder."""
        timestamp = round((time + self.start_seconds) / self._time_base)
        try:
            self.container.seek(timestamp, stream=self.stream)
        except av.FFmpegError:  # `time` precedes the first key frame, or exceeds the index
            with suppress(av.FFmpegError):
                self.container.seek(0, stream=self.stream, backward=False)

    def decode_frame(self, time: float) -> tuple[float, av.VideoFrame]:
        """Return the frame displayed at `time`, after its own time. Raises PictureError if corrupt.

        A `time` outside the video selects its first or last frame.
        """
        key_time, frame_time = self._find_frame(time)
        for result in self.decode_frames(key_time, [frame_time]):
            return result
        raise PictureError(f"damaged: the frame at {frame_time:g} s cannot be decoded")

    def _find_frame(self, time: float) -> tuple[float, float]:
        """Return the times of the preceding key frame, and of the frame displayed at `time`."""
        time = max(0, min(time, _MAX_SEEK_SECONDS))
        key_time = frame_time = None
        later_count = 0
        for packet in self.iterate_packet_infos(time):
            if packet.time > time and frame_time is not None:
                later_count += 1
                if later_count > _MAX_REORDERED_PACKETS:
                    break
                continue
            if packet.is_key:
                key_time = packet.time
            if packet.is_visible and (frame_time is None or packet.time > frame_time):
                frame_time = packet.time
        if key_time is None or frame_time is None:
            raise PictureError("damaged: it has no key frame")
        return key_time, frame_time

    def decode_frames(
        self, key_time: float, times: Sequence[float]
    ) -> Iterator[tuple[float, av.VideoFrame]]:
        """Yield (time, frame) for the packets at `times`, decoding from the key frame `key_time`.

        Frames that cannot be decoded are omitted.
        """
        for frame in self._decode_until(key_time, times):
            time = None if frame.pts is None else self.convert_to_seconds(frame.pts)
            if time is not None and time in times:
                yield time, frame

    def _decode_until(self, key_time: float, times: Sequence[float]) -> Iterator[av.VideoFrame]:
        """Decode the packets from `key_time` that the frames at `times` may reference."""
        decoder = self.stream.codec_context
        decoder.open(strict=False)  # dav1d reads `skip_frame` only here
        pending_times = set(times)
        # The second field of a frame may have a packet of its own.
        trailing_count = int(decoder.field_order in _INTERLACED_FIELD_ORDERS)
        later_count = 0
        has_started = False
        for time, packet in self.iterate_packets(key_time):
            has_started = has_started or (packet.is_keyframe and time >= key_time)
            if not has_started:
                continue
            is_required = trailing_count or not pending_times or time in pending_times
            decoder.skip_frame = "DEFAULT" if is_required else "NONREF"
            yield from self._decode_packet(packet)
            if not pending_times:
                break
            pending_times.discard(time)
            later_count += time > times[-1]
            if not (pending_times or trailing_count) or later_count > _MAX_REORDERED_PACKETS:
                break
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: "VideoPacket | None") -> list[av.VideoFrame]:
        """Return the frames that `packet` completes; none if it is corrupt. None drains."""
        try:
            return self.stream.codec_context.decode(packet)
        except av.FFmpegError:
            return []

    def _demux_packets(self) -> Iterator[tuple[float, VideoPacket]]:
        """Yield (time, packet) from the current position. A missing `pts` is filled in."""
        next_timestamp = None
        with suppress(av.InvalidDataError, av.EOFError):
            for packet in self.container.demux(self.stream):
                self._on_progress()
                if packet.pts is None:
                    packet.pts = next_timestamp if packet.dts is None else packet.dts
                if packet.size and packet.pts is not None:
                    next_timestamp = packet.pts + (packet.duration or 1)
                    yield self.convert_to_seconds(packet.pts), packet


@contextmanager
def open_video(stream: BinaryIO, on_progress: Callable[[], None]) -> Iterator[VideoReader]:
    """Open `stream` with the one demuxer that its signature selects.

    Raises NotAPictureError if it has no video stream, and PictureError if it is damaged, its codec
    is unsupported or its frames exceed the pixel limit.
    """
    demuxer = detect_demuxer(stream)
    if not demuxer:
        raise PictureError("not a video in a supported format")
    max_megapixels = min(MAX_FRAME_MEGAPIXELS, get_limits().megapixels)
    decoder_options = {"max_pixels": str(int(max_megapixels * 1e6)), "threads": "1"}
    container_options = {
        # FFmpeg reads through `stream`, so it needs no protocol, not even "file".
        "protocol_whitelist": "none",
        "format_whitelist": demuxer,
    }
    try:
        container = av.open(
            stream, "r", demuxer, options=decoder_options, container_options=container_options
        )
    except (av.InvalidDataError, av.EOFError) as error:
        raise PictureError("damaged: the video's header is invalid or missing") from error
    with container:
        reader = VideoReader(container, on_progress)
        if reader.frame_pixel_count > max_megapixels * 1e6:
            raise PictureError(f"its frames exceed the limit of {max_megapixels:g} megapixels")
        reader.stream.codec_context.thread_count = 1  # a seek would flush any frame threads
        yield reader


def _select_video_stream(container: InputContainer) -> av.VideoStream:
    """Return the default video stream, or else the largest. Cover art is not a video stream."""
    streams = [
        each for each in container.streams.video if not each.disposition & _STILL_DISPOSITIONS
    ]
    if not streams:
        if not container.streams:
            raise PictureError("damaged: it has no streams")
        raise NotAPictureError("it has no video stream")
    decodable_streams = [stream for stream in streams if stream.codec_context]
    if not decodable_streams:
        raise PictureError("its video codec is not supported")
    return max(
        decodable_streams,
        key=lambda stream: (
            bool(stream.disposition & Disposition.default),
            stream.codec_context.width * stream.codec_context.height,
        ),
    )
