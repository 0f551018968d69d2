"""Algorithms that partition a node's entries. `assignments` holds the part number of each point."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from semblant.common.arrays import Ids, Mask
from semblant.index.papers.base import Doubles, compute_squared_distances

_MAX_K_MEANS_ITERATIONS = 20


def compute_farthest_pair_distances(points: Doubles) -> tuple[Doubles, Doubles]:
    """Return the squared distances from `points` to each of two distant points among them.

    The first is the point farthest from the mean, and the second is the farthest from the first.
    """
    first_point = points[compute_squared_distances(points, points.mean(axis=0)).argmax()]
    to_first = compute_squared_distances(points, first_point)
    second_point = points[to_first.argmax()]
    return to_first, compute_squared_distances(points, second_point)


def run_k_means(
    points: Doubles, cluster_count: int, rng: np.random.Generator
) -> tuple[Ids, Doubles]:
    """Return each point's cluster and the centers, by Lloyd's algorithm with k-means++ seeding."""
    centers = points[rng.integers(len(points), size=cluster_count)]
    min_distances = compute_squared_distances(points, centers[0])
    for center in centers[1:]:
        if min_distances.any():
            center[:] = points[rng.choice(len(points), p=min_distances / min_distances.sum())]
            min_distances = np.minimum(min_distances, compute_squared_distances(points, center))

    assignments = np.full(len(points), -1)
    for _ in range(_MAX_K_MEANS_ITERATIONS):
        previous_assignments = assignments
        assignments = find_nearest_centers(points, centers)
        if (assignments == previous_assignments).all():
            break
        for cluster in np.unique(assignments):
            centers[cluster] = points[assignments == cluster].mean(axis=0)
    return assignments, centers


def find_nearest_centers(points: Doubles, centers: Doubles) -> Ids:
    """Return the index of each point's nearest center, by Euclidean distance."""
    origin = centers[0]  # an origin within the data limits cancellation error
    centers = centers - origin
    scores = (points - origin) @ centers.T - np.vecdot(centers, centers) / 2
    assignments: Ids = scores.argmax(axis=1)
    return assignments


def reassign_by_neighbor_vote(
    points: Doubles, assignments: Ids, neighbor_count: int, shares_label: Mask | None
) -> Ids:
    """Return, for each point, the part that contains most of its `neighbor_count` neighbors.

    A tie goes to the part in which more of them share a label with the point, and then to its
    current part. `shares_label` has the shape (points, points).
    """
    distances = squareform(pdist(points, "sqeuclidean"))
    np.fill_diagonal(distances, np.inf)
    neighbor_count = min(neighbor_count, len(points) - 1)
    neighbors = np.argsort(distances, axis=1, kind="stable")[:, :neighbor_count]
    one_hot_parts = np.eye(assignments.max() + 1, dtype=np.int64)[assignments]
    votes = one_hot_parts[neighbors]  # (points, neighbors, parts)
    # Each criterion is scaled so that it outweighs all later ones.
    scores = votes.sum(axis=1) * (neighbor_count + 1)
    if shares_label is not None:
        neighbor_shares_label = np.take_along_axis(shares_label, neighbors, axis=1)
        scores += (votes * neighbor_shares_label[..., None]).sum(axis=1)
    new_assignments: Ids = (2 * scores + one_hot_parts).argmax(axis=1)
    return new_assignments


def enforce_min_part_size(assignments: Ids, distances: Doubles, min_size: int) -> Ids:
    """Return a copy of `assignments` in which every part has at least `min_size` points.

    `distances` has the shape (points, parts). The points whose distance grows least are moved.
    """
    assignments = assignments.copy()
    part_count = distances.shape[1]
    while True:
        part_sizes = np.bincount(assignments, minlength=part_count)
        smallest_part = part_sizes.argmin()
        if part_sizes[smallest_part] >= min_size:
            return assignments
        movable = np.flatnonzero(part_sizes[assignments] > min_size)
        move_costs = distances[movable, smallest_part] - distances[movable, assignments[movable]]
        assignments[movable[move_costs.argmin()]] = smallest_part
