"""Store the shapes of the encoder's regions, so that descriptors do not need to run it again."""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Mask


class LayoutRecord(NamedTuple):
    """The regions of one picture, as a grid of uint8 region indexes."""

    column_count: int
    cells: bytes  # the region index of each grid cell, row by row


def pack_region_layout(members: Mask) -> LayoutRecord:
    """Convert the disjoint masks `members` (regions, rows, columns) to a grid of indexes."""
    cells = members.argmax(axis=0).astype(np.uint8)
    return LayoutRecord(cells.shape[1], cells.tobytes())


def insert_region_layouts(
    db: sqlite3.Connection, space_id: int, layouts_by_slot: Mapping[int, LayoutRecord]
) -> None:
    rows = ((space_id, slot, *layout) for slot, layout in layouts_by_slot.items())
    db.executemany("INSERT OR REPLACE INTO layouts VALUES (?, ?, ?, ?)", rows)


def get_region_layout(
    db: sqlite3.Connection, space_id: int, slot: int, region_count: int
) -> Mask | None:
    """Return the region masks of `slot` (regions, rows, columns), or None if none are stored."""
    query = "SELECT columns, cells FROM layouts WHERE space = ? AND slot = ?"
    for column_count, cells in db.execute(query, (space_id, slot)):
        grid = np.frombuffer(cells, np.uint8).reshape(-1, column_count)
        return np.equal.outer(np.arange(region_count), grid)
    return None
