"""Compute the 27 features of a region (Thanh and others, 4.1)."""

import numpy as np
from scipy.spatial import ConvexHull

from semblant.common.arrays import Floats, Mask
from semblant.papers.features.colour import compute_masked_moments
from semblant.papers.features.raster import (
    RASTER_SIDE_PIXELS,
    Raster,
    convert_to_lab_array,
    convert_to_rgb_array,
)
from semblant.papers.features.texture import compute_gabor_magnitudes

# The (x, y) of each pixel's center, as fractions of the picture.
_PIXEL_COORDINATES = (
    (np.indices((RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS))[::-1].transpose(1, 2, 0) + 0.5)
    / RASTER_SIDE_PIXELS
).astype(np.float32)


def compute_region_features(raster: Raster, masks: Mask) -> Floats:
    """Return one row of features for each of `masks`, none of which may be empty.

    The columns are: area, width and height; the means of x and y, and their deviations; the
    fraction of the region's pixels on its boundary; the fraction of its convex hull that it fills;
    the means, deviations and skewnesses of R, G and B; and the same of L, a and b. Lengths are
    fractions of the picture.
    """
    pixel_counts = np.count_nonzero(masks.reshape(len(masks), -1), axis=1)
    spans = [_find_extents(masks.max(axis=axis)) for axis in (1, 2)]
    interior = masks[:, 1:-1, 1:-1] & masks[:, :-2, 1:-1] & masks[:, 2:, 1:-1]
    interior &= masks[:, 1:-1, :-2] & masks[:, 1:-1, 2:]
    moments = compute_masked_moments(
        np.dstack([_PIXEL_COORDINATES, convert_to_rgb_array(raster), convert_to_lab_array(raster)]),
        masks,
    )
    blocks = moments[:, :2, :2], moments[:, :, 2:5], moments[:, :, 5:]
    position_moments, *colour_moments = (block.reshape(len(masks), -1) for block in blocks)
    columns = [
        pixel_counts / RASTER_SIDE_PIXELS**2,
        *((stop - start) / RASTER_SIDE_PIXELS for start, stop in spans),
        position_moments,
        1 - np.count_nonzero(interior.reshape(len(masks), -1), axis=1) / pixel_counts,
        pixel_counts / np.array([_compute_hull_area(mask) for mask in masks]),
        *colour_moments,
    ]
    return np.column_stack(columns).astype(np.float32)


def compute_region_textures(raster: Raster, masks: Mask) -> Floats:
    """Return the mean magnitude of each Gabor filter in each mask, as (masks, filters)."""
    weights = masks.reshape(len(masks), -1).astype(np.float32)
    totals = (
        weights
        @ compute_gabor_magnitudes(raster).reshape(-1, RASTER_SIDE_PIXELS * RASTER_SIDE_PIXELS).T
    )
    means: Floats = totals / weights.sum(axis=1, keepdims=True)
    return means


def _find_extents(lines: Mask) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and exclusive stop index of the true values in each row of `lines`."""
    return lines.argmax(axis=1), RASTER_SIDE_PIXELS - lines[:, ::-1].argmax(axis=1)


def _compute_hull_area(mask: Mask) -> float:
    """Return the convex hull area of `mask`. Pixels are unit squares, so even one has a hull."""
    rows = np.flatnonzero(mask.any(axis=1))
    column_bounds = np.concatenate(_find_extents(mask[rows]))
    rows = np.tile(rows, 2)
    return float(
        ConvexHull(np.column_stack([np.r_[rows, rows + 1], np.tile(column_bounds, 2)])).volume
    )
