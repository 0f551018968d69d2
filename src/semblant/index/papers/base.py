"""The base class of the papers' indexes, whose search expands the paper's own result set."""

import json
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids, Mask
from semblant.errors import InputError
from semblant.index.base import ScoresAndIds, VectorIndex
from semblant.index.papers.options import validate_integer_option
from semblant.index.rows import validate_vectors
from semblant.index.validation import require_valid_array

Doubles = NDArray[np.float64]
"""These indexes compute in float64, where no square of a float32 overflows or underflows."""

# At an effort of 1, a search scores the sum of these two amounts.
_CANDIDATES_PER_RESULT = 10
_SCANNED_FRACTION = 0.05


class PaperIndex(VectorIndex, ABC):
    """An index that sorts the ids into tiers for each query, and scores the first tiers exactly.

    A tier is a cluster or a Hamming distance. A search adds complete tiers until it has enough
    candidates.
    """

    max_id_count = 1_000_000
    # Maps each key of the stored JSON array "settings" to the attribute that holds its value.
    # The keys are part of the file format.
    _setting_attributes: ClassVar[dict[str, str]] = {"_seed": "_seed"}

    def __init__(self, dimensions: int, seed: int) -> None:
        super().__init__(dimensions)
        self._seed = validate_integer_option("seed", seed, 0)

    @abstractmethod
    def retrieve(self, query: ArrayLike) -> Ids:
        """Return the ids that the paper's algorithm retrieves for one query, best first."""

    @abstractmethod
    def _compute_tiers(self, query: Floats, ids: Ids) -> Ids:
        """Return a non-negative tier for each of `ids`. The lowest is the paper's best match."""

    def _search_vectors(
        self, queries: Floats, k: int, effort: float, is_allowed: Mask
    ) -> ScoresAndIds:
        """Return the exact top `k` among the allowed ids in each query's lowest tiers.

        The number of candidates grows with `k`, `effort` and the size of the index.
        """
        ids = np.flatnonzero(is_allowed)
        default_count = _CANDIDATES_PER_RESULT * k + _SCANNED_FRACTION * len(self)
        candidate_count = max(k, effort * default_count)
        if candidate_count >= len(ids):
            return self._search_exactly(queries, k, ids)
        results = []
        for query in queries:
            tiers = self._compute_tiers(query, ids)
            last_tier = np.searchsorted(np.bincount(tiers).cumsum(), candidate_count)
            results.append(self._search_exactly(query[None], k, ids[tiers <= last_tier]))
        top_scores, top_ids = zip(*results, strict=True)
        return np.vstack(top_scores), np.vstack(top_ids)

    def _validate_single_query(self, query: ArrayLike) -> Floats:
        """Return `query` with the shape (dimensions,), or raise an InputError."""
        rows = validate_vectors(query, self._rows.dimensions)
        if len(rows) != 1:
            raise InputError(f"query must be one vector, and not {len(rows)}.")
        row: Floats = rows[0]
        return row

    def _read_float64_rows(self, ids: ArrayLike) -> Doubles:
        return self._rows[np.asarray(ids, np.int64)].astype(np.float64)

    def _is_stale(self, fitted_id_count: int) -> bool:
        """Return whether the vectors added since a fit are at least half as many as those present.

        `fitted_id_count` is the value of `next_id` at that fit.
        """
        return 2 * (len(self._rows) - fitted_id_count) >= len(self)

    def _create_rng(self, *extra_seeds: int) -> np.random.Generator:
        """Return a generator that is seeded with the `seed` option, `next_id` and `extra_seeds`.

        There is no generator state to save, so a loaded index grows exactly as the original would.
        """
        return np.random.default_rng([self._seed, len(self._rows), *extra_seeds])

    def _serialize_state(self) -> dict[str, ArrayLike]:
        """Return the attributes in `_setting_attributes` as one JSON string, named "settings"."""
        settings = {key: getattr(self, name) for key, name in self._setting_attributes.items()}
        return {"settings": json.dumps(settings)}

    def _restore_state(self, arrays: NamedArrays) -> None:
        """Set the attributes in `_setting_attributes` from "settings", or raise a ValueError."""
        try:
            settings = json.loads(str(arrays["settings"]))
        except (ValueError, RecursionError):
            settings = None
        require_valid_array(isinstance(settings, dict), "settings")
        for key, name in self._setting_attributes.items():
            require_valid_array(key in settings, "settings")
            setattr(self, name, settings[key])


def compute_squared_distances(points: Doubles, point: Doubles, order: float = 2) -> Doubles:
    """Return the squared Minkowski distance from each of `points` to `point` (2 is Euclidean)."""
    offsets = points - point
    squared_distances: Doubles = (
        np.vecdot(offsets, offsets) if order == 2 else np.linalg.norm(offsets, order, axis=-1) ** 2
    )
    return squared_distances
