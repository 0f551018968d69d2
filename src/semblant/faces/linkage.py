"""Merge groups of faces by average linkage, under constraints.

The mean cosine between the faces of two groups is the dot product of their mean embeddings, so a
stored cluster takes part as one vector.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.faces.neighbours import find_neighbours

MIN_LINK_SIMILARITY = 0.45

_NEIGHBOUR_COUNT = 12
_REQUEUE_TOLERANCE = 0.002  # without it, each merge in a large cluster requeues its many pairs
# Groups this similar merge in any order. Otherwise a large cluster's pairs are requeued many times.
_CONCLUSIVE_SIMILARITY = 0.6
# Groups that often appear together are different people, unless they are as similar as the faces
# in a mirror or a collage.
_MAX_SHARED_FRAME_SHARE = 0.3
_MIN_REPEATED_FACE_SIMILARITY = 0.7

_Pair = tuple[float, int, int]  # the negated similarity, and two rows


@dataclass
class Constraints:
    """What restricts the merges of one group."""

    frames: set[int]  # the pictures, or frames of videos, that its faces are in
    names: frozenset[str] = frozenset()  # case-folded
    pinned_person: int | None = None
    rejections: frozenset[int | str] = frozenset()  # the ids and names of people that it is not

    def allows_merge(self, other: "Constraints", similarity: float) -> bool:
        if self.pinned_person and other.pinned_person:
            return False
        if self.names and other.names and self.names.isdisjoint(other.names):
            return False
        if self._rejects_group(other) or other._rejects_group(self):
            return False
        max_shared_count = _MAX_SHARED_FRAME_SHARE * min(len(self.frames), len(other.frames))
        return (
            similarity >= _MIN_REPEATED_FACE_SIMILARITY
            or len(self.frames & other.frames) <= max_shared_count
        )

    def merge_constraints(self, other: "Constraints") -> None:
        self.frames |= other.frames
        self.names |= other.names
        self.pinned_person = self.pinned_person or other.pinned_person
        self.rejections |= other.rejections

    def _rejects_group(self, other: "Constraints") -> bool:
        return other.pinned_person in self.rejections or not self.rejections.isdisjoint(other.names)


class AverageLinkage:
    """Groups of faces, each given by its row of `means` and of `weights`.

    `load_constraints` is called at most once for a row, when a merge with it is considered.
    """

    def __init__(
        self,
        means: Floats,
        weights: Sequence[float],
        load_constraints: Callable[[int], Constraints],
    ) -> None:
        self._means = means.copy()
        self._weights = list(weights)
        self._parents = list(range(len(weights)))
        self._load_constraints = load_constraints
        self._constraints: dict[int, Constraints] = {}

    def merge_groups(self, new_rows: Ids) -> list[int]:
        """Merge until no similar pair remains, and return the row that each group ended in.

        The groups that are not in `new_rows` are assumed to have no merge among themselves.
        """
        changed_rows = new_rows
        while len(changed_rows):
            merged_rows = self._merge_pairs(self._find_pairs(changed_rows))
            changed_rows = np.array(sorted({self._find_root(row) for row in merged_rows}), int)
        return [self._find_root(row) for row in range(len(self._parents))]

    def _find_pairs(self, query_rows: Ids) -> Iterable[_Pair]:
        """Return the pairs of `query_rows` and their nearest groups, the most similar first."""
        roots = np.flatnonzero(np.equal(self._parents, np.arange(len(self._parents))))
        roots = roots[np.argsort(-np.take(self._weights, roots), kind="stable")]
        neighbours = find_neighbours(
            self._means[query_rows], self._means[roots], _NEIGHBOUR_COUNT, MIN_LINK_SIMILARITY
        )
        is_pair = (neighbours.rows >= 0) & (roots[neighbours.rows] != query_rows[:, None])
        keys = -neighbours.similarities[is_pair]
        columns = keys, query_rows[np.nonzero(is_pair)[0]], roots[neighbours.rows[is_pair]]
        order = np.argsort(keys, kind="stable")
        return zip(*(column[order].tolist() for column in columns), strict=True)

    def _merge_pairs(self, pairs: Iterable[_Pair]) -> list[int]:
        """Merge the sorted `pairs`, the most similar first, and return the rows that grew.

        A merge never raises the maximum similarity to a third group, so a pair's similarity is an
        upper bound. It is computed again at the pair's turn, and requeued if it has fallen behind.
        """
        heap: list[_Pair] = []
        merged_rows = []
        requeued_weights: dict[tuple[int, int], float] = {}
        for next_pair in chain(pairs, [(0.0, 0, 0)]):  # the sentinel drains the heap
            while heap and heap[0][0] <= next_pair[0]:
                _, first, second = heapq.heappop(heap)
                first, second = sorted((self._find_root(first), self._find_root(second)))
                if first == second:
                    continue
                similarity = float(self._means[first] @ self._means[second])
                if similarity < MIN_LINK_SIMILARITY:
                    continue
                next_similarity = -min(next_pair[0], heap[0][0] if heap else 0)
                if similarity < min(next_similarity - _REQUEUE_TOLERANCE, _CONCLUSIVE_SIMILARITY):
                    total_weight = self._weights[first] + self._weights[second]
                    if requeued_weights.get((first, second)) != total_weight:
                        requeued_weights[first, second] = total_weight
                        heapq.heappush(heap, (-similarity, first, second))
                elif self._get_constraints(first).allows_merge(
                    self._get_constraints(second), similarity
                ):
                    merged_rows.append(self._merge_roots(first, second))
            heapq.heappush(heap, next_pair)
        return merged_rows

    def _merge_roots(self, first: int, second: int) -> int:
        """Merge the smaller of two groups into the larger, and return the latter's row."""
        source, target = sorted((first, second), key=self._weights.__getitem__)
        self._weights[target] += self._weights[source]
        source_share = self._weights[source] / self._weights[target]
        self._means[target] += source_share * (self._means[source] - self._means[target])
        self._constraints[target].merge_constraints(self._constraints.pop(source))
        self._parents[source] = target
        return target

    def _get_constraints(self, row: int) -> Constraints:
        if row not in self._constraints:
            self._constraints[row] = self._load_constraints(row)
        return self._constraints[row]

    def _find_root(self, row: int) -> int:
        parents = self._parents
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row
