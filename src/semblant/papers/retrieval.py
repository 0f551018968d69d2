"""Compute a query's votes and distances with a system that is fitted to a set of pictures."""

from collections.abc import Hashable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import (
    ChunkedArray,
    NamedArrays,
    add_name_prefix,
    select_prefixed_arrays,
)
from semblant.common.arrays import Floats, Ids, Mask
from semblant.index import VectorIndex, build, deserialize_index, get_default_options
from semblant.index.papers.base import PaperIndex
from semblant.index.papers.hashing import HashingIndex
from semblant.index.papers.labels import LabelledIndex
from semblant.index.papers.tree import ClusterTree
from semblant.papers.fused_metric import DescriptorArrays, FusedMetric, select_descriptor_rows
from semblant.papers.system import PaperSystem

VectorLabels = Sequence[Sequence[Sequence[Hashable]]]
"""The labels of each index vector, as `labels[picture][vector]`."""


class PaperRetriever:
    """Hold the fitted metric, the vector index and the descriptor table of a set of pictures.

    Row `i` of `descriptor_arrays` describes the picture in `slots[i]`. Threads may share an
    instance while no pictures are added.
    """

    def __init__(
        self, metric: FusedMetric, index: VectorIndex, state: NamedArrays, table: DescriptorArrays
    ) -> None:
        """`state` has the arrays "slots", "fitted to" and "owners" that `to_arrays` writes."""
        self.metric = metric
        self.system = metric.system
        self.descriptor_arrays = table
        self.slots: Ids = state["slots"]
        self.fitted_picture_count = int(state["fitted to"])
        self._index = index
        self._row_by_vector_id: Ids = state["owners"]

    @classmethod
    def from_values(
        cls, system: PaperSystem, slots: Ids, values: DescriptorArrays, labels: VectorLabels | None
    ) -> Self:
        """Fit `system` to the raw `values` of `slots`, and index them with optional `labels`."""
        metric = FusedMetric.fit_metric(system, values)
        options = dict(system.index_options)
        table = metric.transform_values(values)
        if "seed" in get_default_options(system.index_kind):
            options["seed"] = system.settings.seed
        vectors = metric.compute_index_vectors(table)
        dimension_count = vectors.shape[2]
        if system.index_kind in ("auto", "exact"):
            dimension_count += 1  # for the squared norm that `_insert_vectors` appends
        index = build(system.index_kind, np.empty((0, dimension_count), np.float32), **options)
        row_indices = _insert_vectors(index, vectors, labels)
        state = {"slots": slots, "fitted to": np.array(len(slots)), "owners": row_indices}
        return cls(metric, index, state, table)

    def add_pictures(
        self, slots: Ids, values: DescriptorArrays, labels: VectorLabels | None
    ) -> None:
        """Append `slots` with their raw `values` and `labels`, without refitting the metric."""
        new_table = self.metric.transform_values(values)
        vectors = self.metric.compute_index_vectors(new_table)
        row_indices = _insert_vectors(self._index, vectors, labels) + len(self.slots)
        self.slots = np.r_[self.slots, slots]
        self._row_by_vector_id = np.r_[self._row_by_vector_id, row_indices]
        self.descriptor_arrays = {
            name: np.concatenate([self.descriptor_arrays[name], new_table[name]])
            for name in new_table
        }

    def to_arrays(self) -> dict[str, ArrayLike | ChunkedArray]:
        """Return the retriever's state as named arrays, for an index file."""
        return {
            "slots": self.slots,
            "fitted to": self.fitted_picture_count,
            "owners": self._row_by_vector_id,
            **add_name_prefix("measure", self.metric.fitted_parameters),
            **add_name_prefix("table", self.descriptor_arrays),
            **add_name_prefix("index", self._index.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, system: PaperSystem, arrays: NamedArrays) -> Self:
        """Restore a retriever for `system` from the output of `to_arrays`."""
        metric = FusedMetric(system, select_prefixed_arrays("measure", arrays))
        return cls(
            metric,
            deserialize_index(select_prefixed_arrays("index", arrays)),
            arrays,
            select_prefixed_arrays("table", arrays),
        )

    def get_row_indices(self, slot_count: int) -> Ids:
        """Return the row index of each slot below `slot_count`, or -1 if it is not indexed."""
        row_indices = np.full(slot_count, -1)
        row_indices[self.slots] = np.arange(len(self.slots))
        return row_indices

    @property
    def ranks_by_hash_code(self) -> bool:
        """Return whether pictures are ranked by Hamming distance instead of fused distance."""
        is_hashing_index = isinstance(self._index, HashingIndex)
        return (
            is_hashing_index and not self.system.settings.rerank and not self.system.is_per_region
        )

    def count_votes(self, probe: DescriptorArrays, allowed_rows: Mask) -> Ids:
        """Return, for each row, how many of `probe`'s vectors retrieve one of the row's vectors.

        Each indexed vector is matched at most once. Otherwise a picture with a little of everything
        would match every query. `allowed_rows` restricts only the indexes whose result set is
        limited by the `size` setting.
        """
        (vectors,) = self.metric.compute_index_vectors(select_descriptor_rows(probe, None))
        votes = np.zeros(len(self.slots), np.int64)
        is_unmatched = np.ones(len(self._row_by_vector_id), bool)
        for vector in vectors[~np.isnan(vectors[:, 0])]:
            ids = self._retrieve_result_set(vector, allowed_rows)
            ids = ids[is_unmatched[ids]]
            row_indices, first_positions = np.unique(self._row_by_vector_id[ids], return_index=True)
            votes[row_indices] += 1
            is_unmatched[ids[first_positions]] = False
        return votes

    def compute_hamming_distances(self, probe: DescriptorArrays) -> Ids:
        """Return the Hamming distance from `probe` to each indexed vector of a hashing index."""
        assert isinstance(self._index, HashingIndex)
        return self._index.hamming(
            self.metric.compute_index_vectors(select_descriptor_rows(probe, None))[0]
        )

    def compute_distances(self, probe: DescriptorArrays, row_indices: Ids) -> Floats:
        """Return the fused distance from `probe` to each of `row_indices`."""
        return self.metric.compute_distances(probe, self.descriptor_arrays, row_indices)

    def _retrieve_result_set(self, vector: Floats, allowed_rows: Mask) -> Ids:
        """Return the ids of the indexed vectors in the result set of `vector`.

        A tree or k-means returns one cluster, and ignores `allowed_rows`. Other indexes return the
        nearest `settings.size` allowed vectors.
        """
        index = self._index
        settings = self.system.settings
        if isinstance(index, ClusterTree):
            return index.retrieve(vector, settings.order)
        if isinstance(index, HashingIndex):
            ids = np.flatnonzero(allowed_rows[self._row_by_vector_id])
            distances = index.hamming(vector)[ids]
            # Include all ties at the last distance, because equal distances have no order.
            max_distance = np.sort(distances)[: settings.size].max(initial=0)
            return np.compress(distances <= max_distance, ids)
        if isinstance(index, PaperIndex):
            return index.retrieve(vector)
        allowed_ids = allowed_rows[self._row_by_vector_id]
        nearest_ids: Ids = index.search(np.r_[vector, 1], settings.size, allowed=allowed_ids)[1]
        return nearest_ids.ravel()


def _insert_vectors(index: VectorIndex, vectors: Floats, labels: VectorLabels | None) -> Ids:
    """Add `vectors`, as (pictures, vectors, dimensions), to `index`, skipping NaN vectors.

    Return, for each new id, the position of its picture along the first axis of `vectors`.
    """
    row_indices, vector_indices = np.nonzero(~np.isnan(vectors[..., 0]))
    valid_vectors = vectors[row_indices, vector_indices]
    if isinstance(index, LabelledIndex) and labels is not None:
        pairs = zip(row_indices.tolist(), vector_indices.tolist(), strict=True)
        index.add(
            valid_vectors, [labels[row_index][vector_index] for row_index, vector_index in pairs]
        )
    elif isinstance(index, PaperIndex):
        index.add(valid_vectors)
    else:  # append -|v|²/2, so that the highest inner product is the shortest distance
        index.add(np.column_stack([valid_vectors, -np.vecdot(valid_vectors, valid_vectors) / 2]))
    return row_indices
