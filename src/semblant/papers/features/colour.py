"""Compute the colour features of Wang and Wang, and their distances."""

import numpy as np
from PIL import Image
from skimage.color import rgb2lab

from semblant.common.arrays import Floats, Ids, Mask
from semblant.papers.features.raster import (
    RASTER_SIDE_PIXELS,
    Raster,
    cache_per_raster,
    compute_normalized_histogram,
    convert_to_hsv_array,
    convert_to_lab_array,
)

DOMINANT_COLOUR_COUNT = 8
_HUE_BIN_COUNT = 12
_SATURATION_BIN_COUNT = 3
_VALUE_BIN_COUNT = 4
_GRAY_BIN_COUNT = 4
COLOUR_BIN_COUNT = _HUE_BIN_COUNT * _SATURATION_BIN_COUNT * _VALUE_BIN_COUNT + _GRAY_BIN_COUNT

_MIN_CHROMA = 0.06  # below this, the hue is noise and a pixel counts as gray
_SIMILARITY_SIGMA = 0.12  # of the Gaussian similarity of two colours, in CIE-Lab / 100


def compute_masked_moments(channels: Floats, masks: Mask) -> Floats:
    """Return the mean, standard deviation and skewness of `channels` within each of `masks`.

    The shape is (masks, 3, channels). These are equations 11 and 12. No mask may be empty.
    """
    values = channels.reshape(RASTER_SIDE_PIXELS * RASTER_SIDE_PIXELS, -1).astype(np.float64)
    weights = masks.reshape(len(masks), -1).astype(np.float64)
    squares = values * values
    power_sums = (weights @ power for power in (values, squares, squares * values))
    mean, mean_square, mean_cube = (
        total / weights.sum(axis=1, keepdims=True) for total in power_sums
    )
    variance = mean_square - mean**2
    skew = mean_cube - 3 * mean * mean_square + 2 * mean**3
    # Round first, because roots magnify floating-point errors.
    moments = mean, np.sqrt(variance.round(10).clip(0)), np.cbrt(skew.round(10))
    return np.stack(moments, axis=1, dtype=np.float32)


def compute_colour_moments(raster: Raster) -> Floats:
    """Return the three means, three deviations and three skewnesses of the CIE-Lab channels."""
    return compute_masked_moments(
        convert_to_lab_array(raster), np.ones((1, RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), bool)
    ).ravel()


@cache_per_raster
def compute_colour_bins(raster: Raster) -> Ids:
    """Return each pixel's histogram bin. The HSV bins come first, and the gray bins last."""
    hue, saturation, value = np.moveaxis(convert_to_hsv_array(raster), 2, 0)
    # Rounding puts pure red in the middle of a bin.
    hue_bins = np.rint(hue * _HUE_BIN_COUNT).astype(np.int64) % _HUE_BIN_COUNT
    saturation_bins = _quantize_values(saturation, _SATURATION_BIN_COUNT)
    value_bins = _quantize_values(value, _VALUE_BIN_COUNT)
    hue_saturation_bins = hue_bins * _SATURATION_BIN_COUNT + saturation_bins
    colour_bins = hue_saturation_bins * _VALUE_BIN_COUNT + value_bins
    gray_bins = COLOUR_BIN_COUNT - _GRAY_BIN_COUNT + _quantize_values(value, _GRAY_BIN_COUNT)
    return np.where(saturation * value < _MIN_CHROMA, gray_bins, colour_bins)


def compute_colour_histogram(raster: Raster) -> Floats:
    """Return the fraction of the pixels in each of the `COLOUR_BIN_COUNT` bins."""
    return compute_normalized_histogram(compute_colour_bins(raster), COLOUR_BIN_COUNT)


def compute_intersection_distances(query: Floats, histograms: Floats) -> Floats:
    """Return 1 minus the intersection of `query` with `histograms`, over the last axis."""
    distances: Floats = 1 - np.minimum(query, histograms).sum(axis=-1)
    return distances


@cache_per_raster
def compute_rgb_palette(raster: Raster) -> tuple[Floats, Floats]:
    """Return the dominant RGB colours and their area fractions, the largest first.

    There are always `DOMINANT_COLOUR_COUNT` entries. Unused ones have area 0.
    """
    downsampled = raster.image.resize(
        (RASTER_SIDE_PIXELS // 3, RASTER_SIDE_PIXELS // 3), Image.Resampling.NEAREST
    )
    quantized = downsampled.quantize(DOMINANT_COLOUR_COUNT, Image.Quantize.MAXCOVERAGE, kmeans=8)
    colours = np.resize(
        np.array(quantized.getpalette(), np.float32) / np.float32(255), (DOMINANT_COLOUR_COUNT, 3)
    )
    areas = compute_normalized_histogram(np.asarray(quantized), DOMINANT_COLOUR_COUNT)
    order = np.argsort(-areas, kind="stable")
    return colours[order], areas[order]


def compute_dominant_lab_colours(raster: Raster) -> Floats:
    """Return one row per dominant colour: its area fraction, then its CIE-Lab values / 100."""
    colours, areas = compute_rgb_palette(raster)
    return np.column_stack([areas, rgb2lab(colours) / 100]).astype(np.float32)


def compute_quadratic_form(first: Floats, second: Floats) -> Floats:
    """Return the sum, over pairs of dominant colours, of both areas times their similarity.

    `first` and `second` are outputs of `compute_dominant_lab_colours`, with any leading axes. The
    similarity is Gaussian, which keeps equation 14 non-negative.
    """
    left = first[..., :, None, :]
    right = second[..., None, :, :]
    squared_distances = sum(np.square(left[..., axis] - right[..., axis]) for axis in (1, 2, 3))
    weighted = (
        left[..., 0]
        * right[..., 0]
        * np.exp(squared_distances / np.float32(-2 * _SIMILARITY_SIGMA**2))
    )
    total: Floats = weighted.sum(axis=(-1, -2))
    return total


def _quantize_values(values: Floats, bin_count: int) -> Ids:
    """Return the index of each value among `bin_count` equal bins over [0, 1]."""
    return (values * bin_count).astype(np.int64).clip(max=bin_count - 1)
