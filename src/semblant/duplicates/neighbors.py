"""Propose pairs of pictures that may be duplicates: each picture and its nearest embeddings."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, compute_inner_products, convert_to_float32
from semblant.common.cores import count_usable_cores, limit_blas_to_one_thread
from semblant.duplicates.pair_batches import normalize_pairs
from semblant.progress import OnProgress, Progress, ignore_progress

_MIN_COSINE = 0.7  # a copy with two edits can be this far from its original
_NEIGHBOR_COUNT = 6
_MAX_EXACT_SEARCH_PICTURES = 16_384
_PRINCIPAL_COMPONENT_COUNT = 96
_TRAINING_SAMPLE_SIZE = 8192
_SPLIT_COMPONENT_COUNT = 24  # copies differ least, relative to the library, along the top axes
_TREE_COUNT = 14
_MAX_LEAF_SIZE = 128  # pictures
_ROW_BATCH_SIZE = 512
_LEAF_BATCH_SIZE = 16
_STAGE = "Finding neighbours"


def find_candidate_pairs(
    vectors: NDArray[np.float16],
    slots: Ids,
    progress: OnProgress = ignore_progress,
    tree_count: int = _TREE_COUNT,
) -> Ids:
    """Pair each of `slots` with its nearest neighbors, and return the shape (pairs, 2).

    Each pair occurs once, with the lower slot first. Among many slots the search is approximate,
    in `tree_count` trees, and a pair's cosine can be below _MIN_COSINE.
    """
    if len(slots) < 2:
        return np.empty((0, 2), np.int64)
    if len(slots) <= _MAX_EXACT_SEARCH_PICTURES:
        neighbors = _search_exactly(convert_to_float32(vectors[slots]), progress)
    else:
        progress(Progress(_STAGE, 0, tree_count, "trees"))
        points = _project_to_principal_components(vectors, slots)
        neighbors = _search_trees(points, tree_count, progress)
    return normalize_pairs(np.stack([slots.repeat(_NEIGHBOR_COUNT), slots[neighbors.ravel()]], 1))


def _search_exactly(vectors: Floats, progress: OnProgress) -> Ids:
    """Return the nearest rows of each row of `vectors`, with the shape (rows, neighbors).

    A row's own index replaces each neighbor that does not reach _MIN_COSINE.
    """
    neighbors = np.arange(len(vectors))[:, None].repeat(_NEIGHBOR_COUNT, axis=1)
    for start in range(0, len(vectors), _ROW_BATCH_SIZE):
        distances = -vectors[start : start + _ROW_BATCH_SIZE] @ vectors.T  # negated cosines
        np.fill_diagonal(distances[:, start:], np.inf)
        rows = np.flatnonzero(distances.min(axis=1) <= -_MIN_COSINE)
        nearest, nearest_distances = _pop_nearest(distances[rows])
        is_similar = nearest_distances <= -_MIN_COSINE
        neighbors[start + rows] = np.where(is_similar, nearest, start + rows[:, None])
        progress(Progress(_STAGE, start + len(distances), len(vectors), "pictures"))
    return neighbors


def _project_to_principal_components(vectors: NDArray[np.float16], slots: Ids) -> Floats:
    """Return the coordinates of `slots` along their main axes, which are in ascending variance."""
    sample_slots = np.random.default_rng(0).choice(slots, _TRAINING_SAMPLE_SIZE)
    sample = convert_to_float32(vectors[sample_slots])
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh(sample.T @ sample).eigenvectors.T[-_PRINCIPAL_COMPONENT_COUNT:].copy()
    points = np.empty((len(slots), len(axes)), np.float32)
    for start in range(0, len(slots), _ROW_BATCH_SIZE):
        batch = slice(start, start + _ROW_BATCH_SIZE)
        points[batch] = compute_inner_products(axes, vectors[slots[batch]]).T
    return points


def _search_trees(points: Floats, tree_count: int, progress: OnProgress) -> Ids:
    """Return the nearest rows that share a leaf with each row of `points`: (rows, neighbors).

    A row's own index fills the columns for which no neighbor was found.
    """
    neighbors = np.arange(len(points))[:, None].repeat(_NEIGHBOR_COUNT, axis=1)
    distances = np.full(neighbors.shape, np.inf, np.float32)
    for rows, new_neighbors, new_distances in _iterate_leaf_neighbors(points, tree_count, progress):
        old_neighbors = neighbors.take(rows, axis=0)
        for column in old_neighbors.T:  # another tree may have found the same neighbor
            new_distances[new_neighbors == column[:, None]] = np.inf
        merged_neighbors = np.hstack([old_neighbors, new_neighbors])
        merged_distances = np.hstack([distances.take(rows, axis=0), new_distances])
        best_columns = merged_distances.argsort(axis=1)[:, :_NEIGHBOR_COUNT]
        neighbors[rows] = np.take_along_axis(merged_neighbors, best_columns, axis=1)
        distances[rows] = np.take_along_axis(merged_distances, best_columns, axis=1)
    return neighbors


def _iterate_leaf_neighbors(
    points: Floats, tree_count: int, progress: OnProgress
) -> Iterator[tuple[Ids, Ids, Floats]]:
    """Yield the results of `_search_leaves` for all leaves of all trees, computed on all cores."""
    rng = np.random.default_rng(0)
    split_points = points[:, -_SPLIT_COMPONENT_COUNT:].copy()
    with limit_blas_to_one_thread(), ThreadPoolExecutor(count_usable_cores()) as thread_pool:
        for tree_index in range(tree_count):
            leaves = _build_tree(split_points, rng)
            batches = np.split(leaves, range(_LEAF_BATCH_SIZE, len(leaves), _LEAF_BATCH_SIZE))
            yield from thread_pool.map(partial(_search_leaves, points), batches)
            progress(Progress(_STAGE, tree_index + 1, tree_count, "trees"))


def _search_leaves(points: Floats, leaves: Ids) -> tuple[Ids, Ids, Floats]:
    """Return the rows in `leaves`, the nearest rows in the leaf of each, and their distances.

    The last two have the shape (rows, neighbors). A distance is half the squared Euclidean
    distance, less a constant for each row.
    """
    leaf_size = leaves.shape[1]
    leaf_points = points.take(leaves, axis=0)
    distances = leaf_points @ -leaf_points.mT
    distances += np.vecdot(leaf_points, leaf_points)[:, None] / 2
    distances = distances.reshape(-1, leaf_size)
    rows = np.arange(leaves.size)
    distances[rows, rows % leaf_size] = np.inf
    columns, nearest_distances = _pop_nearest(distances)
    neighbors = leaves.take(columns + (rows - rows % leaf_size)[:, None])
    return leaves.ravel(), neighbors, nearest_distances


def _pop_nearest(distances: Floats) -> tuple[Ids, Floats]:
    """Return the columns and values of each row's smallest `distances`, which become infinite."""
    rows = np.arange(len(distances))
    columns = np.empty((len(distances), _NEIGHBOR_COUNT), np.int64)
    nearest_distances = np.empty(columns.shape, np.float32)
    for rank in range(_NEIGHBOR_COUNT):  # for so few, faster than `argpartition`
        columns[:, rank] = nearest = distances.argmin(axis=1)
        nearest_distances[:, rank] = distances[rows, nearest]
        distances[rows, nearest] = np.inf
    return columns, nearest_distances


def _build_tree(points: Floats, rng: np.random.Generator) -> Ids:
    """Return the leaves of a random projection tree, as rows of `points`: (leaves, leaf size).

    A few rows occur twice, so that all leaves have the same size.
    """
    depth = ((len(points) - 1) // _MAX_LEAF_SIZE).bit_length()
    # The library has a high variance along the difference of two pictures, so a split seldom
    # separates two copies. All nodes of a level share one direction.
    first_points, second_points = rng.choice(points, (2, depth))
    padding_rows = rng.choice(len(points), -len(points) % 2**depth)
    nodes: Ids = np.r_[np.arange(len(points)), padding_rows][None]
    for projections in (first_points - second_points) @ points.T:
        child_size = nodes.shape[1] // 2
        order = projections.take(nodes).argpartition(child_size, axis=1)
        nodes = np.take_along_axis(nodes, order, axis=1).reshape(-1, child_size)
    return nodes
