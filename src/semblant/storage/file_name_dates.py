"""Maintain the date that the names of its files give an otherwise undated picture."""

import os
import sqlite3
from collections.abc import Callable
from itertools import groupby

from semblant.datatypes.dates import get_last_second
from semblant.storage.database import update_revision


def has_file_name_changes(db: sqlite3.Connection) -> bool:
    """Return whether an undated picture gained or lost a file since `update_file_name_dates`."""
    return db.execute("SELECT 1 FROM file_name_changes").fetchone() is not None


def update_file_name_dates(db: sqlite3.Connection, parse_date: Callable[[str], str | None]) -> None:
    """Recompute `file_name_date` for the pictures in the change log, and empty the log.

    It is the earliest date that `parse_date` finds in the names of the picture's files, or NULL.
    The revision is updated if any date changed.
    """
    query = """SELECT picture_id, file_name_date, name
               FROM file_name_changes CROSS JOIN pictures ON id = picture_id
               LEFT JOIN files ON picture = picture_id ORDER BY picture_id"""
    changed_rows = []
    for (picture_id, stored_date), rows in groupby(db.execute(query), lambda row: row[:2]):
        dates = (parse_date(os.fsdecode(name)) for *_, name in rows if name)
        date = min(filter(None, dates), key=get_last_second, default=None)
        if date != stored_date:
            changed_rows.append((date, picture_id))
    db.executemany("UPDATE pictures SET file_name_date = ? WHERE id = ?", changed_rows)
    if changed_rows:
        update_revision(db)
    db.execute("DELETE FROM file_name_changes")
