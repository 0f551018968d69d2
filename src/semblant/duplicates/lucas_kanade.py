"""Refine the transform between two sketches, whatever the difference in their tones.

`coarse_search.py` defines a transform. A refinement shifts, scales and rotates the copy.
"""

from functools import cache

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.duplicates.resampling import (
    SUBPIXEL_PHASE_COUNT,
    compute_pixel_centers,
    get_blur_matrix,
    get_derivative_matrix,
    get_lanczos_matrix,
)
from semblant.media.sketch import SKETCH_LUMA_SIDE

_UPSAMPLING_FACTOR = 3  # after which bilinear interpolation is exact enough
# Each level has its samples per axis, the pixels that it ignores along each edge, its iterations,
# and the maximum ratio of the error to the contrast.
_PYRAMID_LEVELS = ((8, 2, 3, 0.5), (14, 2, 3, 0.5), (22, 2, 2, 0.5))
_MIN_SCALE = 0.4
_MAX_STEP = 0.1
_MOTION_COUNT = 4


def refine_transforms(
    source_luma: Floats, copy_luma: Floats, copy_aspect_ratios: Floats, transforms: Floats
) -> tuple[Ids, Floats]:
    """Return the indexes of the pairs that may show one picture, and their refined `transforms`.

    The method is inverse compositional Lucas-Kanade, coarse to fine. Each step also fits the
    copy's tones, as a quadratic function of the source's.
    """
    indexes = np.arange(len(transforms))
    source_luma = upsample_luma(source_luma)
    motions = _create_motions(copy_aspect_ratios)
    jacobians = _compute_jacobians(copy_luma, motions)
    for sample_count, margin, iteration_count, max_error_ratio in _PYRAMID_LEVELS:
        blur = get_blur_matrix(sample_count, SKETCH_LUMA_SIDE)
        mask = create_overlap_mask(transforms, np.full(len(transforms), margin))[:, None]
        sources = source_luma[indexes]
        constants = np.ones_like(copy_luma[indexes, None])
        fixed_planes = np.hstack([copy_luma[indexes, None], jacobians[indexes], constants])
        targets, fixed_terms = np.split(_reduce_planes(fixed_planes * mask, blur), [1], axis=1)
        for _ in range(iteration_count):
            levels = warp_planes(sources, transforms)[:, None] / 128 - 1
            tone_planes = np.hstack([levels, levels**2], dtype=np.float32) * mask
            tone_terms = _reduce_planes(tone_planes, blur)
            terms = np.hstack([fixed_terms, tone_terms])
            coefficients = solve_least_squares(terms, targets, damping=1e-3)
            steps = coefficients[..., :_MOTION_COUNT].clip(-_MAX_STEP, _MAX_STEP)
            changes = np.einsum("pm,pmij->pij", steps[:, 0], motions[indexes])
            transforms = transforms @ (np.eye(3, dtype=np.float32) + changes)
        errors = (targets - coefficients @ terms).std(axis=(1, 2))
        weights = fixed_terms[:, -1:]
        contrasts = targets - solve_least_squares(weights, targets, damping=1e-3) @ weights
        is_candidate = errors < max_error_ratio * contrasts.std(axis=(1, 2))
        indexes = indexes[is_candidate]
        transforms = transforms[is_candidate]
    return indexes, transforms


def upsample_luma(luma: Floats) -> Floats:
    """Return the planes of `luma` enlarged by Lanczos interpolation, for `warp_planes`."""
    centers = compute_pixel_centers(_UPSAMPLING_FACTOR * SKETCH_LUMA_SIDE)
    phases = np.rint(centers * SKETCH_LUMA_SIDE * SUBPIXEL_PHASE_COUNT).astype(np.intp)
    weights = get_lanczos_matrix(SKETCH_LUMA_SIDE)[phases]
    upsampled: Floats = weights @ luma @ weights.T
    return upsampled


def warp_planes(planes: Floats, transforms: Floats) -> Floats:
    """Sample each of the square `planes` bilinearly, where its transform maps each luma pixel.

    Outside a plane, its edge is repeated.
    """
    side = planes.shape[-1]
    positions = (_map_pixels(transforms) * side + (side - 1) / 2).clip(0, side - 1.001)
    cells = np.floor(positions)
    row_weights, column_weights = (positions - cells).swapaxes(0, 1)
    indexes = (cells[:, 0] * side + cells[:, 1]).astype(np.intp)
    indexes += side**2 * np.arange(len(planes))[:, None, None]
    values = planes.ravel()
    left, right, lower_left, lower_right = (
        values[offset:].take(indexes) for offset in (0, 1, side, side + 1)
    )
    upper = left + column_weights * (right - left)
    lower = lower_left + column_weights * (lower_right - lower_left)
    warped: Floats = upper + row_weights * (lower - upper)
    return warped


def create_overlap_mask(transforms: Floats, margins: Floats) -> Floats:
    """Return 1 for each luma pixel whose center is well inside both pictures, and otherwise 0.

    `margins` has the minimum distance from an edge for each pair, in the source's pixels.
    """
    source_margins = (margins[:, None, None, None] - 0.1) / SKETCH_LUMA_SIDE
    copy_margins = source_margins / measure_scales(transforms)[..., None, None]
    is_inside = abs(_map_pixels(transforms)) < 0.5 - source_margins
    is_inside &= abs(_get_pixel_coordinates()[:2]) < 0.5 - copy_margins
    return np.asarray(is_inside.all(axis=1), np.float32)


def measure_scales(transforms: Floats) -> Floats:
    """Return the length of each axis of the copy, as a fraction of the source's: (pairs, 2)."""
    lengths = np.hypot(transforms[:, 0, :2], transforms[:, 1, :2])
    scales: Floats = lengths.clip(_MIN_SCALE, 1)
    return scales


def solve_least_squares(terms: Floats, targets: Floats, damping: float) -> Floats:
    """Return coefficients such that `coefficients @ terms` approximates `targets`, for each pair.

    The arrays have the shape (pairs, terms or targets, samples).
    """
    gram = (terms @ terms.mT).astype(np.float64)
    gram += (damping + 1e-5 * gram) * np.eye(terms.shape[1])
    return np.linalg.solve(gram, terms @ targets.mT).mT.astype(np.float32)


def _create_motions(aspect_ratios: Floats) -> Floats:
    """Return the derivatives (pairs, motions, 3, 3) of two shifts, a scaling and a rotation."""
    motions = np.zeros((len(aspect_ratios), _MOTION_COUNT, 3, 3), np.float32)
    motions[:, 0, 0, 2] = 1
    motions[:, 1, 1, 2] = 1
    motions[:, 2, :2, :2] = np.eye(2)
    motions[:, 3, 0, 1] = aspect_ratios
    motions[:, 3, 1, 0] = -1 / aspect_ratios
    return motions


def _compute_jacobians(luma: Floats, motions: Floats) -> Floats:
    """Return how each pixel of `luma` changes with each motion: (pairs, motions, rows, columns)."""
    derivative = get_derivative_matrix()
    shifts = _map_pixels(motions)
    jacobians: Floats = (derivative @ luma)[:, None] * shifts[:, :, 0]
    jacobians += (luma @ derivative.T)[:, None] * shifts[:, :, 1]
    return jacobians


def _reduce_planes(planes: Floats, blur: Floats) -> Floats:
    """Apply `blur` along both axes of `planes`, and flatten each."""
    reduced: Floats = blur @ planes @ blur.T
    return reduced.reshape(*planes.shape[:2], len(blur) ** 2)


def _map_pixels(transforms: Floats) -> Floats:
    """Return where `transforms` map each luma pixel: (..., y or x, rows, columns)."""
    return np.tensordot(transforms[..., :2, :], _get_pixel_coordinates(), 1)


@cache
def _get_pixel_coordinates() -> Floats:
    """Return (y, x, 1) for the center of each luma pixel, with the shape (3, rows, columns)."""
    centers = compute_pixel_centers(SKETCH_LUMA_SIDE) - 0.5
    y, x = np.meshgrid(centers, centers, indexing="ij")
    return np.stack([y, x, np.ones_like(x)])
