"""Addition of vectors to a quantized index: as a new segment, or by refitting the quantizer."""

from collections.abc import Callable

import numpy as np

from semblant.common.arrays import Ids
from semblant.index.auto.fitting import fit_codebook
from semblant.index.auto.quantized_index import FittedQuantizer, QuantizedIndex
from semblant.index.auto.segment import (
    LazySegment,
    Segment,
    build_segment,
    materialize_segment,
    merge_segments,
)
from semblant.index.auto.source import VectorSource, WeightedQueries
from semblant.index.auto.tuning import compute_imbalance_factor, tune_search

_MAX_LEAF_COUNT = 4096
_LEAF_COUNT_FACTOR = 4  # multiplies the square root of the row count
_TRAINING_ROWS_PER_LEAF = 24
_MAX_TUNING_ROWS = 1 << 16
_MAX_TUNING_QUERIES = 192  # from each query sample
_ROW_BATCH_SIZE = 1 << 19
_MIN_SEGMENT_SIZE_RATIO = 4  # of a segment to all later ones together

# Growth factors since the last fit.
_REFIT_GROWTH = 4  # always causes a refit
_MIN_DRIFT_REFIT_GROWTH = 1.125  # required for a refit because of residuals or imbalance

# Every search scores the outliers, so exceeding both limits causes a refit.
_MAX_OUTLIER_FRACTION = 0.01
_TOLERATED_OUTLIER_COUNT = 256
_FITTED_OUTLIER_MULTIPLIER = 3  # raises the outlier threshold for ids that existed at the fit

# Limits relative to the values that were measured at the fit.
_MAX_EXCESS_RESIDUAL_FRACTION = 0.05
_MAX_IMBALANCE_RATIO = 2.5

StoreSegment = Callable[[LazySegment], Segment]
"""Writes a segment to its final location, in memory or in a file, and returns it."""


def update_quantized_index(
    index: QuantizedIndex | None,
    source: VectorSource,
    store_segment: StoreSegment = materialize_segment,
) -> QuantizedIndex:
    """Return a new index that covers all ids of `source`.

    It reuses the quantizer and segments of `index`, unless the data have grown or drifted too much.
    A given `index` must lack at least one of those ids. Each new segment is passed to
    `store_segment`.
    """
    if index and _compute_growth_factor(index.quantizer, source.id_count) < _REFIT_GROWTH:
        index = _append_new_ids(index.quantizer, list(index.segments), source, store_segment)
        if not _has_drifted(index):
            return index
    return _append_new_ids(_fit_quantizer(source), [], source, store_segment)


def _compute_growth_factor(quantizer: FittedQuantizer, id_count: int) -> float:
    """Return the size of an index with `id_count` ids, relative to its size at the fit."""
    return 1 + (id_count - quantizer.end_id) / quantizer.present_count


def _has_drifted(index: QuantizedIndex) -> bool:
    """Return whether the quantizer no longer suits the newer vectors, and must be refitted.

    That is so if many of them are outliers or, once the index has grown enough, if they are far
    from the centroids or concentrated in few leaves.
    """
    quantizer = index.quantizer
    tuning = quantizer.tuning
    row_count = index.leaf_sizes.sum()

    new_outlier_count = np.count_nonzero(index.outlier_ids >= quantizer.end_id)
    outlier_limit = _MAX_OUTLIER_FRACTION * row_count / index.rows_per_id
    if new_outlier_count > max(_TOLERATED_OUTLIER_COUNT, outlier_limit):
        return True

    excess_residual = 0
    for segment in index.segments:
        expected_residual = tuning.mean_squared_residual * segment.leaf_sizes.sum()
        excess_residual += max(segment.squared_residual_sums.sum() - expected_residual, 0)
    residual_limit = _MAX_EXCESS_RESIDUAL_FRACTION * tuning.mean_squared_residual * row_count
    imbalance_limit = _MAX_IMBALANCE_RATIO * tuning.imbalance_factor
    has_large_residuals = excess_residual > residual_limit
    is_imbalanced = compute_imbalance_factor(index.leaf_sizes) > imbalance_limit
    has_grown = _compute_growth_factor(quantizer, index.end_id) >= _MIN_DRIFT_REFIT_GROWTH
    return bool(has_grown and (has_large_residuals or is_imbalanced))


def _fit_quantizer(source: VectorSource) -> FittedQuantizer:
    """Fit a codebook to a sample of `source`, and tune it on held-out rows and queries."""
    rng = np.random.default_rng(0)
    ids = _get_present_ids(source, 0, source.id_count)
    rows_per_id = source.rows_per_id
    row_count = len(ids) * rows_per_id
    leaf_count = min(_MAX_LEAF_COUNT, int(_LEAF_COUNT_FACTOR * np.sqrt(row_count)), row_count // 32)

    training_size = min(leaf_count * _TRAINING_ROWS_PER_LEAF, row_count // 2)
    sample_size = min(row_count, training_size + _MAX_TUNING_ROWS)
    positions = rng.choice(row_count, sample_size, replace=False)  # among the present rows
    sample_rows = ids[positions // rows_per_id] * rows_per_id + positions % rows_per_id

    training_queries = []
    tuning_queries = []
    for queries, weight in source.get_query_samples():
        queries = rng.permutation(queries)
        holdout_count = min(_MAX_TUNING_QUERIES, len(queries) // 4)
        training_queries.append(WeightedQueries(queries[holdout_count:], weight))
        tuning_queries.append(queries[:holdout_count] if holdout_count else queries)

    codebook = fit_codebook(source, sample_rows[:training_size], training_queries, leaf_count, rng)
    tuning = tune_search(codebook, source, np.sort(sample_rows[training_size:]), tuning_queries)
    return FittedQuantizer(codebook, tuning, source.id_count, len(ids))


def _append_new_ids(
    quantizer: FittedQuantizer,
    segments: list[Segment],
    source: VectorSource,
    store_segment: StoreSegment,
) -> QuantizedIndex:
    """Return an index of `segments` and one new segment with the remaining ids of `source`.

    Scanning is fast only in long inverted lists. So trailing segments are removed from `segments`
    and merged into the new one, until each is far larger than all later ones.
    """
    first_id = segments[-1].end_id if segments else 0
    batch_size = _ROW_BATCH_SIZE // source.rows_per_id
    has_several_batches = source.id_count - first_id > batch_size
    store_batch = store_segment if has_several_batches else materialize_segment
    segments_to_merge = []
    for start_id in range(first_id, source.id_count, batch_size):
        end_id = min(start_id + batch_size, source.id_count)
        batch = _quantize_id_range(quantizer, source, start_id, end_id)
        segments_to_merge.append(store_batch(batch))
    while segments:
        merged_size = source.id_count - segments_to_merge[0].first_id
        if len(segments[-1].leaf_assignments) >= _MIN_SEGMENT_SIZE_RATIO * merged_size:
            break
        segments_to_merge.insert(0, segments.pop())
    new_segment = store_segment(merge_segments(segments_to_merge, quantizer.codebook.code_size))
    return QuantizedIndex(quantizer, [*segments, new_segment])


def _quantize_id_range(
    quantizer: FittedQuantizer, source: VectorSource, first_id: int, end_id: int
) -> LazySegment:
    """Return a segment with the codes of the present ids in `range(first_id, end_id)`."""
    ids = _get_present_ids(source, first_id, end_id)
    if not len(ids):
        ids = np.array([first_id])  # a segment cannot be empty, and searches mask this id
    row_numbers = (ids[:, None] * source.rows_per_id + np.arange(source.rows_per_id)).ravel()
    quantized_rows = quantizer.codebook.quantize_rows(source.read_batches(row_numbers))
    outlier_threshold = quantizer.tuning.outlier_threshold
    if first_id < quantizer.end_id:
        outlier_threshold *= _FITTED_OUTLIER_MULTIPLIER
    leaf_count = len(quantizer.codebook.centroids)
    return build_segment(first_id, end_id, ids, quantized_rows, leaf_count, outlier_threshold)


def _get_present_ids(source: VectorSource, first_id: int, end_id: int) -> Ids:
    """Return the ids in `range(first_id, end_id)` that `source.is_present` does not exclude."""
    ids = np.arange(first_id, end_id)
    return ids if source.is_present is None else ids[source.is_present[first_id:end_id]]
