"""Upgrade stored label imports to the current LABEL_IMPORT_VERSION."""

import json
import sqlite3

from semblant.datatypes.predictions import LabelClass
from semblant.storage.captions import insert_image_details
from semblant.storage.imports import StoredImport, list_imports
from semblant.storage.keywords import delete_unused_user_concepts
from semblant.storage.label_classes import NO_CONCEPT, find_supercategory_indexes
from semblant.storage.labels import get_label_postings, rebuild_label_postings

LABEL_IMPORT_VERSION = 2  # an import whose details have no "version" is version 1


def migrate_label_imports(db: sqlite3.Connection) -> list[str]:
    """Upgrade each version 1 import without reading its file. Return notes for the user."""
    notes = []
    for label_import in list_imports(db, "labels"):
        if "version" in label_import.details:
            continue
        source = label_import.source_path
        if not label_import.details["classes"]:
            _convert_entries_to_image_details(db, label_import.id)
            call = f"`Library.index(labels={str(source)!r})`"
            notes.append(f"To make its captions searchable, run: {call}")
        elif picture_count := _delete_implicit_yolo_entries(db, label_import.id):
            notes.append(
                f"Pictures with no label file in {source}, now unlabelled: {picture_count:,}. "
                "To mark one as having no objects, create an empty label file and import again."
            )
        details = label_import.details | {
            "classes": _get_migrated_classes(db, label_import),
            "version": LABEL_IMPORT_VERSION,
        }
        query = "UPDATE imports SET details = ? WHERE id = ?"
        db.execute(query, (json.dumps(details), label_import.id))
        rebuild_label_postings(db, label_import.id)
        delete_unused_user_concepts(db)
    return notes


def _convert_entries_to_image_details(db: sqlite3.Connection, import_id: int) -> None:
    """Move an import's entries to image details.

    Version 1 stored a caption file as empty entries, which overrode earlier labels.
    """
    query = "SELECT picture, details FROM labelled WHERE import = ? ORDER BY entry"
    insert_image_details(db, import_id, db.execute(query, (import_id,)).fetchall())
    db.execute("DELETE FROM labelled WHERE import = ?", (import_id,))


def _delete_implicit_yolo_entries(db: sqlite3.Connection, import_id: int) -> int:
    """Delete the entries of pictures that had no YOLO label file, and return their count.

    Only the entries of YOLO label files have the frame [1, 1] and no name. In the same import,
    version 1 gave the other pictures of their directories an entry with no frame.
    """
    query = """DELETE FROM labelled
               WHERE import = ?1 AND length(things) = 0 AND json_type(details, '$.frame') = 'null'
               AND EXISTS (
                   SELECT 1 FROM labelled AS other WHERE other.import = ?1
                   AND json_extract(other.details, '$.frame') = '[1,1]'
                   AND json_type(other.details, '$.name') = 'null')"""
    return db.execute(query, (import_id,)).rowcount


def _get_migrated_classes(db: sqlite3.Connection, label_import: StoredImport) -> list[LabelClass]:
    """Return the import's classes, with NO_CONCEPT for supercategories that have no annotations."""
    classes = [LabelClass(*fields) for fields in label_import.details["classes"]]
    for index in find_supercategory_indexes(classes):
        if not len(get_label_postings(db, label_import.id, [classes[index].concept])):
            classes[index] = classes[index]._replace(concept=NO_CONCEPT)
    return classes
