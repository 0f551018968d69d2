"""Describe a sketch by a short vector that rotating, mirroring and recolouring barely change.

Those edits can move an embedding further than another picture of the same subject is.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids
from semblant.duplicates.neighbors import find_candidate_pairs
from semblant.duplicates.pair_batches import compute_cosines, evaluate_on_all_cores
from semblant.duplicates.resampling import compute_pixel_centers
from semblant.media.sketch import SKETCH_LUMA_SIDE
from semblant.progress import OnProgress

_FREQUENCY_COUNT = 6  # per axis
_SAMPLE_COUNT = 10  # per axis
_WINDOW_SIZE = 0.9  # of the shorter side
_BLUR_SIGMA = 0.055  # likewise
_TREE_COUNT = 4  # the signatures of copies are so close that few trees separate them
_MIN_COSINE = 0.92
SIGNATURE_SIZE = _FREQUENCY_COUNT**2


def compute_signatures(luma: Floats, aspect_ratios: Floats) -> Floats:
    """Return a vector of at most unit length for the central square of each plane of `luma`.

    It has the magnitudes of the low frequencies of a cosine transform, which mirroring preserves.
    Transposing swaps two of them, so each such pair is sorted.
    """
    row_weights = _create_transform_matrices(np.minimum(1, aspect_ratios))
    column_weights = _create_transform_matrices(np.minimum(1, 1 / aspect_ratios))
    magnitudes = abs(row_weights @ luma @ column_weights.mT)
    frequencies = np.indices(magnitudes.shape[1:])
    magnitudes *= np.sqrt(np.hypot(*frequencies))  # it also removes the mean
    signatures = np.where(
        frequencies[0] < frequencies[1],
        np.maximum(magnitudes, magnitudes.mT),
        np.minimum(magnitudes, magnitudes.mT),
    ).reshape(-1, SIGNATURE_SIZE)
    normalized: Floats = signatures / (np.linalg.norm(signatures, axis=1, keepdims=True) + 1)
    return normalized


def find_signature_pairs(signatures: NDArray[np.float16], slots: Ids, progress: OnProgress) -> Ids:
    """Pair each of `slots` with those whose rows of `signatures` are nearest and very similar."""
    pairs = find_candidate_pairs(signatures, slots, progress, _TREE_COUNT)
    is_similar = evaluate_on_all_cores(
        lambda batch: compute_cosines(signatures, batch) >= _MIN_COSINE, pairs
    )
    return pairs[is_similar]


def _create_transform_matrices(sizes: Floats) -> Floats:
    """Return weights (planes, frequencies, pixels) for the central `sizes` of one axis."""
    offsets = _WINDOW_SIZE * (compute_pixel_centers(_SAMPLE_COUNT)[:, None] - 0.5)
    distances = (compute_pixel_centers(SKETCH_LUMA_SIDE) - 0.5) / sizes[:, None, None] - offsets
    weights = np.exp(-0.5 * np.minimum((distances / _BLUR_SIGMA) ** 2, 25))
    matrices: Floats = _get_cosine_matrix() @ (weights / weights.sum(axis=2, keepdims=True))
    return matrices


@cache
def _get_cosine_matrix() -> Floats:
    """Return the basis of the cosine transform, with the shape (frequencies, samples)."""
    frequencies = np.arange(_FREQUENCY_COUNT, dtype=np.float32)[:, None]
    basis: Floats = np.cos(np.pi * frequencies * compute_pixel_centers(_SAMPLE_COUNT))
    basis[0] /= np.sqrt(2)
    return basis
