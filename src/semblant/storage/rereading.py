"""List the pictures whose files must be read again, and store the results."""

import json
import os
import sqlite3
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from semblant.common.file_signature import FileSignature
from semblant.datatypes.metadata import DATE_FIELDS, PLACE_FIELDS, POSITION_FIELDS, Metadata
from semblant.storage.database import update_revision
from semblant.storage.sidecars import mark_sidecars_stale

_REREAD_FIELDS = (*DATE_FIELDS, *POSITION_FIELDS, *PLACE_FIELDS, "iso", "format", "people")


class PictureFiles(NamedTuple):
    """A picture, and the files from which it can be read."""

    picture_id: int
    digest: bytes
    online_files: list[tuple[bytes, FileSignature]]  # (path, signature)


def has_outdated_pictures(db: sqlite3.Connection) -> bool:
    return db.execute("SELECT 1 FROM outdated_pictures").fetchone() is not None


def list_outdated_pictures(db: sqlite3.Connection) -> list[PictureFiles]:
    """Return the pictures that an older release indexed and that have not been read since.

    This precedes the scan, so an offline directory counts if it exists again.
    """
    if not has_outdated_pictures(db):
        return []
    offline_directories = db.execute("SELECT id, path FROM folders WHERE offline")
    reconnected_directory_ids = [
        directory_id for directory_id, path in offline_directories if os.path.isdir(path)
    ]
    return _list_files(db, "SELECT picture FROM outdated_pictures", reconnected_directory_ids)


def list_outdated_slots(db: sqlite3.Connection, space_id: int) -> list[int]:
    """Return the slots of the outdated pictures, whether or not their files are online."""
    query = """SELECT slot FROM outdated_pictures
               CROSS JOIN encodings USING (picture) WHERE space = ?"""
    return [slot for (slot,) in db.execute(query, (space_id,))]


def list_unclassified_pictures(db: sqlite3.Connection) -> list[PictureFiles]:
    """Return the pictures whose embedded keyword hierarchy and regions have not been read."""
    return _list_files(
        db,
        """SELECT id FROM (
               SELECT id FROM pictures
               WHERE coalesce(title, caption, keywords) IS NOT NULL AND keywords IS NOT NULL
               UNION ALL SELECT id FROM pictures WHERE people IS NOT NULL)
           WHERE NOT EXISTS (
               SELECT 1 FROM proper_names WHERE picture = id AND source = 'embedded')""",
    )


def list_unmeasured_pictures(db: sqlite3.Connection) -> list[PictureFiles]:
    """Return the pictures with an online file that lack `sharpness` and `monochrome`."""
    return _list_files(db, "SELECT id FROM pictures WHERE sharpness IS NULL")


def list_unmeasured_slots(db: sqlite3.Connection, space_id: int) -> list[int]:
    """Return the slots of the unmeasured pictures, whether or not their files are online."""
    query = """SELECT slot FROM pictures CROSS JOIN encodings ON picture = id AND space = ?
               WHERE sharpness IS NULL"""
    return [slot for (slot,) in db.execute(query, (space_id,))]


def store_pixel_statistics(
    db: sqlite3.Connection, picture_id: int, sharpness: float, monochrome: bool | None
) -> None:
    """Store a picture's `sharpness` and `monochrome`, and update the revision."""
    query = "UPDATE pictures SET sharpness = ?, monochrome = ? WHERE id = ?"
    db.execute(query, (sharpness, monochrome, picture_id))
    update_revision(db)


def mark_up_to_date(db: sqlite3.Connection, picture_id: int) -> None:
    """Remove the picture from those that `list_outdated_pictures` returns."""
    db.execute("DELETE FROM outdated_pictures WHERE picture = ?", (picture_id,))
    update_revision(db)


def update_header_metadata(db: sqlite3.Connection, picture_id: int, metadata: Metadata) -> None:
    """Store the known values of `metadata` that the release of format 6 lacked or misread."""
    assignments = ", ".join(f"{name} = coalesce(?, {name})" for name in _REREAD_FIELDS)
    values = [getattr(metadata, name) for name in _REREAD_FIELDS]
    db.execute(f"UPDATE pictures SET {assignments} WHERE id = ?", (*values, picture_id))
    mark_sidecars_stale(db, picture_id)


def replace_appearance(
    db: sqlite3.Connection, picture_id: int, size: tuple[int, int], colour: str, sketch: bytes
) -> bool:
    """Update a picture whose decoded pixels changed, and return whether they did.

    If `sketch` differs from the stored one, this stores `size`, `colour` and `sketch`, and deletes
    the picture's detections.
    """
    query = "UPDATE sketches SET sketch = ?1 WHERE picture = ?2 AND sketch != ?1"
    if not db.execute(query, (sketch, picture_id)).rowcount:
        return False
    query = "UPDATE pictures SET width = ?, height = ?, colour = ? WHERE id = ?"
    db.execute(query, (*size, colour, picture_id))
    db.execute("DELETE FROM detections WHERE picture = ?", (picture_id,))
    return True


def _list_files(
    db: sqlite3.Connection, picture_query: str, reconnected_directory_ids: Sequence[int] = ()
) -> list[PictureFiles]:
    """Return the pictures whose ids the SQL `picture_query` selects, with their online files.

    The directories in `reconnected_directory_ids` count as online.
    """
    query = f"""SELECT picture, digest, path, name, size, modified, changed
                FROM pictures CROSS JOIN files ON picture = pictures.id
                CROSS JOIN folders ON folders.id = folder
                WHERE pictures.id IN ({picture_query})
                AND (NOT offline OR folder IN (SELECT value FROM json_each(?)))
                ORDER BY pictures.id"""
    rows = db.execute(query, (json.dumps(reconnected_directory_ids),))
    pictures = []
    for picture_columns, file_rows in groupby(rows, lambda row: row[:2]):
        files = [(os.path.join(*row[2:4]), row[4:]) for row in file_rows]
        pictures.append(PictureFiles._make([*picture_columns, files]))
    return pictures
