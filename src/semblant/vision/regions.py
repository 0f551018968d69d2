"""Cluster a picture's patches, which lie on a square grid, into regions."""

from collections.abc import Callable
from functools import cache
from math import isqrt

import numpy as np
from scipy import ndimage
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from semblant.common.arrays import Floats, Ids, Mask, normalize_vectors
from semblant.encoding import Encoding
from semblant.vision.siglip.checkpoint import REGION_COUNT

_POSITION_WEIGHT = 0.4  # the picture's side, in units of the length of a normalized token
# 8-connectivity within the plane of one region, and none between regions.
_CONNECTIVITY = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def build_region_encoding(cosines: Floats, pool_patches: Callable[[Floats], Floats]) -> Encoding:
    """Cluster a picture's patches by their `cosines` (patches, patches), and embed the regions.

    `pool_patches` takes pooling weights (regions, patches). It returns the global embedding,
    followed by that of each region.
    """
    members = _cluster_patches(cosines)
    pooling_weights = (members / members.sum(axis=1, keepdims=True)).astype(np.float32)
    vectors = normalize_vectors(pool_patches(pooling_weights))
    grid_side = isqrt(len(cosines))
    grids = members.reshape(REGION_COUNT, grid_side, grid_side)
    return Encoding(vectors[0], vectors[1:], find_region_boxes(grids), grids)


def _cluster_patches(cosines: Floats) -> Mask:
    """Return the membership (regions, patches) from Ward's clustering on feature and position."""
    pair_indices, position_costs = _get_patch_pairs(isqrt(len(cosines)))
    distances = np.sqrt(np.maximum(2 - 2 * cosines.take(pair_indices), 0) + position_costs)
    return cluster_by_ward_linkage(distances, REGION_COUNT)


def cluster_by_ward_linkage(distances: Floats, cluster_count: int) -> Mask:
    """Return the membership (clusters, items), from `distances` in the order of SciPy's `pdist`."""
    merges = linkage(distances, "ward")[:, :2].astype(int).tolist()
    item_count = len(merges) + 1
    # Replaying the merges gives exactly `cluster_count` clusters, even where distances tie.
    clusters = {item: [item] for item in range(item_count)}
    for cluster_id, (first, second) in enumerate(merges[: item_count - cluster_count], item_count):
        clusters[cluster_id] = clusters.pop(first) + clusters.pop(second)
    members = np.zeros((cluster_count, item_count), bool)
    for cluster, items in enumerate(clusters.values()):
        members[cluster, items] = True
    return members


@cache
def _get_patch_pairs(grid_side: int) -> tuple[Ids, Floats]:
    """Return two arrays over all unordered pairs of patches, in the order of SciPy's `pdist`.

    They hold its flat index in a (patches, patches) matrix, and its position cost.
    """
    pair_indices = np.flatnonzero(np.triu(np.ones((grid_side**2, grid_side**2), bool), 1))
    return pair_indices, get_position_costs(grid_side).take(pair_indices)


@cache
def get_position_costs(grid_side: int) -> Floats:
    """Return (patches, patches): the weighted squared distances between positions in the grid.

    Clustering adds them to the squared distances between features.
    """
    positions = np.argwhere(np.ones((grid_side, grid_side))) * _POSITION_WEIGHT / grid_side
    costs: Floats = cdist(positions, positions, "sqeuclidean")
    return costs


def find_region_boxes(grids: Mask) -> Floats:
    """Return the box of each region's largest connected component, in fractions of the picture.

    `grids` is (regions, rows, columns). The regions may come from any number of pictures.
    """
    components, _ = ndimage.label(grids, _CONNECTIVITY)
    areas = np.bincount(components.ravel())[1:]
    extents = ndimage.find_objects(components)
    boxes = [(0, 0, 0, 0)] * len(grids)
    for component in np.argsort(areas, kind="stable").tolist():  # the largest is written last
        region, rows, columns = extents[component]
        boxes[region.start] = columns.start, rows.start, columns.stop, rows.stop
    return np.array(boxes, np.float32) / np.float32(grids.shape[1])
