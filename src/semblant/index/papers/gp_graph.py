"""The clustering graph over a GP-Tree's leaves, of Hai, Thanh and Lang (Algorithms 4-6)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Ids
from semblant.errors import InputError
from semblant.index.papers.base import Doubles
from semblant.index.papers.gp_tree import GPTree
from semblant.index.papers.min_cut import build_neighbor_graph, cluster_by_hierarchical_cuts
from semblant.index.papers.nodes import Node, list_nodes
from semblant.index.papers.options import (
    validate_choice_option,
    validate_distance_option,
    validate_integer_option,
)
from semblant.index.papers.splits import compute_farthest_pair_distances

_CUT_METHODS = ("min-cut", "linkage")
_MAX_BLOCK_SIZE = 2048  # leaves; clustering compares every pair in a block
_MAX_CHANGED_FRACTION = 0.2  # of the vectors, before the leaves are clustered again


class GPGraph(GPTree):
    """A GP-Tree that retrieves every leaf in the query's cluster: retrieveGraph (Algorithm 6)."""

    kind = "gp-graph"
    _setting_attributes = GPTree._setting_attributes | {
        "_cut": "_cut_method",
        "_cluster_size": "_cluster_size",
        "_height": "_cut_height",
        "_changes": "_change_count",
    }

    def __init__(
        self,
        dimensions: int,
        *,
        cut: str = "min-cut",
        cluster_size: int = 4,
        height: float | None = None,
        leaf_size: int = 64,
        threshold: float | None = None,
        quantile: float = 0.1,
        branches: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__(
            dimensions,
            leaf_size=leaf_size,
            threshold=threshold,
            quantile=quantile,
            branches=branches,
            seed=seed,
        )
        self._cut_method = validate_choice_option("cut", cut, _CUT_METHODS)
        if height is not None and cut != "linkage":
            raise InputError("height cuts the linkage tree, so it needs cut='linkage'.")
        self._cut_height = validate_distance_option("height", height)
        self._cluster_size = validate_integer_option("cluster_size", cluster_size, 1)
        self._cluster_by_node: dict[Node, int] = {}  # has the leaves of the last clustering
        self._change_count = 0  # vectors added or removed since the last clustering

    def clusters(self) -> list[Ids]:
        """Return the leaves of each cluster, as indexes into `leaves()`."""
        groups = self._get_layout().leaf_groups
        return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])

    def _update_after_add(self, ids: Ids) -> None:
        """Insert `ids` into the tree, and cluster the leaves again if enough has changed."""
        super()._update_after_add(ids)
        self._record_changes(len(ids))

    def _update_after_remove(self, ids: Ids) -> None:
        """Remove `ids` from the tree, and cluster the leaves again if enough has changed."""
        super()._update_after_remove(ids)
        self._record_changes(len(ids))

    def _record_changes(self, change_count: int) -> None:
        """Count added or removed vectors, and cluster the leaves again if there are enough."""
        self._change_count += change_count
        if self._change_count <= _MAX_CHANGED_FRACTION * len(self):
            return
        leaves = [node for node in list_nodes(self._root) if not node.children]
        centers = np.array([leaf.center for leaf in leaves])
        self._cluster_by_node = {}
        self._change_count = 0
        for block in _split_into_blocks(centers):
            # The offset makes the cluster numbers unique across blocks.
            clusters = self._cluster_centers(centers[block]) + len(self._cluster_by_node)
            block_leaves = [leaves[index] for index in block]
            self._cluster_by_node.update(zip(block_leaves, clusters.tolist(), strict=True))

    def _cluster_centers(self, centers: Doubles) -> Ids:
        """Return a cluster number in `range(len(centers))` for each of `centers`.

        The `cut` option selects minimum cuts of their neighbor graph, or complete linkage.
        """
        if len(centers) == 1:
            return np.zeros(1, np.int64)
        distances = pdist(centers)
        if self._cut_method == "min-cut":
            graph = build_neighbor_graph(squareform(distances))
            return cluster_by_hierarchical_cuts(graph, self._cluster_size)
        merges = linkage(distances, "complete")  # createGraph (Algorithm 4)
        height = self._cut_height
        if height is None:
            cluster_count = -(-len(centers) // self._cluster_size)
            height = np.append(0, merges[:, 2])[-cluster_count]
        clusters: Ids = fcluster(merges, height, "distance").astype(np.int64) - 1
        return clusters

    def _group_leaves(self, leaves: list[Node]) -> Ids:
        """Return the cluster of each of `leaves`, numbered consecutively from 0.

        Until the next clustering, the descendants of a split leaf inherit its cluster, and any
        other new leaf is a cluster of its own.
        """
        cluster_by_node = dict(self._cluster_by_node)
        for node in list_nodes(self._root):
            if node.parent in cluster_by_node:
                cluster_by_node[node] = cluster_by_node[node.parent]
        clusters = [cluster_by_node.get(leaf, -1 - index) for index, leaf in enumerate(leaves)]
        return np.unique(clusters, return_inverse=True)[1]

    def _serialize_state(self) -> dict[str, ArrayLike]:
        """Return the tree's arrays, and each node's cluster in breadth-first order (-1: none)."""
        clusters = [self._cluster_by_node.get(node, -1) for node in list_nodes(self._root)]
        return super()._serialize_state() | {"clusters": np.array(clusters)}

    def _restore_state(self, arrays: NamedArrays) -> None:
        super()._restore_state(arrays)
        pairs = zip(list_nodes(self._root), arrays["clusters"].tolist(), strict=True)
        self._cluster_by_node = {node: cluster for node, cluster in pairs if cluster >= 0}


def _split_into_blocks(centers: Doubles) -> Iterator[Ids]:
    """Yield the indexes of `centers` in blocks of at most `_MAX_BLOCK_SIZE`.

    A larger block is bisected along the direction between two distant centers.
    """
    pending_blocks = [np.arange(len(centers))]
    while pending_blocks:
        block = pending_blocks.pop()
        if len(block) <= _MAX_BLOCK_SIZE:
            yield block
        else:
            to_first, to_second = compute_farthest_pair_distances(centers[block])
            order = np.argsort(to_first - to_second, kind="stable")
            pending_blocks += np.array_split(block[order], 2)
