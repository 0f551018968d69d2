"""The base class of all indexes: input validation, ids, removal, exact search and serialization."""

import copy
import math
import os
from collections.abc import Iterator, Mapping, Set
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from semblant.common.array_file import ChunkedArray, NamedArrays, write_arrays
from semblant.common.arrays import Floats, Ids, Mask, find_top_indexes
from semblant.common.paths import parse_user_path
from semblant.errors import InputError
from semblant.index.rows import RowStore, append_to_buffer, split_into_batches, validate_vectors
from semblant.index.validation import check_array_specs, require_valid_array

INDEX_FORMAT_VERSION = 1

_MAX_SCORE_MATRIX_SIZE = 1 << 24  # elements
_ROW_BATCH_SIZE = 1 << 12

ScoresAndIds = tuple[Floats, Ids]
"""The result of a search. Both arrays have the shape (queries, k)."""


class VectorIndex:
    """An exact, brute-force index, and the base class of the approximate ones.

    A subclass overrides `_search_vectors`, maintains its own data structure in
    `_update_after_add` and `_update_after_remove`, and stores it with `_serialize_state` and
    `_restore_state`.
    """

    kind: ClassVar[str] = "exact"
    max_id_count: ClassVar[int | None] = None  # removed ids count too

    def __init__(self, dimensions: int) -> None:
        self._rows = RowStore(np.empty((0, dimensions), np.float32))
        self._presence_buffer = np.empty(0, bool)  # `_is_present`, with spare capacity
        self._present_count = 0

    def __len__(self) -> int:
        """Return the number of vectors that were added and not removed."""
        return self._present_count

    def __copy__(self) -> Self:
        """Return a deep copy, because a shallow one would share buffers that `add` modifies."""
        return copy.deepcopy(self)

    @property
    def dimensions(self) -> int:
        return self._rows.dimensions

    @property
    def next_id(self) -> int:
        """The id of the next added vector, which is also the number of ids assigned so far."""
        return len(self._rows)

    def search(
        self, queries: ArrayLike, k: int = 20, effort: float = 1.0, allowed: ArrayLike | None = None
    ) -> ScoresAndIds:
        """Return the scores and ids of the top `k` vectors: one row per query, best first.

        `allowed` is a boolean mask of length `next_id`. There are fewer than `k` columns only if
        fewer vectors are present and allowed. A higher `effort` trades speed for recall.
        """
        queries = validate_vectors(queries, self._rows.dimensions)
        if not isinstance(k, Integral) or k < 0:
            raise InputError(f"k must be an integer, 0 or more, and not {k!r}.")
        if not isinstance(effort, Real) or not 0 < effort < math.inf:
            raise InputError(f"effort must be a number above 0, and not {effort!r}.")
        is_allowed = self._is_present
        allowed_count = self._present_count
        if allowed is not None:
            allowed = np.asarray(allowed)
            if allowed.shape != is_allowed.shape or allowed.dtype != bool:
                raise InputError(
                    f"allowed must be {len(is_allowed)} bools, one for each id, and not an array "
                    f"of {allowed.dtype} with the shape {allowed.shape}."
                )
            is_allowed = is_allowed & allowed
            allowed_count = int(np.count_nonzero(is_allowed))
        k = min(int(k), allowed_count)
        if not k or not len(queries):
            return np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
        return self._search_vectors(queries, k, float(effort), is_allowed)

    def add(self, vectors: ArrayLike) -> Ids:
        """Add `vectors` and return their ids, which are consecutive from `next_id`.

        Raise an InputError if they are invalid, or if the index would exceed `max_id_count`.
        """
        rows = validate_vectors(vectors, self._rows.dimensions)
        first_id = len(self._rows)
        if self.max_id_count is not None and first_id + len(rows) > self.max_id_count:
            raise InputError(
                f"An index of the kind {self.kind} holds at most {self.max_id_count:,} vectors. "
                "Use auto."
            )
        self._rows.append(rows)
        self._presence_buffer = append_to_buffer(
            self._presence_buffer, first_id, np.ones(len(rows), bool)
        )
        self._present_count += len(rows)
        ids = np.arange(first_id, len(self._rows), dtype=np.int64)
        if len(ids):
            self._update_after_add(ids)
        return ids

    def remove(self, ids: ArrayLike) -> None:
        """Remove the vectors with `ids`. Other ids do not change, and no id is reused.

        An id that is already removed is ignored. One that was never assigned raises an InputError.
        """
        ids = np.unique(list(ids) if isinstance(ids, Set | Iterator) else ids)
        if not ids.size:
            return
        if ids.dtype.kind not in "iu" or ids[0] < 0 or ids[-1] >= len(self._rows):
            raise InputError(f"ids must be integers from 0 to {len(self._rows) - 1}.")
        ids = ids[self._presence_buffer[ids]].astype(np.int64)
        self._presence_buffer[ids] = False
        self._present_count -= len(ids)
        if len(ids):
            self._update_after_remove(ids)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to the file `path`, replacing an existing file atomically.

        Raise an InputError if the file cannot be written.
        """
        try:
            write_arrays(parse_user_path(path), self.to_arrays())
        except OSError as error:
            raise InputError(f"Cannot save an index to {path}: {error.strerror}.") from error

    def to_arrays(self) -> dict[str, ArrayLike | ChunkedArray]:
        """Return the arrays that `from_arrays` needs. The keys are part of the file format."""
        shape = len(self._rows), self._rows.dimensions
        return {
            "format": INDEX_FORMAT_VERSION,
            "kind": self.kind,
            "present": self._is_present,
            "rows": ChunkedArray(shape, np.dtype(np.float32), self._rows.blocks),
            **self._serialize_state(),
        }

    @classmethod
    def from_arrays(cls, arrays: NamedArrays) -> Self:
        """Return the index that `to_arrays` stored in `arrays`, or raise a ValueError."""
        cls._validate_arrays(arrays)
        index = cls(arrays["rows"].shape[1])
        index._rows = RowStore(arrays["rows"])
        index._presence_buffer = arrays["present"].copy()
        index._present_count = int(np.count_nonzero(index._presence_buffer))
        index._restore_state(arrays)
        return index

    @classmethod
    def _validate_arrays(cls, arrays: NamedArrays) -> None:
        """Raise a ValueError if an array is missing, or has the wrong dtype or shape.

        Two empty indexes, of one and of two dimensions, serve as the schema. An axis whose length
        differs between them must have the length `dimensions`.
        """
        check_array_specs(arrays, {"rows": ("f", 2), "present": ("b", 1)})
        row_count, dimensions = arrays["rows"].shape
        require_valid_array(dimensions and arrays["rows"].dtype == np.float32, "rows")
        require_valid_array(len(arrays["present"]) == row_count, "present")
        state_1d = cls(1)._serialize_state()
        state_2d = cls(2)._serialize_state()
        for name in state_1d:
            template_1d = np.asarray(state_1d[name])
            template_2d = np.asarray(state_2d[name])
            check_array_specs(arrays, {name: (template_1d.dtype.kind, template_1d.ndim)})
            lengths = zip(arrays[name].shape, template_1d.shape, template_2d.shape, strict=True)
            for length, length_1d, length_2d in lengths:
                require_valid_array(length_1d == length_2d or length == dimensions, name)
            require_valid_array(arrays[name].size or not template_1d.size, name)

    @property
    def _is_present(self) -> Mask:
        """For each assigned id, False if it was removed."""
        return self._presence_buffer[: len(self._rows)]

    def _search_vectors(
        self, queries: Floats, k: int, effort: float, is_allowed: Mask
    ) -> ScoresAndIds:
        """Return the top `k` allowed ids. `k` is at least 1, and at least `k` ids are allowed."""
        return self._search_exactly(queries, k, np.flatnonzero(is_allowed))

    def _search_exactly(self, queries: Floats, k: int, ids: Ids) -> ScoresAndIds:
        """Return the exact top `k` of `ids`, which are ascending. The lower id wins a tie."""
        top_scores = np.empty((len(queries), k), np.float32)
        top_ids = np.empty((len(queries), k), np.int64)
        batch_size = max(1, _MAX_SCORE_MATRIX_SIZE // len(ids))
        for start in range(0, len(queries), batch_size):
            score_matrix = self._compute_score_matrix(queries[start : start + batch_size], ids)
            for query_index, scores in enumerate(score_matrix, start):
                top_indexes = find_top_indexes(scores, k)
                top_scores[query_index] = scores[top_indexes]
                top_ids[query_index] = ids[top_indexes]
        return top_scores, top_ids

    def _compute_score_matrix(self, queries: Floats, ids: Ids) -> Floats:
        """Return the inner products, of shape (queries, ids). `ids` are ascending."""
        if len(ids) * 4 > len(self._rows):  # scoring all rows is cheaper than copying this many
            scores = np.hstack([queries @ block.T for block in self._rows.blocks])
            return scores if len(ids) == len(self._rows) else scores.take(ids, axis=1)
        id_batches = split_into_batches(ids, _ROW_BATCH_SIZE)
        return np.hstack([queries @ self._rows[batch].T for batch in id_batches])

    def _update_after_add(self, ids: Ids) -> None:
        """Update the subclass's state after the rows of `ids`, at least one, were appended.

        It does nothing by default.
        """

    def _update_after_remove(self, ids: Ids) -> None:
        """Update the subclass's state after `ids`, which were all present, were removed.

        It does nothing by default.
        """

    def _serialize_state(self) -> Mapping[str, ArrayLike | ChunkedArray]:
        """Return the subclass's state as arrays, by default none.

        The keys are part of the file format.
        """
        return {}

    def _restore_state(self, arrays: NamedArrays) -> None:
        """Load what `_serialize_state` stored. `arrays` are memory-mapped and read-only."""
