"""Read the people that the pictures' metadata names, and where the user has overruled it."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Sequence

from semblant.storage.database import has_face_database
from semblant.storage.faces import (
    PERSON_NAME,
    is_face_pass_enabled,
    list_named_faces,
    list_pending_face_slots,
)

# Only the faces that a decision can affect are read, each through an index.
_OVERRULED_NAMES_QUERY = f"""
    SELECT faces.picture, faces.region_name, {PERSON_NAME} FROM faces
    LEFT JOIN face_clusters AS member ON member.id = faces.cluster
    LEFT JOIN face_clusters AS person ON person.id = member.person
    WHERE faces.region_name NOTNULL AND faces.id IN (
        SELECT face FROM face_rejections
        UNION ALL SELECT id FROM faces WHERE is_assigned
        UNION ALL SELECT faces.id FROM face_clusters AS member
        CROSS JOIN face_clusters AS person ON person.id = member.person
        CROSS JOIN faces ON faces.cluster = member.id
        WHERE coalesce(member.name, member.region_name) IS NOT NULL
        AND person.is_pinned AND member.region_name IS NOT {PERSON_NAME})"""


def get_overruled_names(db: sqlite3.Connection) -> dict[int, set[str]]:
    """Return {picture id: case-folded names} for the regions whose face the user named otherwise.

    That includes removing the face from the person, and removing the person's name.
    """
    names_by_picture = defaultdict(set)
    if has_face_database(db):
        for picture_id, region_name, name in db.execute(_OVERRULED_NAMES_QUERY):
            if region_name.casefold() != (name or "").casefold():
                names_by_picture[picture_id].add(region_name.casefold())
    return dict(names_by_picture)


def compute_face_checksums(db: sqlite3.Connection, space_id: int) -> dict[int, int]:
    """Return {slot: CRC-32} of what the face database contributes to each slot's people.

    That is its named faces, its overruled names, and whether it is pending. A slot with none of
    these is omitted.
    """
    facts_by_slot: dict[int, list[str]] = defaultdict(list)
    for face in list_named_faces(db, space_id):
        facts_by_slot[face.slot].append(ascii((face.name, face.box)))
    overruled_names = get_overruled_names(db)
    query = """SELECT slot, picture FROM json_each(?)
               CROSS JOIN encodings ON picture = value AND space = ?"""
    for slot, picture_id in db.execute(query, (json.dumps(list(overruled_names)), space_id)):
        facts_by_slot[slot] += map(ascii, overruled_names[picture_id])
    for slot in list_pending_face_slots(db, space_id) if is_face_pass_enabled(db) else ():
        facts_by_slot[slot].append("pending")
    return {
        slot: zlib.crc32("".join(sorted(facts)).encode()) for slot, facts in facts_by_slot.items()
    }


def list_tagged_slots(
    db: sqlite3.Connection, space_id: int, names: Sequence[str]
) -> list[tuple[int, int, str]]:
    """Return (slot, picture id, name) for each of `names` in each picture's metadata."""
    query = """SELECT slot, people.picture, name FROM json_each(?) CROSS JOIN people ON name = value
               CROSS JOIN encodings ON space = ? AND encodings.picture = people.picture"""
    return db.execute(query, (json.dumps(list(names)), space_id)).fetchall()


def get_tagged_names(db: sqlite3.Connection, picture_ids: Sequence[int]) -> dict[int, list[str]]:
    """Return {picture id: the sorted names in its metadata}, with an empty default."""
    query = "SELECT picture, name FROM json_each(?) CROSS JOIN people ON picture = value"
    names_by_picture = defaultdict(list)
    for picture_id, name in sorted(db.execute(query, (json.dumps(list(picture_ids)),))):
        names_by_picture[picture_id].append(name)
    return names_by_picture
