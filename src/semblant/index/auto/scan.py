"""Scanning of segments with FAISS's fast-scan kernels, without copying them."""

import os
from collections.abc import Sequence
from typing import Any

import faiss
import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.index.auto.segment import FAST_SCAN_BLOCK_SIZE, Segment

# The value of FAISS's `implem` that scans each query's lists in the given order, and collects the
# results in a reservoir.
_PER_QUERY_IMPLEMENTATION = 11

# A forked child would deadlock, waiting for its parent's OpenMP threads.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: faiss.omp_set_num_threads(1))


class SegmentScanner:
    """A FAISS index over the inverted lists of `segments`, whose codes have `bit_count` bits.

    FAISS treats each nibble of a code as one sub-quantizer of a product quantizer. Its 16 centroids
    are the nibble's bits as -1 or +1, so the inner product is the weighted sum of bits.
    """

    def __init__(self, segments: Sequence[Segment], bit_count: int) -> None:
        self._segments = segments  # keeps alive the memory that FAISS points into
        self._leaf_count = len(segments[0].leaf_sizes)
        self._list_owners = []
        list_pointers = faiss.InvertedListsPtrVector()
        for segment in segments:
            data = segment.faiss_bytes
            reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data))
            inverted_lists = faiss.read_InvertedLists(reader)
            list_pointers.push_back(inverted_lists)
            # This index exists only to free the lists. Setting SWIG's `thisown` instead would
            # corrupt a reference count, and crash later.
            owner = _create_faiss_index(inverted_lists, bit_count, take_ownership=True)
            self._list_owners.append(owner)
        self._stacked_lists = faiss.VStackInvertedLists(list_pointers.size(), list_pointers.data())

        index = _create_faiss_index(self._stacked_lists, bit_count, take_ownership=False)
        nibble_signs = (np.arange(16)[:, None] >> np.arange(4) & 1) * np.float32(2) - 1
        centroids = np.tile(nibble_signs.ravel(), bit_count // 4).astype(np.float32)
        faiss.copy_array_to_vector(centroids, index.pq.centroids)
        index.by_residual = True
        index.is_trained = True
        index.implem = _PER_QUERY_IMPLEMENTATION
        self._faiss_index = index

    def scan_leaves(
        self,
        bit_weights: Floats,
        leaves: Ids,
        centroid_scores: Floats,
        is_allowed: Mask,
        row_count: int,
    ) -> Ids:
        """Return, for each query, the ids of the top `row_count` allowed rows in its `leaves`.

        The ids are ordered best first. Both `leaves` and the result are padded with -1.
        """
        # Each leaf has one inverted list in each segment.
        list_offsets = np.arange(len(self._segments)) * self._leaf_count
        list_numbers = np.where(leaves[..., None] < 0, -1, leaves[..., None] + list_offsets)
        list_scores = np.repeat(centroid_scores, len(list_offsets), axis=1)
        bitmap = np.packbits(is_allowed, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))
        ids = np.empty((len(bit_weights), row_count), np.int64)
        approximate_scores = np.empty(ids.shape, np.float32)
        self._faiss_index.search_preassigned_c(
            len(bit_weights),
            faiss.swig_ptr(bit_weights),
            row_count,
            *map(faiss.swig_ptr, (list_numbers, list_scores, approximate_scores, ids)),
            False,  # store_pairs
            faiss.SearchParametersIVF(nprobe=list_scores.shape[1], sel=selector),
        )
        return ids


def _create_faiss_index(inverted_lists: Any, bit_count: int, *, take_ownership: bool) -> Any:
    """Return a fast-scan index over `inverted_lists`. With `take_ownership`, it frees them."""
    index = faiss.IndexIVFPQFastScan(
        faiss.IndexFlatIP(bit_count),  # the coarse quantizer, unused because lists are preassigned
        bit_count,  # dimensions
        1,  # lists; replaced below
        bit_count // 4,  # sub-quantizers
        4,  # bits per sub-quantizer
        faiss.METRIC_INNER_PRODUCT,
        FAST_SCAN_BLOCK_SIZE,
    )
    index.nlist = inverted_lists.nlist
    index.replace_invlists(inverted_lists, take_ownership)
    return index
