"""Read albums and tag corrections through a reader's connection, to which they are attached.

Each function returns an empty result if the connection has no user database.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from semblant.storage.attached_databases import USER_DATABASE

_JOIN_ENCODINGS = """CROSS JOIN pictures USING (digest)
    CROSS JOIN encodings ON space = ? AND picture = pictures.id"""


class StoredCorrection(NamedTuple):
    """A row of `tag_corrections`, with the slot of its picture."""

    slot: int
    concept: str
    is_present: bool
    label: str


def list_stored_corrections(db: sqlite3.Connection, space_id: int) -> list[StoredCorrection]:
    """Return the corrections of the pictures that the space has encoded."""
    query = f"SELECT slot, concept, is_present, label FROM tag_corrections {_JOIN_ENCODINGS}"
    return [
        StoredCorrection(slot, concept, bool(is_present), label)
        for slot, concept, is_present, label in USER_DATABASE.fetch_rows(db, query, space_id)
    ]


def list_corrected_user_concepts(db: sqlite3.Connection) -> list[tuple[str, str, str | None]]:
    """Return (name, label, parent) for each corrected tag that the built-in vocabulary lacks."""
    query = """SELECT concept, min(label), parent FROM tag_corrections
               WHERE is_user_concept GROUP BY concept"""
    return USER_DATABASE.fetch_rows(db, query)


def get_album_names_by_slot(
    db: sqlite3.Connection, space_id: int, slots: Sequence[int] | None = None
) -> dict[int, list[str]]:
    """Return the sorted album names of those `slots`, by default of all, that are in an album."""
    if slots is None:
        query = f"""SELECT slot, name FROM albums CROSS JOIN album_pictures ON album = albums.id
                    {_JOIN_ENCODINGS} ORDER BY folded_name"""
        rows = USER_DATABASE.fetch_rows(db, query, space_id)
    else:
        query = """SELECT slot, name FROM json_each(?)
                   CROSS JOIN encodings ON space = ? AND slot = value
                   CROSS JOIN pictures ON pictures.id = picture
                   CROSS JOIN album_pictures USING (digest)
                   CROSS JOIN albums ON albums.id = album ORDER BY folded_name"""
        rows = USER_DATABASE.fetch_rows(db, query, json.dumps(list(slots)), space_id)
    names_by_slot = defaultdict(list)
    for slot, name in rows:
        names_by_slot[slot].append(name)
    return names_by_slot
