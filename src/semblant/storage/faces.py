"""Read faces and names, through a reader's connection, to which the face database is attached.

Each function returns an empty result if the connection has no face database.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from semblant.datatypes.box import Box
from semblant.datatypes.people import Face
from semblant.storage.attached_databases import FACE_DATABASE

_fetch_rows = FACE_DATABASE.fetch_rows

# For a table of face_clusters with the alias `person`.
PERSON_NAME = "nullif(coalesce(person.name, person.region_name), '')"
_IS_NAMED = "coalesce(person.name, person.region_name) IS NOT NULL AND person.person = person.id"
_FACE_QUERY = f"""SELECT faces.id, picture, x0, y0, x1, y1, person.id, {PERSON_NAME}, time
    FROM faces LEFT JOIN face_clusters AS member ON member.id = faces.cluster
    LEFT JOIN face_clusters AS person ON person.id = member.person"""
_FACES_OF_PERSON = """face_clusters AS member ON member.person = person.id
    CROSS JOIN faces ON faces.cluster = member.id
    CROSS JOIN pictures ON pictures.id = faces.picture AND pictures.files > 0"""
# An analyzed picture costs one lookup: the other tables are read only for the remaining ones.
_PENDING_FRAMES = """(SELECT owner.id AS owner, frame.id AS frame
    FROM pictures AS frame LEFT JOIN frames ON frames.picture = frame.id
    CROSS JOIN pictures AS owner ON owner.id = coalesce(frames.video, frame.id)
    WHERE frame.id NOT IN (SELECT picture FROM face_scans) AND owner.files > 0)"""


class NamedFace(NamedTuple):
    """A face of a named person, and the slot of its picture or of its frame in a video."""

    slot: int
    picture_id: int
    name: str
    box: Box
    time: float | None


def is_face_pass_enabled(db: sqlite3.Connection) -> bool:
    return bool(_fetch_rows(db, "SELECT 1 FROM face_state WHERE is_enabled"))


def count_pending_face_pictures(db: sqlite3.Connection) -> int | None:
    """Count the pictures that the face pass has not analyzed. Return None if it is disabled."""
    if not is_face_pass_enabled(db):
        return None
    count: int = db.execute(f"SELECT count(DISTINCT owner) FROM {_PENDING_FRAMES}").fetchone()[0]
    return count


def list_pending_face_slots(db: sqlite3.Connection, space_id: int) -> list[int]:
    """Return the slots of the pictures and frames that the face pass has not analyzed."""
    query = (
        f"SELECT slot FROM {_PENDING_FRAMES} CROSS JOIN encodings ON picture = frame AND space = ?"
    )
    return [slot for (slot,) in _fetch_rows(db, query, space_id)]


def list_face_names(db: sqlite3.Connection) -> list[str]:
    """Return the distinct names of the people who are in a picture that has a file, sorted."""
    query = f"""SELECT DISTINCT {PERSON_NAME} FROM face_clusters AS person WHERE {_IS_NAMED}
                AND EXISTS (SELECT 1 FROM (SELECT 1) CROSS JOIN {_FACES_OF_PERSON})"""
    return sorted(name for (name,) in _fetch_rows(db, query) if name)


def list_named_faces(
    db: sqlite3.Connection, space_id: int, names: Iterable[str] | None = None
) -> list[NamedFace]:
    """Return the faces of the people who have exactly one of `names`, or by default any name."""
    query = f"""SELECT slot, faces.picture, {PERSON_NAME}, x0, y0, x1, y1, faces.time
        FROM face_clusters AS person CROSS JOIN {_FACES_OF_PERSON}
        CROSS JOIN encodings ON encodings.picture = faces.frame AND space = ?
        WHERE {_IS_NAMED} AND {PERSON_NAME} IN (SELECT value FROM json_each(?))"""
    names_json = json.dumps(list_face_names(db) if names is None else list(names))
    return [
        NamedFace(slot, picture_id, name, Box(*edges), time)
        for slot, picture_id, name, *edges, time in _fetch_rows(db, query, space_id, names_json)
    ]


def get_faces_by_picture(
    db: sqlite3.Connection, picture_ids: Sequence[int]
) -> dict[int, list[Face]]:
    """Return the faces of each of `picture_ids`, by time and then from left to right."""
    faces_by_picture: dict[int, list[Face]] = {picture_id: [] for picture_id in picture_ids}
    clause = "WHERE picture IN (SELECT value FROM json_each(?)) ORDER BY time, x0, y0"
    for face in _select_faces(db, clause, json.dumps(list(picture_ids))):
        faces_by_picture[face.picture_id].append(face)
    return faces_by_picture


def find_face(db: sqlite3.Connection, face_id: int) -> Face | None:
    return next(iter(_select_faces(db, "WHERE faces.id = ?", face_id)), None)


def list_person_faces(
    db: sqlite3.Connection, person_id: int, limit: int | None, offset: int
) -> list[Face]:
    """Return a page of a person's faces in pictures that have a file, by descending quality."""
    clause = """WHERE faces.cluster IN (SELECT id FROM face_clusters WHERE person = ?)
                AND (SELECT files FROM pictures WHERE id = picture) > 0
                ORDER BY quality DESC, faces.id LIMIT ? OFFSET ?"""
    return _select_faces(db, clause, person_id, -1 if limit is None else limit, offset)


def _select_faces(db: sqlite3.Connection, clause: str, *parameters: object) -> list[Face]:
    """Return the faces that the SQL `clause`, which starts with WHERE, selects."""
    rows = _fetch_rows(db, f"{_FACE_QUERY} {clause}", *parameters)
    return [
        Face(face_id, picture_id, Box(*edges), person_id, name, time)
        for face_id, picture_id, *edges, person_id, name, time in rows
    ]
