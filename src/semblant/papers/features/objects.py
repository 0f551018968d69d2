"""Compute the 144 features of objects and background (Hai, Thanh and Lang, Table 1)."""

import numpy as np
from scipy import ndimage

from semblant.common.arrays import Floats, Ids, Mask
from semblant.papers.features.colour import compute_rgb_palette
from semblant.papers.features.raster import (
    Raster,
    compute_cell_means,
    compute_normalized_histogram,
    compute_sobel_gradients,
    convert_to_gray_array,
    convert_to_hsv_array,
)

# Upper bounds of Newton's hues, in degrees: red, orange, yellow, green, blue, indigo and violet.
_HUE_BIN_EDGES = (15, 42, 70, 170, 225, 265, 335)
_MIN_CHROMA = 0.1  # below this, a pixel counts as gray
_DARK_VALUE_THRESHOLD = 0.45
_PALE_SATURATION_THRESHOLD = 0.5
_CONTRAST_BIN_EDGES = (0.015, 0.04, 0.09, 0.18)
_CURVATURE_BIN_EDGES = np.geomspace(0.0005, 0.12, 15)
_GRADIENT_BIN_EDGES = (0.008, 0.025, 0.06)


def compute_object_features(raster: Raster, object_mask: Mask) -> dict[str, Floats]:
    """Return the feature blocks by name. Every value is in [0, 1].

    If `object_mask` is empty, colour and texture are computed over the whole picture.
    """
    subject_mask = object_mask if object_mask.any() else ~object_mask
    outline = object_mask & ~ndimage.binary_erosion(object_mask, border_value=1)
    curvature = np.abs(ndimage.gaussian_laplace(convert_to_gray_array(raster), 0.8, truncate=6))
    return {
        "colours": compute_normalized_histogram(
            _compute_newton_colour_bins(raster)[subject_mask], 25
        ),
        "intensities": compute_normalized_histogram(_compute_contrast_bins(raster), 25),
        "area": compute_cell_means(object_mask, 5),
        "place": _compute_spatial_distribution(object_mask, 3),
        "background": _compute_spatial_distribution(~object_mask, 3),
        "boundary": compute_normalized_histogram(
            np.digitize(curvature[subject_mask], _CURVATURE_BIN_EDGES), 16
        ),
        "perimeter": _compute_spatial_distribution(outline, 4),
        "surface": compute_normalized_histogram(_compute_gradient_bins(raster)[subject_mask], 16),
        "dominant colour": compute_rgb_palette(raster)[0][0],
    }


def _compute_newton_colour_bins(raster: Raster) -> Ids:
    """Return each pixel's bin: 7 hues by 3 shades (dark, pale, vivid), then 4 grays."""
    hue, saturation, value = np.moveaxis(convert_to_hsv_array(raster), 2, 0)
    shade = np.where(
        value < _DARK_VALUE_THRESHOLD, 0, np.where(saturation < _PALE_SATURATION_THRESHOLD, 1, 2)
    )
    colour_bins = np.digitize(hue * 360, _HUE_BIN_EDGES) % len(_HUE_BIN_EDGES) * 3 + shade
    gray_bins = 21 + np.digitize(value, (0.25, 0.5, 0.75))
    bins: Ids = np.where(saturation * value < _MIN_CHROMA, gray_bins, colour_bins)
    return bins


def _compute_contrast_bins(raster: Raster) -> Ids:
    """Return each pixel's bin: 5 intensities by 5 contrasts with its most different neighbor."""
    values = convert_to_gray_array(raster)
    local_max = ndimage.maximum_filter(values, 3)
    local_min = ndimage.minimum_filter(values, 3)
    contrast = np.maximum(local_max - values, values - local_min)
    intensity_bins = np.digitize(values, (0.2, 0.4, 0.6, 0.8))
    bins: Ids = intensity_bins * 5 + np.digitize(contrast, _CONTRAST_BIN_EDGES)
    return bins


def _compute_gradient_bins(raster: Raster) -> Ids:
    """Return each pixel's bin: 4 gradient magnitudes by 4 directions, rotating from x to y."""
    gradient_y, gradient_x = compute_sobel_gradients(raster)
    direction = np.rint(np.arctan2(gradient_y, gradient_x) * (4 / np.pi)).astype(np.int64) % 4
    bins: Ids = np.digitize(np.hypot(gradient_y, gradient_x), _GRADIENT_BIN_EDGES) * 4 + direction
    return bins


def _compute_spatial_distribution(mask: Mask, grid_size: int) -> Floats:
    """Return the share of `mask`'s true pixels in each cell of a square grid, by rows.

    The `grid_size` squared values sum to 1, or are all 0 if `mask` is empty.
    """
    coverage = compute_cell_means(mask, grid_size)
    result: Floats = coverage / max(coverage.sum(), np.float32(1e-9))
    return result
