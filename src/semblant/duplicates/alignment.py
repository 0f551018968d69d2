"""Decide whether two sketches show the same picture, of which one may be a crop."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.duplicates.resampling import (
    SUBPIXEL_PHASE_COUNT,
    compute_pixel_centers,
    get_blur_matrix,
    get_derivative_matrix,
    get_lanczos_matrix,
)
from semblant.media.sketch import SKETCH_CHROMA_SIDE, SKETCH_LUMA_SIDE, unpack_sketches

MIN_DUPLICATE_COSINE = 0.85
MIN_DOCUMENT_COSINE = 0.99
THUMBNAIL_SIDE = 10

# Margins are fractions of the width or the height.
_MIN_CROP_MARGIN = 0.003
_MAX_CROP_MARGIN = 0.25
# Each level has its samples per axis, and the maximum ratio of the error to the contrast.
_PYRAMID_LEVELS = ((5, 0.5), (10, 0.4), (20, 0.4))
_ITERATIONS_PER_LEVEL = 4
# Thumbnails are compared at so many samples per axis, with margins that are multiples of a step.
_COARSE_SAMPLE_COUNT = 3
_MARGIN_STEP_COUNT = 3
# The largest error there, as a multiple of the contrast. 7,799 simulated crops had at most 0.145.
_MAX_COARSE_ERROR_RATIO = 0.15
_GREY_LEVEL_TOLERANCE = 2.2


class Extent(NamedTuple):
    """The edges of a picture, in coordinates in which another picture spans 0 to 1."""

    top: float
    bottom: float
    left: float
    right: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def contains_extent(self, other: "Extent", tolerance: float) -> bool:
        """Return whether no edge of `other` lies more than `tolerance` outside this extent."""
        overhangs = (
            self.top - other.top,
            other.bottom - self.bottom,
            self.left - other.left,
            other.right - self.right,
        )
        return max(overhangs) <= tolerance

    def invert_extent(self) -> "Extent":
        """Return the extent of the other picture, in the coordinates of this one."""
        return Extent(
            -self.top / self.height,
            (1 - self.top) / self.height,
            -self.left / self.width,
            (1 - self.left) / self.width,
        )


FULL_EXTENT = Extent(0, 1, 0, 1)


def compute_min_cosines(luma: Floats) -> Floats:
    """Return the cosine that a duplicate's embedding must reach, for each plane of `luma`.

    Different text on a nearly empty page barely changes its sketch, so pictures with little
    texture need a higher cosine.
    """
    cosines = np.interp(
        measure_texture(luma), (0.22, 0.3), (MIN_DOCUMENT_COSINE, MIN_DUPLICATE_COSINE)
    )
    return cosines.astype(np.float32)


def create_thumbnails(luma: Floats) -> Floats:
    """Return each plane of `luma` reduced to a row of THUMBNAIL_SIDE squared whole grey levels."""
    blur = get_blur_matrix(THUMBNAIL_SIDE, SKETCH_LUMA_SIDE, 0.4)
    thumbnails: Floats = np.rint(blur @ luma @ blur.T).reshape(len(luma), -1)
    return thumbnails


def compare_thumbnails(first_thumbnails: Floats, second_thumbnails: Floats) -> Mask:
    """Return, for each pair, whether one thumbnail roughly equals the other or a crop of it.

    This rejects most different pictures in a tenth of the time that `align_sketches` takes.
    """
    crop_matrices = _get_coarse_crop_matrices()
    first_crops = np.tensordot(first_thumbnails, crop_matrices, 1)  # (pairs, samples, crops)
    second_crops = np.tensordot(second_thumbnails, crop_matrices, 1)
    min_squared_errors = [
        np.square(crops - other_crops[..., :1]).sum(axis=1).min(axis=1)
        for crops, other_crops in ((first_crops, second_crops), (second_crops, first_crops))
    ]
    errors = np.sqrt(np.minimum(*min_squared_errors)) / _COARSE_SAMPLE_COUNT
    contrasts = np.maximum(first_thumbnails.std(axis=1), second_thumbnails.std(axis=1))
    is_similar: Mask = errors < _GREY_LEVEL_TOLERANCE + _MAX_COARSE_ERROR_RATIO * contrasts
    return is_similar


def align_sketches(
    first_sketches: Sequence[bytes], second_sketches: Sequence[bytes]
) -> list[Extent | None]:
    """Return the extent of each second sketch relative to the first, or None if they differ.

    One picture must lie entirely within the other: two that only overlap are different shots.
    """
    luma, chroma = unpack_sketches(first_sketches)
    other_luma, other_chroma = unpack_sketches(second_sketches)
    is_match = _is_within_tolerance(
        luma - other_luma,
        luma,
        chroma - other_chroma,
        get_blur_matrix(SKETCH_LUMA_SIDE, SKETCH_LUMA_SIDE, 0.6),
    )
    extents = [FULL_EXTENT if matches else None for matches in is_match]
    # Crops get a wider blur, because interpolation is inexact in the finest detail.
    crop_blur = get_blur_matrix(SKETCH_LUMA_SIDE, SKETCH_LUMA_SIDE, 0.8)
    for full_luma, crop_luma, full_chroma, crop_chroma in (
        (luma, other_luma, chroma, other_chroma),
        (other_luma, luma, other_chroma, chroma),
    ):
        unmatched_indices = np.flatnonzero(~is_match)
        indices, margins = _fit_crop_margins(full_luma, crop_luma, unmatched_indices)
        luma_error = _crop_planes(full_luma[indices], margins) - crop_luma[indices]
        chroma_error = _crop_planes(full_chroma[indices], margins[:, None]) - crop_chroma[indices]
        is_match[indices] = _is_within_tolerance(
            luma_error * _create_interior_mask(margins), crop_luma[indices], chroma_error, crop_blur
        )
        for index, ((top, bottom), (left, right)) in zip(indices, margins.tolist(), strict=True):
            if is_match[index]:
                extent = Extent(top, 1 - bottom, left, 1 - right)
                extents[index] = extent if full_luma is luma else extent.invert_extent()
    return extents


def _create_interior_mask(margins: Floats) -> Mask:
    """Return a mask (pairs, rows, columns) that is False along each cropped edge.

    In the uncropped picture, those pixels are mixed with the content that the crop removed.
    """
    is_interior = np.ones((len(margins), 2, SKETCH_LUMA_SIDE), np.bool_)
    is_interior[..., [0, -1]] = margins <= _MIN_CROP_MARGIN
    return is_interior[:, 0, :, None] & is_interior[:, 1, None]


def measure_texture(luma: Floats) -> Floats:
    """Return each plane's fraction of pixels with detail other than axis-aligned edges.

    `luma` has the shape (planes, rows, columns).
    """
    is_detailed = abs(np.diff(np.diff(luma, axis=1), axis=2)) > 3
    fraction: Floats = is_detailed.mean(axis=(1, 2), dtype=np.float32)
    return fraction


def _is_within_tolerance(
    luma_error: Floats, luma: Floats, chroma_error: Floats, blur: Floats
) -> Mask:
    """Return, for each pair, whether resampling and compression can explain its errors.

    The errors are in grey levels. The matrix `blur` is first applied to `luma_error` and `luma`.
    The luma arrays have the shape (pairs, rows, columns), and `chroma_error` has a channel axis
    after the first.
    """
    luma_error = blur @ luma_error @ blur.T
    luma = blur @ luma @ blur.T
    local_blur = get_blur_matrix(SKETCH_LUMA_SIDE, SKETCH_LUMA_SIDE, 0.9)
    chroma_blur = get_blur_matrix(4, SKETCH_CHROMA_SIDE)
    detail = luma - local_blur @ luma @ local_blur.T
    detail_error = luma_error - local_blur @ luma_error @ local_blur.T
    # The largest local error counts, not the mean: one object that moved makes it another shot.
    local_error = np.sqrt(local_blur @ luma_error**2 @ local_blur.T)
    local_contrast = np.sqrt(local_blur @ detail**2 @ local_blur.T)
    is_tolerable: Mask = (
        (local_error < _GREY_LEVEL_TOLERANCE + 0.55 * local_contrast).all(axis=(1, 2))
        & (measure_residual_detail(detail_error) < 0.01 + 0.3 * measure_residual_detail(detail))
        & (abs(chroma_blur @ chroma_error @ chroma_blur.T) < 5).all(axis=(1, 2, 3))
        & (abs(chroma_error.mean(axis=(2, 3))) < 2).all(axis=1)
    )
    return is_tolerable


def measure_residual_detail(detail: Floats) -> Floats:
    """Return each plane's standard deviation after subtracting its column and row means.

    Different pages with one layout share those means.
    """
    detail = detail - detail.mean(axis=1, keepdims=True)
    deviation: Floats = (detail - detail.mean(axis=2, keepdims=True)).std(axis=(1, 2))
    return deviation


def _fit_crop_margins(full_lumas: Floats, crop_lumas: Floats, indices: Ids) -> tuple[Ids, Floats]:
    """Fit the four margins that turn `full_lumas[i]` into `crop_lumas[i]`, for i in `indices`.

    Return the indices of the pairs that may be crops, and their margins with the shape
    (pairs, axis, start or end). The method is inverse compositional Lucas-Kanade, coarse to fine.
    """
    margins = _estimate_initial_margins(full_lumas[indices], crop_lumas[indices])
    centers = compute_pixel_centers(SKETCH_LUMA_SIDE)
    # How far each pixel moves with the start margin and with the end margin.
    displacements = np.stack([1 - centers, -centers])[:, None]
    derivative = get_derivative_matrix()
    for sample_count, max_error_ratio in _PYRAMID_LEVELS:
        if not len(indices):
            break
        full_luma = full_lumas[indices]
        crop_luma = crop_lumas[indices, None]
        blur = get_blur_matrix(sample_count, SKETCH_LUMA_SIDE)
        gradients = np.concatenate(
            [derivative @ crop_luma * displacements.mT, crop_luma @ derivative.T * displacements],
            axis=1,
        )
        jacobian = (blur @ gradients @ blur.T).reshape(-1, 4, sample_count**2)
        hessian = jacobian @ jacobian.mT
        # A flat or striped picture leaves some margins undetermined.
        damping = 1 + 1e-4 * hessian.max(axis=(1, 2), keepdims=True)
        solver = np.linalg.inv(hessian + damping * np.eye(4, dtype=np.float32)) @ jacobian
        target = blur @ crop_luma[:, 0] @ blur.T
        for _ in range(_ITERATIONS_PER_LEVEL):
            error = target - _crop_planes(full_luma, margins, blur)
            step = (solver @ error.reshape(-1, sample_count**2, 1)).reshape(-1, 2, 2)
            crop_sizes = 1 - margins.sum(axis=2, keepdims=True)
            margins = np.clip(margins + step * crop_sizes, 0, _MAX_CROP_MARGIN)
        is_candidate = error.std(axis=(1, 2)) < max_error_ratio * target.std(axis=(1, 2))
        indices = indices[is_candidate]
        margins = margins[is_candidate]
    # A pair without a margin has already failed the stricter, direct comparison.
    has_margin = margins.max(axis=(1, 2)) > _MIN_CROP_MARGIN
    is_crop = has_margin & (margins.sum(axis=2).max(axis=1) <= _MAX_CROP_MARGIN)
    return indices[is_crop], margins[is_crop]


def _estimate_initial_margins(full_luma: Floats, crop_luma: Floats) -> Floats:
    """Return, for each pair, the best of five starting points for `_fit_crop_margins`.

    One has a small margin on every side. The others have a large margin on one side, which the
    fit would miss in a repeating pattern.
    """
    flat_candidates = np.vstack([np.full(4, 0.04), 0.16 * np.eye(4)])
    candidates = flat_candidates.astype(np.float32).reshape(-1, 2, 2)
    blur = get_blur_matrix(8, SKETCH_LUMA_SIDE)
    target = blur @ crop_luma @ blur.T
    errors = _crop_planes(full_luma[:, None], candidates, blur) - target[:, None]
    best_margins: Floats = candidates[errors.std(axis=(2, 3)).argmin(axis=1)]
    return best_margins


def _crop_planes(planes: Floats, margins: Floats, blur: Floats | None = None) -> Floats:
    """Return the square `planes` without `margins`, resampled to their original size.

    `margins` are fractions, with the shape (..., axis, start or end). The matrix `blur`, of the
    shape (samples, side), is then applied along both axes.
    """
    side = planes.shape[-1]
    crop_sizes = 1 - margins.sum(axis=-1, keepdims=True)
    positions = margins[..., :1] + crop_sizes * compute_pixel_centers(side)
    phases = np.rint(positions * side * SUBPIXEL_PHASE_COUNT).astype(np.intp)
    weights = get_lanczos_matrix(side)[phases]
    if blur is not None:
        weights = blur @ weights
    cropped: Floats = weights[..., 0, :, :] @ planes @ weights[..., 1, :, :].mT
    return cropped


@cache
def _get_coarse_crop_matrices() -> Floats:
    """Return weights (thumbnail pixels, samples, crops) that crop and blur a thumbnail.

    The first crop is the whole thumbnail.
    """
    steps = range(_MARGIN_STEP_COUNT + 1)
    axis_steps = [pair for pair in product(steps, steps) if sum(pair) <= _MARGIN_STEP_COUNT]
    margins = np.array(list(product(axis_steps, axis_steps)), np.float32)
    margins *= _MAX_CROP_MARGIN / _MARGIN_STEP_COUNT
    pixel_count = THUMBNAIL_SIDE**2
    impulses = np.eye(pixel_count, dtype=np.float32).reshape(-1, 1, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    blur = get_blur_matrix(_COARSE_SAMPLE_COUNT, THUMBNAIL_SIDE)
    return _crop_planes(impulses, margins, blur).reshape(pixel_count, len(margins), -1).mT.copy()
