"""The self-balanced clustering trees of Thanh and others: C-Tree (3.1) and iC-Tree (3.2)."""

import math

import numpy as np
from scipy.spatial.distance import cdist

from semblant.common.arrays import Ids
from semblant.index.papers.base import Doubles
from semblant.index.papers.labels import LabelledIndex, LabelsPerVector
from semblant.index.papers.nodes import Node, descend_tree
from semblant.index.papers.options import validate_integer_option
from semblant.index.papers.splits import (
    enforce_min_part_size,
    reassign_by_neighbor_vote,
    run_k_means,
)
from semblant.index.papers.tree import ClusterTree

_MAX_NODE_SIZE = 4096  # the neighbor vote compares every pair of a node's entries


class BalancedTree(ClusterTree):
    """A tree that grows at the root like a B-tree, so that all leaves have the same depth."""

    _setting_attributes = ClusterTree._setting_attributes | {
        "_node_size": "_max_node_size",
        "_parts": "_part_count",
    }

    def __init__(
        self,
        dimensions: int,
        node_size: int,
        parts: int,
        threshold: float | None,
        quantile: float,
        seed: int,
    ) -> None:
        super().__init__(dimensions, threshold, quantile, seed)
        self._part_count = validate_integer_option("parts", parts, 2, _MAX_NODE_SIZE // 2)
        self._max_node_size = validate_integer_option(
            "node_size", node_size, 2 * self._part_count - 1, _MAX_NODE_SIZE
        )

    def _insert_vector(self, vector_id: int, vector: Doubles) -> None:
        """Add `vector` to the nearest leaf, or to a new sibling if that is beyond the threshold.

        Then split each overfull node on the path to the root.
        """
        path = list(descend_tree(self._root, vector))
        leaf, squared_distance = path[-1] if path else (self._root, 0.0)
        if leaf.parent is not None and math.sqrt(squared_distance) > self._threshold:
            leaf = leaf.parent.add_empty_leaf()
        self._add_to_leaf(leaf, vector_id, vector)
        # A new leaf can overfill its parent, and so can each split.
        node = leaf if len(leaf.ids) > self._max_node_size else leaf.parent
        while node is not None and len(node.children or node.ids) > self._max_node_size:
            self._split_node(node)
            node = node.parent

    def _split_node(self, node: Node) -> None:
        """Replace `node` with `parts` new nodes, among which k-means divides its entries.

        A split root gets a new root above them. The centers of its ancestors do not change.
        """
        points = node.child_centers if node.children else self._read_float64_rows(node.ids)
        rng = self._create_rng(self._root.vector_count)
        assignments, centers = run_k_means(points, self._part_count, rng)
        assignments = self._refine_assignments(node, points, assignments)
        # Without a minimum, outliers would split off one by one, and the tree would become deep.
        min_size = max(2, len(points) // (2 * self._part_count))
        distances = cdist(points, centers, "sqeuclidean")
        assignments = enforce_min_part_size(assignments, distances, min_size)

        new_nodes = []
        for part in range(self._part_count):
            members = np.flatnonzero(assignments == part)
            if node.children:
                new_nodes.append(Node.create_parent([node.children[index] for index in members]))
            else:
                new_nodes.append(self._create_leaf(np.take(node.ids, members), points[members]))
        if node.parent is None:
            self._root = Node.create_parent(new_nodes)
        else:
            siblings = [child for child in node.parent.children if child is not node]
            node.parent.set_children(siblings + new_nodes)

    def _refine_assignments(self, node: Node, points: Doubles, assignments: Ids) -> Ids:
        """Return the k-means `assignments` of the entries of `node`; a subclass may change them."""
        return assignments


class CTree(BalancedTree):
    """C-Tree: k-means splits a node with more than `node_size` entries into `parts` nodes."""

    kind = "c-tree"

    def __init__(
        self, dimensions: int, *, node_size: int = 64, parts: int = 2, seed: int = 0
    ) -> None:
        super().__init__(dimensions, node_size, parts, threshold=math.inf, quantile=1, seed=seed)


class ICTree(BalancedTree, LabelledIndex):
    """iC-Tree: a k-NN vote refines each split, and a vector beyond `threshold` gets a new leaf."""

    kind = "ic-tree"
    _setting_attributes = BalancedTree._setting_attributes | {"_neighbours": "_neighbor_count"}

    def __init__(
        self,
        dimensions: int,
        *,
        node_size: int = 64,
        parts: int = 2,
        neighbours: int = 4,
        threshold: float | None = None,
        quantile: float = 0.5,
        labels: LabelsPerVector | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__(dimensions, node_size, parts, threshold, quantile, seed)
        self._neighbor_count = validate_integer_option("neighbours", neighbours, 1)
        self._initialize_labels(labels)

    def _refine_assignments(self, node: Node, points: Doubles, assignments: Ids) -> Ids:
        """Return each entry's part by a vote of its neighbors. In a leaf, labels break ties."""
        shares_label = None if node.children else self._compute_shared_label_matrix(node.ids)
        return reassign_by_neighbor_vote(points, assignments, self._neighbor_count, shares_label)
