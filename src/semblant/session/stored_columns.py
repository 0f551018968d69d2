"""Define the columns that are stored in blocks, and convert them to and from arrays."""

import json
import os
import time
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids
from semblant.datatypes.field import Field
from semblant.filters.column import ByteStrings, fold_field_text
from semblant.storage.column_blocks import (
    SLOTS_PER_COLUMN_BLOCK,
    BlockColumn,
    read_column_blocks,
    store_column_blocks,
)
from semblant.storage.fields import (
    JULIAN_DAY_EXPRESSION,
    build_field_expression,
    build_file_column_query,
    build_slot_column_query,
)
from semblant.storage.pictures import PictureRepository

_HEADER_SIZE = 2  # bytes, for the length that a block of strings or a dictionary starts with
# The fields with short values whose SQL reads only `pictures` and `sidecars`.
_STORED_FIELD_NAMES = """camera colour date_source duration format height iso lens location
    monochrome month orientation rating sharpness taken type width""".split()


def update_stored_columns(pictures: PictureRepository) -> None:
    """Store the blocks of the slots that were added or changed, and commit."""
    if pictures.slot_count >= SLOTS_PER_COLUMN_BLOCK:
        store_column_blocks(pictures, list_stored_columns())
        pictures.db.commit()


def list_stored_columns() -> list[BlockColumn]:
    """Return the columns that `index` stores."""
    from semblant.filters.fields import PICTURE_FIELDS  # a search by date needs none

    fields_by_name = {field.name: field for field in PICTURE_FIELDS}
    return [
        _define_julian_day_column(),
        _FILE_SLOT_COLUMN,
        _DIRECTORY_ID_COLUMN,
        _FILE_NAME_COLUMN,
        _FOLDED_FILE_NAME_COLUMN,
        *(_define_field_column(fields_by_name[name]) for name in _STORED_FIELD_NAMES),
    ]


def read_julian_days(pictures: PictureRepository) -> NDArray[np.float64]:
    """Return the result of `get_picture_dates` for all slots, with NaN for an unknown date."""
    return np.frombuffer(b"".join(read_column_blocks(pictures, _define_julian_day_column())), "<f8")


def read_periods(pictures: PictureRepository, field: Field) -> ByteStrings:
    """Return each slot's value of the period `field`, which is empty if it is unknown."""
    return np.concatenate(_read_strings(pictures, _define_field_column(field)))


def read_dictionary(pictures: PictureRepository, field: Field) -> tuple[list[Any], Ids]:
    """Return values of the picture `field`, which may repeat, and each slot's index into them."""
    values: list[Any] = []
    index_blocks = []
    for block in read_column_blocks(pictures, _define_field_column(field)):
        indexes = np.frombuffer(block, "<u2", _read_header(block), _HEADER_SIZE)
        index_blocks.append(np.add(indexes, len(values), dtype=np.int64))
        values += json.loads(block[_HEADER_SIZE + indexes.nbytes :])
    return values, np.concatenate(index_blocks)


def read_file_slots(pictures: PictureRepository) -> Ids:
    """Return the slot of each file, ascending. The other file columns are in the same order."""
    return _read_integers(pictures, _FILE_SLOT_COLUMN)


def read_directory_ids(pictures: PictureRepository) -> Ids:
    """Return the id of each file's directory."""
    return _read_integers(pictures, _DIRECTORY_ID_COLUMN)


def read_file_names(pictures: PictureRepository) -> tuple[list[ByteStrings], list[ByteStrings]]:
    """Return the blocks of the files' names, and the same after `fold_field_text`, in UTF-8."""
    names = _read_strings(pictures, _FILE_NAME_COLUMN)
    return names, _read_strings(pictures, _FOLDED_FILE_NAME_COLUMN)


def _define_julian_day_column() -> BlockColumn:
    """Return the column of dates. A file's time is converted to the local time zone."""
    query = build_slot_column_query(JULIAN_DAY_EXPRESSION)
    name = f"julian day {time.tzname} {time.timezone}"
    return _define_column(name, query, lambda days: np.array(days, "<f8").tobytes())


def _define_field_column(field: Field) -> BlockColumn:
    query = build_slot_column_query(build_field_expression(field))
    encode_values = _encode_periods if field.value_type.is_period else _encode_dictionary
    return _define_column(field.name, query, encode_values)


def _define_column(
    name: str, query: str, encode_values: Callable[[list[Any]], bytes]
) -> BlockColumn:
    """Return a column whose key changes with `query`."""
    return BlockColumn(f"{name} {zlib.crc32(query.encode()):x}", query, encode_values)


def _encode_dictionary(values: list[Any]) -> bytes:
    """Return the number of `values`, an index for each, and the distinct values as JSON."""
    index_by_value = {value: index for index, value in enumerate(dict.fromkeys(values))}
    numbers = np.fromiter([len(values), *map(index_by_value.get, values)], "<u2")
    return numbers.tobytes() + json.dumps(list(index_by_value)).encode()


def _encode_strings(strings: Sequence[bytes]) -> bytes:
    """Return the length of the longest of `strings`, and each of them padded to that length."""
    array = np.array(strings, np.bytes_)
    return array.itemsize.to_bytes(_HEADER_SIZE, "little") + array.tobytes()


def _encode_periods(dates: list[str | None]) -> bytes:
    return _encode_strings([(date or "").encode() for date in dates])


def _encode_folded_names(names: list[bytes]) -> bytes:
    return _encode_strings([fold_field_text(os.fsdecode(name), "/").encode() for name in names])


def _encode_integers(integers: list[int]) -> bytes:
    return np.array(integers, "<u4").tobytes()


def _read_strings(pictures: PictureRepository, column: BlockColumn) -> list[ByteStrings]:
    """Return an array for each block, so that one long string widens only its own block."""
    return [
        np.frombuffer(block, f"S{_read_header(block)}", offset=_HEADER_SIZE)
        for block in read_column_blocks(pictures, column)
    ]


def _read_integers(pictures: PictureRepository, column: BlockColumn) -> Ids:
    return np.frombuffer(b"".join(read_column_blocks(pictures, column)), "<u4").astype(np.int64)


def _read_header(block: bytes) -> int:
    return int.from_bytes(block[:_HEADER_SIZE], "little")


_FILE_SLOT_COLUMN = _define_column("slot", build_file_column_query("slot"), _encode_integers)
_DIRECTORY_ID_COLUMN = _define_column("folder", build_file_column_query("folder"), _encode_integers)
_FILE_NAME_COLUMN = _define_column("name", build_file_column_query("name"), _encode_strings)
_FOLDED_FILE_NAME_COLUMN = _define_column(
    "folded name", build_file_column_query("name"), _encode_folded_names
)
