"""Validation and storage of the full-precision vectors, from which indexes compute exact scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semblant.common.arrays import Floats, Ids
from semblant.errors import InputError


def validate_vectors(vectors: ArrayLike, dimensions: int | None = None) -> Floats:
    """Return `vectors` as finite float32 rows of shape (count, dimensions), or raise an InputError.

    The result may be the caller's array, and not a copy. `dimensions=None` accepts any width.
    """
    try:
        with np.errstate(over="ignore"):
            rows = np.ascontiguousarray(np.atleast_2d(vectors), np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"Vectors must be rows of numbers: {error}") from error
    if dimensions and rows.shape == (1, 0):  # an empty list
        rows = rows.reshape(0, dimensions)
    if rows.ndim != 2 or not rows.shape[1] or dimensions not in (None, rows.shape[1]):
        raise InputError(
            f"Vectors must have the shape (count, {dimensions or 'dimensions'}), not {rows.shape}."
        )
    if rows.size and not np.isfinite([rows.min(), rows.max()]).all():
        raise InputError(
            "Vectors must not contain NaN, infinity or a number too large for float32."
        )
    return rows


def append_to_buffer(buffer: NDArray[Any], used_count: int, new_rows: NDArray[Any]) -> NDArray[Any]:
    """Write `new_rows` after the first `used_count` rows of `buffer`, and return the buffer.

    If they do not fit, the result is a new buffer of at least twice `used_count` rows.
    """
    end = used_count + len(new_rows)
    if end > len(buffer):
        new_buffer = np.empty((max(end, 2 * used_count), *buffer.shape[1:]), buffer.dtype)
        new_buffer[:used_count] = buffer[:used_count]
        buffer = new_buffer
    buffer[used_count:end] = new_rows
    return buffer


def split_into_batches(array: NDArray[Any], batch_size: int) -> list[NDArray[Any]]:
    """Return views of at most `batch_size` rows each. An empty `array` gives one empty view."""
    return np.split(array, range(batch_size, len(array), batch_size))


class RowStore:
    """An append-only matrix. Loaded rows stay memory-mapped, and appended rows are in memory."""

    def __init__(self, loaded_rows: Floats) -> None:
        self.dimensions: int = loaded_rows.shape[1]
        self._loaded_rows = loaded_rows
        self._append_buffer = np.empty((0, self.dimensions), np.float32)
        self._appended_count = 0

    def __len__(self) -> int:
        return len(self._loaded_rows) + self._appended_count

    def __getitem__(self, ids: Ids) -> Floats:
        """Return a copy of the rows of `ids`, with the shape (*ids.shape, dimensions)."""
        loaded_count = len(self._loaded_rows)
        if not loaded_count:
            return self._append_buffer[ids]
        if not self._appended_count:
            return self._loaded_rows[ids]
        rows: Floats = self._loaded_rows[ids.clip(max=loaded_count - 1)]
        is_appended = ids >= loaded_count
        rows[is_appended] = self._append_buffer[ids[is_appended] - loaded_count]
        return rows

    @property
    def blocks(self) -> tuple[Floats, Floats]:
        """The loaded rows and the appended rows, without a copy."""
        return self._loaded_rows, self._append_buffer[: self._appended_count]

    def append(self, rows: Floats) -> None:
        self._append_buffer = append_to_buffer(self._append_buffer, self._appended_count, rows)
        self._appended_count += len(rows)
