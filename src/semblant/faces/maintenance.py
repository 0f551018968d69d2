"""Erase face data for `forget`, and verify it for `check`."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from semblant.errors import LibraryError
from semblant.faces.clusters import IS_STRONG, refresh_clusters
from semblant.faces.database import delete_face_database, open_face_writer, write_transaction
from semblant.faces.embeddings import EMBEDDING_SIZE, unpack_embeddings
from semblant.storage.attached_databases import FACE_DATABASE
from semblant.storage.database import FACE_DATABASE_FILE_NAME, has_face_database, open_reader
from semblant.storage.erasure import truncate_write_ahead_log

CORRUPT_DATABASE_MESSAGE = (
    f"{FACE_DATABASE_FILE_NAME} is corrupt. Restore it from a backup, or erase it with the names "
    "in it: `Library.forget(faces=True)`"
)
LAST_PICTURE_ID_QUERY = (
    "SELECT coalesce(max(seq), 0) FROM main.sqlite_sequence WHERE name = 'pictures'"
)

_MAX_NORM_ERROR = 0.01
_ORPHANED_FRAMES_QUERY = """SELECT picture FROM face_scans WHERE NOT EXISTS (
        SELECT 1 FROM pictures WHERE id = picture AND pictures.digest = face_scans.digest)
    UNION SELECT frame FROM faces WHERE frame NOT IN (SELECT id FROM pictures)"""
# A person who has just lost the last face is kept if another face was removed from that person.
_ERASE_FACELESS_NAMES_QUERY = """UPDATE face_clusters SET name = NULL WHERE person IN (
    SELECT person FROM face_clusters AS stale WHERE is_stale AND NOT EXISTS (
        SELECT 1 FROM face_clusters AS member CROSS JOIN faces ON cluster = member.id
        WHERE member.person = stale.person))"""
_CORRUPT_CLUSTERS_QUERY = f"""SELECT id FROM face_clusters WHERE NOT is_stale AND (
    size != (SELECT count(*) FROM faces WHERE cluster = face_clusters.id AND {IS_STRONG})
    OR size AND length(mean) IS NOT {2 * EMBEDDING_SIZE})"""


def erase_all_faces(library_path: Path) -> int:
    """Delete the face database, even a corrupt one, and return its number of faces."""
    face_count = 0
    with suppress(LibraryError), open_reader(library_path) as reader:
        if has_face_database(reader):
            (face_count,) = reader.execute("SELECT count(*) FROM faces").fetchone()
    delete_face_database(library_path)
    return face_count


def erase_orphaned_faces(library_path: Path) -> None:
    """Remove from the face database's files all data of pictures that the catalogue lacks.

    That includes their share of each mean, and the name of a person who has no other face. Raise
    LibraryError if any may remain.
    """
    if not (library_path / FACE_DATABASE_FILE_NAME).exists():
        return
    with open_face_writer(library_path) as db:
        with open_reader(library_path) as reader:
            frame_rows = reader.execute(_ORPHANED_FRAMES_QUERY).fetchall()
        with write_transaction(db):
            db.executemany("DELETE FROM faces WHERE frame = ?", frame_rows)
            db.executemany("DELETE FROM face_scans WHERE picture = ?", frame_rows)
            db.execute(_ERASE_FACELESS_NAMES_QUERY)
            refresh_clusters(db)
        db.execute("VACUUM")
        if not truncate_write_ahead_log(db):
            raise LibraryError(f"another connection is reading {FACE_DATABASE_FILE_NAME}")


def list_face_faults(library_path: Path) -> list[tuple[str, Callable[[], object]]]:
    """Return the message of each fault in the face database, and the function that repairs it.

    That function does nothing if the user must act, so that the catalogue is still repaired.
    """
    if is_face_database_corrupt(library_path):
        return [(CORRUPT_DATABASE_MESSAGE, lambda: None)]
    with open_reader(library_path) as reader:
        if not has_face_database(reader):
            return []
        return list(_iterate_repairable_faults(library_path, reader))


def is_face_database_corrupt(library_path: Path) -> bool:
    """Return whether the face database exists, and is unreadable or fails SQLite's checks."""
    with open_reader(library_path) as reader:
        return FACE_DATABASE.is_corrupt(reader, library_path)


def _iterate_repairable_faults(
    library_path: Path, reader: sqlite3.Connection
) -> Iterator[tuple[str, Callable[[], object]]]:
    frame_rows = reader.execute(_ORPHANED_FRAMES_QUERY).fetchall()
    (last_picture_id,) = reader.execute(LAST_PICTURE_ID_QUERY).fetchone()
    if any(frame_id > last_picture_id for (frame_id,) in frame_rows):
        # Erasing these faces would lose the decisions that `index` passes on to their pictures.
        message = f"The catalogue is older than {FACE_DATABASE_FILE_NAME}. Run: semblant index"
        yield message, lambda: None
    elif frame_rows:
        message = (
            f"Pictures that have face data, but are not in the catalogue: {len(frame_rows):,}."
        )
        yield message, partial(erase_orphaned_faces, library_path)
    rows = reader.execute("SELECT id, embedding FROM faces WHERE embedding IS NOT NULL")
    if face_rows := [(face_id,) for face_id, blob in rows if not _is_unit_vector(blob)]:
        queries = (
            "DELETE FROM face_scans WHERE picture = (SELECT frame FROM faces WHERE id = ?)",
            "UPDATE faces SET embedding = NULL WHERE id = ?",
        )
        message = f"Corrupt embeddings of faces: {len(face_rows):,}."
        yield message, partial(_apply_repair, library_path, queries, face_rows)
    if cluster_rows := reader.execute(_CORRUPT_CLUSTERS_QUERY).fetchall():
        query = "UPDATE face_clusters SET is_stale = 1 WHERE id = ?"
        message = f"Corrupt clusters of faces: {len(cluster_rows):,}."
        yield message, partial(_apply_repair, library_path, [query], cluster_rows)


def _is_unit_vector(blob: object) -> bool:
    if not isinstance(blob, bytes) or len(blob) != 2 * EMBEDDING_SIZE:
        return False
    return bool(abs(np.linalg.norm(unpack_embeddings([blob])) - 1) < _MAX_NORM_ERROR)


def _apply_repair(library_path: Path, queries: Sequence[str], rows: Sequence[tuple[int]]) -> None:
    """Execute each of `queries` for each of `rows`, and refresh the affected clusters."""
    with open_face_writer(library_path) as db, write_transaction(db):
        for query in queries:
            db.executemany(query, rows)
        refresh_clusters(db)
