"""Tuning of search parameters, on vectors and queries that the codebook was not fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, find_top_indexes
from semblant.index.auto.codebook import Codebook, QuantizedRows
from semblant.index.auto.source import VectorSource

_TARGET_LEAF_RECALL = 0.98
_TARGET_CODE_RECALL = 0.99
_LEAF_RECALL_DEPTHS = np.array([5, 20, 80, 320, 1280])  # the values of k in recall@k
_CODE_RECALL_DEPTH = 20
_MIN_OVERSAMPLING_FACTOR = 4.5
_OUTLIER_STANDARD_DEVIATIONS = 4
_SPREAD_MULTIPLIER_CHOICES = (0, 2, 4, 6, 9)
_ROW_BATCH_SIZE = 2048


class SearchTuning(NamedTuple):
    """Search parameters that reach the target recall, and baselines for detecting drift."""

    sample_size: int  # the number of rows that the values were measured on
    spread_multiplier: float  # a leaf is ranked by its centroid's score plus this many spreads
    probe_counts: Floats  # the leaves to scan, for each of `_LEAF_RECALL_DEPTHS`
    oversampling_factor: float  # the candidates needed for each true result
    mean_squared_residual: float
    outlier_threshold: float  # a squared residual that few vectors exceed
    imbalance_factor: float  # see `compute_imbalance_factor`

    def interpolate_probe_count(self, k: float, row_count: int) -> float:
        """Return how many leaves to scan to find the top `k` of `row_count` rows."""
        log_depth = np.log(k / row_count * self.sample_size)
        return float(np.interp(log_depth, np.log(_LEAF_RECALL_DEPTHS), self.probe_counts))

    def estimate_candidate_count(self, k: int, row_count: int) -> float:
        """Return how many candidates to rerank to find the top `k` of `row_count` rows.

        It grows with `row_count`, because the scores of more rows lie closer together.
        """
        return float(self.oversampling_factor * max(row_count / self.sample_size, 1) ** 0.12 * k)


def estimate_score_spreads(
    squared_residual_sums: Floats, leaf_sizes: Ids, mean_squared_residual: float, axis_count: int
) -> Floats:
    """Return each leaf's spread: the standard deviation of its scores for a unit-length query.

    `mean_squared_residual` is a prior with the weight of two rows.
    """
    variances = (squared_residual_sums + 2 * mean_squared_residual) / (leaf_sizes + 2) / axis_count
    spreads: Floats = np.sqrt(variances).astype(np.float32)
    return spreads


def compute_imbalance_factor(leaf_sizes: Ids) -> float:
    """Return the expected size of a random row's leaf, as a multiple of the mean leaf size."""
    return float(np.square(leaf_sizes / max(leaf_sizes.sum(), 1)).sum() * len(leaf_sizes))


def tune_search(
    codebook: Codebook, source: VectorSource, sample_rows: Ids, query_groups: Sequence[Floats]
) -> SearchTuning:
    """Return the parameters at which each of `query_groups` reaches the target recall.

    Recall is measured among the rows of `source` whose numbers are `sample_rows`.
    """
    leaf_count, axis_count = codebook.centroids.shape
    rows = codebook.quantize_rows(source.read_batches(sample_rows))
    leaf_sizes = np.bincount(rows.leaves, minlength=leaf_count)
    residual_sums = np.bincount(rows.leaves, rows.squared_residuals, leaf_count).astype(np.float32)
    mean_squared_residual = float(rows.squared_residuals.mean())
    spreads = estimate_score_spreads(residual_sums, leaf_sizes, mean_squared_residual, axis_count)

    group_boundaries = np.cumsum([len(queries) for queries in query_groups])[:-1]
    true_neighbors = np.vstack(
        [_find_true_neighbors(queries, source, sample_rows) for queries in query_groups]
    )
    projected_queries = codebook.project_queries(np.concatenate(query_groups))
    centroid_scores = projected_queries @ codebook.centroids.T

    def measure_probe_counts(spread_multiplier: float) -> Floats:
        """Return the leaves to scan for the target recall, at each of `_LEAF_RECALL_DEPTHS`."""
        leaf_ranks = np.argsort(np.argsort(-(centroid_scores + spread_multiplier * spreads)))
        ranks = np.take_along_axis(leaf_ranks, rows.leaves[true_neighbors], axis=1)
        probe_counts = [
            _compute_required_count(ranks[:, :depth], group_boundaries, _TARGET_LEAF_RECALL)
            for depth in _LEAF_RECALL_DEPTHS
        ]
        return np.maximum.accumulate(probe_counts, dtype=np.float32)

    spread_multiplier = min(
        _SPREAD_MULTIPLIER_CHOICES, key=lambda choice: measure_probe_counts(choice)[:3].prod()
    )
    oversampling_factor = _measure_oversampling_factor(
        rows,
        codebook.compute_bit_weights(projected_queries),
        centroid_scores,
        true_neighbors[:, :_CODE_RECALL_DEPTH],
        group_boundaries,
    )
    return SearchTuning(
        sample_size=len(sample_rows),
        spread_multiplier=spread_multiplier,
        probe_counts=measure_probe_counts(spread_multiplier),
        oversampling_factor=oversampling_factor,
        mean_squared_residual=mean_squared_residual,
        outlier_threshold=_compute_outlier_threshold(rows.squared_residuals),
        imbalance_factor=compute_imbalance_factor(leaf_sizes),
    )


def _find_true_neighbors(queries: Floats, source: VectorSource, sample_rows: Ids) -> list[Ids]:
    """Return each query's exact top results, best first, as indexes into `sample_rows`."""
    score_matrix = np.empty((len(queries), len(sample_rows)), np.float32)
    start = 0
    for rows in source.read_batches(sample_rows):
        score_matrix[:, start : start + len(rows)] = queries @ rows.T
        start += len(rows)
    depth = min(_LEAF_RECALL_DEPTHS[-1], len(sample_rows))
    return [find_top_indexes(scores, depth) for scores in score_matrix]


def _measure_oversampling_factor(
    rows: QuantizedRows,
    bit_weights: Floats,
    centroid_scores: Floats,
    true_neighbors: Ids,
    group_boundaries: Ids,
) -> float:
    """Return how many candidates per true neighbor reach the target recall, ranked by code.

    The result is at least `_MIN_OVERSAMPLING_FACTOR`. `bit_weights`, `centroid_scores` and
    `true_neighbors` have one row per query, and `group_boundaries` splits those rows into query
    groups.
    """
    ranks = np.empty_like(true_neighbors)
    groups = np.split(np.arange(len(true_neighbors)), group_boundaries)
    score_buffer = np.empty((max(map(len, groups)), len(rows.codes)), np.float32)
    for group in groups:
        score_matrix = score_buffer[: len(group)]
        leaf_scores = centroid_scores[group]
        for start in range(0, len(rows.codes), _ROW_BATCH_SIZE):
            batch = slice(start, start + _ROW_BATCH_SIZE)
            signs = np.unpackbits(rows.codes[batch], axis=1, bitorder="little") * np.float32(2) - 1
            residual_scores = bit_weights[group] @ signs.T
            score_matrix[:, batch] = residual_scores + leaf_scores[:, rows.leaves[batch]]
        for query_index, scores in zip(group, score_matrix, strict=True):
            true_scores = scores[true_neighbors[query_index]]
            ranks[query_index] = np.searchsorted(np.sort(-scores), -true_scores)
        # Ignore the hardest tenth of the queries, which a search detects and retries.
        mean_ranks = ranks[group].mean(axis=1)
        ranks[group[mean_ranks > np.quantile(mean_ranks, 0.9)]] = 0
    candidate_count = _compute_required_count(ranks, group_boundaries, _TARGET_CODE_RECALL)
    return max(_MIN_OVERSAMPLING_FACTOR, candidate_count / _CODE_RECALL_DEPTH)


def _compute_required_count(ranks: Ids, group_boundaries: Ids, recall: float) -> float:
    """Return how many top results include the fraction `recall` of `ranks`, in the worst group.

    `ranks` are zero-based, with one row per query; `group_boundaries` splits those rows into
    groups.
    """
    return max(float(np.quantile(group, recall)) + 1 for group in np.split(ranks, group_boundaries))


def _compute_outlier_threshold(squared_residuals: Floats) -> float:
    """Return the squared residual above which a vector is an outlier.

    It uses quantiles, so that a few outliers in the sample cannot make similar ones seem normal.
    """
    median, one_sigma, minimum, maximum = np.quantile(squared_residuals, [0.5, 0.84, 0.97, 0.997])
    threshold = median + _OUTLIER_STANDARD_DEVIATIONS * (one_sigma - median)
    return float(np.clip(threshold, minimum, maximum))
