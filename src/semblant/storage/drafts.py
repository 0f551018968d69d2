"""Record which results are drafts from `index --fast`, for a later `index` to replace."""

import json
import sqlite3
from collections.abc import Sequence
from enum import StrEnum


class DraftKind(StrEnum):
    """What is approximate about a picture. The first three are consecutive states."""

    EMBEDDINGS = "embeddings"
    OVERWRITING = "overwriting"  # its vectors may be partly replaced, and fail their checksum
    INDEX_CODES = "index codes"  # its vectors are replaced, but not its codes in the vector index
    DETECTIONS = "detections"


def add_drafts(db: sqlite3.Connection, kind: DraftKind, picture_ids: Sequence[int]) -> None:
    rows = ((kind, picture_id) for picture_id in picture_ids)
    db.executemany("INSERT OR IGNORE INTO drafts VALUES (?, ?)", rows)


def delete_drafts(db: sqlite3.Connection, kind: DraftKind, picture_ids: Sequence[int]) -> None:
    query = "DELETE FROM drafts WHERE kind = ? AND picture IN (SELECT value FROM json_each(?))"
    db.execute(query, (kind, json.dumps(picture_ids)))


def change_draft_kind(
    db: sqlite3.Connection, old_kind: DraftKind, new_kind: DraftKind, picture_ids: Sequence[int]
) -> None:
    """Give each of `picture_ids` `new_kind`, and remove `old_kind` from it."""
    delete_drafts(db, old_kind, picture_ids)
    add_drafts(db, new_kind, picture_ids)


def list_draft_slots(db: sqlite3.Connection, space_id: int, *kinds: DraftKind) -> list[int]:
    """Return the slots in `space_id` of the pictures that have any of `kinds`."""
    query = """SELECT slot FROM drafts
               CROSS JOIN encodings ON space = ? AND encodings.picture = drafts.picture
               WHERE kind IN (SELECT value FROM json_each(?))"""
    return [slot for (slot,) in db.execute(query, (space_id, json.dumps(kinds)))]


def count_draft_pictures(db: sqlite3.Connection) -> int:
    """Count the pictures that have a file, and draft embeddings or detections in any frame."""
    query = """SELECT count(DISTINCT id) FROM drafts LEFT JOIN frames USING (picture)
               CROSS JOIN pictures ON id = coalesce(video, picture)
               WHERE kind != ? AND files > 0"""
    count: int = db.execute(query, (DraftKind.INDEX_CODES,)).fetchone()[0]
    return count
