"""Store the faces that the pictures' metadata names."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence

from semblant.datatypes.named_region import NamedRegion
from semblant.storage.database import update_revision

# If a picture's sidecars name its people, their rows replace the embedded ones, even if none exist.
IS_EFFECTIVE_REGION = """named_regions.source = coalesce((
    SELECT 'sidecar' FROM sidecars
    WHERE sidecars.picture = named_regions.picture AND sidecars.people NOTNULL), 'embedded')"""


def store_named_regions(
    db: sqlite3.Connection, picture_id: int, source: str, regions: Sequence[NamedRegion]
) -> None:
    """Replace a picture's regions from `source`, which is "embedded" or "sidecar"."""
    if regions != list_source_regions(db, picture_id, source):
        query = "DELETE FROM named_regions WHERE picture = ? AND source = ?"
        db.execute(query, (picture_id, source))
        rows = ((picture_id, source, name, *box) for name, box in regions)
        db.executemany("INSERT INTO named_regions VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        update_revision(db)
    # A sidecar without regions can disable the embedded ones, which no trigger detects.
    query = "INSERT OR IGNORE INTO region_changes SELECT picture FROM named_regions"
    db.execute(f"{query} WHERE picture = ?", (picture_id,))


def list_source_regions(db: sqlite3.Connection, picture_id: int, source: str) -> list[NamedRegion]:
    """Return a picture's regions from `source`, whether or not they are in effect."""
    query = """SELECT name, x0, y0, x1, y1 FROM named_regions
               WHERE picture = ? AND source = ? ORDER BY rowid"""
    return [NamedRegion(row[0], row[1:]) for row in db.execute(query, (picture_id, source))]


def get_named_regions(
    db: sqlite3.Connection, picture_ids: Sequence[int]
) -> dict[int, list[NamedRegion]]:
    """Return {picture id: the regions in effect}, with an empty default."""
    query = f"""SELECT picture, name, x0, y0, x1, y1 FROM json_each(?)
                CROSS JOIN named_regions ON picture = value WHERE {IS_EFFECTIVE_REGION}"""
    regions_by_picture = defaultdict(list)
    for row in db.execute(query, (json.dumps(list(picture_ids)),)):
        regions_by_picture[row[0]].append(NamedRegion(row[1], row[2:]))
    return regions_by_picture


def get_picture_size(db: sqlite3.Connection, picture_id: int) -> tuple[int, int]:
    """Return the upright width and height of a picture."""
    query = "SELECT width, height FROM pictures WHERE id = ?"
    width, height = db.execute(query, (picture_id,)).fetchone()
    return width, height
