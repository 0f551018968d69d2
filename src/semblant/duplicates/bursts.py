"""Group the shots of one scene, by their embeddings, sketches and capture times."""

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids, Mask
from semblant.duplicates.coarse_search import ORIENTATION_COUNT
from semblant.duplicates.grouping import group_around_leaders
from semblant.duplicates.pair_batches import (
    compute_cosines,
    evaluate_distinct_pairs,
    evaluate_on_all_cores,
)
from semblant.duplicates.registration import THUMBNAIL_BATCH_SIZE, SketchRegistrar
from semblant.duplicates.sketch_table import SketchTable
from semblant.progress import OnProgress

_MAX_BURST_SECONDS = 30
_MAX_SCENE_SECONDS = 300
# The minimum cosine of two shots depends on the other evidence.
_MIN_REGISTERED_COSINE = 0.75  # blur lowers it, but leaves the sketches alike
_MIN_BURST_COSINE = 0.87
_MIN_LAYOUT_COSINE = 0.96
_MIN_LAYOUT_CORRELATION = 0.8
_MAX_DETAIL_ERROR_RATIO = 0.6
_MIN_DETAIL = 0.8  # grey levels


def find_bursts(
    vectors: NDArray[np.float16],
    table: SketchTable,
    capture_times: NDArray[np.float64],
    pairs: Ids,
    progress: OnProgress,
) -> list[list[int]]:
    """Return groups of two or more slots, all of which show the scene of the group's leader.

    `vectors` and `capture_times` (seconds or NaN) are indexed by slot. `pairs` has the candidates.
    """
    match_pairs = _ShotMatcher(vectors, table, capture_times).match_pairs
    pairs = table.sort_pairs(pairs)
    groups = group_around_leaders(vectors, pairs, match_pairs, "Comparing shots", progress)
    return list(groups.values())


class _ShotMatcher:
    """Decides which pairs of pictures are shots of one scene."""

    def __init__(
        self, vectors: NDArray[np.float16], table: SketchTable, capture_times: NDArray[np.float64]
    ):
        self._vectors = vectors
        self._table = table
        self._capture_times = capture_times
        self._registrar = SketchRegistrar(table)

    def match_pairs(self, pairs: Ids) -> Mask:
        """Return whether each row of `pairs` shows one scene at one time."""
        time_gaps = abs(np.subtract(*self._capture_times[pairs.T]))
        # Documents of one layout look alike to the encoder and in their sketches.
        is_candidate = ~self._table.is_document[self._table.sketch_ids[pairs]].all(axis=1)
        is_candidate &= ~(time_gaps > _MAX_SCENE_SECONDS)
        is_match = self._select_by_cosine(pairs, time_gaps <= _MAX_BURST_SECONDS, _MIN_BURST_COSINE)
        for min_cosine, compare_sketches in (
            (_MIN_LAYOUT_COSINE, self._compare_layouts),
            (_MIN_REGISTERED_COSINE, self._compare_details),
        ):
            is_tested = self._select_by_cosine(pairs, is_candidate & ~is_match, min_cosine)
            id_pairs = self._table.sketch_ids[pairs[is_tested]]
            is_match[is_tested] = evaluate_distinct_pairs(compare_sketches, id_pairs)
        return is_match

    def _select_by_cosine(self, pairs: Ids, mask: Mask, min_cosine: float) -> Mask:
        """Return `mask`, without the pairs whose embeddings do not reach `min_cosine`."""
        is_selected = mask.copy()
        is_selected[mask] = evaluate_on_all_cores(
            lambda batch: compute_cosines(self._vectors, batch) >= min_cosine, pairs[mask]
        )
        return is_selected

    def _compare_layouts(self, id_pairs: Ids) -> Mask:
        """Return whether the upright thumbnails of each pair correlate."""

        def compare_batch(batch: Ids) -> Mask:
            correlations = self._registrar.correlate_thumbnails(batch)[0][:, ::ORIENTATION_COUNT]
            is_similar: Mask = correlations.max(axis=1) >= _MIN_LAYOUT_CORRELATION
            return is_similar

        return evaluate_on_all_cores(compare_batch, id_pairs, THUMBNAIL_BATCH_SIZE)

    def _compare_details(self, id_pairs: Ids) -> Mask:
        """Return whether most details of each pair coincide, once the camera's motion is undone."""
        is_match = self._registrar.register_pairs(id_pairs)
        for index in np.flatnonzero(is_match):
            errors = self._registrar.get_registration(*id_pairs[index]).errors[0]
            is_match[index] = (
                errors.detail > _MIN_DETAIL
                and errors.detail_error < _MAX_DETAIL_ERROR_RATIO * errors.detail
            )
        is_match |= id_pairs[:, 0] == id_pairs[:, 1]
        return is_match
