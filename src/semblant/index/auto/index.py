"""The index kind `auto`: quantized codes select candidates, and exact scores rerank them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import NamedArrays, add_name_prefix, select_prefixed_arrays
from semblant.common.arrays import Floats, Ids, Mask
from semblant.index.auto.quantized_index import (
    QuantizedIndex,
    serialize_quantizer,
    serialize_segment,
)
from semblant.index.auto.source import VectorSource, WeightedQueries
from semblant.index.auto.updates import update_quantized_index
from semblant.index.base import ScoresAndIds, VectorIndex
from semblant.index.rows import split_into_batches
from semblant.index.validation import require_valid_array

# Below either minimum, quantization does not make a search faster.
_MIN_VECTOR_COUNT = 4096
_MIN_DIMENSIONS = 16

_MAX_UNQUANTIZED_COUNT = 128  # new vectors that are scored exactly until they get codes
_MAX_QUERY_SAMPLE_SIZE = 4096
_STORED_VECTOR_QUERY_WEIGHT = 0.05  # of stored vectors as queries, if there are sample queries
_QUERY_BATCH_SIZE = 256
_MIN_SEARCH_DEPTH = 20  # fewer results are too few to decide whether to retry

# Retry thresholds, as fractions of a query's top results that come from the second half of ...
_MORE_PROBES_THRESHOLD = 0.1  # the probed leaves
_MORE_CANDIDATES_THRESHOLD = 0.3  # the candidate list
_EXACT_RESCAN_THRESHOLD = 0.4  # the candidate list
_RETRY_PROBE_FACTOR = 3
_RETRY_CANDIDATE_FACTOR = 8

# The cost model, in approximate nanoseconds. Only the ratios matter.
_MULTIPLY_COST = 0.015  # per dimension
_FETCH_COST = 0.08  # per dimension
_SELECT_COST = 2  # per exactly scanned vector
_SCAN_COST = 0.04  # per byte of an inverted list
_CANDIDATE_COST = 100
_CALL_COST = 100_000


class _SearchParameters(NamedTuple):
    """How much work one pass of an approximate search does."""

    probe_count: int
    candidate_count: int
    more_probes_threshold: float  # `_MORE_PROBES_THRESHOLD`, adjusted for the effort


class _IdFilter(NamedTuple):
    """The allowed ids, divided into those found by their codes and those scored exactly."""

    is_allowed: Mask
    is_allowed_candidate: Mask
    exact_scan_ids: Ids

    @classmethod
    def from_mask(cls, index: QuantizedIndex, is_allowed: Mask) -> "_IdFilter":
        """Divide `is_allowed`: outliers and ids without a code in `index` are scored exactly."""
        exact_scan_ids = index.get_exact_scan_ids(is_allowed)
        is_allowed_candidate = is_allowed.copy()
        is_allowed_candidate[exact_scan_ids] = False
        return cls(is_allowed, is_allowed_candidate, exact_scan_ids)


class _PassResult(NamedTuple):
    """The outcome of one pass of an approximate search. Each array has one row per query."""

    scores: Floats
    ids: Ids
    candidate_ids: Ids
    needs_more_probes: Mask
    late_candidate_fractions: Floats  # of `ids`, from the second half of `candidate_ids`


class AutoIndex(VectorIndex):
    """An approximate index that tunes itself, and searches exactly where that is faster."""

    kind = "auto"

    def __init__(self, dimensions: int, sample_queries: Floats | None = None) -> None:
        """Create an empty index. It keeps at most `_MAX_QUERY_SAMPLE_SIZE` of `sample_queries`."""
        super().__init__(dimensions)
        self._sample_queries = np.empty((0, dimensions), np.float32)
        if sample_queries is not None:
            stride = len(sample_queries) // _MAX_QUERY_SAMPLE_SIZE + 1
            self._sample_queries = sample_queries[::stride].copy()
        self._quantized_index: QuantizedIndex | None = None

    def _search_vectors(
        self, queries: Floats, k: int, effort: float, is_allowed: Mask
    ) -> ScoresAndIds:
        """Return the top `k` allowed ids: approximately, or exactly if nothing is quantized yet.

        `effort` scales the tuned numbers of probed leaves and of candidates.
        """
        index = self._quantized_index
        if not index:
            return super()._search_vectors(queries, k, effort, is_allowed)
        allowed_count = int(np.count_nonzero(is_allowed))
        depth = max(k, _MIN_SEARCH_DEPTH)
        tuned_count = index.quantizer.tuning.estimate_candidate_count(depth, allowed_count)
        extra_count = (tuned_count - depth) * effort**0.5
        parameters = _SearchParameters(
            probe_count=index.estimate_probe_count(depth, allowed_count, effort),
            candidate_count=depth + int(min(extra_count + 1, allowed_count)),
            # An effort below 1 causes fewer retries.
            more_probes_threshold=_MORE_PROBES_THRESHOLD / max(min(effort, 1), 0.1) ** 4,
        )
        return self._search_with_retries(index, queries, k, is_allowed, parameters)

    def _search_with_retries(
        self,
        index: QuantizedIndex,
        queries: Floats,
        k: int,
        is_allowed: Mask,
        parameters: _SearchParameters,
    ) -> ScoresAndIds:
        """Return the top `k` allowed ids, repeating the queries that have probably missed some.

        If a query's top results come from late leaves or late candidates, more are likely to follow
        them. The recursion ends at the latest when an exact search becomes cheaper.
        """
        if not self._is_faster_than_exact(index, len(queries), is_allowed, parameters):
            return self._search_exactly(queries, k, np.flatnonzero(is_allowed))
        depth = max(k, _MIN_SEARCH_DEPTH)
        id_filter = _IdFilter.from_mask(index, is_allowed)
        batch_results = [
            self._run_search_pass(index, batch, depth, id_filter, parameters)
            for batch in split_into_batches(queries, _QUERY_BATCH_SIZE)
        ]
        result = _PassResult._make(map(np.concatenate, zip(*batch_results, strict=True)))
        scores = result.scores[:, :k].copy()
        ids = result.ids[:, :k].copy()

        needs_probes = result.needs_more_probes
        if needs_probes.any():
            probe_count = _RETRY_PROBE_FACTOR * parameters.probe_count
            retry_parameters = parameters._replace(probe_count=probe_count)
            scores[needs_probes], ids[needs_probes] = self._search_with_retries(
                index, queries[needs_probes], k, is_allowed, retry_parameters
            )

        late_fractions = result.late_candidate_fractions
        needs_rescan = ~needs_probes & (late_fractions >= _EXACT_RESCAN_THRESHOLD)
        if needs_rescan.any():  # the candidates are too similar for their codes to rank them
            is_in_same_leaf = index.get_same_leaf_mask(result.candidate_ids[needs_rescan])
            same_leaf_ids = np.flatnonzero(is_in_same_leaf & is_allowed[: index.end_id])
            rescan_ids = np.union1d(same_leaf_ids, id_filter.exact_scan_ids)
            scores[needs_rescan], ids[needs_rescan] = self._search_exactly(
                queries[needs_rescan], k, rescan_ids
            )

        is_retried = needs_probes | needs_rescan
        needs_candidates = ~is_retried & (late_fractions >= _MORE_CANDIDATES_THRESHOLD)
        if needs_candidates.any():
            candidate_count = _RETRY_CANDIDATE_FACTOR * parameters.candidate_count
            retry_parameters = parameters._replace(candidate_count=candidate_count)
            scores[needs_candidates], ids[needs_candidates] = self._search_with_retries(
                index, queries[needs_candidates], k, is_allowed, retry_parameters
            )
        return scores, ids

    def _run_search_pass(
        self,
        index: QuantizedIndex,
        queries: Floats,
        depth: int,
        id_filter: _IdFilter,
        parameters: _SearchParameters,
    ) -> _PassResult:
        """Find candidates by their codes, and return the top `depth` by exact score.

        The result also shows which queries need a retry. A row with too few hits is padded with the
        id -1.
        """
        is_allowed, is_allowed_candidate, exact_scan_ids = id_filter
        plan = index.plan_probes(queries, is_allowed, parameters.probe_count)
        candidate_ids = index.find_candidates(
            plan, is_allowed_candidate, parameters.candidate_count
        )

        ids = candidate_ids
        scores = self._score_candidates(queries, candidate_ids)
        if len(exact_scan_ids):
            scores = np.hstack([queries @ self._rows[exact_scan_ids].T, scores])
            ids = np.hstack([np.broadcast_to(exact_scan_ids, (len(ids), len(exact_scan_ids))), ids])
        query_indexes = np.arange(len(queries))[:, None]
        top_columns = np.argsort(-scores)[:, :depth]
        top_ids = ids[query_indexes, top_columns]

        is_incomplete = top_ids[:, -1] < 0
        is_late = index.compute_late_fraction(plan, top_ids) >= parameters.more_probes_threshold
        first_late_column = len(exact_scan_ids) + max(parameters.candidate_count // 2, depth)
        is_late_candidate = top_columns >= first_late_column
        return _PassResult(
            scores=scores[query_indexes, top_columns],
            ids=top_ids,
            candidate_ids=candidate_ids,
            needs_more_probes=is_incomplete | is_late,
            late_candidate_fractions=is_late_candidate.mean(axis=1, dtype=np.float32),
        )

    def _is_faster_than_exact(
        self,
        index: QuantizedIndex,
        query_count: int,
        is_allowed: Mask,
        parameters: _SearchParameters,
    ) -> bool:
        """Return whether one approximate pass is estimated to cost less than an exact search."""
        allowed_count = int(np.count_nonzero(is_allowed))
        probes_all_leaves = parameters.probe_count >= len(index.leaf_sizes)
        if probes_all_leaves or parameters.candidate_count >= allowed_count:
            return False
        dimensions = self._rows.dimensions
        scan_cost = index.estimate_scanned_bytes(parameters.probe_count) * _SCAN_COST
        rerank_cost = parameters.candidate_count * (_CANDIDATE_COST + 2 * _FETCH_COST * dimensions)
        approximate_cost = scan_cost + rerank_cost + _CALL_COST / query_count

        filter_overhead = 1 if allowed_count == len(is_allowed) else 3
        fetch_cost = _FETCH_COST * filter_overhead / query_count
        exact_cost = allowed_count * (_SELECT_COST + dimensions * (_MULTIPLY_COST + fetch_cost))
        return approximate_cost < exact_cost

    def _score_candidates(self, queries: Floats, ids: Ids) -> Floats:
        """Return each query's inner products with its row of `ids`: -inf for a negative id."""
        import faiss

        scores = np.full(ids.shape, -np.inf, np.float32)
        first_id = 0
        for block in filter(len, self._rows.blocks):
            # An id outside the block becomes negative, and FAISS skips it.
            block_rows = np.where(ids < first_id + len(block), ids - first_id, -1)
            block_scores = np.empty_like(scores)
            pointers = map(faiss.swig_ptr, (block_scores, queries, block, block_rows))
            faiss.fvec_inner_products_by_idx(*pointers, block.shape[1], *ids.shape)
            np.copyto(scores, block_scores, where=block_rows >= 0)
            first_id += len(block)
        return scores

    def _update_after_add(self, ids: Ids) -> None:
        """Quantize the vectors without a code, once more than `_MAX_UNQUANTIZED_COUNT` have none.

        If there is no quantized index yet, create it as soon as the data are large enough. `ids` is
        unused.
        """
        index = self._quantized_index
        if not index or len(self._rows) - index.end_id > _MAX_UNQUANTIZED_COUNT:
            self._quantize_new_vectors()

    def _update_after_remove(self, ids: Ids) -> None:
        """Rebuild the quantized index once more than half of its codes are of removed vectors.

        If too few vectors remain, discard it instead. `ids` is unused.
        """
        if self._quantized_index and 2 * len(self) < self._quantized_index.leaf_sizes.sum():
            self._quantized_index = None
            self._quantize_new_vectors()

    def _quantize_new_vectors(self) -> None:
        """Extend the quantized index to all ids, or create it if the data are large enough."""
        is_large = len(self) >= _MIN_VECTOR_COUNT and self._rows.dimensions >= _MIN_DIMENSIONS
        if self._quantized_index or is_large:
            source = VectorSource(
                id_count=len(self._rows),
                rows_per_id=1,
                read_rows=self._rows.__getitem__,
                get_query_samples=self._get_query_samples,
                get_isotropic_queries=self._get_isotropic_queries,
                is_present=self._is_present,
            )
            self._quantized_index = update_quantized_index(self._quantized_index, source)

    def _get_isotropic_queries(self) -> Floats:
        """Return the identity matrix: one unit query along each dimension."""
        return np.eye(self._rows.dimensions, dtype=np.float32)

    def _get_query_samples(self) -> list[WeightedQueries]:
        """Return the queries to fit to: the user's samples, if any, and some stored vectors."""
        stride = len(self) // _MAX_QUERY_SAMPLE_SIZE + 1
        stored_vectors = self._rows[np.flatnonzero(self._is_present)[::stride]]
        if not len(self._sample_queries):
            return [WeightedQueries(stored_vectors, 1)]
        return [
            WeightedQueries(self._sample_queries, 1 - _STORED_VECTOR_QUERY_WEIGHT),
            WeightedQueries(stored_vectors, _STORED_VECTOR_QUERY_WEIGHT),
        ]

    def _serialize_state(self) -> Mapping[str, ArrayLike]:
        """Return the sample queries, and the quantizer and segments as numbered parts, if any."""
        parts = []
        if index := self._quantized_index:
            parts = [serialize_quantizer(index.quantizer), *map(serialize_segment, index.segments)]
        arrays: dict[str, ArrayLike] = {"samples": self._sample_queries, "parts": len(parts)}
        for part_index, part in enumerate(parts):
            arrays.update(add_name_prefix(str(part_index), part))
        return arrays

    def _restore_state(self, arrays: NamedArrays) -> None:
        """Load the sample queries and the quantized index.

        A corrupt part raises no error: the ids that it and later parts cover are scored exactly.
        """
        part_count = arrays["parts"]
        require_valid_array(0 <= part_count <= len(arrays), "parts")
        parts = [select_prefixed_arrays(str(number), arrays) for number in range(part_count)]
        self._sample_queries = arrays["samples"]
        self._quantized_index = QuantizedIndex.from_parts(parts)
