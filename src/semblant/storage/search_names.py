"""Read the names in a library that a query's text may refer to."""

import os
import sqlite3

_HAS_PICTURE = "EXISTS (SELECT 1 FROM files WHERE folder = folders.id AND picture IS NOT NULL)"


def list_picture_directories(db: sqlite3.Connection) -> list[bytes]:
    """Return the path of each directory that has a picture file."""
    return [path for (path,) in db.execute(f"SELECT path FROM folders WHERE {_HAS_PICTURE}")]


def read_picture_file_names(db: sqlite3.Connection) -> str:
    """Return the names of all picture files, joined by slashes, which is faster than a list."""
    query = "SELECT CAST(group_concat(name, '/') AS BLOB) FROM files WHERE picture IS NOT NULL"
    return os.fsdecode(db.execute(query).fetchone()[0] or b"")


def has_location_names(db: sqlite3.Connection) -> bool:
    """Return whether any picture has a location."""
    return db.execute("SELECT 1 FROM location_names").fetchone() is not None


def has_pixel_statistics(db: sqlite3.Connection) -> bool:
    """Return whether any picture has `sharpness` and `monochrome`."""
    return db.execute("SELECT 1 FROM pictures WHERE monochrome NOTNULL").fetchone() is not None
