"""Distinguish a downscaled copy from an upscaled one, by comparing resampling errors."""

import math

import numpy as np
from PIL import Image
from PIL.Image import Resampling

MAX_WINDOW_PIXELS = 1024  # per axis, in the larger image
_FILTERS = (Resampling.BOX, Resampling.BILINEAR, Resampling.BICUBIC, Resampling.LANCZOS)
_ROUNDING_ERROR = 0.3  # in grey levels


def compute_error_ratio(larger: Image.Image, smaller: Image.Image) -> float:
    """Return the error of reducing `larger` to `smaller`, divided by that of the reverse.

    The ratio is low if `larger` has detail that `smaller` cannot reproduce. It is infinite
    if `larger` consists of repeated pixels.
    """
    larger, smaller = larger.convert("L"), smaller.convert("L")
    window_fraction = min(1, MAX_WINDOW_PIXELS / max(larger.size))
    reduction_errors = _compute_resampling_errors(larger, smaller, window_fraction)
    enlargement_errors = _compute_resampling_errors(smaller, larger, window_fraction)
    # Reducing averages out such a copy's compression noise, so the ratio alone would be low.
    if enlargement_errors.pop(Resampling.BOX) < min(enlargement_errors.values()):
        return math.inf
    return min(reduction_errors.values()) / min(enlargement_errors.values())


def _compute_resampling_errors(
    source: Image.Image, target: Image.Image, window_fraction: float
) -> dict[Resampling, float]:
    """Return the RMS error of each filter, in a central window of `target`."""
    left, top = (int(side * (1 - window_fraction) / 2) for side in target.size)
    right, bottom = target.width - left, target.height - top
    window = target.crop((left, top, right, bottom))
    source_box = (
        left * source.width / target.width,
        top * source.height / target.height,
        right * source.width / target.width,
        bottom * source.height / target.height,
    )
    expected = np.asarray(window, np.float32)
    errors = {}
    for resample in _FILTERS:
        difference = np.asarray(source.resize(window.size, resample, source_box)) - expected
        errors[resample] = max(_ROUNDING_ERROR, float(difference.std()))
    return errors
