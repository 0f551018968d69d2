"""Tree nodes and their traversal. No function is recursive, because a GP-Tree can be deep."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from semblant.common.arrays import Ids
from semblant.index.papers.base import Doubles, compute_squared_distances


class Node:
    """A leaf with `ids`, or an internal node with `children`.

    `center` is the mean of the `vector_count` vectors in its subtree.
    """

    __slots__ = ("center", "child_centers", "children", "ids", "parent", "vector_count")

    child_centers: Doubles  # (children, dimensions); each child's `center` is a view of its row

    def __init__(self, center: Doubles, vector_count: int = 0) -> None:
        self.center = center
        self.vector_count = vector_count
        self.parent: Node | None = None
        self.children: list[Node] = []
        self.ids: list[int] = []

    @classmethod
    def create_leaf(cls, ids: list[int], vectors: Doubles) -> Self:
        """Return a leaf that contains `ids`, centered on the mean of their `vectors`."""
        node = cls(vectors.mean(axis=0), len(ids))
        node.ids = ids
        return node

    @classmethod
    def create_parent(cls, children: list["Node"]) -> Self:
        """Return a new internal node, which becomes the parent of `children`."""
        node = cls(np.empty_like(children[0].center))
        node.set_children(children)
        node.recompute_center()
        return node

    def set_children(self, children: list["Node"]) -> None:
        """Replace this node's children or ids with `children`. Its `center` does not change."""
        self.children = children
        self.ids = []
        self.child_centers = np.array([child.center for child in children])
        for child, center in zip(children, self.child_centers, strict=True):
            child.parent = self
            child.center = center

    def recompute_center(self) -> None:
        """Set `center` and `vector_count` from those of the children."""
        counts = np.array([child.vector_count for child in self.children], np.float64)
        self.vector_count = int(counts.sum())
        self.center[:] = counts @ self.child_centers / self.vector_count if self.vector_count else 0

    def add_vector(self, vector_id: int, vector: Doubles) -> None:
        """Add `vector` to this leaf, and update the centers and counts up to the root."""
        self.ids.append(vector_id)
        node: Node | None = self
        while node is not None:
            node.vector_count += 1
            node.center += (vector - node.center) / node.vector_count
            node = node.parent

    def add_empty_leaf(self) -> "Node":
        """Append an empty leaf to the children, and return it."""
        leaf = Node(np.zeros_like(self.center))
        self.set_children([*self.children, leaf])
        return leaf


class NodeView(NamedTuple):
    """A copy of a node's contents, as `ClusterTree.nodes` returns it."""

    centre: Doubles
    depth: int  # 0 for the root
    children: tuple[int, ...]  # indexes into `nodes()`; empty for a leaf
    ids: Ids  # empty for an internal node


def descend_tree(root: Node, vector: Doubles, order: float = 2) -> Iterator[tuple[Node, float]]:
    """Yield the child nearest to `vector` at each level, down to a leaf.

    Each comes with its squared Minkowski distance of `order`.
    """
    node = root
    while node.children:
        distances = compute_squared_distances(node.child_centers, vector, order)
        nearest_index = distances.argmin()
        node = node.children[nearest_index]
        yield node, distances[nearest_index]


def list_nodes(root: Node) -> list[Node]:
    """Return all nodes breadth first: a parent precedes its children, and siblings are adjacent."""
    nodes = [root]
    for node in nodes:
        nodes.extend(node.children)
    return nodes


def update_ancestors(leaves: list[Node]) -> None:
    """Delete empty nodes and recompute the centers above `leaves`, which have lost vectors.

    Each ancestor is updated once, after all of its changed children.
    """
    pending_child_counts: dict[Node, int] = {}
    for leaf in leaves:
        node = leaf.parent
        while node is not None:
            pending_child_counts[node] = pending_child_counts.get(node, 0) + 1
            if pending_child_counts[node] > 1:  # its ancestors have already counted it
                break
            node = node.parent
    for leaf in leaves:
        node = leaf.parent
        while node is not None:
            pending_child_counts[node] -= 1
            if pending_child_counts[node]:
                break
            node.set_children([child for child in node.children if child.vector_count])
            node.recompute_center()
            node = node.parent
