"""Find the most similar vectors of each query, in less than quadratic time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids

_PARTITION_SIZE = 256
_PROBE_COUNT = 24  # the partitions that one query searches
_EXACT_ROW_COUNT = 1024
_MAX_EXACT_QUERY_COUNT = 2048  # with fewer queries, partitioning costs more than it saves
_BLOCK_SIZE = 1024


class Neighbours(NamedTuple):
    """For each query, rows of the searched vectors by descending similarity, padded with -1."""

    rows: Ids
    similarities: Floats


def find_neighbours(
    queries: Floats, vectors: Floats, count: int, min_similarity: float
) -> Neighbours:
    """Return up to `count` of `vectors` for each query whose dot product exceeds `min_similarity`.

    A large search is approximate, but always covers the first `_EXACT_ROW_COUNT` of `vectors`.
    """
    best_rows = np.full((len(queries), count), -1)
    best_similarities = np.full((len(queries), count), min_similarity, np.float32)
    for query_rows, vector_rows in _iterate_blocks(queries, vectors):
        block = queries[query_rows] @ vectors[vector_rows].T
        is_improved = block.max(axis=1) > best_similarities[query_rows, -1]
        query_rows = query_rows[is_improved]
        block = block[is_improved]
        first_kept = max(0, len(vector_rows) - count)
        columns = np.argpartition(block, first_kept, axis=1)[:, first_kept:]
        rows = np.hstack([best_rows[query_rows], vector_rows[columns]])
        similarities = np.hstack(
            [best_similarities[query_rows], np.take_along_axis(block, columns, axis=1)]
        )
        order = np.argsort(-similarities, axis=1, kind="stable")[:, :count]
        best_rows[query_rows] = np.take_along_axis(rows, order, axis=1)
        best_similarities[query_rows] = np.take_along_axis(similarities, order, axis=1)
    return Neighbours(best_rows, best_similarities)


def _iterate_blocks(queries: Floats, vectors: Floats) -> Iterator[tuple[Ids, Ids]]:
    """Yield the rows of `queries` and of `vectors` to compare. No pair is in two blocks."""
    is_exact = (
        len(queries) <= _MAX_EXACT_QUERY_COUNT
        or len(vectors) <= _EXACT_ROW_COUNT + _PROBE_COUNT * _PARTITION_SIZE
    )
    exact_count = len(vectors) if is_exact else _EXACT_ROW_COUNT
    groups = [(np.arange(len(queries)), np.arange(exact_count))]
    if not is_exact:
        centroids = _fit_centroids(vectors[exact_count:])
        members = _group_by_centroid(vectors[exact_count:], centroids, 1)
        visitors = _group_by_centroid(queries, centroids, _PROBE_COUNT)
        groups += zip(visitors, (rows + exact_count for rows in members), strict=True)
    for query_rows, vector_rows in groups:
        for vector_block in _split_rows(vector_rows):
            for query_block in _split_rows(query_rows):
                yield query_block, vector_block


def _fit_centroids(vectors: Floats) -> Floats:
    """Return unit vectors that partition `vectors`.

    Beyond a million vectors the partitions grow, so that a search costs O(n^1.5).
    """
    import faiss

    count = min(len(vectors) // _PARTITION_SIZE, 4 * math.isqrt(len(vectors)))
    k_means = faiss.Kmeans(
        vectors.shape[1], count, niter=4, spherical=True, max_points_per_centroid=64
    )
    k_means.train(vectors)
    centroids: Floats = k_means.centroids
    return centroids


def _group_by_centroid(vectors: Floats, centroids: Floats, count: int) -> list[Ids]:
    """Return, for each centroid, the rows of `vectors` that have it among their `count` nearest."""
    nearest = np.empty((len(vectors), count), np.uint16)  # NumPy sorts this type in linear time
    for rows in _split_rows(np.arange(len(vectors))):
        similarities = vectors[rows] @ centroids.T
        if count == 1:
            nearest[rows, 0] = similarities.argmax(axis=1)
        else:
            nearest[rows] = np.argpartition(similarities, -count, axis=1)[:, -count:]
    sizes = np.bincount(nearest.ravel(), minlength=len(centroids))
    return np.split(np.argsort(nearest.ravel(), kind="stable") // count, np.cumsum(sizes)[:-1])


def _split_rows(rows: Ids) -> list[Ids]:
    return [rows[start : start + _BLOCK_SIZE] for start in range(0, len(rows), _BLOCK_SIZE)]
