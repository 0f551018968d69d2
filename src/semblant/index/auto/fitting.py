"""Fitting of a codebook to a sample of the vectors and to samples of the queries."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from semblant.common.arrays import Floats, Ids
from semblant.index.auto.codebook import (
    QUANTIZATION_ERRORS,
    QUANTIZATION_STEPS,
    Codebook,
    assign_leaves,
    scale_to_unit_length,
)
from semblant.index.auto.source import VectorSource, WeightedQueries
from semblant.index.rows import split_into_batches

_MAX_CODE_BITS = 768
_MAX_AXIS_COUNT = 512
_ROUTING_AXIS_COUNT = 256
_SKETCH_AXIS_COUNT = 32
_ISOTROPIC_QUERY_WEIGHT = 5  # a lower weight gives worse leaves
_COVARIANCE_SAMPLE_SIZE = 1 << 14
_K_MEANS_ITERATIONS = 8
_ROW_BATCH_SIZE = 1024


def fit_codebook(
    source: VectorSource,
    sample_rows: Ids,
    query_samples: Sequence[WeightedQueries],
    leaf_count: int,
    rng: Generator,
) -> Codebook:
    """Return a codebook with `leaf_count` leaves, fitted to `sample_rows` and `query_samples`.

    `sample_rows` are more than `leaf_count` row numbers of `source`, in random order.
    """
    isotropic_queries = WeightedQueries(source.get_isotropic_queries(), _ISOTROPIC_QUERY_WEIGHT)
    vector_projection, query_projection, mean_vector = _fit_projections(
        source, sample_rows[:_COVARIANCE_SAMPLE_SIZE], [*query_samples, isotropic_queries], rng
    )
    axis_count = query_projection.shape[1]
    principal_projection = vector_projection[:, :axis_count]
    sketch_projection = vector_projection[:, axis_count:]

    points = np.empty((len(sample_rows), axis_count), np.float32)
    start = 0
    for rows in source.read_batches(sample_rows):
        points[start : start + len(rows)] = (rows - mean_vector) @ principal_projection
        start += len(rows)
    leaves = _cluster_points(points[:, :_ROUTING_AXIS_COUNT], leaf_count, rng)
    centroids = _compute_centroids(points, leaves, leaf_count, rng)

    residuals = points[:_COVARIANCE_SAMPLE_SIZE] - centroids[leaves[:_COVARIANCE_SAMPLE_SIZE]]
    # A centroid is nearer to the sample that it was fitted to than to other vectors.
    bias_correction = (len(sample_rows) + leaf_count) / (len(sample_rows) - leaf_count)
    covariance = residuals.T @ residuals
    covariance *= bias_correction / len(residuals)
    rotation, quantization_steps, bit_plane_sizes = _allocate_bits(covariance, rng)

    # The axes that received no bits are added to the sketch.
    coded_count = len(quantization_steps)
    uncoded_sketch = rotation[:, coded_count:] @ _draw_sketch_matrix(axis_count - coded_count, rng)
    rotation = rotation[:, :coded_count]
    vector_projection = np.hstack(
        [principal_projection @ rotation, principal_projection @ uncoded_sketch + sketch_projection]
    )
    return Codebook(
        vector_projection=vector_projection,
        origin=mean_vector @ vector_projection,
        query_projection=query_projection @ rotation,
        routing_projection=np.ascontiguousarray(rotation[:_ROUTING_AXIS_COUNT].T),
        centroids=centroids @ rotation,
        quantization_steps=quantization_steps,
        bit_plane_sizes=bit_plane_sizes,
    )


def _fit_projections(
    source: VectorSource, sample_rows: Ids, query_samples: Sequence[WeightedQueries], rng: Generator
) -> tuple[Floats, Floats, Floats]:
    """Return the vector projection (with sketch axes), the query projection and the mean vector.

    This is PCA under the metric of the queries' second moment, in which the distance between two
    vectors measures how much their scores differ.
    """
    dimensions = query_samples[0].vectors.shape[1]
    second_moment = np.zeros((dimensions, dimensions))
    for queries, weight in query_samples:
        unit_queries = scale_to_unit_length(queries)
        second_moment += unit_queries.T @ unit_queries * (weight / len(unit_queries))
    moment_root = np.linalg.cholesky(second_moment * dimensions).astype(np.float32)

    row_sum = sum(rows.sum(axis=0, dtype=np.float64) for rows in source.read_batches(sample_rows))
    mean_vector = np.asarray(row_sum / len(sample_rows), np.float32)
    scale = max(np.abs(rows - mean_vector).max() for rows in source.read_batches(sample_rows)) or 1
    centered_batches = ((rows - mean_vector) / scale for rows in source.read_batches(sample_rows))
    covariance = sum(rows.T @ rows for rows in centered_batches) / len(sample_rows)

    _, eigenvectors = np.linalg.eigh(moment_root.T @ covariance @ moment_root)
    principal_axes, omitted_axes = np.hsplit(eigenvectors[:, ::-1].copy(), [_MAX_AXIS_COUNT])
    sketch_axes = omitted_axes @ _draw_sketch_matrix(omitted_axes.shape[1], rng)
    vector_projection = moment_root @ np.hstack([principal_axes, sketch_axes]) / scale
    query_projection = np.linalg.solve(moment_root.T, principal_axes)
    return vector_projection, query_projection, mean_vector


def _draw_sketch_matrix(axis_count: int, rng: Generator) -> Floats:
    """Return a random projection to `_SKETCH_AXIS_COUNT` axes that roughly preserves norms."""
    matrix = rng.standard_normal((axis_count, _SKETCH_AXIS_COUNT), np.float32)
    return matrix / np.float32(_SKETCH_AXIS_COUNT**0.5)


def _cluster_points(points: Floats, leaf_count: int, rng: Generator) -> Ids:
    """Return each point's leaf after k-means, which starts from the first `leaf_count` points."""
    batches = split_into_batches(points, _ROW_BATCH_SIZE)
    centroids = points[:leaf_count]
    for _ in range(_K_MEANS_ITERATIONS):
        leaves = np.concatenate([assign_leaves(batch, centroids) for batch in batches])
        centroids = _compute_centroids(points, leaves, leaf_count, rng)
    return leaves


def _compute_centroids(points: Floats, leaves: Ids, leaf_count: int, rng: Generator) -> Floats:
    """Return the mean of each leaf's points. An empty leaf gets a random point."""
    centroids = points[rng.integers(len(points), size=leaf_count)]
    order = np.argsort(leaves, kind="stable")
    for leaf, members in enumerate(np.split(order, np.bincount(leaves).cumsum()[:-1])):
        if len(members):
            centroids[leaf] = points[members].mean(axis=0)
    return centroids


def _allocate_bits(covariance: Floats, rng: Generator) -> tuple[Floats, Floats, Ids]:
    """Return a rotation, the quantization step of each axis that has bits, and the bit plane sizes.

    Each bit goes to the principal axis of `covariance` where it reduces the error most. Axes with
    the same number of bits are then rotated randomly, which equalizes their variances.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    variances = eigenvalues[::-1].copy().clip(1e-12)
    rotation = eigenvectors[:, ::-1].copy()
    error_reductions = -np.diff(QUANTIZATION_ERRORS)[:, None] * variances  # (bit planes, axes)
    bit_count = min(_MAX_CODE_BITS, 3 * len(variances) // 8 * 8)
    selected_bits = np.argsort(-error_reductions, axis=None, kind="stable")[:bit_count]
    plane_sizes = np.bincount(selected_bits // len(variances))

    steps = np.empty(plane_sizes[0], np.float32)
    group_starts = [*plane_sizes[1:], 0]  # of the axes with exactly 1, 2, ... bits
    for unit_step, start, end in zip(QUANTIZATION_STEPS, group_starts, plane_sizes, strict=False):
        if group_size := end - start:
            random_rotation, _ = np.linalg.qr(rng.normal(size=(group_size, group_size)))
            rotation[:, start:end] = rotation[:, start:end] @ random_rotation
            steps[start:end] = unit_step * np.sqrt(variances[start:end].mean())
    return rotation, steps, plane_sizes
