"""Convert a NumPy array of pixels to a Pillow image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from semblant.errors import InputError


def convert_pixel_array(pixels: NDArray[Any]) -> Image.Image:
    """Return `pixels` as an image. Raise `InputError` for an unsupported shape or range.

    The shape is (height, width), or has 1, 3 or 4 channels last, or else first.
    """
    channel_counts = (1, 3, 4)
    if pixels.ndim == 3 and pixels.shape[2] not in channel_counts:
        pixels = np.moveaxis(pixels, 0, 2)
    has_channels = pixels.ndim == 3 and pixels.shape[2] in channel_counts
    if not pixels.size or not (pixels.ndim == 2 or has_channels):
        raise InputError("A pixel array has the shape (height, width) or (height, width, 3 or 4).")
    if pixels.dtype != np.uint8:
        max_value = {"f": 1, "b": 1}.get(pixels.dtype.kind, 255)
        max_value = 65535 if pixels.dtype == np.uint16 else max_value
        if pixels.dtype.kind not in "fbiu" or not 0 <= pixels.min() <= pixels.max() <= max_value:
            raise InputError(f"Pixels of type {pixels.dtype} must be from 0 to {max_value}.")
        pixels = np.rint(pixels.astype(np.float32) * (255 / max_value)).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
