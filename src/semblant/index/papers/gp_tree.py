"""The GP-Tree of Hai, Thanh and Lang (Algorithms 1-3)."""

import math

import numpy as np

from semblant.common.arrays import Ids
from semblant.index.papers.base import Doubles
from semblant.index.papers.nodes import Node, descend_tree
from semblant.index.papers.options import validate_integer_option
from semblant.index.papers.splits import compute_farthest_pair_distances
from semblant.index.papers.tree import ClusterTree


class GPTree(ClusterTree):
    """An unbalanced tree that grows downward: a full leaf becomes the parent of two leaves."""

    kind = "gp-tree"
    _setting_attributes = ClusterTree._setting_attributes | {
        "_leaf_size": "_max_leaf_size",
        "_branches": "_max_child_count",
    }

    def __init__(
        self,
        dimensions: int,
        *,
        leaf_size: int = 64,
        threshold: float | None = None,
        quantile: float = 0.1,
        branches: int = 128,
        seed: int = 0,
    ) -> None:
        super().__init__(dimensions, threshold, quantile, seed)
        self._max_leaf_size = validate_integer_option("leaf_size", leaf_size, 1)
        self._max_child_count = validate_integer_option("branches", branches, 2)
        # A cache, only for leaves that exceed `leaf_size` because they contain duplicates.
        self._distinct_vectors: dict[Node, set[bytes]] = {}

    def _update_after_add(self, ids: Ids) -> None:
        """Insert `ids` in random order: createGPT (Algorithm 3).

        The paper does not specify the order, and sorted input would degenerate into a chain.
        """
        super()._update_after_add(self._create_rng().permutation(ids))

    def _insert_vector(self, vector_id: int, vector: Doubles) -> None:
        """Add `vector` to the nearest leaf, or to a new leaf: insertED (Algorithm 1).

        It gets a new leaf at the first node that has room for a child and whose nearest child is
        beyond the threshold. A leaf with more than `leaf_size` distinct vectors is split.
        """
        node = self._root
        for child, squared_distance in descend_tree(self._root, vector):
            is_distant = math.sqrt(squared_distance) > self._threshold
            if is_distant and len(node.children) < self._max_child_count:
                node = node.add_empty_leaf()
                break
            node = child
        self._add_to_leaf(node, vector_id, vector)
        max_size = self._max_leaf_size
        if len(node.ids) > max_size and self._count_distinct_vectors(node) > max_size:
            self._split_leaf(node)

    def _count_distinct_vectors(self, leaf: Node) -> int:
        """Return the number of distinct vectors in `leaf`, which has just received a vector.

        No split can separate duplicates, so counting them would cause a split at every insertion.
        It updates the leaf's entry in `_distinct_vectors`.
        """
        uncached_ids = leaf.ids[-1:] if leaf in self._distinct_vectors else leaf.ids
        vectors = self._rows[np.array(uncached_ids)] + 0  # adding 0 turns -0.0 into 0.0
        distinct_vectors = self._distinct_vectors.setdefault(leaf, set())
        distinct_vectors.update(map(bytes, vectors))
        return len(distinct_vectors)

    def _split_leaf(self, leaf: Node) -> None:
        """Make `leaf` the parent of two new leaves: splitLeaf (Algorithm 2).

        Each vector goes to the nearer of two distant vectors of `leaf`.
        """
        del self._distinct_vectors[leaf]
        ids = np.array(leaf.ids)
        points = self._read_float64_rows(leaf.ids)
        to_first, to_second = compute_farthest_pair_distances(points)
        is_left = to_first < to_second
        left = self._create_leaf(ids[is_left], points[is_left])
        right = self._create_leaf(ids[~is_left], points[~is_left])
        leaf.set_children([left, right])

    def _update_after_remove(self, ids: Ids) -> None:
        """Remove `ids` from the tree, and discard their leaves' cached distinct vectors."""
        for vector_id in ids.tolist():
            self._distinct_vectors.pop(self._leaf_by_id[vector_id], None)
        super()._update_after_remove(ids)
