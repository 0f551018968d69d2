"""The base class of the trees: incremental insertion, removal, retrieval and serialization."""

import math
from abc import abstractmethod
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from semblant.common.array_file import NamedArrays
from semblant.common.arrays import Floats, Ids
from semblant.index.papers.base import Doubles, PaperIndex, compute_squared_distances
from semblant.index.papers.nodes import Node, NodeView, descend_tree, list_nodes, update_ancestors
from semblant.index.papers.options import validate_distance_option, validate_number_option
from semblant.index.rows import split_into_batches
from semblant.index.validation import require_valid_array

_ROW_BATCH_SIZE = 1 << 10
_THRESHOLD_SAMPLE_SIZE = 256


class LeafLayout(NamedTuple):
    """A tree's leaves as arrays, for searching. The leaves of a group are retrieved together."""

    leaf_indices: dict[Node, int]
    centers: Doubles  # (leaves, dimensions)
    squared_norms: Doubles  # (leaves,): of `centers`
    leaf_groups: Ids  # (leaves,)
    id_groups: Ids  # (ids,)
    member_ids: Ids  # the present ids, sorted by group
    group_offsets: Ids  # (groups + 1,): indexes into `member_ids`


class ClusterTree(PaperIndex):
    """A tree of cluster centers. A subclass implements `_insert_vector`.

    If `threshold` is None, it is estimated as the `quantile` of the distances between vectors.
    """

    _setting_attributes = PaperIndex._setting_attributes | {
        "_threshold": "_threshold",
        "_quantile": "_threshold_quantile",
        "_sampled_at": "_sampled_id_count",
    }

    def __init__(
        self, dimensions: int, threshold: float | None, quantile: float, seed: int
    ) -> None:
        super().__init__(dimensions, seed)
        threshold = validate_distance_option("threshold", threshold)
        quantile = validate_number_option("quantile", quantile, 0, 1)
        self._threshold = math.inf if threshold is None else threshold
        self._threshold_quantile = quantile if threshold is None else None
        self._sampled_id_count = 0  # `next_id` when the threshold was last estimated
        self._root = Node(np.zeros(dimensions))
        self._leaf_by_id: dict[int, Node] = {}
        self._cached_layout: LeafLayout | None = None

    @property
    def threshold(self) -> float:
        """The distance from the nearest center beyond which a vector gets a new leaf."""
        return self._threshold

    def retrieve(self, query: ArrayLike, order: float = 2) -> Ids:
        """Return the ids in the query's leaf group, by increasing Minkowski distance of `order`.

        The group is that of the leaf which a greedy descent reaches. It is one leaf by default.
        """
        point = self._validate_single_query(query).astype(np.float64)
        layout = self._get_layout()
        order = validate_number_option("order", order, 1, math.inf)
        group = layout.leaf_groups[layout.leaf_indices[self._find_leaf(point, order)]]
        ids = layout.member_ids[layout.group_offsets[group] : layout.group_offsets[group + 1]]
        distances = compute_squared_distances(self._read_float64_rows(ids), point, order)
        return ids[np.argsort(distances, kind="stable")]

    def nodes(self) -> list[NodeView]:
        """Return copies of all nodes, breadth first. An empty tree consists of one empty leaf."""
        node_views = []
        depths = [0]  # of the nodes that have been reached so far
        for index, node in enumerate(list_nodes(self._root)):
            children = tuple(range(len(depths), len(depths) + len(node.children)))
            depths += [depths[index] + 1] * len(children)
            ids = np.array(node.ids, np.int64)
            node_views.append(NodeView(node.center.copy(), depths[index], children, ids))
        return node_views

    def leaves(self) -> list[NodeView]:
        """Return copies of the leaves, in the order of `nodes()`."""
        return [node for node in self.nodes() if not node.children]

    @abstractmethod
    def _insert_vector(self, vector_id: int, vector: Doubles) -> None:
        """Choose a leaf for `vector`, call `_add_to_leaf`, and split any overfull nodes."""

    def _find_leaf(self, vector: Doubles, order: float = 2) -> Node:
        """Return the leaf that a greedy descent towards `vector` reaches."""
        path = [node for node, _ in descend_tree(self._root, vector, order)]
        return path[-1] if path else self._root

    def _add_to_leaf(self, leaf: Node, vector_id: int, vector: Doubles) -> None:
        """Add `vector` to `leaf`, update the centers above it, and record the leaf of its id."""
        leaf.add_vector(vector_id, vector)
        self._leaf_by_id[vector_id] = leaf

    def _create_leaf(self, ids: Ids, vectors: Doubles) -> Node:
        """Return a new leaf without a parent, and record it as the leaf of `ids`."""
        leaf = Node.create_leaf(ids.tolist(), vectors)
        self._leaf_by_id.update(dict.fromkeys(leaf.ids, leaf))
        return leaf

    def _update_after_add(self, ids: Ids) -> None:
        """Estimate the threshold again if it is stale, and insert `ids` one by one, in order."""
        self._cached_layout = None
        self._update_threshold()
        for batch in split_into_batches(ids, _ROW_BATCH_SIZE):
            vectors = self._read_float64_rows(batch)
            for vector_id, vector in zip(batch.tolist(), vectors, strict=True):
                self._insert_vector(vector_id, vector)

    def _update_threshold(self) -> None:
        """Estimate the threshold from a sample, unless it is fixed or its estimate is recent."""
        if self._threshold_quantile is None or not self._is_stale(self._sampled_id_count):
            return
        self._sampled_id_count = len(self._rows)
        present_ids = np.flatnonzero(self._is_present)
        sample_size = min(_THRESHOLD_SAMPLE_SIZE, len(present_ids))
        sample_ids = self._create_rng().choice(present_ids, sample_size, replace=False)
        # Duplicates would bias the quantile towards zero.
        distances = pdist(np.unique(self._read_float64_rows(sample_ids), axis=0))
        if len(distances):
            self._threshold = float(np.quantile(distances, self._threshold_quantile))

    def _update_after_remove(self, ids: Ids) -> None:
        """Remove `ids` from their leaves, delete empty nodes, and recompute the centers."""
        self._cached_layout = None
        leaves = list(dict.fromkeys(self._leaf_by_id.pop(vector_id) for vector_id in ids.tolist()))
        for leaf in leaves:
            leaf.ids = [vector_id for vector_id in leaf.ids if vector_id in self._leaf_by_id]
            leaf.vector_count = len(leaf.ids)
            # Subtracting a huge vector from the old mean would leave only its rounding error.
            leaf.center[:] = self._read_float64_rows(leaf.ids).mean(axis=0) if leaf.ids else 0
        update_ancestors(leaves)

    def _compute_tiers(self, query: Floats, ids: Ids) -> Ids:
        """Return, for each of `ids`, the rank of its leaf group for `query`.

        The group that a greedy descent reaches is 0. The others follow by the distance of their
        nearest leaf center.
        """
        point = query.astype(np.float64)
        layout = self._get_layout()
        # These are squared distances minus a constant, the query's squared norm.
        leaf_distances = layout.squared_norms - 2 * (layout.centers @ point)
        group_distances = np.full(layout.leaf_groups.max() + 1, np.inf)
        np.minimum.at(group_distances, layout.leaf_groups, leaf_distances)
        query_group = layout.leaf_groups[layout.leaf_indices[self._find_leaf(point)]]
        group_distances[query_group] = -np.inf
        group_ranks = np.argsort(np.argsort(group_distances, kind="stable"))
        return group_ranks[layout.id_groups[ids]]

    def _group_leaves(self, leaves: list[Node]) -> Ids:
        """Return the group number of each of `leaves`. By default, each leaf is its own group."""
        return np.arange(len(leaves))

    def _get_layout(self) -> LeafLayout:
        """Return the leaf layout, which is cached until the tree changes."""
        if self._cached_layout is None:  # threads that race here only repeat the work
            self._cached_layout = self._build_layout()
        return self._cached_layout

    def _build_layout(self) -> LeafLayout:
        """Return the current leaves, their groups and their ids as arrays, without caching."""
        leaves = [node for node in list_nodes(self._root) if not node.children]
        centers = np.array([leaf.center for leaf in leaves])
        leaf_groups = self._group_leaves(leaves)
        id_groups = np.zeros(len(self._rows), np.int64)
        leaf_sizes = [leaf.vector_count for leaf in leaves]
        id_groups[_concatenate_ids(leaves)] = leaf_groups.repeat(leaf_sizes)
        present_ids = np.flatnonzero(self._is_present)
        member_ids = present_ids[np.argsort(id_groups[present_ids], kind="stable")]
        return LeafLayout(
            leaf_indices={leaf: index for index, leaf in enumerate(leaves)},
            centers=centers,
            squared_norms=np.vecdot(centers, centers),
            leaf_groups=leaf_groups,
            id_groups=id_groups,
            member_ids=member_ids,
            group_offsets=np.searchsorted(id_groups[member_ids], np.arange(leaf_groups.max() + 2)),
        )

    def _serialize_state(self) -> dict[str, ArrayLike]:
        """Return the base state, and the nodes' centers, counts and ids in breadth-first order."""
        nodes = list_nodes(self._root)
        return super()._serialize_state() | {
            "centres": np.array([node.center for node in nodes]),
            "counts": np.array([node.vector_count for node in nodes]),
            "children": np.array([len(node.children) for node in nodes]),
            "leaf_ids": _concatenate_ids(nodes),
        }

    def _restore_state(self, arrays: NamedArrays) -> None:
        """Rebuild the tree from `arrays`, or raise a ValueError if they describe no valid tree."""
        super()._restore_state(arrays)
        _validate_tree_arrays(arrays)
        nodes = list(map(Node, arrays["centres"].copy(), arrays["counts"].tolist()))
        self._root = nodes[0]
        ids = arrays["leaf_ids"].tolist()
        child_offset = 1
        id_offset = 0
        for node, child_count in zip(nodes, arrays["children"].tolist(), strict=True):
            if child_count:
                node.set_children(nodes[child_offset : child_offset + child_count])
                child_offset += child_count
            else:
                node.ids = ids[id_offset : id_offset + node.vector_count]
                self._leaf_by_id.update(dict.fromkeys(node.ids, node))
                id_offset += node.vector_count


def _validate_tree_arrays(arrays: NamedArrays) -> None:
    """Raise a ValueError unless `arrays` describe a tree whose ids are in range.

    Every node except the root must be the child of an earlier node, which rules out cycles.
    """
    child_counts = arrays["children"]
    node_count = len(child_counts)
    vector_counts = arrays["counts"]
    ids = arrays["leaf_ids"]
    require_valid_array(node_count == len(vector_counts) == len(arrays["centres"]), "children")
    require_valid_array(child_counts.min() >= 0, "children")
    # The sums use Python integers, which cannot overflow.
    require_valid_array(sum(child_counts.tolist()) == node_count - 1, "children")
    require_valid_array((child_counts.cumsum()[:-1] >= np.arange(1, node_count)).all(), "children")
    require_valid_array(vector_counts.min() >= 0, "counts")
    require_valid_array(sum(vector_counts[child_counts == 0].tolist()) == len(ids), "counts")
    require_valid_array(((ids >= 0) & (ids < len(arrays["rows"]))).all(), "leaf_ids")


def _concatenate_ids(nodes: list[Node]) -> Ids:
    return np.fromiter(chain.from_iterable(node.ids for node in nodes), np.int64)
