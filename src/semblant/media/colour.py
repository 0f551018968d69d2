"""Convert any bit depth, palette and colour space to 8-bit sRGB on a white background."""

import io
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageCms
from PIL.ExifTags import Base as Tag

from semblant.common.arrays import Floats

_HIGH_BIT_DEPTH_MODES = ("I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_ROW_BATCH_SIZE = 256

# Code points of ITU-T H.273, which HEIC and AVIF may specify instead of an ICC profile.
_PQ_TRANSFER = 16
_HLG_TRANSFER = 18
_LINEAR_TRANSFER = 8
_TO_SRGB_PRIMARIES = {
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}  # from linear BT.2020 and Display P3
_TONE_MAPPING_KNEE = 0.6  # HDR light above this fraction of diffuse white is compressed


class ColourCodePoints(NamedTuple):
    """The ITU-T H.273 codes of an image's colour primaries and transfer function."""

    primaries: int
    transfer: int


def find_colour_code_points(header: bytes) -> ColourCodePoints | None:
    """Return the code points in the first `colr` box of a HEIC or AVIF `header`, if it has any."""
    item_properties = header.partition(b"ipco")[2]
    box = item_properties.partition(b"colr")[2][:8]
    if box[:4] != b"nclx" or len(box) < 8:
        return None
    return ColourCodePoints(*struct.unpack(">4xHH", box))


def needs_conversion(code_points: ColourCodePoints) -> bool:
    """Return whether `code_points` specify a wide gamut or HDR. Any other is treated as sRGB."""
    is_hdr = code_points.transfer in (_PQ_TRANSFER, _HLG_TRANSFER)
    return is_hdr or code_points.primaries in _TO_SRGB_PRIMARIES


def convert_to_eight_bits(image: Image.Image) -> Image.Image:
    """Convert to a mode that can be averaged: L, LA, RGB, RGBA, CMYK or LAB."""
    if image.mode in _HIGH_BIT_DEPTH_MODES:
        return _stretch_contrast(image)
    if image.mode in ("CMYK", "LAB"):
        return image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if image.has_transparency_data:
        mode += "A"
    return image if image.mode == mode else image.convert(mode)


def convert_to_srgb(
    image: Image.Image, icc_profile: bytes | None, code_points: ColourCodePoints | None
) -> Image.Image:
    """Convert an `image` from `convert_to_eight_bits` to sRGB, composited on white.

    A usable `icc_profile` takes precedence over `code_points`. With neither, sRGB is assumed.
    """
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if icc_profile and (transform := _create_icc_transform(icc_profile, image.mode)):
        image = transform.apply(image)
    else:
        image = image.convert("RGB")
        if code_points and needs_conversion(code_points):
            image = _convert_by_code_points(image, code_points)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}  # the file's profile and orientation no longer apply
    return image


def _stretch_contrast(image: Image.Image) -> Image.Image:
    """Return a single-channel `image` in 8 bits, with its range of values mapped to 0 to 255.

    Scanners and cameras seldom use the full 16-bit range.
    """
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags and tags.get(Tag.SampleFormat, (1,)) == (1,):
        values = values.view(np.uint32)
    is_finite = np.isfinite(values)
    finite_values = values if is_finite.all() else values[is_finite]
    if finite_values.size and finite_values.min() < finite_values.max():
        low = float(finite_values.min())
        high = float(finite_values.max())
    else:
        low = 0.0
        high = 1.0 if image.mode == "F" else 65535.0
    if tags.get(Tag.PhotometricInterpretation) == 0:  # white is zero
        low, high = high, low
    grey = np.empty(values.shape, np.uint8)
    for start_row in range(0, len(values), _ROW_BATCH_SIZE):
        rows = slice(start_row, start_row + _ROW_BATCH_SIZE)
        scaled = np.nan_to_num((values[rows].astype(np.float64) - low) * (255 / (high - low)))
        grey[rows] = np.rint(scaled.clip(0, 255))
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=16)
def _create_icc_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return a cached transform from the ICC `profile` to sRGB, for images of `mode`.

    Returns None if `profile` is corrupt or is for another mode; viewers ignore those too.
    """
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        flags = ImageCms.Flags.NOCACHE  # so that threads can share it
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except (OSError, TypeError, ImageCms.PyCMSError):
        return None


def _convert_by_code_points(image: Image.Image, code_points: ColourCodePoints) -> Image.Image:
    """Convert an RGB `image` from the colour space of `code_points` to sRGB; tone-map HDR."""
    lookup_table = _decode_transfer(np.linspace(0, 1, 256, dtype=np.float32), code_points.transfer)
    linear = lookup_table[np.asarray(image)]
    if matrix := _TO_SRGB_PRIMARIES.get(code_points.primaries):
        linear = linear @ np.array(matrix, np.float32).T
    if code_points.transfer in (_PQ_TRANSFER, _HLG_TRANSFER):
        knee = _TONE_MAPPING_KNEE
        excess = np.maximum(linear - knee, 0)
        linear = np.minimum(linear, knee) + (1 - knee) * excess / (excess + 1 - knee)
    return Image.fromarray(np.rint(encode_srgb(linear.clip(0, 1)) * 255).astype(np.uint8))


def encode_srgb(linear: Floats) -> Floats:
    """Apply the sRGB transfer function to linear values from 0 to 1."""
    return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def _decode_transfer(encoded: Floats, transfer: int) -> Floats:
    """Return linear light, with diffuse white at 1, for `encoded` values from 0 to 1.

    `transfer` is an H.273 code; unknown codes mean sRGB. The HDR curves are from ITU-R BT.2100.
    """
    linear: ArrayLike
    if transfer == _PQ_TRANSFER:
        root = encoded ** (1 / 78.84375)
        ratio = np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)
        linear = ratio ** (16384 / 2610) * 10_000 / 203
    elif transfer == _HLG_TRANSFER:
        log_segment = (np.exp((encoded - 0.55991073) / 0.17883277) + 0.28466892) / 12
        linear = np.where(encoded <= 0.5, encoded**2 / 3, log_segment) ** 1.2 * 1000 / 203
    elif transfer == _LINEAR_TRANSFER:
        linear = encoded
    else:
        linear = np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    return np.asarray(linear, np.float32)
