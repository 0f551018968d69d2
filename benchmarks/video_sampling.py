"""Index a 10-minute 1080p video with 20 known scenes, for several key frame patterns."""

import tempfile
from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate, pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from benchmarks.harness import SEMBLANT_PROGRAM, Measurement, Setup, compare_runs, measure_command
from benchmarks.speed import copy_pictures
from semblant import Library
from semblant.media.decoder_pool import DecoderPool
from semblant.progress import ignore_progress
from semblant.vision.siglip import SiglipEncoder

FRAME_RATE = 10
WIDTH, HEIGHT = 1920, 1080
SCENE_SECONDS = (31, 17, 44, 26, 12, 38, 29, 47, 21, 35, 14, 41, 28, 33, 19, 45, 24, 37, 23, 36)
SCENE_STARTS = (0, *accumulate(SCENE_SECONDS))
MAX_ERROR_SECONDS = 5
# For each pattern, the seconds between key frames, and whether each cut has one too.
KEY_FRAME_PATTERNS = {
    "at cuts": (8, True),
    "every 1 s": (1, False),
    "every 3 s": (3, False),
    "every 10 s": (10, False),
}
CACHE_DIRECTORY = Path(tempfile.gettempdir()) / "semblant-benchmark-videos"

_PAN_PIXELS = 256
_GRAIN_DEVIATION = 3  # gives key frames the size of a camera's


def run_suite(setup: Setup) -> None:
    """Compare each video's first pass with that of 100 pictures, and locate its scenes."""
    SiglipEncoder().prepare(ignore_progress)
    photographs = sorted((setup.data / "coco/images").iterdir())[:100]
    scenes = photographs[: len(SCENE_SECONDS)]
    videos = {name: get_or_create_video(scenes, name) for name in KEY_FRAME_PATTERNS}
    directories = {"100 pictures": copy_pictures(photographs, setup.scratch)}
    directories |= {name: video.parent for name, video in videos.items()}
    libraries: dict[str, str] = {}

    def measure_first_pass(name: str) -> Measurement:
        libraries[name] = tempfile.mkdtemp(dir=setup.scratch)
        command = [SEMBLANT_PROGRAM, "index", directories[name], "--no-objects", "--no-text"]
        return measure_command(command, SEMBLANT_LIBRARY=libraries[name])

    runs = {name: partial(measure_first_pass, name) for name in directories}
    compare_runs("The first pass, by key frame pattern", runs, setup.round_count)
    print(f"\nThe times of the hits for the {len(scenes)} photographs")
    for name, video in videos.items():
        print(f"  {name:16}{describe_accuracy(Library(libraries[name]), video, scenes)}")


def describe_accuracy(library: Library, video: Path, scenes: Sequence[Path]) -> str:
    """Search `library` for each of `scenes`, and count the hits at the right time."""
    inside_count = near_start_count = 0
    for scene, (start, end) in zip(scenes, pairwise(SCENE_STARTS), strict=True):
        (hit,) = library.search(like=scene, limit=1)
        inside_count += start <= hit.time < end
        near_start_count += start <= hit.time <= start + MAX_ERROR_SECONDS
    with DecoderPool() as decoders:
        frame_count = len(decoders.sample_video(video, 1).frames)
    return (
        f"{inside_count} in the scene, {near_start_count} in its first {MAX_ERROR_SECONDS} s; "
        f"{frame_count} frames; "
        f"{video.stat().st_size / 1e6:.0f} MB"
    )


def get_or_create_video(scenes: Sequence[Path], pattern_name: str) -> Path:
    """Return the cached video of `scenes`, which is alone in its directory."""
    path = CACHE_DIRECTORY / pattern_name / "video.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial_path = CACHE_DIRECTORY / "partial.mp4"
        write_video(partial_path, scenes, list_key_seconds(*KEY_FRAME_PATTERNS[pattern_name]))
        partial_path.rename(path)
    return path


def list_key_seconds(interval: int, restarts_at_cuts: bool) -> list[int]:
    """Return the time of each key frame, and then the duration."""
    boundaries = SCENE_STARTS if restarts_at_cuts else (0, SCENE_STARTS[-1])
    seconds = [time for start, end in pairwise(boundaries) for time in range(start, end, interval)]
    return [*seconds, SCENE_STARTS[-1]]


def write_video(path: Path, scenes: Sequence[Path], key_seconds: Sequence[int]) -> None:
    """Write an H.264 video. Groups of pictures that show the same scenes are encoded once."""
    with av.open(str(path), "w") as container:
        stream = container.add_mux_stream("h264", rate=FRAME_RATE, width=WIDTH, height=HEIGHT)
        for start, end in pairwise(key_seconds):
            indices = [bisect_right(SCENE_STARTS, second) - 1 for second in range(start, end)]
            for source in encode_group(tuple(scenes[index] for index in indices)):
                packet = av.Packet(bytes(source))
                packet.stream = stream
                packet.time_base = Fraction(1, FRAME_RATE)
                packet.pts = source.pts + start * FRAME_RATE
                packet.dts = source.dts + start * FRAME_RATE
                packet.duration = 1
                packet.is_keyframe = source.is_keyframe
                container.mux(packet)


@cache
def encode_group(scene_by_second: tuple[Path, ...]) -> list[av.Packet]:
    """Return the packets of a slow pan with one key frame, whatever cuts it contains."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width = WIDTH
    encoder.height = HEIGHT
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, FRAME_RATE)
    encoder.options = {"preset": "superfast", "x264-params": "keyint=infinite:scenecut=0"}
    packets = []
    for number in range(len(scene_by_second) * FRAME_RATE):
        planes = load_planes(scene_by_second[number // FRAME_RATE])
        luma = planes[0][:, 2 * number : 2 * number + WIDTH]
        chroma = [plane[:, number : number + WIDTH // 2] for plane in planes[1:]]
        pixels = np.concatenate([plane.ravel() for plane in (luma, *chroma)])
        frame = av.VideoFrame.from_ndarray(pixels.reshape(-1, WIDTH), "yuv420p")
        frame.pts = number
        packets += encoder.encode(frame)
    return packets + encoder.encode()


@cache
def load_planes(photograph: Path) -> list[np.ndarray]:
    """Return the Y, Cb and Cr planes of `photograph`, enlarged for the pan and with grain."""
    image = ImageOps.fit(Image.open(photograph).convert("RGB"), (WIDTH + _PAN_PIXELS, HEIGHT))
    frame = av.VideoFrame.from_image(image).reformat(
        format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
    )
    pixels = frame.to_ndarray()
    grain = np.random.default_rng(0).normal(0, _GRAIN_DEVIATION, pixels[:HEIGHT].shape)
    luma = (pixels[:HEIGHT] + grain).clip(0, 255).astype(np.uint8)
    return [luma, *pixels[HEIGHT:].reshape(2, HEIGHT // 2, -1)]
