"""Matrices that blur, interpolate and differentiate the planes of sketches along one axis."""

from functools import cache

import numpy as np

from semblant.common.arrays import Floats
from semblant.media.sketch import SKETCH_LUMA_SIDE

SUBPIXEL_PHASE_COUNT = 64  # positions within a pixel at which a sketch can be sampled


def compute_pixel_centers(side: int) -> Floats:
    """Return the centers of `side` pixels that span 0 to 1."""
    return np.linspace(0.5 / side, 1 - 0.5 / side, side, dtype=np.float32)


@cache
def get_lanczos_matrix(side: int) -> Floats:
    """Return weights (positions, pixels) that sample a row of `side` pixels at every phase."""
    positions = np.arange(side * SUBPIXEL_PHASE_COUNT + 1)[:, None] / SUBPIXEL_PHASE_COUNT
    distance = positions - side * compute_pixel_centers(side)
    weights = np.sinc(distance) * np.sinc(distance / 3) * (abs(distance) < 3)
    return _normalize_rows(weights.astype(np.float32))


@cache
def get_derivative_matrix() -> Floats:
    """Return weights that give the derivative of the Lanczos interpolation at each luma pixel.

    A plain difference of pixels is too small, so the steps of the fit would overshoot.
    """
    phases = np.arange(SKETCH_LUMA_SIDE) * SUBPIXEL_PHASE_COUNT + SUBPIXEL_PHASE_COUNT // 2
    lanczos = get_lanczos_matrix(SKETCH_LUMA_SIDE)
    difference: Floats = lanczos[phases + 1] - lanczos[phases - 1]
    return difference * np.float32(SKETCH_LUMA_SIDE * SUBPIXEL_PHASE_COUNT / 2)


@cache
def get_blur_matrix(sample_count: int, side: int, sigma: float = 0.55) -> Floats:
    """Return Gaussian weights of the shape (`sample_count`, `side`). `sigma` is in samples."""
    offsets = compute_pixel_centers(sample_count)[:, None] - compute_pixel_centers(side)
    distance = offsets * sample_count / sigma
    return _normalize_rows(np.exp(-0.5 * distance**2) * (abs(distance) < 5))  # denormals are slow


def _normalize_rows(weights: Floats) -> Floats:
    """Return `weights` in float32, scaled so that each row sums to 1."""
    normalized: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return normalized
