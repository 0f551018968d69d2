"""Decide which pairs of pictures are near-identical, with cheap tests before the alignment."""

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids, Mask
from semblant.duplicates.alignment import FULL_EXTENT, Extent, align_sketches, compare_thumbnails
from semblant.duplicates.pair_batches import (
    compute_cosines,
    evaluate_distinct_pairs,
    evaluate_in_batches,
    evaluate_on_all_cores,
)
from semblant.duplicates.sketch_table import SketchTable


class PairMatcher:
    """Matches pairs of the slots of `table`, whose global embeddings are the rows of `vectors`."""

    def __init__(self, vectors: NDArray[np.float16], table: SketchTable):
        self._vectors = vectors
        self._table = table
        self._extents_by_pair: dict[tuple[int, int], Extent | None] = {}  # by aligned sketch ids

    def get_extent(self, slot: int, leader: int) -> Extent:
        """Return the extent of `slot` relative to `leader`, which `match_pairs` has matched."""
        sketch_id = self._table.sketch_ids.item(slot)
        leader_sketch_id = self._table.sketch_ids.item(leader)
        if slot > leader:
            return self._extents_by_pair.get((leader_sketch_id, sketch_id)) or FULL_EXTENT
        extent = self._extents_by_pair.get((sketch_id, leader_sketch_id))
        return extent.invert_extent() if extent else FULL_EXTENT

    def match_pairs(self, pairs: Ids) -> Mask:
        """Return whether each row of `pairs` shows one picture twice. The lower slot is first."""
        is_match = evaluate_on_all_cores(self._compare_embeddings, pairs)
        id_pairs = self._table.sketch_ids[pairs]
        indexes = np.flatnonzero(is_match & (id_pairs[:, 0] != id_pairs[:, 1]))
        if len(indexes):
            is_match[indexes] = evaluate_distinct_pairs(self._match_sketches, id_pairs[indexes])
        return is_match

    def _compare_embeddings(self, pairs: Ids) -> Mask:
        """Return whether each pair reaches the minimum cosine of one of its two pictures."""
        min_cosines = self._table.min_cosines[self._table.sketch_ids[pairs.T]]
        is_similar: Mask = compute_cosines(self._vectors, pairs) >= np.minimum(*min_cosines)
        return is_similar

    def _match_sketches(self, id_pairs: Ids) -> Mask:
        is_match = evaluate_on_all_cores(self._compare_thumbnails, id_pairs)
        is_match[is_match] = evaluate_in_batches(self._align_pairs, id_pairs[is_match])
        return is_match

    def _compare_thumbnails(self, id_pairs: Ids) -> Mask:
        thumbnails = self._table.thumbnails.take(id_pairs.T, axis=0)
        return compare_thumbnails(*thumbnails.astype(np.float32))

    def _align_pairs(self, id_pairs: Ids) -> Mask:
        """Return whether each pair of sketches aligns, and cache the extents for `get_extent`."""
        keys = [(first, second) for first, second in id_pairs.tolist()]
        if new_keys := [key for key in keys if key not in self._extents_by_pair]:
            extents = align_sketches(*map(self._table.get_sketches, zip(*new_keys, strict=True)))
            self._extents_by_pair.update(zip(new_keys, extents, strict=True))
        return np.array([self._extents_by_pair[key] is not None for key in keys])
