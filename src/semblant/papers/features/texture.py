"""Compute Wang and Wang's texture and shape features: Gabor, fractal and invariant moments."""

from functools import cache

import numpy as np
from scipy import fft, ndimage
from skimage.measure import moments_central, moments_hu, moments_normalized

from semblant.common.arrays import Floats
from semblant.papers.features.raster import (
    RASTER_SIDE_PIXELS,
    Raster,
    cache_per_raster,
    compute_sobel_gradients,
    convert_to_gray_array,
)

GABOR_WAVELENGTHS_PIXELS = (2.5, 5, 10, 20)
GABOR_DIRECTION_COUNT = 6  # of the wave, rotating from the x axis to the y axis

_PADDING_PIXELS = 12  # mirrored, so that the FFT does not wrap opposite edges together
_RELATIVE_BANDWIDTH = 0.3  # a filter's standard deviation, as a fraction of its frequency
_BOX_SIDES_PIXELS = (3, 4, 6, 10, 15, 24)
_HU_DEGREES = np.array([1, 2, 2, 2, 4, 3, 4])


@cache_per_raster
def compute_gabor_magnitudes(raster: Raster) -> Floats:
    """Return each filter's response magnitude, as (wavelengths * directions, rows, columns).

    This is equation 6. A matching sinusoid gives half its amplitude.
    """
    spectrum = fft.fft2(np.pad(convert_to_gray_array(raster), _PADDING_PIXELS, mode="reflect"))
    responses = fft.ifft2(spectrum * _build_gabor_filter_bank(), overwrite_x=True)
    magnitudes: Floats = np.abs(
        responses[:, _PADDING_PIXELS:-_PADDING_PIXELS, _PADDING_PIXELS:-_PADDING_PIXELS]
    )
    return magnitudes


def compute_gabor_features(raster: Raster) -> Floats:
    """Return the mean of each filter's magnitude, followed by the standard deviations."""
    magnitudes = compute_gabor_magnitudes(raster)
    return np.concatenate([magnitudes.mean(axis=(1, 2)), magnitudes.std(axis=(1, 2))])


def compute_fractal_dimensions(raster: Raster) -> Floats:
    """Return five box-counting dimensions of the luminance surface, from 2 (flat) to 3 (noise).

    One value distinguishes few textures, so they are computed for the picture, its bright half, its
    dark half, and the picture smoothed along y and along x.
    """
    values = convert_to_gray_array(raster)
    mean_value = values.mean()
    halves = np.maximum(values, mean_value), np.minimum(values, mean_value)
    smoothed = (ndimage.uniform_filter1d(values, 5, axis) for axis in (0, 1))
    surfaces = np.stack([values, *halves, *smoothed], axis=-1)
    # A box includes its far border, or the steps between boxes would be lost.
    surfaces = np.pad(surfaces, ((0, 1), (0, 1), (0, 0)), mode="edge")
    box_counts = []
    for side in _BOX_SIDES_PIXELS:
        maximums = _reduce_boxes(np.maximum, surfaces, side)
        spans = maximums - _reduce_boxes(np.minimum, surfaces, side)
        box_counts.append((spans * (RASTER_SIDE_PIXELS / side) + 1).sum(axis=(0, 1)))
    scales = np.log(RASTER_SIDE_PIXELS / np.array(_BOX_SIDES_PIXELS))
    scales -= scales.mean()
    dimensions: Floats = (scales @ np.log(box_counts) / (scales @ scales)).astype(np.float32)
    return dimensions


def compute_invariant_moments(raster: Raster) -> Floats:
    """Return Hu's seven moments of the edge map, each raised to the power 1 / its degree.

    Absolute values make them invariant to mirroring. A picture without edges gives zeros.
    """
    edges = np.hypot(*compute_sobel_gradients(raster)).astype(np.float64)
    if not edges.any():
        return np.zeros(len(_HU_DEGREES), np.float32)
    # Normalize the mass, so that the moments measure the edges' distribution, not their strength.
    central_moments = moments_central(edges / edges.mean(), order=3)
    hu_moments = moments_hu(moments_normalized(central_moments, 3))
    roots: Floats = (np.abs(hu_moments) ** (1 / _HU_DEGREES)).astype(np.float32)
    return roots


def _reduce_boxes(reduction: np.ufunc, surfaces: Floats, side: int) -> Floats:
    """Apply `reduction` to each `side` by `side` box of `surfaces`, including its far border."""
    for _ in range(2):
        inner = reduction.reduce(surfaces[:-1].reshape(-1, side, *surfaces.shape[1:]), axis=1)
        surfaces = np.ascontiguousarray(reduction(inner, surfaces[side::side]).swapaxes(0, 1))
    return surfaces


@cache
def _build_gabor_filter_bank() -> Floats:
    """Return the filters' spectra: a Gaussian around each center frequency, with zero DC gain."""
    frequencies = fft.fftfreq(RASTER_SIDE_PIXELS + 2 * _PADDING_PIXELS)
    frequency_plane = frequencies + 1j * frequencies[:, None]
    directions = np.exp(1j * np.pi * np.arange(GABOR_DIRECTION_COUNT) / GABOR_DIRECTION_COUNT)
    radial_frequencies = 1 / np.array(GABOR_WAVELENGTHS_PIXELS)
    center_frequencies = np.outer(radial_frequencies, directions).reshape(-1, 1, 1)
    deviations = np.abs((frequency_plane / center_frequencies - 1) / _RELATIVE_BANDWIDTH)
    bank: Floats = np.exp(-(deviations**2) / 2).astype(np.float32)
    bank[:, 0, 0] = 0
    return bank
