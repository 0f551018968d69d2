"""Store and test the values of one field in many rows."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids, Mask
from semblant.common.text_folding import fold_text
from semblant.datatypes.dates import TIMESTAMP_LENGTH, get_first_second, get_last_second
from semblant.filters.syntax_tree import normalize_field_text

ByteStrings = NDArray[np.bytes_]

_SORTED_NUMBER_WIDTH = 20  # digits
_SAMPLE_ROW_COUNT = 1000  # sampled to decide whether dictionary encoding is worthwhile


def fold_field_text(text: str, delimiter: str) -> str:
    """Return `text` as conditions search it: normalized, folded and enclosed in `delimiter`."""
    if not (text.isascii() and text.isprintable()):
        text = normalize_field_text(text)
    return f"{delimiter}{fold_text(text)}{delimiter}"


class FieldColumn:
    """One field's value in each row, or None where it is unknown.

    Row `i` has `values[value_indexes[i]]`, or without `value_indexes`, `values[i]`. Rows that share
    a value are tested once.
    """

    def __init__(self, values: Sequence[Any], value_indexes: Ids | None = None) -> None:
        if value_indexes is None:
            values, value_indexes = _encode_repeated_values(values)
        all_values = np.fromiter(values, object, len(values))
        is_known = np.not_equal(all_values, np.array(None))
        self._values: NDArray[Any] = all_values[is_known]
        self._texts_by_delimiter: dict[str, list[str]] = {}
        self.known_mask: Mask = is_known[value_indexes]
        self._value_indexes: Ids = (is_known.cumsum() - 1)[value_indexes]  # valid if it is known

    def __getitem__(self, row: int) -> Any:
        return self._get_value(self._value_indexes[row]) if self.known_mask[row] else None

    def match_range(self, min_value: Any, max_value: Any) -> tuple[Mask, Mask]:
        """Return masks of the rows that are within the inclusive bounds, and outside them."""
        row_mask = self._expand_to_rows((self._values >= min_value) & (self._values <= max_value))
        return row_mask, self.known_mask & ~row_mask

    def match_substrings(self, substrings: Sequence[str], delimiter: str) -> Mask:
        """Return a mask of the rows whose text contains one of `substrings`, which must be folded.

        Each text is first converted by `fold_field_text`. Unknown rows are false.
        """
        row_mask = np.zeros_like(self.known_mask)
        for substring in substrings:
            row_mask |= self._expand_to_rows(self._search_values(substring, delimiter))
        return row_mask

    def select_rows(self, rows: Ids) -> Self:
        """Return a column with the values of `rows`, which may repeat."""
        column = copy(self)
        column.known_mask = self.known_mask[rows]
        column._value_indexes = self._value_indexes[rows]
        return column

    def hide_rows(self, row_mask: Mask) -> Self:
        """Return a copy in which the values in `row_mask` are unknown."""
        column = copy(self)
        column.known_mask = self.known_mask & ~row_mask
        return column

    def get_most_common_values(self, count: int, row_mask: Mask) -> list[Any]:
        """Return the `count` most frequent values in `row_mask`. Ties are sorted by value."""
        row_counts = np.bincount(self._value_indexes[self.known_mask & row_mask])
        frequencies: Counter[Any] = Counter()
        for index in np.flatnonzero(row_counts).tolist():
            frequencies[self._get_value(index)] += row_counts[index]
        return sorted(frequencies, key=lambda value: (-frequencies[value], value))[:count]

    def rank_rows(self, rows: Ids) -> Ids:
        """Return the rank of each of `rows` among their distinct values, or -1 if unknown."""
        is_known = self.known_mask[rows]
        value_indexes, inverse = np.unique(self._value_indexes[rows[is_known]], return_inverse=True)
        ranks = np.full(len(rows), -1)
        if len(value_indexes):
            ranks[is_known] = self._rank_values(value_indexes)[inverse]
        return ranks

    def _rank_values(self, value_indexes: Ids) -> Ids:
        """Return the rank of the values at the ascending `value_indexes`. Equal ones share one."""
        values = self._values[value_indexes].tolist()
        if isinstance(values[0], str):
            return _rank_texts([fold_text(text).encode(errors="replace") for text in values])
        return _rank_array(np.array(values))

    def _get_value(self, index: int) -> Any:
        return self._values[index]

    def _search_values(self, substring: str, delimiter: str) -> Mask:
        """Return a mask of the values whose folded text contains `substring`."""
        if delimiter not in self._texts_by_delimiter:
            texts = [fold_field_text(value, delimiter) for value in self._values]
            self._texts_by_delimiter[delimiter] = texts
        return np.array([substring in text for text in self._texts_by_delimiter[delimiter]], bool)

    def _expand_to_rows(self, value_mask: Mask) -> Mask:
        """Convert a mask over the values to a mask over rows, which is false for unknown rows."""
        if not len(value_mask):
            return np.zeros_like(self.known_mask)
        return value_mask[self._value_indexes] & self.known_mask


class PeriodColumn(FieldColumn):
    """A column of `dates`, in which a year, a month or a day stands for all of its seconds.

    An empty date is unknown.
    """

    def __init__(self, dates: ByteStrings) -> None:
        lengths = np.strings.str_len(dates)
        self._values = dates
        self.known_mask = lengths > 0
        self._value_indexes = np.arange(len(dates))
        self._partial_indexes = np.flatnonzero(self.known_mask & (lengths < TIMESTAMP_LENGTH))
        periods, period_indexes = np.unique(dates[self._partial_indexes], return_inverse=True)
        texts = [period.decode() for period in periods]
        self._first_seconds = np.array([*map(get_first_second, texts)], np.bytes_)[period_indexes]
        self._last_seconds = np.array([*map(get_last_second, texts)], np.bytes_)[period_indexes]

    def match_range(self, min_value: Any, max_value: Any) -> tuple[Mask, Mask]:
        """Return the rows within and outside the bounds. A date that overlaps one is in neither."""
        start = min_value.encode()
        end = max_value.encode()
        inside_mask = (self._values >= start) & (self._values <= end)
        outside_mask = ~inside_mask
        first, last = self._first_seconds, self._last_seconds
        inside_mask[self._partial_indexes] = (first >= start) & (last <= end)
        outside_mask[self._partial_indexes] = (last < start) | (first > end)
        return self._expand_to_rows(inside_mask), self._expand_to_rows(outside_mask)

    def _get_value(self, index: int) -> Any:
        return self._values[index].decode()

    def _rank_values(self, value_indexes: Ids) -> Ids:
        return _rank_array(self._values[value_indexes])  # ISO 8601 sorts as bytes


class FileNameColumn(FieldColumn):
    """File names in blocks. `folded_blocks` has `fold_field_text` of each name, in UTF-8."""

    def __init__(self, blocks: Sequence[ByteStrings], folded_blocks: Sequence[ByteStrings]) -> None:
        self._blocks = blocks
        self._folded_blocks = folded_blocks
        self._block_starts = np.cumsum([0, *map(len, blocks)])
        self._value_indexes = np.arange(self._block_starts[-1])
        self.known_mask = np.ones(len(self._value_indexes), bool)

    def _get_value(self, index: int) -> Any:
        block = int(np.searchsorted(self._block_starts, index, "right")) - 1
        return os.fsdecode(bytes(self._blocks[block][index - self._block_starts[block]]))

    def _search_values(self, substring: str, delimiter: str) -> Mask:
        pattern = substring.encode()
        return np.concatenate(
            [np.strings.find(names, pattern) >= 0 for names in self._folded_blocks]
        )

    def _rank_values(self, value_indexes: Ids) -> Ids:
        parts = np.split(value_indexes, np.searchsorted(value_indexes, self._block_starts[1:-1]))
        names = []
        for block, start, part in zip(self._folded_blocks, self._block_starts, parts, strict=False):
            names += np.strings.strip(block[part - start], b"/").tolist()
        return _rank_texts(names)


def _rank_array(values: NDArray[Any]) -> Ids:
    return np.unique(values, return_inverse=True)[1]


def _rank_texts(texts: list[bytes]) -> Ids:
    """Return the rank of each of `texts`, with "img_9" before "img_10". An empty one gets -1."""
    # One call for all texts is several times as fast. UTF-8 never contains the separator.
    parts = re.split(b"([0-9]+)", b"\xff".join(texts))
    parts[1::2] = [digits.zfill(_SORTED_NUMBER_WIDTH) for digits in parts[1::2]]
    keys = b"".join(parts).split(b"\xff")
    ranks_by_key = {key: rank for rank, key in enumerate(sorted(set(keys) - {b""}))}
    return np.array([ranks_by_key.get(key, -1) for key in keys], np.int64)


def _encode_repeated_values(values: Sequence[Any]) -> tuple[Sequence[Any], Ids]:
    """Return the distinct `values` and each one's index into them, unless few of them repeat."""
    sample = values[:: len(values) // _SAMPLE_ROW_COUNT + 1]
    if len(set(sample)) > len(sample) // 2:
        return values, np.arange(len(values))
    indexes = {value: index for index, value in enumerate(set(values))}
    return list(indexes), np.fromiter(map(indexes.__getitem__, values), np.int64)
