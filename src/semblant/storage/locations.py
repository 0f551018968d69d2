"""Store the derived location of pictures, and the names of the places that the library has."""

import sqlite3
from collections.abc import Iterable

from semblant.datatypes.location import LocationName, LocationSource


def find_location_names(db: sqlite3.Connection, key: str) -> list[LocationName]:
    """Return an entry for each of the library's places that has a name with `key`."""
    query = "SELECT place, is_prominent FROM location_names WHERE name = ?"
    return [LocationName(key, place, bool(flag)) for place, flag in db.execute(query, (key,))]


def has_location_changes(db: sqlite3.Connection) -> bool:
    """Return whether the change log has a picture whose location must be derived again."""
    return db.execute("SELECT 1 FROM location_changes").fetchone() is not None


def may_have_unused_places(db: sqlite3.Connection) -> bool:
    """Return whether a picture in the change log had a location, or has been deleted."""
    query = """SELECT 1 FROM location_changes LEFT JOIN pictures ON id = picture_id
               WHERE id IS NULL OR location IS NOT NULL"""
    return db.execute(query).fetchone() is not None


def list_changed_sources(
    db: sqlite3.Connection, after_picture_id: int, limit: int
) -> dict[int, LocationSource]:
    """Return the first `limit` pictures in the change log whose id exceeds `after_picture_id`.

    A sidecar's value overrides the embedded one.
    """
    columns = (
        f"nullif(coalesce(sidecars.{name}, pictures.{name}), '')" for name in LocationSource._fields
    )
    query = f"""SELECT picture_id, {", ".join(columns)}
                FROM location_changes CROSS JOIN pictures ON id = picture_id
                LEFT JOIN sidecars ON sidecars.picture = id
                WHERE picture_id > ? ORDER BY picture_id LIMIT ?"""
    rows = db.execute(query, (after_picture_id, limit))
    return {picture_id: LocationSource(*values) for picture_id, *values in rows}


def store_locations(db: sqlite3.Connection, rows: Iterable[tuple[int, str | None]]) -> None:
    """Store each (picture id, location) of `rows`."""
    db.executemany("UPDATE pictures SET location = ?2 WHERE id = ?1 AND location IS NOT ?2", rows)


def add_location_names(db: sqlite3.Connection, names: Iterable[LocationName]) -> None:
    """Insert `names`. One that exists stays prominent if either version is."""
    db.executemany(
        """INSERT INTO location_names VALUES (?, ?, ?) ON CONFLICT (name, place)
           DO UPDATE SET is_prominent = max(is_prominent, excluded.is_prominent)""",
        names,
    )


def list_distinct_locations(db: sqlite3.Connection) -> list[str]:
    query = "SELECT DISTINCT location FROM pictures WHERE location IS NOT NULL"
    return [location for (location,) in db.execute(query)]


def get_named_places(db: sqlite3.Connection) -> set[str]:
    return {place for (place,) in db.execute("SELECT place FROM location_names")}


def clear_location_names(db: sqlite3.Connection) -> None:
    """Delete all names, and log every located picture, so that the next update restores them."""
    db.execute("DELETE FROM location_names")
    db.execute(
        "INSERT OR IGNORE INTO location_changes SELECT id FROM pictures WHERE location IS NOT NULL"
    )


def delete_unused_location_names(db: sqlite3.Connection, used_places: set[str]) -> None:
    """Delete the names of every place that is not in `used_places`."""
    rows = db.execute("SELECT name, place FROM location_names").fetchall()
    db.executemany(
        "DELETE FROM location_names WHERE name = ? AND place = ?",
        (row for row in rows if row[1] not in used_places),
    )


def clear_location_changes(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM location_changes")
