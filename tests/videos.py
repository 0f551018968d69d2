"""Write small videos for tests."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from semblant.media.decoded_video import SampledVideo
from semblant.media.decoder_pool import DecoderPool

FRAME_RATE = 10
SIZE = (96, 64)


def create_scene(seed: int, size: tuple[int, int] = SIZE) -> Image.Image:
    """Return a smooth random picture, which differs from that of any other `seed`."""
    pixels = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)


def repeat_scenes(
    scenes: Iterable[Image.Image], seconds: float, frame_rate: float = FRAME_RATE
) -> list[Image.Image]:
    """Return the frames that show each of `scenes` for `seconds`."""
    return [scene for scene in scenes for _ in range(round(seconds * frame_rate))]


def write_video(
    path: Path,
    images: Sequence[Image.Image],
    *,
    codec: str = "libx264",
    container_format: str | None = None,
    frame_rate: int | Fraction = FRAME_RATE,
    frame_numbers: Sequence[int] | None = None,
    tags: Mapping[str, str] | None = None,
    codec_options: Mapping[str, str] | None = None,
    container_options: Mapping[str, str] | None = None,
    codec_attributes: Mapping[str, Any] | None = None,
    conversion: Mapping[str, Any] | None = None,
    rotation: tuple[int, bool] | None = None,
    audio_codec: str | None = None,
) -> Path:
    """Encode `images` as a video, and return `path`.

    `frame_numbers` are the timestamps, in units of `1 / frame_rate`. `conversion` has arguments of
    `VideoFrame.reformat`. `rotation` is (degrees anticlockwise, whether it is then mirrored).
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    options = dict(container_options or {})
    if any("." in key for key in tags or ()):
        options["movflags"] = "use_metadata_tags"
    with av.open(str(path), "w", container_format, container_options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, frame_rate, dict(codec_options or {}))
        encoder = stream.codec_context
        encoder.width, encoder.height = images[0].size
        encoder.pix_fmt = "yuv420p"
        encoder.thread_count = 1
        if codec.startswith("mpeg"):
            encoder.qmax = 3
        for name, value in (codec_attributes or {}).items():
            setattr(encoder, name, value)
        if rotation:
            stream.set_display_rotation(rotation[0], hflip=rotation[1])
        if audio_codec:
            write_tone(container, audio_codec, len(images) / frame_rate)
        frames: dict[int, av.VideoFrame] = {}
        for number, image in zip(frame_numbers or range(len(images)), images, strict=True):
            if id(image) not in frames:
                frame = av.VideoFrame.from_image(image)
                frames[id(image)] = frame.reformat(
                    format=encoder.pix_fmt, threads=1, **(conversion or {"dst_color_range": 1})
                )
            frames[id(image)].pts = number
            container.mux(stream.encode(frames[id(image)]))
        container.mux(stream.encode())
    return path


def write_tone(container: av.container.OutputContainer, codec: str, seconds: float) -> None:
    """Add an audio stream with a sine tone to `container`, whose other streams must exist."""
    sample_rate = 48_000
    stream = container.add_stream(codec, sample_rate, layout="mono")
    samples = np.sin(np.arange(int(seconds * sample_rate), dtype=np.float32) / 20)
    frame = av.AudioFrame.from_ndarray(samples[None] / 2, "fltp", "mono")
    frame.sample_rate = sample_rate
    frame.pts = 0
    container.mux(stream.encode(frame) + stream.encode())


def sample_video(path: Path, side: int = 64) -> SampledVideo:
    with DecoderPool() as pool:
        return pool.sample_video(path, side)


def measure_difference(image: Image.Image, expected: Image.Image) -> float:
    """Return the mean absolute difference of 8-bit values, at the size of `expected`."""
    pixels = np.asarray(image.resize(expected.size), np.float32)
    return float(np.abs(pixels - np.asarray(expected)).mean())
