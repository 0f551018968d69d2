"""Store the captions from label files, and the image details of files that have no labels."""

import json
import re
import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

from semblant.storage.catalogue_values import (
    CAPTIONS_FIELD,
    IMAGE_DETAILS_FIELD,
    insert_field_values,
)

# NUL, and the lone surrogates that JSON allows.
_UNSTORABLE_CHARACTERS = re.compile(r"[\0\ud800-\udfff]")


def insert_captions(
    db: sqlite3.Connection, import_id: int, captions: Iterable[tuple[int, Sequence[str]]]
) -> None:
    """Store each (picture id, captions) as one text with a caption per line; skip empty lists."""
    values = (
        (picture_id, _UNSTORABLE_CHARACTERS.sub("", "\n".join(texts)))
        for picture_id, texts in captions
        if texts
    )
    insert_field_values(db, import_id, CAPTIONS_FIELD, values)


def insert_image_details(
    db: sqlite3.Connection, import_id: int, details: Iterable[tuple[int, str]]
) -> None:
    """Store the JSON details of each picture id, as blobs, which the full-text index skips."""
    query = "INSERT OR IGNORE INTO field_values VALUES (?, ?, ?, CAST(? AS BLOB))"
    rows = ((IMAGE_DETAILS_FIELD, picture_id, import_id, text) for picture_id, text in details)
    db.executemany(query, rows)


def get_image_details(db: sqlite3.Connection, picture_ids: Sequence[int]) -> dict[int, Any]:
    """Return the details from the latest import, for each picture id that has any."""
    query = """SELECT picture, field_values.value FROM json_each(?) AS each
               CROSS JOIN field_values ON field = ? AND picture = each.value ORDER BY import"""
    rows = db.execute(query, (json.dumps(list(picture_ids)), IMAGE_DETAILS_FIELD))
    return {picture_id: json.loads(blob) for picture_id, blob in rows}
