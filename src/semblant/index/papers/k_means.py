"""A flat k-means index. On dominant colours, it is the colour index of Wang and Wang (4.1)."""

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids
from semblant.index.papers.base import Doubles, PaperIndex, compute_squared_distances
from semblant.index.papers.options import validate_integer_option
from semblant.index.papers.splits import find_nearest_centers, run_k_means
from semblant.index.rows import append_to_buffer, split_into_batches

_TRAINING_SAMPLE_SIZE = 1 << 14
_ROW_BATCH_SIZE = 1 << 14


class KMeans(PaperIndex):
    """One level of clusters. It retrains once half of the vectors may postdate its training."""

    kind = "k-means"
    _setting_attributes = PaperIndex._setting_attributes | {
        "_clusters": "_cluster_count",
        "_trained_at": "_trained_id_count",
    }

    def __init__(self, dimensions: int, *, clusters: int = 8, seed: int = 0) -> None:
        super().__init__(dimensions, seed)
        self._cluster_count = validate_integer_option("clusters", clusters, 1, 4096)
        self._trained_id_count = 0  # `next_id` at the last training
        self._centers: Doubles = np.zeros((1, dimensions))
        self._assignments = np.zeros(0, np.int64)  # the cluster of each id

    def retrieve(self, query: ArrayLike) -> Ids:
        """Return the ids in the cluster nearest to `query`, by increasing Euclidean distance."""
        point = self._validate_single_query(query)
        ids = np.flatnonzero(self._is_present)
        ids = ids[self._compute_tiers(point, ids) == 0]
        vectors = self._read_float64_rows(ids)
        distances = compute_squared_distances(vectors, point.astype(np.float64))
        return np.take(ids, np.argsort(distances, kind="stable"))

    def _compute_tiers(self, query: Floats, ids: Ids) -> Ids:
        """Return the rank of each id's cluster, by the distance from its center to `query`."""
        distances = compute_squared_distances(self._centers, query.astype(np.float64))
        cluster_ranks = np.argsort(np.argsort(distances, kind="stable"))
        return cluster_ranks[self._assignments[ids]]

    def _update_after_add(self, ids: Ids) -> None:
        """Assign `ids` to clusters, or retrain and assign all present ids if those are stale."""
        empty_assignments = np.zeros(len(ids), np.int64)
        self._assignments = append_to_buffer(self._assignments, ids[0], empty_assignments)
        if self._is_stale(self._trained_id_count):
            self._trained_id_count = len(self._rows)
            ids = np.flatnonzero(self._is_present)
            sample_ids = self._create_rng().permutation(ids)[:_TRAINING_SAMPLE_SIZE]
            sample = self._read_float64_rows(sample_ids)
            _, self._centers = run_k_means(sample, self._cluster_count, self._create_rng())
        for batch in split_into_batches(ids, _ROW_BATCH_SIZE):
            vectors = self._read_float64_rows(batch)
            self._assignments[batch] = find_nearest_centers(vectors, self._centers)

    def _serialize_state(self) -> dict[str, ArrayLike]:
        return super()._serialize_state() | {
            "centres": self._centers,
            "homes": self._assignments[: len(self._rows)],
        }

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        self._centers = arrays["centres"]
        self._assignments = arrays["homes"].copy()
