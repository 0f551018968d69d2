"""Reduce colour samples of 16 or more bits to 8 bits."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

Samples = NDArray[Any]  # of shape (height, width, channels)

MAX_UINT16 = 65_535
ROW_BATCH_SIZE = 256
MAX_PERCENTILE_SIDE = 512  # pixels sampled per axis to estimate a percentile
# For each sensor depth, the fraction of its range that the largest sample must reach. A dark
# 16-bit photograph can lie within the 14-bit range, so that depth needs saturated highlights.
MIN_PEAK_FRACTIONS = {10: 0.75, 12: 0.75, 14: 0.98}
RAW_MODE_PATTERN = re.compile(r"(RGB[AX]?;16)([BLN])")


def estimate_white_level(peak: int, image: Image.Image) -> int:
    """Return the sample value that means white in a 16-bit `image` whose maximum is `peak`.

    Instruments write 10, 12 or 14 bits unscaled. Editors, which embed an ICC profile, use all 16.
    """
    declared = np.max(getattr(image, "tag_v2", {}).get(Tag.MaxSampleValue, 0))
    if 0 < peak <= declared < MAX_UINT16:
        return int(declared)
    if not image.info.get("icc_profile"):
        for bit_count, min_fraction in MIN_PEAK_FRACTIONS.items():
            white_level: int = 2**bit_count - 1
            if min_fraction * white_level <= peak <= white_level:
                return white_level
    return MAX_UINT16


def estimate_float_white_level(samples: Samples) -> float:
    """Return 1, or the 99th percentile of `samples` if that is larger, as in HDR or 0-255 data."""
    step = 1 + max(samples.shape[:2]) // MAX_PERCENTILE_SIDE
    subset = samples[::step, ::step]
    finite = subset[np.isfinite(subset)].astype(np.float64)
    return max(1.0, float(np.percentile(finite, 99))) if finite.size else 1.0


def quantize_samples(
    samples: Samples, white_level: float, transfer: Callable[[Samples], Samples] | None = None
) -> NDArray[np.uint8]:
    """Map 0 to `white_level` onto 0 to 255, through `transfer` if given. NaN becomes 0."""
    result = np.empty(samples.shape, np.uint8)
    for start_row in range(0, len(samples), ROW_BATCH_SIZE):
        rows = slice(start_row, start_row + ROW_BATCH_SIZE)
        scaled = np.nan_to_num(samples[rows].astype(np.float64) / white_level).clip(0, 1)
        result[rows] = np.rint(255 * (transfer(scaled) if transfer else scaled))
    return result


def has_16_bit_colour(image: Image.Image) -> bool:
    """Return whether Pillow will keep only each sample's high byte. Call before `image.load`."""
    if not isinstance(image, ImageFile.ImageFile) or image.format not in ("PNG", "TIFF"):
        return False
    return bool(image.tile) and all(
        RAW_MODE_PATTERN.fullmatch(_get_tile_args(tile.args)[0]) for tile in image.tile
    )


def expand_unscaled_colour(image: Image.Image, reopen: Callable[[], Image.Image]) -> None:
    """Rescale a loaded 16-bit `image` in place if it holds 10, 12 or 14 bits.

    `reopen` returns the same file, not loaded. It is called only if `image` is dark.
    """
    extrema = np.array(image.getextrema())[:3]
    if extrema.max() >= 2 ** (max(MIN_PEAK_FRACTIONS) - 8):
        return
    samples = np.asarray(image).astype(np.uint16)
    samples <<= 8
    samples |= np.asarray(_select_low_bytes(reopen()))
    white_level = estimate_white_level(int(samples[..., :3].max()), image)
    if white_level == MAX_UINT16:
        return
    pixels = quantize_samples(samples, white_level)
    if image.mode == "RGBA" and samples[..., 3].max() > white_level:  # alpha uses all 16 bits
        pixels[..., 3] = samples[..., 3] >> 8
    image.paste(Image.fromarray(pixels))


def _select_low_bytes(image: Image.Image) -> Image.Image:
    """Declare the opposite byte order, so that Pillow keeps the low byte of each sample."""
    assert isinstance(image, ImageFile.ImageFile)
    opposite = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
    for index, tile in enumerate(image.tile):
        raw_mode, *other_args = _get_tile_args(tile.args)
        swapped = raw_mode[:-1] + opposite[raw_mode[-1]]
        args = swapped if isinstance(tile.args, str) else (swapped, *other_args)
        image.tile[index] = tile._replace(args=args)
    return image


def _get_tile_args(args: Any) -> tuple[Any, ...]:
    """Return the decoder arguments of a Pillow tile as a tuple that starts with the raw mode."""
    return (args,) if isinstance(args, str) else tuple(args)
