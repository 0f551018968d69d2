"""Guess from two thumbnails how one picture was rotated, mirrored and cropped from the other.

A transform is a 3x3 matrix from the copy's coordinates (y, x, 1) to the source's. In both, the
picture spans -0.5 to 0.5.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.duplicates.alignment import THUMBNAIL_SIDE
from semblant.duplicates.resampling import compute_pixel_centers

_SAMPLE_COUNT = 5  # per axis
_WINDOW_SIZE = 0.8  # of the copy's side; straightening may have filled the corners outside it
_BLUR_SIGMA = 0.07  # likewise
_GRADIENT_WEIGHT = 0.4  # most pictures share a gradient, such as a sky above the ground
_LOG_ASPECT_STEP = 0.04
_MAX_ASPECT_STEP_COUNT = 18  # a crop changes the aspect ratio by up to a factor of 2
_UPRIGHT_BONUS = 0.002  # so that a symmetric picture is not taken for its mirror image
# Each crop has a size relative to the largest of its proportions, and a position from -1 to 1
# along the axis that it shortens more, and along the other.
_CROPS = np.array(
    [
        *((1, position, 0) for position in np.linspace(-1, 1, 9)),
        *((0.92, position, 0) for position in (-0.6, 0, 0.6)),
        *((0.84, *position) for position in product((-0.7, 0, 0.7), repeat=2)),
        (0.75, 0, 0),
    ],
    np.float32,
)
_CENTERED_CROP_INDEX = 4
_CENTERED_CROP_BONUS = 0.02  # it is the most common, and a strong tone curve blurs the ranking
_FLIPS = np.array(list(product((1, -1), repeat=2)))  # the sign of each axis
ORIENTATION_COUNT = 2 * len(_FLIPS)


class Guesses(NamedTuple):
    """The best crop for each pair of pictures and each orientation."""

    correlations: Floats  # (pairs, orientations); -1 if no crop explains the aspect ratios
    crop_indexes: Ids  # likewise


def guess_crops(sources: Floats, copies: Floats, aspect_ratios: Floats) -> Guesses:
    """Correlate each thumbnail of `copies`, in each orientation, with crops of that of `sources`.

    `aspect_ratios` has the width over the height, with the shape (pairs, source or copy).
    """
    shape = len(sources), 2, len(_FLIPS)
    correlations = np.full(shape, -1, np.float32)
    crop_indexes = np.zeros(shape, np.int64)
    for is_transposed in (0, 1):
        copy_samples = copies @ _get_orientation_matrix(is_transposed)
        copy_samples = copy_samples.reshape(len(copies), len(_FLIPS), -1)
        copy_samples /= _compute_norms(copy_samples)[..., None]
        log_quotients = _compute_log_quotients(aspect_ratios, np.array(is_transposed))
        step_counts = np.rint(log_quotients / _LOG_ASPECT_STEP).astype(np.int64)
        for step_count in np.unique(step_counts[abs(step_counts) <= _MAX_ASPECT_STEP_COUNT]):
            rows = np.flatnonzero(step_counts == step_count)
            crops = sources[rows] @ _get_crop_matrix(int(step_count))
            crops = crops.reshape(len(rows), len(_CROPS), -1)
            scores = copy_samples[rows] @ crops.mT / _compute_norms(crops)[:, None]
            scores[..., _CENTERED_CROP_INDEX] += _CENTERED_CROP_BONUS
            correlations[rows, is_transposed] = scores.max(axis=2)
            crop_indexes[rows, is_transposed] = scores.argmax(axis=2)
    correlations[:, 0, 0] += _UPRIGHT_BONUS
    return Guesses(
        correlations.reshape(-1, ORIENTATION_COUNT), crop_indexes.reshape(-1, ORIENTATION_COUNT)
    )


def create_transforms(aspect_ratios: Floats, orientations: Ids, crop_indexes: Ids) -> Floats:
    """Return the transform of one guess of `guess_crops` for each pair."""
    is_transposed, flip_indexes = np.divmod(orientations, len(_FLIPS))
    log_quotients = _compute_log_quotients(aspect_ratios, is_transposed)
    sizes, centers = _locate_crops(log_quotients, _CROPS[crop_indexes])
    diagonals = (sizes * _FLIPS[flip_indexes])[:, None] * np.eye(2)
    transforms = np.tile(np.eye(3, dtype=np.float32), (len(orientations), 1, 1))
    transforms[:, :2, :2] = np.where(is_transposed[:, None, None], diagonals[..., ::-1], diagonals)
    transforms[:, :2, 2] = centers
    return transforms


def _compute_log_quotients(aspect_ratios: Floats, is_transposed: Ids) -> Floats:
    """Return the logarithm of each copy's aspect ratio, as oriented, over that of its source."""
    source_logs, copy_logs = np.log(aspect_ratios).T
    log_quotients: Floats = np.where(is_transposed, -copy_logs, copy_logs) - source_logs
    return log_quotients


def _locate_crops(log_quotients: Floats, crops: Floats) -> tuple[Floats, Floats]:
    """Return the sizes and the centers (y, x) of `crops`, which are rows of `_CROPS`."""
    log_quotients = log_quotients[:, None]
    sizes = crops[:, :1] * np.exp(np.minimum(log_quotients * [-1, 1], 0))
    positions = np.where(log_quotients > 0, crops[:, 1:], crops[:, :0:-1])
    return sizes, (positions * (1 - sizes) / 2).astype(np.float32)


def _compute_norms(samples: Floats) -> Floats:
    """Return the norms along the last axis. One grey level is added, so that none is zero."""
    norms: Floats = np.sqrt(np.vecdot(samples, samples) + 1)
    return norms


@cache
def _get_crop_matrix(step_count: int) -> Floats:
    """Return weights (thumbnail pixels, crops times samples) that sample each of `_CROPS`."""
    sizes, centers = _locate_crops(np.array([step_count * _LOG_ASPECT_STEP]), _CROPS)
    return np.hstack(list(map(_create_sampling_matrix, sizes, centers)))


@cache
def _get_orientation_matrix(is_transposed: int) -> Floats:
    """Return weights (thumbnail pixels, flips times samples) that sample each of `_FLIPS`."""
    weights = np.hstack(
        [_create_sampling_matrix(signs, np.zeros(2, np.float32)) for signs in _FLIPS]
    )
    planes = weights.reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE, -1)
    return planes.swapaxes(0, is_transposed).reshape(weights.shape)


def _create_sampling_matrix(sizes: Floats, centers: Floats) -> Floats:
    """Return weights (thumbnail pixels, samples) for a rectangle. A negative size flips an axis.

    The samples have a mean of zero, and a reduced gradient.
    """
    offsets = _WINDOW_SIZE * (compute_pixel_centers(_SAMPLE_COUNT) - 0.5)
    pixel_centers = compute_pixel_centers(THUMBNAIL_SIDE) - 0.5
    axis_weights = []
    for size, center in zip(sizes, centers, strict=True):
        distances = (pixel_centers[:, None] - center) / size - offsets
        weights = np.exp(-0.5 * np.minimum((distances / _BLUR_SIGMA) ** 2, 25))
        axis_weights.append(weights / weights.sum(axis=0))
    weights = np.kron(*axis_weights)
    weights -= weights.mean(axis=1, keepdims=True)
    gradients = np.stack(np.meshgrid(offsets, offsets)).reshape(2, -1)
    weights -= (1 - _GRADIENT_WEIGHT) * weights @ np.linalg.pinv(gradients) @ gradients
    return weights.astype(np.float32)
