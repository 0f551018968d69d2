"""Measure a picture's sharpness, and whether it is monochrome, from a small square sample."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from semblant.common.arrays import Array, Floats, to_numpy

STATISTICS_SAMPLE_SIDE = 224  # pixels

_LUMA_WEIGHTS = (0.299, 0.587, 0.114)
_BLUE_CHROMA_WEIGHTS = (-0.1687, -0.3313, 0.5)
_RED_CHROMA_WEIGHTS = (0.5, -0.4187, -0.0813)

_TILE_GRID_SIDE = 8
_TILE_MARGIN = 4  # pixels at each edge of the sample that belong to no tile
_SHARPEST_TILE_COUNT = 3
_COARSE_STEP = 3  # pixels
_NOISE_ENERGY = 30  # added to the coarse energy, so that a flat tile's noise is not sharp

_COLOUR_CELL_SIDE = 4  # pixels, whose mean has little chroma noise
_IGNORED_COLOUR_SHARE = 0.0025  # of the cells: specks and stains
_IGNORED_SEPIA_SHARE = 0.1  # a cell that mixes black and white has less tint than a grey one
_TONE_CURVE_DEGREE = 5
# The following are distances in the CbCr plane, whose range is -128 to 127.
_MAX_TINT = 12
_MAX_SEPIA_TINT = 40
_MAX_RESIDUAL = 5.3  # from the tone curve
_SEPIA_HUE_DEGREES = (110, 180)
_MIN_SEPIA_LUMA_DEVIATION = 25  # a brown surface has less contrast than a sepia print


class PixelStatistics(NamedTuple):
    sharpness: float  # from 0 to 100
    monochrome: bool


def measure_picture(image: Image.Image) -> PixelStatistics:
    """Return the statistics of an RGB `image`."""
    resized = image.resize(get_sample_size(*image.size), Image.Resampling.BILINEAR)
    samples = pad_samples(np.asarray(resized).transpose(2, 0, 1)[None])
    # Padding leaves the channels interleaved, which would slow the arithmetic.
    return measure_samples(samples.astype(np.float32, order="C"))[0]


def get_sample_size(width: int, height: int) -> tuple[int, int]:
    """Return `width` and `height`, each limited to STATISTICS_SAMPLE_SIDE.

    A picture is never enlarged, which would blur it.
    """
    return min(width, STATISTICS_SAMPLE_SIDE), min(height, STATISTICS_SAMPLE_SIDE)


def pad_samples(pixels: Array) -> Array:
    """Extend `pixels` (pictures, 3, height, width) to the full sample size by reflection."""
    if min(pixels.shape[2:]) == STATISTICS_SAMPLE_SIDE:
        return pixels
    rows, columns = (
        np.pad(np.arange(length), (0, STATISTICS_SAMPLE_SIDE - length), "reflect").tolist()
        for length in pixels.shape[2:]
    )
    return pixels[:, :, rows][:, :, :, columns]


def measure_samples(samples: Array) -> list[PixelStatistics]:
    """Return the statistics of float `samples` (pictures, 3, side, side), from 0 to 255.

    They may be a PyTorch tensor, of which only averages are copied from the device.
    """
    luma = _mix_channels(samples, _LUMA_WEIGHTS)
    # Camera shake blurs one direction only.
    sharpness = np.minimum(_measure_row_sharpness(luma), _measure_row_sharpness(luma.mT))
    cells = to_numpy(_average_cells(samples, STATISTICS_SAMPLE_SIDE // _COLOUR_CELL_SIDE))
    return [
        PixelStatistics(round(min(100 * value, 100.0), 1), is_monochrome)
        for value, is_monochrome in zip(
            sharpness.tolist(), _detect_monochrome(cells).tolist(), strict=True
        )
    ]


def _mix_channels(pixels: Array, weights: tuple[float, float, float]) -> Array:
    """Return the weighted sum of the three channels on axis 1 of `pixels`."""
    return pixels[:, 0] * weights[0] + pixels[:, 1] * weights[1] + pixels[:, 2] * weights[2]


def _average_cells(values: Array, grid_side: int) -> Array:
    """Return the mean of each cell of a grid over the last two axes of `values`."""
    *leading_shape, side, _ = values.shape
    cell_side = side // grid_side
    row_means = values.reshape(*leading_shape, grid_side, cell_side, side).mean(-2)
    return row_means.reshape(*leading_shape, grid_side, grid_side, cell_side).mean(-1)


def _measure_row_sharpness(luma: Array) -> Floats:
    """Return the ratio of fine to coarse detail along the rows, in each picture's sharpest tiles.

    Blur removes the fine detail first, and the ratio does not depend on contrast.
    """
    fine_energy = _compute_tile_energy(luma, 1)
    coarse_energy = _compute_tile_energy(luma, _COARSE_STEP)
    ratios = np.sqrt(fine_energy / (coarse_energy + _NOISE_ENERGY)).reshape(len(luma), -1)
    sharpness: Floats = np.sort(ratios)[:, -_SHARPEST_TILE_COUNT:].mean(axis=1)
    return sharpness


def _compute_tile_energy(luma: Array, step: int) -> Floats:
    """Return each tile's mean squared second difference between pixels `step` columns apart."""
    start, end = _TILE_MARGIN, STATISTICS_SAMPLE_SIDE - _TILE_MARGIN
    left, center, right = (
        luma[:, start:end, start + offset : end + offset] for offset in (-step, 0, step)
    )
    differences = left + right - 2 * center
    return to_numpy(_average_cells(differences * differences, _TILE_GRID_SIDE))


def _detect_monochrome(cells: Floats) -> Array:
    """Return whether each picture of `cells` (pictures, 3, rows, columns) is monochrome.

    Its chroma must be a function of its luma, and either faint or sepia.
    """
    colours = cells.reshape(len(cells), 3, -1)
    luma = _mix_channels(colours, _LUMA_WEIGHTS)
    blue = _mix_channels(colours, _BLUE_CHROMA_WEIGHTS)
    red = _mix_channels(colours, _RED_CHROMA_WEIGHTS)
    chroma = blue + 1j * red
    tints = np.quantile(np.abs(chroma), 0.95, axis=1)
    hues = np.angle(chroma.mean(axis=1), deg=True)
    is_sepia = (hues >= _SEPIA_HUE_DEGREES[0]) & (hues <= _SEPIA_HUE_DEGREES[1])
    is_sepia &= luma.std(axis=1) >= _MIN_SEPIA_LUMA_DEVIATION
    is_monochrome = tints <= np.where(is_sepia, _MAX_SEPIA_TINT, _MAX_TINT)
    for index in np.flatnonzero(is_monochrome):
        ignored_share = _IGNORED_SEPIA_SHARE if tints[index] > _MAX_TINT else _IGNORED_COLOUR_SHARE
        is_monochrome[index] = _follows_tone_curve(luma[index], chroma[index], ignored_share)
    return is_monochrome


def _follows_tone_curve(luma: Floats, chroma: Array, ignored_share: float) -> bool:
    """Return whether the complex `chroma` is near a polynomial of `luma`.

    `ignored_share` of the cells may deviate from it, but only in the strength of their tint.
    """
    powers = np.vander(luma / 128 - 1, _TONE_CURVE_DEGREE + 1)
    residuals = chroma - powers @ np.linalg.lstsq(powers, chroma)[0]
    cross_hue_residuals = (residuals * np.exp(-1j * np.angle(chroma.mean()))).imag
    return bool(
        np.quantile(np.abs(residuals), 1 - ignored_share) <= _MAX_RESIDUAL
        and np.quantile(np.abs(cross_hue_residuals), 1 - _IGNORED_COLOUR_SHARE) <= _MAX_RESIDUAL
    )
