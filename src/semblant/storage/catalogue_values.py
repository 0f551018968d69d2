"""Store the field values of users' catalogues.

If two imports give a picture the same field, the later import takes precedence.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from semblant.storage.database import update_revision
from semblant.storage.imports import list_imports

ROW_ID_FIELD = "#"  # no column can have this name
# Label imports store these two fields, which are not catalogue columns.
CAPTIONS_FIELD = "#captions"  # one caption per line
IMAGE_DETAILS_FIELD = "#image"  # a JSON blob with the image's id, name and licence
_IS_LABEL_FIELD = "(field LIKE '#_%')"

CatalogueValue = int | float | str | None


def get_catalogue_field_kinds(db: sqlite3.Connection) -> dict[str, str]:
    """Return the data type of each catalogue field by its name, in column order.

    If imports disagree, "number" takes precedence, and otherwise the latest import does.
    """
    kinds: dict[str, str] = {}
    for stored_import in list_imports(db, "metadata"):
        for name, kind in stored_import.details.items():
            kinds[name] = "number" if kinds.get(name) == "number" else kind
    return kinds


def list_catalogue_row_ids(db: sqlite3.Connection) -> list[tuple[str, int, int]]:
    """Return (row id, picture count, import count) for each catalogue row id in effect.

    Each picture that has a file contributes the row id from its latest import.
    """
    query = """SELECT value, count(*), count(DISTINCT source) FROM (
                   SELECT value, max(import) AS source
                   FROM field_values JOIN pictures ON id = picture
                   WHERE field = ? AND files > 0 GROUP BY picture)
               WHERE value != '' GROUP BY value"""
    return db.execute(query, (ROW_ID_FIELD,)).fetchall()


def copy_catalogue_row(
    db: sqlite3.Connection, old_picture_id: int, new_picture_id: int, *, with_label_fields: bool
) -> None:
    """Copy the catalogue row of `old_picture_id` to `new_picture_id`, unless that has a row.

    `with_label_fields` does the same for the captions and image details from label files. Updates
    the revision.
    """
    query = f"""INSERT INTO field_values SELECT field, ?2, import, value FROM field_values
                WHERE picture = ?1 AND {_IS_LABEL_FIELD} = ?3 AND NOT EXISTS (
                    SELECT 1 FROM field_values WHERE picture = ?2 AND {_IS_LABEL_FIELD} = ?3)"""
    db.execute(query, (old_picture_id, new_picture_id, False))
    if with_label_fields:
        db.execute(query, (old_picture_id, new_picture_id, True))
    update_revision(db)


def insert_field_values(
    db: sqlite3.Connection, import_id: int, field: str, values: Iterable[tuple[int, CatalogueValue]]
) -> None:
    """Store each (picture id, value) of `field`. The first value for a picture is retained."""
    rows = ((field, picture_id, import_id, value) for picture_id, value in values)
    db.executemany("INSERT OR IGNORE INTO field_values VALUES (?, ?, ?, ?)", rows)


def get_field_values_by_slot(db: sqlite3.Connection, space_id: int, field: str) -> dict[int, Any]:
    """Return the value of `field` from the latest import, for each slot that has one."""
    query = """SELECT slot, value FROM field_values
               CROSS JOIN encodings ON space = ? AND encodings.picture = field_values.picture
               WHERE field = ? ORDER BY field_values.picture, import"""
    return dict(db.execute(query, (space_id, field)))


def get_catalogue_rows(
    db: sqlite3.Connection, picture_ids: Sequence[int]
) -> dict[int, dict[str, Any]]:
    """Return {picture id: {field: latest value}}, with an empty default for other pictures."""
    query = f"""SELECT picture, field, field_values.value FROM json_each(?) AS each
               CROSS JOIN field_values ON picture = each.value
               WHERE NOT {_IS_LABEL_FIELD} ORDER BY import"""
    values_by_picture: dict[int, dict[str, Any]] = defaultdict(dict)
    for picture_id, field, value in db.execute(query, (json.dumps(list(picture_ids)),)):
        values_by_picture[picture_id][field] = value
    return values_by_picture
