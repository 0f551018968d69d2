"""Create sketches: 1 KB thumbnails that distinguish near-duplicates from similar pictures."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats

if TYPE_CHECKING:
    from PIL.Image import Image

SKETCH_LUMA_SIDE = 30
SKETCH_CHROMA_SIDE = 8

_LUMA_BIN_CENTERS = np.linspace(16, 240, 6, dtype=np.float32)
_CHROMA_BIN_CENTERS = 128 + np.linspace(-42, 42, 7, dtype=np.float32)


def create_sketch(image: "Image") -> bytes:
    """Return the luma plane and two coarser chroma planes of an RGB `image`, resized to squares."""
    from PIL.Image import Resampling

    # Lanczos leaves little aliasing, so the sketch of a crop can be interpolated from this one.
    resized = image.resize((SKETCH_LUMA_SIDE, SKETCH_LUMA_SIDE), Resampling.LANCZOS, reducing_gap=3)
    luma, *chroma = resized.convert("YCbCr").split()
    chroma = [
        band.resize((SKETCH_CHROMA_SIDE, SKETCH_CHROMA_SIDE), Resampling.BILINEAR)
        for band in chroma
    ]
    return b"".join(band.tobytes() for band in (luma, *chroma))


def render_sketch(sketch: bytes, size: tuple[int, int]) -> "Image":
    """Return `sketch` as a blurry RGB image of `size` (width, height)."""
    from PIL import Image

    (luma,), (chroma,) = unpack_sketches([sketch])
    bands = (Image.fromarray(band.astype(np.uint8)).resize(size) for band in (luma, *chroma))
    return Image.merge("YCbCr", list(bands)).convert("RGB")


def unpack_sketches(sketches: Sequence[bytes]) -> tuple[Floats, Floats]:
    """Return luma (sketches, rows, columns) and chroma (sketches, 2, rows, columns), 0 to 255."""
    rows = np.frombuffer(b"".join(sketches), np.uint8).reshape(len(sketches), -1)
    luma = rows[:, : SKETCH_LUMA_SIDE**2].astype(np.float32)
    chroma = rows[:, SKETCH_LUMA_SIDE**2 :].astype(np.float32)
    return (
        luma.reshape(-1, SKETCH_LUMA_SIDE, SKETCH_LUMA_SIDE),
        chroma.reshape(-1, 2, SKETCH_CHROMA_SIDE, SKETCH_CHROMA_SIDE),
    )


def compute_sketch_histograms(sketches: Sequence[bytes]) -> Floats:
    """Return a soft-binned joint histogram of luma and chroma per sketch: (sketches, bins)."""
    luma, chroma = unpack_sketches(sketches)
    # Sample the luma at the center of each chroma cell.
    centers = (2 * np.arange(SKETCH_CHROMA_SIDE) + 1) * SKETCH_LUMA_SIDE // (2 * SKETCH_CHROMA_SIDE)
    luma = luma[:, centers][:, :, centers]
    luma_weights = _compute_bin_weights(luma, _LUMA_BIN_CENTERS)
    blue_weights = _compute_bin_weights(chroma[:, 0], _CHROMA_BIN_CENTERS)
    red_weights = _compute_bin_weights(chroma[:, 1], _CHROMA_BIN_CENTERS)
    joint_weights = luma_weights[:, :, None] * blue_weights[:, None]
    joint_weights = joint_weights.reshape(len(luma), -1, SKETCH_CHROMA_SIDE**2)
    return (joint_weights @ red_weights.swapaxes(1, 2)).reshape(len(luma), -1)


def _compute_bin_weights(values: Floats, bins: Floats) -> Floats:
    """Return Gaussian weights (sketches, bins, cells) of `values` around the centers `bins`.

    The standard deviation is half the bin spacing, so a bin extends to about the next center.
    """
    clipped = values.reshape(len(values), 1, -1).clip(bins[0], bins[-1])
    result: Floats = np.exp(-2 * np.square((clipped - bins[:, None]) / (bins[1] - bins[0])))
    return result
