"""Resize a picture for descriptors, and cache the representations that they share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.color import rgb2lab

from semblant.common.arrays import Floats, Ids, Mask

RASTER_SIDE_PIXELS = 120  # grids of 3, 4 and 5 cells divide it

Representation = TypeVar("Representation")


class Raster:
    """Hold a picture resized to a square. Its arrays are (rows, columns[, channels])."""

    def __init__(self, image: Image.Image) -> None:
        self.image = image.resize(
            (RASTER_SIDE_PIXELS, RASTER_SIDE_PIXELS), Image.Resampling.BILINEAR
        )
        self.cached_representations: dict[object, Any] = {}


def cache_per_raster(
    compute_representation: Callable[[Raster], Representation],
) -> Callable[[Raster], Representation]:
    """Decorate `compute_representation` so that it runs once for each raster.

    `cached_property` is not used, because its lock would serialize threads.
    """

    @wraps(compute_representation)
    def get_representation(raster: Raster) -> Representation:
        if compute_representation not in raster.cached_representations:
            raster.cached_representations[compute_representation] = compute_representation(raster)
        representation: Representation = raster.cached_representations[compute_representation]
        return representation

    return get_representation


@cache_per_raster
def convert_to_rgb_array(raster: Raster) -> Floats:
    """Return the RGB channels, in [0, 1]."""
    return np.asarray(raster.image, np.float32) / np.float32(255)


@cache_per_raster
def convert_to_gray_array(raster: Raster) -> Floats:
    """Return the luminance, in [0, 1]."""
    return np.asarray(raster.image.convert("L"), np.float32) / np.float32(255)


@cache_per_raster
def convert_to_hsv_array(raster: Raster) -> Floats:
    """Return the hue, saturation and value channels, in [0, 1]."""
    return np.asarray(raster.image.convert("HSV"), np.float32) / np.float32(255)


@cache_per_raster
def convert_to_lab_array(raster: Raster) -> Floats:
    """Return the CIE-Lab channels divided by 100, so that lightness is in [0, 1]."""
    result: Floats = rgb2lab(convert_to_rgb_array(raster)) / np.float32(100)
    return result


@cache_per_raster
def compute_sobel_gradients(raster: Raster) -> Floats:
    """Return the y and x gradients as (2, rows, columns), in luminance per pixel."""
    return np.stack([ndimage.sobel(convert_to_gray_array(raster), axis) / 8 for axis in (0, 1)])


def compute_normalized_histogram(bins: Ids, bin_count: int) -> Floats:
    """Return the relative frequency of each index in `bins`, or zeros if `bins` is empty."""
    return (np.bincount(bins.ravel(), minlength=bin_count) / max(bins.size, 1)).astype(np.float32)


def compute_cell_means(values: Floats | Mask, grid_size: int) -> Floats:
    """Return the mean of `values` in each cell of a `grid_size` by `grid_size` grid, by rows."""
    blocks = values.reshape(
        grid_size, RASTER_SIDE_PIXELS // grid_size, grid_size, RASTER_SIDE_PIXELS // grid_size
    )
    means: Floats = blocks.mean(axis=(1, 3), dtype=np.float32).ravel()
    return means
