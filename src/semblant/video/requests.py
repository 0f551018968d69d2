"""Answer the requests for videos that the decoder process receives."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from semblant.datatypes.box import Box
from semblant.media.decode import (
    DecodedPicture,
    crop_to_box,
    open_source_stream,
    scale_side_for_box,
)
from semblant.media.decoded_video import SampledFrame, SampledVideo, VideoHeader
from semblant.media.embedded import open_image_header
from semblant.media.metadata_reader import read_image_metadata
from semblant.media.pixel_budget import PixelBudgetReserver
from semblant.media.video_formats import detect_video_format
from semblant.video.probe_decoding import choose_reader_count, decode_probes
from semblant.video.probe_plan import plan_probes
from semblant.video.reader import VideoReader, open_video
from semblant.video.rendering import FrameRenderer
from semblant.video.scene_selection import get_frame_limit, select_frames
from semblant.video.tags import CONTENT_IDENTIFIER_TAG, read_video_metadata

_RESERVED_FRAME_COUNT = 8  # the decoder's reference frames, in units of an RGBA frame


class VideoRequests:
    """The operations on the video in `source`. Each raises what `open_video` raises."""

    def __init__(
        self,
        source: Path | bytes,
        reserve_pixels: PixelBudgetReserver,
        on_progress: Callable[[], None],
    ) -> None:
        self._source = source
        with open_source_stream(source) as stream:
            self._format_name = detect_video_format(stream)
            self._xmp = read_image_metadata(open_image_header(stream, ""))
        self._reserve_pixels = reserve_pixels
        self._on_progress = on_progress

    def read_header(self) -> VideoHeader:
        with self._open_reader() as reader:
            return self._create_header(reader)

    def sample_frames(self, min_side: int) -> SampledVideo:
        """Return a frame of each scene. Which frames are selected does not depend on `min_side`."""
        with self._open_reader() as reader, ExitStack() as stack:
            plan = plan_probes(reader)
            reader_count = choose_reader_count(plan, reader.frame_pixel_count)
            stack.enter_context(self._reserve_pixels(reader_count * _estimate_pixel_count(reader)))
            readers = [stack.enter_context(self._open_reader()) for _ in range(reader_count - 1)]
            probes, renderer = decode_probes([reader, *readers], plan, min_side)
            metadata = self._create_header(reader).metadata
        duration = max(metadata.duration or 0, plan.end_time)
        times = sorted(probes)
        thumbnails = [probes[time].thumbnail for time in times]
        frames = [
            SampledFrame(times[index], renderer.finish_image(probes[times[index]].image))
            for index in select_frames(thumbnails, get_frame_limit(duration))
        ]
        return SampledVideo(
            frames, renderer.width, renderer.height, metadata._replace(duration=duration)
        )

    def decode_frame(self, min_side: int, box: Box | None, time: float | None) -> DecodedPicture:
        """Return the frame displayed at `time` seconds, or at 0, as `decode_picture` would."""
        with self._open_reader() as reader, self._reserve_pixels(_estimate_pixel_count(reader)):
            _, frame = reader.decode_frame(time or 0)
            renderer = FrameRenderer(reader.stream, frame)
            size = (renderer.width, renderer.height)
            image = renderer.scale_frame(frame, scale_side_for_box(min_side, size, box))
            image = renderer.finish_image(image)
            if box:
                image = crop_to_box(image, box, *size)
            return DecodedPicture(image, *size, self._create_header(reader).metadata)

    @contextmanager
    def _open_reader(self) -> Iterator[VideoReader]:
        with (
            open_source_stream(self._source) as stream,
            open_video(stream, self._on_progress) as reader,
        ):
            yield reader

    def _create_header(self, reader: VideoReader) -> VideoHeader:
        items = [*reader.stream.metadata.items(), *reader.container.metadata.items()]
        stream_title = ("title", reader.stream.metadata.get("title"))  # names a track
        tags = {key.lower(): value for key, value in items if (key, value) != stream_title}
        metadata = read_video_metadata(tags, self._xmp, self._format_name)
        return VideoHeader(
            metadata._replace(duration=reader.declared_duration), tags.get(CONTENT_IDENTIFIER_TAG)
        )


def _estimate_pixel_count(reader: VideoReader) -> int:
    return _RESERVED_FRAME_COUNT * reader.frame_pixel_count
