"""Decode the probes of a plan in concurrent threads, each with a reader of its own."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

import av
from av.video.reformatter import VideoReformatter
from PIL import Image

from semblant.common.cores import count_usable_cores
from semblant.errors import PictureError
from semblant.video.probe_plan import ProbePlan
from semblant.video.reader import VideoReader
from semblant.video.rendering import FrameRenderer
from semblant.video.scene_selection import THUMBNAIL_SIDE, is_same_scene

_MAX_READER_COUNT = 4
_MIN_KEY_FRAME_PIXELS_PER_READER = 20e6  # 10 frames of 1080p, which outweigh opening a reader
_MAX_CONCURRENT_FRAME_PIXELS = 20e6  # two frames of 4K

_Group = tuple[float, list[float]]  # a key frame's time, and the times of the probes that follow it


class Probe(NamedTuple):
    image: Image.Image  # from `FrameRenderer.scale_frame`
    thumbnail: Image.Image


class _GroupDecoder:
    """Decodes groups of probes with one reader. Only one thread at a time may use it."""

    def __init__(self, reader: VideoReader, first_frame: av.VideoFrame, min_side: int) -> None:
        self.renderer = FrameRenderer(reader.stream, first_frame)
        self._reader = reader
        self._min_side = min_side
        self._reformatter = VideoReformatter()

    def decode_group(self, group: _Group) -> dict[float, Probe]:
        """Return the probes of `group` that can be decoded, by time."""
        return {
            max(0.0, time): Probe(
                self.renderer.scale_frame(frame, self._min_side), self._create_thumbnail(frame)
            )
            for time, frame in self._reader.decode_frames(*group)
        }

    def _create_thumbnail(self, frame: av.VideoFrame) -> Image.Image:
        """Return `frame` as a square for `select_frames`. Subsampling first saves most time."""
        side = 3 * THUMBNAIL_SIDE
        subsampled = self._reformatter.reformat(
            frame, side, side, "rgb24", interpolation="POINT", threads=1
        )
        return subsampled.to_image().reduce(3)


def choose_reader_count(plan: ProbePlan, frame_pixel_count: int) -> int:
    """Return how many readers should decode `plan` concurrently: 1 for a short clip."""
    key_frame_pixel_count = len(plan.times_by_key_time) * frame_pixel_count
    reader_count = min(
        _MAX_READER_COUNT,
        count_usable_cores(),
        key_frame_pixel_count / _MIN_KEY_FRAME_PIXELS_PER_READER,
        _MAX_CONCURRENT_FRAME_PIXELS / max(1, frame_pixel_count),
    )
    return max(1, int(reader_count))


def decode_probes(
    readers: Sequence[VideoReader], plan: ProbePlan, min_side: int
) -> tuple[dict[float, Probe], FrameRenderer]:
    """Return the probes of `plan` by time, except optional ones within a scene, and their renderer.

    `readers` are open on the same video, and the result does not depend on their number. Raises
    PictureError if no probe can be decoded.
    """
    first_frame = _decode_first_frame(readers[0], plan)
    idle_decoders = SimpleQueue[_GroupDecoder]()
    for reader in readers:
        idle_decoders.put(_GroupDecoder(reader, first_frame, min_side))

    def decode_group(group: _Group) -> dict[float, Probe]:
        decoder = idle_decoders.get()
        try:
            return decoder.decode_group(group)
        finally:
            idle_decoders.put(decoder)

    probes: dict[float, Probe] = {}
    optional_keys = plan.find_optional_keys()
    groups = plan.times_by_key_time.items()
    with ThreadPoolExecutor(len(readers)) as threads:
        required_groups = [group for group in groups if group[0] not in optional_keys]
        for group_probes in threads.map(decode_group, required_groups):
            probes |= group_probes
        changed_groups = [
            (key_time, [key_time])
            for key_time, (before, after) in optional_keys.items()
            if not _shows_same_scene(probes.get(before), probes.get(after))
        ]
        for group_probes in threads.map(decode_group, changed_groups):
            probes |= group_probes
    return probes, idle_decoders.get().renderer


def _decode_first_frame(reader: VideoReader, plan: ProbePlan) -> av.VideoFrame:
    """Return the first probe that can be decoded, or raise PictureError."""
    for key_time, times in plan.times_by_key_time.items():
        for _, frame in reader.decode_frames(key_time, times):
            return frame
    raise PictureError("damaged: no frame can be decoded")


def _shows_same_scene(first: Probe | None, second: Probe | None) -> bool:
    return bool(first and second and is_same_scene(first.thumbnail, second.thumbnail))
