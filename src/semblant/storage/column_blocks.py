"""Store copies of the pictures' values by column, because reading a million rows takes seconds.

A block has one column's values for consecutive slots. Triggers delete the blocks of a picture that
changes, and a reader computes each block that is not stored, so no block is ever stale.
"""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from semblant.storage.pictures import PictureRepository

SLOTS_PER_COLUMN_BLOCK = 1024  # the triggers in schema.sql have this number too


class BlockColumn(NamedTuple):
    """The definition of a column. Its query may read only `pictures`, `sidecars` and `files`."""

    key: str  # must change whenever the query or the encoding does
    query: str  # takes a space id, the first slot and the end slot
    encode_values: Callable[[list[Any]], bytes]  # takes the query's values for one block


def read_column_blocks(pictures: PictureRepository, column: BlockColumn) -> list[bytes]:
    """Return the encoded blocks of `column` for all slots, in order."""
    query = "SELECT block, data FROM column_blocks WHERE space = ? AND name = ?"
    stored_blocks = dict(pictures.db.execute(query, (pictures.space_id, column.key)))
    # There is always a last, partial block, which is never stored.
    return [
        stored_blocks.get(block) or _compute_block(pictures, column, block)
        for block in range(pictures.slot_count // SLOTS_PER_COLUMN_BLOCK + 1)
    ]


def store_column_blocks(pictures: PictureRepository, columns: Sequence[BlockColumn]) -> None:
    """Store the complete blocks that `columns` lack, and delete those of other columns."""
    db = pictures.db
    query = "SELECT block, name FROM column_blocks WHERE space = ?"
    stored_keys = set(db.execute(query, (pictures.space_id,)))
    for block in range(pictures.slot_count // SLOTS_PER_COLUMN_BLOCK):
        for column in columns:
            if (block, column.key) in stored_keys:
                stored_keys.remove((block, column.key))
            else:
                row = pictures.space_id, block, column.key, _compute_block(pictures, column, block)
                db.execute("INSERT INTO column_blocks VALUES (?, ?, ?, ?)", row)
    for key in stored_keys:
        query = "DELETE FROM column_blocks WHERE (space, block, name) = (?, ?, ?)"
        db.execute(query, (pictures.space_id, *key))


def has_incorrect_blocks(pictures: PictureRepository, columns: Sequence[BlockColumn]) -> bool:
    """Return whether a stored block of `columns` differs from the pictures' rows."""
    query = "SELECT block, data FROM column_blocks WHERE space = ? AND name = ?"
    return any(
        data != _compute_block(pictures, column, block)
        for column in columns
        for block, data in pictures.db.execute(query, (pictures.space_id, column.key))
    )


def delete_column_blocks(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM column_blocks")


def _compute_block(pictures: PictureRepository, column: BlockColumn, block: int) -> bytes:
    first_slot = block * SLOTS_PER_COLUMN_BLOCK
    parameters = pictures.space_id, first_slot, first_slot + SLOTS_PER_COLUMN_BLOCK
    rows = pictures.db.execute(column.query, parameters)
    return column.encode_values([value for (value,) in rows])
