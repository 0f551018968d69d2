"""The quantized index and its file format. It returns candidate ids, which the caller rescores."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids, Mask
from semblant.index.auto.codebook import Codebook
from semblant.index.auto.segment import LazySegment, Segment
from semblant.index.auto.tuning import SearchTuning, estimate_score_spreads
from semblant.index.validation import check_array_specs, require_valid_array

if TYPE_CHECKING:
    from semblant.index.auto.scan import SegmentScanner

# A filter that allows at least this fraction of the ids does not affect the choice of leaves.
_UNFILTERED_FRACTION = 0.95
# About this many allowed rows are sampled to estimate how a filter affects each leaf.
_FILTER_SAMPLE_SIZE = 1 << 16
# In standard deviations, for a leaf whose allowed fraction is 1/e of the overall fraction.
_FILTER_PENALTY = 0.4

_QUANTIZER_ARRAY_SPECS = {
    **dict.fromkeys(("encoder", "projector", "router", "centres"), ("f", 2)),
    **dict.fromkeys(("origin", "steps", "probes"), ("f", 1)),
    **dict.fromkeys(("planes", "ids"), ("i", 1)),
    **dict.fromkeys(("rows", "daring", "spare", "energy", "far", "crowding"), ("if", 0)),
}
_SEGMENT_ARRAY_SPECS = {
    "first": ("i", 0),
    "homes": ("u", 2),
    "sizes": ("i", 1),
    "energies": ("f", 1),
    "strays": ("i", 1),
    "lists": ("u", 1),
}


class FittedQuantizer(NamedTuple):
    """A codebook, its search parameters, and the range of ids that they were fitted to."""

    codebook: Codebook
    tuning: SearchTuning
    end_id: int  # the ids below this one existed at the time of fitting
    present_count: int  # how many of those ids were present


class ProbePlan(NamedTuple):
    """The leaves that a batch of queries will scan. Each array has one row per query."""

    bit_weights: Floats  # (queries, bits)
    leaves: Ids  # (queries, probes): by decreasing estimated best score, padded with -1
    centroid_scores: Floats  # (queries, probes)
    is_early_leaf: Mask  # (queries, all leaves): whether a leaf is in the first half of `leaves`


class QuantizedIndex:
    """A quantizer, and segments that cover the ids below `end_id`. Immutable, so thread-safe."""

    def __init__(self, quantizer: FittedQuantizer, segments: Sequence[Segment]) -> None:
        self.quantizer = quantizer
        self.segments = tuple(segments)
        self.end_id = segments[-1].end_id
        self.leaf_sizes: Ids = np.sum([segment.leaf_sizes for segment in segments], axis=0)
        self.rows_per_id: int = segments[0].leaf_assignments.shape[1]
        self.outlier_ids: Ids = np.concatenate([segment.outlier_ids for segment in segments])
        self._score_spreads = estimate_score_spreads(
            np.sum([segment.squared_residual_sums for segment in segments], axis=0),
            self.leaf_sizes,
            quantizer.tuning.mean_squared_residual,
            len(quantizer.codebook.quantization_steps),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Omit the cached FAISS objects from pickles and copies."""
        return QuantizedIndex, (self.quantizer, self.segments)

    @classmethod
    def from_parts(cls, parts: Sequence[NamedArrays]) -> Self | None:
        """Return the index in `parts`: a serialized quantizer, followed by serialized segments.

        The first corrupt part and all later ones are ignored. Return None if no segment remains.
        """
        if not parts:
            return None
        try:
            quantizer = _deserialize_quantizer(parts[0])
        except ValueError:
            return None
        segments = []
        for arrays in parts[1:]:
            if not _is_valid_segment(arrays, quantizer.codebook):
                break
            segments.append(deserialize_segment(arrays))
        return cls(quantizer, segments) if segments else None

    def get_exact_scan_ids(self, is_allowed: Mask) -> Ids:
        """Return the allowed ids that the caller must score: outliers, and ids without a code."""
        allowed_outlier_ids = self.outlier_ids[is_allowed[self.outlier_ids]]
        unquantized_ids = np.flatnonzero(is_allowed[self.end_id :]) + self.end_id
        return np.concatenate([allowed_outlier_ids, unquantized_ids])

    def load_scanner(self) -> None:
        """Import FAISS and create the scanner now, so that the first search does not have to."""
        _ = self._scanner

    def estimate_probe_count(self, k: float, allowed_count: int, effort: float) -> int:
        """Return how many leaves to scan to find the top `k` rows of `allowed_count` ids."""
        row_count = allowed_count * self.rows_per_id
        probe_count = self.quantizer.tuning.interpolate_probe_count(k, row_count) * effort
        return int(np.clip(np.ceil(probe_count), 1, len(self.leaf_sizes)))

    def estimate_scanned_bytes(self, probe_count: int) -> float:
        """Return the size of the inverted lists of `probe_count` average leaves, in bytes."""
        total_bytes = sum(len(segment.inverted_lists) for segment in self.segments)
        return total_bytes * probe_count / len(self.leaf_sizes)

    def plan_probes(self, queries: Floats, is_allowed: Mask, probe_count: int) -> ProbePlan:
        """Select each query's `probe_count` leaves with the highest estimated best score."""
        codebook = self.quantizer.codebook
        projected_queries = codebook.project_queries(queries)
        centroid_scores = projected_queries @ codebook.centroids.T
        priorities = centroid_scores + self._estimate_score_margins(is_allowed[: self.end_id])

        query_indexes = np.arange(len(queries))[:, None]
        leaves = np.argpartition(priorities, -probe_count)[:, -probe_count:]
        leaves = leaves[query_indexes, np.argsort(-priorities[query_indexes, leaves])]
        selected_priorities = priorities[query_indexes, leaves]
        median_priorities = selected_priorities[:, (probe_count - 1) // 2, None]
        return ProbePlan(
            bit_weights=codebook.compute_bit_weights(projected_queries),
            leaves=np.where(selected_priorities > -np.inf, leaves, -1),
            centroid_scores=centroid_scores[query_indexes, leaves],
            is_early_leaf=priorities >= median_priorities,
        )

    def find_candidates(self, plan: ProbePlan, is_allowed: Mask, row_count: int) -> Ids:
        """Return, for each query, the ids of the approximate top `row_count` rows, best first.

        Only allowed ids in the leaves of `plan` are scanned. An id can occur once for each of its
        rows. The result is padded with -1.
        """
        return self._scanner.scan_leaves(
            plan.bit_weights, plan.leaves, plan.centroid_scores, is_allowed, row_count
        )

    def compute_late_fraction(self, plan: ProbePlan, ids: Ids) -> NDArray[np.float64]:
        """Return, for each query, the fraction of its `ids` that only its later leaves contain.

        Those are the ids with no row in the first half of `plan.leaves`; padding and ids without a
        code do not count. A high fraction suggests that leaves outside the plan contain more hits.
        """
        leaves = self._leaf_assignments.take(ids, axis=0, mode="clip")
        query_indexes = np.arange(len(ids))[:, None, None]
        is_early = plan.is_early_leaf[query_indexes, leaves].any(axis=2)
        is_quantized = (ids >= 0) & (ids < self.end_id)
        fractions: NDArray[np.float64] = (~is_early & is_quantized).mean(axis=1)
        return fractions

    def get_same_leaf_mask(self, ids: Ids) -> Mask:
        """Return, for each id below `end_id`, whether it shares a leaf with any of `ids`."""
        quantized_ids = ids[(ids >= 0) & (ids < self.end_id)]
        is_selected_leaf = np.zeros(len(self.leaf_sizes), bool)
        is_selected_leaf[self._leaf_assignments[quantized_ids]] = True
        return np.asarray(is_selected_leaf.take(self._leaf_assignments).any(axis=1))

    def _estimate_score_margins(self, is_allowed: Mask) -> Floats:
        """Return how far the best allowed row of each leaf may score above the leaf's centroid.

        The margin is lower for a leaf that the filter affects more than others, and minus infinity
        for a leaf that is known to have no allowed row.
        """
        leaf_count = len(self.leaf_sizes)
        multipliers = np.full(leaf_count, self.quantizer.tuning.spread_multiplier, float)
        is_empty = self.leaf_sizes == 0
        allowed_count = np.count_nonzero(is_allowed)
        if allowed_count < _UNFILTERED_FRACTION * len(is_allowed):
            stride = allowed_count * self.rows_per_id // _FILTER_SAMPLE_SIZE + 1
            sample_ids = np.flatnonzero(is_allowed[::stride]) * stride
            sample_leaves = self._leaf_assignments.take(sample_ids, axis=0).ravel()
            observed_counts = np.bincount(sample_leaves, minlength=leaf_count)
            expected_counts = self.leaf_sizes * (len(sample_ids) / self.end_id)
            count_ratios = (observed_counts + 0.5) / (expected_counts + 0.5)
            multipliers += _FILTER_PENALTY * np.log(count_ratios)
            if stride == 1:
                is_empty |= observed_counts == 0
        return np.where(is_empty, -np.inf, self._score_spreads * multipliers).astype(np.float32)

    @cached_property
    def _leaf_assignments(self) -> NDArray[np.uint16]:
        """(ids, rows per id): the leaf of each row. With one segment it is not a copy."""
        assignments = [segment.leaf_assignments for segment in self.segments]
        return np.concatenate(assignments) if len(assignments) > 1 else assignments[0]

    @cached_property
    def _scanner(self) -> "SegmentScanner":
        """The FAISS scanner over all segments. The first access imports FAISS."""
        from semblant.index.auto.scan import SegmentScanner  # building does not need FAISS

        return SegmentScanner(self.segments, 8 * self.quantizer.codebook.code_size)


def serialize_quantizer(quantizer: FittedQuantizer) -> NamedArrays:
    """Return the arrays that store `quantizer`. The keys are part of the file format."""
    values: dict[str, Any] = {
        "encoder": quantizer.codebook.vector_projection,
        "origin": quantizer.codebook.origin,
        "projector": quantizer.codebook.query_projection,
        "router": quantizer.codebook.routing_projection,
        "centres": quantizer.codebook.centroids,
        "steps": quantizer.codebook.quantization_steps,
        "planes": quantizer.codebook.bit_plane_sizes,
        "rows": quantizer.tuning.sample_size,
        "daring": quantizer.tuning.spread_multiplier,
        "probes": quantizer.tuning.probe_counts,
        "spare": quantizer.tuning.oversampling_factor,
        "energy": quantizer.tuning.mean_squared_residual,
        "far": quantizer.tuning.outlier_threshold,
        "crowding": quantizer.tuning.imbalance_factor,
        "ids": np.array([quantizer.end_id, quantizer.present_count]),
    }
    return values


def serialize_segment(segment: Segment | LazySegment) -> dict[str, Any]:
    """Return the arrays that store `segment`. The keys are part of the file format."""
    return {
        "first": segment.first_id,
        "homes": segment.leaf_assignments,
        "sizes": segment.leaf_sizes,
        "energies": segment.squared_residual_sums,
        "strays": segment.outlier_ids,
        "lists": segment.inverted_lists,
    }


def deserialize_segment(arrays: NamedArrays) -> Segment:
    """Return the segment that `serialize_segment` stored in `arrays`, without validating it."""
    return Segment(
        first_id=_get_scalar(arrays, "first"),
        leaf_assignments=arrays["homes"],
        leaf_sizes=arrays["sizes"],
        squared_residual_sums=arrays["energies"],
        outlier_ids=arrays["strays"],
        inverted_lists=arrays["lists"],
    )


def _deserialize_quantizer(arrays: NamedArrays) -> FittedQuantizer:
    """Return what `serialize_quantizer` stored in `arrays`, or raise a ValueError."""
    check_array_specs(arrays, _QUANTIZER_ARRAY_SPECS)
    require_valid_array(len(arrays["ids"]) == 2, "ids")
    codebook = Codebook(
        vector_projection=arrays["encoder"],
        origin=arrays["origin"],
        query_projection=arrays["projector"],
        routing_projection=arrays["router"],
        centroids=arrays["centres"],
        quantization_steps=arrays["steps"],
        bit_plane_sizes=arrays["planes"],
    )
    tuning = SearchTuning(
        sample_size=_get_scalar(arrays, "rows"),
        spread_multiplier=_get_scalar(arrays, "daring"),
        probe_counts=arrays["probes"],
        oversampling_factor=_get_scalar(arrays, "spare"),
        mean_squared_residual=_get_scalar(arrays, "energy"),
        outlier_threshold=_get_scalar(arrays, "far"),
        imbalance_factor=_get_scalar(arrays, "crowding"),
    )
    end_id, present_count = arrays["ids"].tolist()
    return FittedQuantizer(codebook, tuning, end_id, present_count)


def _is_valid_segment(arrays: NamedArrays, codebook: Codebook) -> bool:
    """Return whether `arrays` store an intact segment whose shapes match `codebook`."""
    try:
        check_array_specs(arrays, _SEGMENT_ARRAY_SPECS)
    except ValueError:
        return False
    segment = deserialize_segment(arrays)
    leaf_count = len(codebook.centroids)
    return (
        len(segment.leaf_sizes) == leaf_count
        and len(segment.squared_residual_sums) == leaf_count
        and segment.has_valid_layout(codebook.code_size)
    )


def _get_scalar(arrays: NamedArrays, name: str) -> Any:
    """Return the zero-dimensional array `arrays[name]` as a NumPy scalar of the same dtype."""
    return arrays[name][()]
