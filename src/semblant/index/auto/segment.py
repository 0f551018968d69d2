"""Segments: the codes of a range of ids, grouped by leaf, in the byte layout that FAISS scans."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.array_file import ChunkedArray
from semblant.common.arrays import Floats, Ids
from semblant.index.auto.codebook import ByteArray, QuantizedRows

FAST_SCAN_BLOCK_SIZE = 32  # the rows that a FAISS kernel scores together
_ALIGNMENT_BYTES = 64
_ID_BYTES = 8
_ROW_BATCH_SIZE = 1 << 15


class Segment(NamedTuple):
    """The immutable inverted lists of the ids in `range(first_id, end_id)`.

    Each leaf's list is padded to a multiple of `FAST_SCAN_BLOCK_SIZE` rows, with the id -1.
    """

    first_id: int
    leaf_assignments: NDArray[np.uint16]  # (ids, rows per id)
    leaf_sizes: Ids  # (leaves,): rows, without padding
    squared_residual_sums: Floats  # (leaves,)
    outlier_ids: Ids  # their codes are too inaccurate for ranking
    inverted_lists: ByteArray  # zeros that align the codes, followed by `faiss_bytes`

    @property
    def faiss_bytes(self) -> ByteArray:
        """A serialized FAISS `ArrayInvertedLists`: a header, then each leaf's codes and ids."""
        header_offset = self.inverted_lists[:_ALIGNMENT_BYTES].nonzero()[0][0]
        return self.inverted_lists[header_offset:]

    @property
    def end_id(self) -> int:
        return int(self.first_id) + len(self.leaf_assignments)

    def has_valid_layout(self, code_size: int) -> bool:
        """Return whether FAISS can scan `inverted_lists` without reading out of bounds."""
        is_out_of_range = (self.leaf_sizes < 0) | (self.leaf_sizes > len(self.inverted_lists))
        if code_size <= 0 or is_out_of_range.any():
            return False
        expected_lists = _build_inverted_lists(self.leaf_sizes, code_size, [])
        if self.inverted_lists.shape != expected_lists.shape:
            return False
        (expected_header,) = expected_lists.chunks
        return np.array_equal(self.inverted_lists[: len(expected_header)], expected_header)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle and copy through `materialize_segment`, so that the copy is aligned too."""
        lists = self.inverted_lists
        lazy_segment = LazySegment(*self[:-1], ChunkedArray(lists.shape, lists.dtype, [lists]))
        return materialize_segment, (lazy_segment,)


class LazySegment(NamedTuple):
    """A `Segment` whose inverted lists are generated on demand, and can be read only once.

    The fields must have the same order as those of `Segment`, with `inverted_lists` last.
    """

    first_id: int
    leaf_assignments: NDArray[np.uint16]
    leaf_sizes: Ids
    squared_residual_sums: Floats
    outlier_ids: Ids
    inverted_lists: ChunkedArray


class _ListEntries(NamedTuple):
    """The unpacked contents of inverted lists. Each array has one entry per row."""

    leaves: NDArray[np.uint16]
    ids: Ids
    codes: ByteArray


def build_segment(
    first_id: int,
    end_id: int,
    ids: Ids,
    rows: QuantizedRows,
    leaf_count: int,
    outlier_threshold: float,
) -> LazySegment:
    """Return a segment for `range(first_id, end_id)` that contains `ids`, a subset of that range.

    `rows` has the same number of consecutive rows for each id. An id whose mean squared residual
    exceeds `outlier_threshold` is an outlier.
    """
    rows_per_id = len(rows.leaves) // len(ids)
    leaf_assignments = np.zeros((end_id - first_id, rows_per_id), np.uint16)
    leaf_assignments[ids - first_id] = rows.leaves.reshape(-1, rows_per_id)
    leaf_sizes = np.bincount(rows.leaves, minlength=leaf_count)
    residual_sums = np.bincount(rows.leaves, rows.squared_residuals, leaf_count)
    mean_residuals = rows.squared_residuals.reshape(-1, rows_per_id).mean(axis=1)
    entries = _ListEntries(rows.leaves, ids.repeat(rows_per_id), rows.codes)
    chunk = _pack_entries(entries, leaf_sizes)
    return LazySegment(
        first_id=first_id,
        leaf_assignments=leaf_assignments,
        leaf_sizes=leaf_sizes,
        squared_residual_sums=residual_sums.astype(np.float32),
        outlier_ids=ids[mean_residuals > outlier_threshold],
        inverted_lists=_build_inverted_lists(leaf_sizes, rows.codes.shape[1], [chunk]),
    )


def merge_segments(segments: Sequence[Segment], code_size: int) -> LazySegment:
    """Return the union of consecutive `segments`, generated a few leaves at a time to save memory.

    `code_size` is in bytes.
    """
    leaf_sizes = np.sum([segment.leaf_sizes for segment in segments], axis=0)

    def generate_chunks() -> Iterator[ByteArray]:
        """Yield the packed bytes of the merged inverted lists, for one range of leaves each."""
        for start, end in _split_leaves(leaf_sizes):
            entries = (_unpack_entries(segment, start, end, code_size) for segment in segments)
            merged_entries = _ListEntries._make(map(np.concatenate, zip(*entries, strict=True)))
            yield _pack_entries(merged_entries, leaf_sizes[start:end])

    residual_sums = np.sum([segment.squared_residual_sums for segment in segments], axis=0)
    return LazySegment(
        first_id=segments[0].first_id,
        leaf_assignments=np.concatenate([segment.leaf_assignments for segment in segments]),
        leaf_sizes=leaf_sizes,
        squared_residual_sums=residual_sums,
        outlier_ids=np.concatenate([segment.outlier_ids for segment in segments]),
        inverted_lists=_build_inverted_lists(leaf_sizes, code_size, generate_chunks()),
    )


def remove_ids(segment: Segment, removed_ids: Ids, code_size: int) -> LazySegment | None:
    """Return `segment` without the codes of `removed_ids`, or None if it contains none of them.

    `segment` is not modified. `code_size` is in bytes.
    """
    removed_ids = removed_ids[(removed_ids >= segment.first_id) & (removed_ids < segment.end_id)]
    if not len(removed_ids):
        return None
    leaf_ranges = _split_leaves(segment.leaf_sizes)

    def read_retained_entries(start: int, end: int) -> _ListEntries:
        """Return the entries of the leaves in `range(start, end)`, except `removed_ids`."""
        entries = _unpack_entries(segment, start, end, code_size)
        is_retained = ~np.isin(entries.ids, removed_ids)
        return _ListEntries._make(column[is_retained] for column in entries)

    leaf_sizes = np.zeros_like(segment.leaf_sizes)
    for start, end in leaf_ranges:
        leaves = read_retained_entries(start, end).leaves
        leaf_sizes += np.bincount(leaves, minlength=len(leaf_sizes))
    if np.array_equal(leaf_sizes, segment.leaf_sizes):
        return None
    leaf_assignments = segment.leaf_assignments.copy()
    leaf_assignments[removed_ids - segment.first_id] = 0
    residual_sums = segment.squared_residual_sums * leaf_sizes / segment.leaf_sizes.clip(1)
    chunks = (
        _pack_entries(read_retained_entries(start, end), leaf_sizes[start:end])
        for start, end in leaf_ranges
    )
    return LazySegment(
        first_id=segment.first_id,
        leaf_assignments=leaf_assignments,
        leaf_sizes=leaf_sizes,
        squared_residual_sums=residual_sums.astype(np.float32),
        outlier_ids=np.setdiff1d(segment.outlier_ids, removed_ids),
        inverted_lists=_build_inverted_lists(leaf_sizes, code_size, chunks),
    )


def materialize_segment(segment: LazySegment) -> Segment:
    """Return `segment` with its inverted lists copied into an aligned buffer in memory.

    This consumes `segment`, whose chunks can be read only once.
    """
    buffer = np.empty(segment.inverted_lists.shape[0] + _ALIGNMENT_BYTES, np.uint8)
    start = -buffer.ctypes.data % _ALIGNMENT_BYTES
    end = start
    for chunk in segment.inverted_lists.chunks:
        buffer[end : end + len(chunk)] = chunk
        end += len(chunk)
    return Segment(*segment[:-1], inverted_lists=buffer[start:end])


def _split_leaves(leaf_sizes: Ids) -> list[tuple[int, int]]:
    """Return the start and end of ranges of leaves that have about `_ROW_BATCH_SIZE` rows."""
    batch_indexes = _round_up_to_blocks(leaf_sizes).cumsum() // _ROW_BATCH_SIZE
    boundaries = np.flatnonzero(np.diff(batch_indexes)) + 1
    return list(pairwise([0, *boundaries.tolist(), len(leaf_sizes)]))


def _build_inverted_lists(
    leaf_sizes: Ids, code_size: int, chunks: Iterable[ByteArray]
) -> ChunkedArray:
    """Return the alignment padding, the FAISS header and `chunks`, as one array of bytes."""
    leaf_count = len(leaf_sizes)
    padded_sizes = _round_up_to_blocks(leaf_sizes)
    header_fields = (b"ilar", leaf_count, code_size, b"full", leaf_count, *padded_sizes)
    header = struct.pack(f"=4sQQ4sQ{leaf_count}Q", *header_fields)
    padded_header = np.frombuffer(bytes(-len(header) % _ALIGNMENT_BYTES) + header, np.uint8)
    total_bytes = len(padded_header) + int(padded_sizes.sum()) * (code_size + _ID_BYTES)
    return ChunkedArray((total_bytes,), padded_header.dtype, chain([padded_header], chunks))


def _pack_entries(entries: _ListEntries, leaf_sizes: Ids) -> ByteArray:
    """Return the bytes of consecutive leaves: for each, its interleaved codes and then its ids."""
    code_size = entries.codes.shape[1]
    padded_sizes = _round_up_to_blocks(leaf_sizes)
    padding = padded_sizes - leaf_sizes
    order = np.argsort(entries.leaves, kind="stable")
    positions = np.arange(len(order)) + np.repeat(padding.cumsum() - padding, leaf_sizes)
    codes = np.zeros((padded_sizes.sum(), code_size), np.uint8)
    codes[positions] = entries.codes.take(order, axis=0)
    ids = np.full(padded_sizes.sum(), -1, np.int64)
    ids[positions] = entries.ids[order]

    boundaries = padded_sizes.cumsum()[:-1]
    codes_by_leaf = np.split(_interleave_codes(codes), boundaries * code_size)
    ids_by_leaf = np.split(ids, boundaries)
    arrays = chain.from_iterable(zip(codes_by_leaf, ids_by_leaf, strict=True))
    return np.concatenate([array.view(np.uint8) for array in arrays])


def _unpack_entries(segment: Segment, start: int, end: int, code_size: int) -> _ListEntries:
    """Return the entries of the leaves in `range(start, end)`, without the padding."""
    # The bytes of codes and of ids in each leaf from `start` to the end of the segment.
    byte_counts = np.outer(_round_up_to_blocks(segment.leaf_sizes[start:]), [code_size, _ID_BYTES])
    data = segment.inverted_lists[len(segment.inverted_lists) - byte_counts.sum() :]
    *arrays, _ = np.split(data, byte_counts[: end - start].cumsum())  # codes and ids alternate
    codes = _deinterleave_codes(np.concatenate(arrays[::2]), code_size)
    ids = np.concatenate(arrays[1::2]).view(np.int64)
    leaves = np.repeat(np.arange(start, end, dtype=np.uint16), segment.leaf_sizes[start:end])
    is_entry = ids >= 0
    return _ListEntries(leaves, ids[is_entry], codes.compress(is_entry, axis=0))


def _round_up_to_blocks(sizes: Ids) -> Ids:
    """Return `sizes`, each rounded up to a multiple of `FAST_SCAN_BLOCK_SIZE`."""
    return -(-sizes // FAST_SCAN_BLOCK_SIZE) * FAST_SCAN_BLOCK_SIZE


def _interleave_codes(codes: ByteArray) -> ByteArray:
    """Return `codes`, of shape (rows, code size), flattened in FAISS's fast-scan layout.

    A block of 32 rows has 16 bytes for each nibble of a code. Their low nibbles hold the rows
    0, 8, 1, 9, ..., and their high nibbles the rows 16, 24, 17, 25, ...
    """
    code_size = codes.shape[1]
    first_half, second_half = codes.reshape(-1, 2, 2, 8, code_size).swapaxes(0, 1)
    return np.stack(_transpose_nibbles(first_half, second_half)).transpose(1, 4, 0, 3, 2).ravel()


def _deinterleave_codes(blocks: ByteArray, code_size: int) -> ByteArray:
    """Return the codes of shape (rows, code_size) that `_interleave_codes` turned into `blocks`."""
    low_nibbles, high_nibbles = blocks.reshape(-1, code_size, 2, 8, 2).transpose(2, 0, 4, 3, 1)
    return np.stack(_transpose_nibbles(low_nibbles, high_nibbles), axis=1).reshape(-1, code_size)


def _transpose_nibbles(a: NDArray[Any], b: NDArray[Any]) -> tuple[ByteArray, ByteArray]:
    """Return two byte arrays: the low nibbles of `a` and `b` paired, and their high nibbles.

    In each, the nibble of `a` is the low one. The function is its own inverse.
    """
    return (a & 0x0F) | (b << 4), (a >> 4) | (b & 0xF0)
