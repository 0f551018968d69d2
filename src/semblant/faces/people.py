"""List the people of a library, and their faces."""

import json
import sqlite3
from collections.abc import Sequence
from operator import index
from pathlib import Path

from semblant.datatypes.people import Face, Person
from semblant.errors import InputError, NotFoundError
from semblant.storage.database import has_face_database, open_reader
from semblant.storage.faces import PERSON_NAME, list_person_faces
from semblant.storage.files import decode_path

# SQLite takes the bare column `faces.id` from the row that has the maximum.
_SUMMARY_QUERY = f"""
    SELECT person.id, {PERSON_NAME} AS person_name, person.is_hidden, faces.id, max(quality),
        count(DISTINCT faces.picture) AS picture_count
    FROM face_clusters AS person CROSS JOIN face_clusters AS member ON member.person = person.id
    CROSS JOIN faces ON faces.cluster = member.id
    CROSS JOIN pictures ON pictures.id = faces.picture AND pictures.files > 0"""
_Summary = tuple[int, str | None, int, int, float, int]


def list_people(
    library_path: Path, *, hidden: bool, min_pictures: int, limit: int | None, offset: int
) -> list[Person]:
    """Return a page of the people: the named ones first, and each group by descending count.

    `min_pictures` applies only to unnamed people.
    """
    query = f"""{_SUMMARY_QUERY} WHERE person.is_hidden = ? GROUP BY person.id
        HAVING person_name IS NOT NULL OR picture_count >= ?
        ORDER BY person_name IS NULL, picture_count DESC, person.id LIMIT ? OFFSET ?"""
    parameters = (
        bool(hidden),
        validate_integer(min_pictures, "min_pictures"),
        -1 if limit is None else validate_integer(limit, "limit"),
        validate_integer(offset, "offset"),
    )
    with open_reader(library_path) as db:
        if not has_face_database(db):
            return []
        return _create_people(db, db.execute(query, parameters).fetchall())


def get_person(library_path: Path, person_id: int) -> Person:
    """Return the person who has `person_id`, or into whom it was merged.

    Raise NotFoundError if there is none, or if no picture of that person has a file.
    """
    with open_reader(library_path) as db:
        query = f"{_SUMMARY_QUERY} WHERE person.id = ? GROUP BY person.id"
        summaries = db.execute(query, (require_person(db, person_id),)).fetchall()
        if not summaries:
            raise _create_unknown_person_error(person_id)
        return _create_people(db, summaries)[0]


def list_faces(library_path: Path, person_id: int, limit: int | None, offset: int) -> list[Face]:
    """Return a page of a person's faces, by descending quality."""
    if limit is not None:
        limit = validate_integer(limit, "limit")
    offset = validate_integer(offset, "offset")
    with open_reader(library_path) as db:
        return list_person_faces(db, require_person(db, person_id), limit, offset)


def require_person(db: sqlite3.Connection, person_id: int) -> int:
    """Return `resolve_person_id` for a reader's connection, which may have no face database."""
    if not has_face_database(db):
        raise create_disabled_error()
    return resolve_person_id(db, person_id)


def resolve_person_id(db: sqlite3.Connection, person_id: int) -> int:
    """Return `person_id`, or the id that it was merged into. Raise NotFoundError if unknown."""
    query = "SELECT person FROM face_clusters WHERE id = ?"
    row = db.execute(query, (validate_integer(person_id, "A person's id"),)).fetchone()
    if not row:
        raise _create_unknown_person_error(person_id)
    return int(row[0])


def validate_integer(value: int, name: str) -> int:
    """Return `value` as an int. Raise InputError unless it is a non-negative 64-bit integer."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or not 0 <= value < 2**63:
        raise InputError(f"{name} must be a non-negative integer, got {value!r:.40}.")
    return index(value)


def create_disabled_error() -> NotFoundError:
    return NotFoundError("The library has no faces. To find them: `Library.index(faces=True)`")


def create_unknown_face_error(face_id: int) -> NotFoundError:
    return NotFoundError(f"The library has no face with the id {face_id}.")


def _create_unknown_person_error(person_id: int) -> NotFoundError:
    return NotFoundError(
        f"The library has no person with the id {person_id}. To list them: semblant people"
    )


def _create_people(db: sqlite3.Connection, summaries: Sequence[_Summary]) -> list[Person]:
    """Return a `Person` for each row of `_SUMMARY_QUERY`."""
    paths_by_person: dict[int, dict[int, Path]] = {summary[0]: {} for summary in summaries}
    ids_json = json.dumps(list(paths_by_person))
    query = """SELECT person, files.picture, path, files.name FROM face_clusters
        CROSS JOIN faces ON cluster = face_clusters.id
        CROSS JOIN files ON files.picture = faces.picture CROSS JOIN folders ON folders.id = folder
        WHERE person IN (SELECT value FROM json_each(?)) ORDER BY offline, path, files.name"""
    for person_id, picture_id, directory, file_name in db.execute(query, (ids_json,)):
        paths_by_person[person_id].setdefault(picture_id, decode_path(directory, file_name))

    merged_ids: dict[int, list[int]] = {}
    query = """SELECT person, id FROM face_clusters
        WHERE person IN (SELECT value FROM json_each(?)) AND merged_into = person ORDER BY id"""
    for person_id, merged_id in db.execute(query, (ids_json,)):
        merged_ids.setdefault(person_id, []).append(merged_id)

    return [
        Person(
            person_id,
            name,
            tuple(paths_by_person[person_id].values()),
            tuple(paths_by_person[person_id]),
            face_id,
            bool(is_hidden),
            tuple(merged_ids.get(person_id, ())),
        )
        for person_id, name, is_hidden, face_id, _, _ in summaries
    ]
