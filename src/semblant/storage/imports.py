"""Store the records of imported label files and catalogues."""

import json
import os
import sqlite3
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

from semblant.storage.database import update_revision
from semblant.storage.files import create_subtree_filter, decode_path

ImportKind = Literal["labels", "metadata"]


class StoredImport(NamedTuple):
    """An imported file. `details` has its label classes, or the data type of each field."""

    id: int  # increases with each import
    source_path: Path
    details: Any


def list_imports(db: sqlite3.Connection, kind: ImportKind) -> list[StoredImport]:
    """Return the imports of `kind`, oldest first."""
    query = "SELECT id, source, details FROM imports WHERE kind = ? ORDER BY id"
    return [
        StoredImport(import_id, decode_path(path), json.loads(details_json))
        for import_id, path, details_json in db.execute(query, (kind,))
    ]


def add_import(db: sqlite3.Connection, kind: ImportKind, source: Path, details: object) -> int:
    """Insert an import and return its id. Delete any earlier import of `kind` from `source`."""
    key = kind, os.fsencode(source)
    db.execute("DELETE FROM imports WHERE kind = ? AND source = ?", key)
    query = """INSERT INTO imports (kind, source, details, max_picture_id)
               SELECT ?, ?, ?, coalesce(max(id), 0) FROM pictures"""
    import_id = cast(int, db.execute(query, (*key, json.dumps(details))).lastrowid)
    update_revision(db)
    return import_id


def delete_imports(db: sqlite3.Connection, path: bytes) -> dict[Path, list[int]]:
    """Delete the imports whose source is at or below `path`. Return {source: picture ids}."""
    subtree_filter, bounds = create_subtree_filter("source", path)
    rows = db.execute(f"SELECT source FROM imports WHERE {subtree_filter}", bounds).fetchall()
    pictures_by_source = {
        decode_path(source): list_imported_picture_ids(db, decode_path(source))
        for (source,) in rows
    }
    if pictures_by_source:
        db.execute(f"DELETE FROM imports WHERE {subtree_filter}", bounds)
        update_revision(db)
    return pictures_by_source


def list_imported_picture_ids(db: sqlite3.Connection, source: Path) -> list[int]:
    """Return the ids of the pictures that have labels or field values from the file `source`."""
    query = """SELECT picture FROM imports JOIN labelled ON import = id WHERE source = ?1 UNION
               SELECT picture FROM imports JOIN field_values ON import = id WHERE source = ?1"""
    return [picture_id for (picture_id,) in db.execute(query, (os.fsencode(source),))]
