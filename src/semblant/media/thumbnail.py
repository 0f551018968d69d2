"""Create and encode thumbnails."""

import base64
import io
from pathlib import Path

from PIL import Image, ImageDraw

from semblant.datatypes.box import Box
from semblant.media.decoder_pool import decode_safely


def compute_fitted_size(size: tuple[int, int], max_side: int) -> tuple[int, int]:
    """Return `size` (width, height) scaled down to at most `max_side` pixels per axis.

    Each side is at least 1. Pillow's rounding would give a thin strip 0 pixels.
    """
    scale = min(1, max_side / max(size))
    width, height = (max(1, round(side * scale)) for side in size)
    return width, height


def resize_to_fit(image: Image.Image, max_side: int) -> Image.Image:
    """Return a copy of `image` scaled down to at most `max_side` pixels per axis."""
    return image.resize(compute_fitted_size(image.size, max_side), reducing_gap=2)


def create_thumbnail(
    path: Path, max_side: int, outline: Box | None, time: float | None = None
) -> Image.Image:
    """Decode `path` to fit `max_side`, and draw `outline`, which is in the original's pixels.

    For a video, `time` selects the frame, in seconds.
    """
    picture = decode_safely(path, max_side, time=time)
    image = resize_to_fit(picture.image, max_side)
    if outline:
        corners = [value * image.width / picture.width for value in outline]
        ImageDraw.Draw(image).rectangle(corners, outline="gold", width=max(1, max_side // 128))
    return image


def encode_jpeg(image: Image.Image, quality: int = 82) -> bytes:
    """Return `image` as JPEG bytes, without the comment that its source file may have had."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality, comment=b"")
    return buffer.getvalue()


def encode_data_uri(image: Image.Image) -> str:
    """Return `image` as a JPEG data URI, for a self-contained HTML page."""
    return f"data:image/jpeg;base64,{base64.b64encode(encode_jpeg(image, 80)).decode()}"
