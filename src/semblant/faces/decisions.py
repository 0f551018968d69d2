"""Record a user's decisions about people.

A decision pins the person's clusters and their current faces, which clustering then never moves.
"""

import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from semblant.errors import InputError
from semblant.faces.database import open_face_writer, write_transaction
from semblant.faces.people import (
    create_disabled_error,
    create_unknown_face_error,
    resolve_person_id,
    validate_integer,
)
from semblant.faces.versions import update_earlier_versions
from semblant.storage.database import has_face_database, open_reader
from semblant.storage.faces import PERSON_NAME

MAX_NAME_LENGTH = 200

_CLUSTERS_OF_PERSON = "(SELECT id FROM face_clusters WHERE person = :person)"


def name_person(library_path: Path, person_id: int, name: str | None) -> None:
    """Set a person's name, or remove it if `name` is None or blank."""
    name = _normalize_name(name)
    with _open_decision(library_path) as db:
        query = "UPDATE face_clusters SET name = ?, name_source = NULL WHERE id = ?"
        db.execute(query, (name, _pin_person(db, person_id)))


def hide_person(library_path: Path, person_id: int, is_hidden: bool) -> None:
    if is_hidden not in (True, False):
        raise InputError(f"hidden must be True or False, got {is_hidden!r:.40}.")
    with _open_decision(library_path) as db:
        query = "UPDATE face_clusters SET is_hidden = ? WHERE id = ?"
        db.execute(query, (bool(is_hidden), _pin_person(db, person_id)))


def merge_people(library_path: Path, person_id: int, other_ids: Sequence[int]) -> None:
    """Merge `other_ids` into `person_id`, who takes the first of their names if unnamed."""
    if not other_ids:
        raise InputError("Merging requires the ids of at least two people.")
    with _open_decision(library_path) as db:
        target_id = _pin_person(db, person_id)
        for other_id in other_ids:
            source_id = _pin_person(db, other_id)
            if source_id == target_id:
                continue
            if (source_name := _get_name(db, source_id)) and not _get_name(db, target_id):
                query = "UPDATE face_clusters SET name = ?, name_source = ? WHERE id = ?"
                db.execute(query, (source_name, source_id, target_id))
            parameters = (target_id, source_id)
            db.execute("UPDATE face_clusters SET merged_into = ? WHERE id = ?", parameters)
            db.execute("UPDATE face_clusters SET person = ? WHERE person = ?", parameters)


def unmerge_person(library_path: Path, merged_id: int) -> None:
    """Make `merged_id` a separate person again, with the people that were merged into it."""
    with _open_decision(library_path) as db:
        merged_id = validate_integer(merged_id, "A person's id")
        if _pin_person(db, merged_id) == merged_id:
            raise InputError(f"The person {merged_id} is not merged into another.")
        query = "UPDATE face_clusters SET name = NULL, name_source = NULL WHERE name_source = ?"
        db.execute(query, (merged_id,))
        db.execute("UPDATE face_clusters SET merged_into = NULL WHERE id = ?", (merged_id,))
        query = """WITH RECURSIVE descendants (id) AS (
                SELECT :merged UNION SELECT face_clusters.id FROM descendants
                JOIN face_clusters ON merged_into = descendants.id)
            UPDATE face_clusters SET person = :merged WHERE id IN descendants"""
        db.execute(query, {"merged": merged_id})


def remove_face(library_path: Path, face_id: int) -> None:
    """Move a face from its person to a new one, and keep it from joining the former again."""
    with _open_decision(library_path, face_id) as db:
        face_id, cluster_id = _require_face(db, face_id)
        if cluster_id is None:
            raise InputError(f"The face {face_id} does not belong to a person.")
        _reject_face(db, face_id, cluster_id)
        query = """UPDATE faces SET cluster = ?, is_pinned = 0, is_assigned = 0, is_pending = 1
                   WHERE id = ?"""
        db.execute(query, (create_cluster(db), face_id))


def assign_face(library_path: Path, face_id: int, person_id: int) -> None:
    """Pin a face to a person, which also undoes its removal from that person."""
    with _open_decision(library_path, face_id) as db:
        face_id, _ = _require_face(db, face_id)
        parameters = {"face": face_id, "person": _pin_person(db, person_id)}
        # The face returns to the cluster that it was removed from, in case a merge is undone.
        is_own_cluster = f"cluster IN {_CLUSTERS_OF_PERSON}"
        rejections = f"face_rejections WHERE face = :face AND {is_own_cluster}"
        query = f"""UPDATE faces SET is_pinned = 1, is_assigned = 1, cluster = coalesce(
                CASE WHEN {is_own_cluster} THEN cluster END,
                (SELECT cluster FROM {rejections}), :person)
            WHERE id = :face"""
        db.execute(query, parameters)
        db.execute(f"DELETE FROM {rejections}", parameters)


def create_cluster(db: sqlite3.Connection) -> int:
    """Insert an empty cluster that is a person of its own, and return its id."""
    cluster_id = db.execute("INSERT INTO face_clusters DEFAULT VALUES").lastrowid
    assert cluster_id is not None
    db.execute("UPDATE face_clusters SET person = id WHERE id = ?", (cluster_id,))
    return cluster_id


@contextmanager
def _open_decision(library_path: Path, face_id: int | None = None) -> Iterator[sqlite3.Connection]:
    """Yield the face database in a write transaction. Raise NotFoundError if there is none.

    A decision about `face_id` is then copied to the earlier versions of its picture.
    """
    with open_reader(library_path) as reader:
        if not has_face_database(reader):
            raise create_disabled_error()
        with open_face_writer(library_path) as db, write_transaction(db):
            yield db
            if face_id is not None:
                update_earlier_versions(db, reader, int(face_id))


def _pin_person(db: sqlite3.Connection, person_id: int) -> int:
    """Pin the clusters and faces of the person that `person_id` belongs to, and return its id.

    Clusters that belonged to the person only by a region's name become merged into it.
    """
    parameters = {"person": resolve_person_id(db, person_id)}
    query = """UPDATE face_clusters SET is_pinned = 1, merged_into = nullif(person, id)
               WHERE person = :person AND NOT is_pinned"""
    db.execute(query, parameters)
    query = f"UPDATE faces SET is_pinned = 1 WHERE cluster IN {_CLUSTERS_OF_PERSON}"
    db.execute(f"{query} AND NOT is_pinned", parameters)
    return parameters["person"]


def _reject_face(db: sqlite3.Connection, face_id: int, cluster_id: int) -> None:
    """Pin the person of `cluster_id`, and record that `face_id` does not show that person."""
    _pin_person(db, cluster_id)
    db.execute("INSERT OR IGNORE INTO face_rejections VALUES (?, ?)", (face_id, cluster_id))


def _require_face(db: sqlite3.Connection, face_id: int) -> tuple[int, int | None]:
    """Return the id and the cluster of a face. Raise NotFoundError if `face_id` is unknown."""
    query = "SELECT id, cluster FROM faces WHERE id = ?"
    row = db.execute(query, (validate_integer(face_id, "A face's id"),)).fetchone()
    if not row:
        raise create_unknown_face_error(face_id)
    return row[0], row[1]


def _get_name(db: sqlite3.Connection, person_id: int) -> str | None:
    query = f"SELECT {PERSON_NAME} FROM face_clusters AS person WHERE id = ?"
    name: str | None = db.execute(query, (person_id,)).fetchone()[0]
    return name


def _normalize_name(name: str | None) -> str:
    """Return `name` in NFC with single spaces, or "" for None. Raise InputError if invalid."""
    if not isinstance(name, str | None):
        raise InputError(f"name must be a text or None, got {name!r:.40}.")
    name = " ".join(unicodedata.normalize("NFC", name or "").split())
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"name must have at most {MAX_NAME_LENGTH} characters, got {len(name):,}.")
    # Lists of names are joined by a semicolon, and XML cannot represent the others.
    for character in name:
        if character in ";\ufffe\uffff" or unicodedata.category(character) in ("Cc", "Cs"):
            raise InputError(f"name must not contain {character!r}, got {name!r}.")
    return name
