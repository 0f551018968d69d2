"""Carry the user's decisions about a face between the versions of an edited picture."""

import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.faces.embeddings import EMBEDDING_SIZE, pack_embedding, unpack_embeddings
from semblant.faces.matching import compute_overlaps, match_greedily

_MIN_VERSION_SCORE = 0.5  # for faces in two versions of one file
_MIN_COPY_SIMILARITY = 0.9  # for faces in any two files
_MAX_VERSION_COUNT = 8


class _FaceRow(NamedTuple):
    id: int
    embedding: bytes | None
    box: Sequence[int]


def inherit_decisions(
    db: sqlite3.Connection, catalogue: sqlite3.Connection, new_ids_by_picture: dict[int, list[int]]
) -> None:
    """Copy to each new face the decisions about the same face in an earlier version of its file.

    A file that was also moved has no known versions, so a face that was removed or assigned passes
    its decisions to any nearly identical one.
    """
    corrected_faces = _select_faces(
        db,
        "id IN (SELECT face FROM face_rejections UNION SELECT id FROM faces WHERE is_assigned)",
    )
    corrected_embeddings = _stack_embeddings(corrected_faces)
    for picture_id, new_ids in new_ids_by_picture.items():
        faces = [
            face for face in _select_faces(db, "picture = ?", picture_id) if face.id in new_ids
        ]
        similarities = _stack_embeddings(faces) @ corrected_embeddings.T
        source_ids = {
            faces[row].id: corrected_faces[column].id
            for row, column in match_greedily(similarities, _MIN_COPY_SIMILARITY).items()
        }
        for version_id in reversed(_list_earlier_versions(catalogue, picture_id)):
            source_ids |= _match_version(db, faces, version_id)
        for face_id, source_id in source_ids.items():
            _copy_decisions(db, source_id, face_id)


def update_earlier_versions(
    db: sqlite3.Connection, catalogue: sqlite3.Connection, face_id: int
) -> None:
    """Copy the decisions about `face_id` to its file's earlier versions, which may be restored."""
    (picture_id,) = db.execute("SELECT picture FROM faces WHERE id = ?", (face_id,)).fetchone()
    faces = _select_faces(db, "picture = ?", picture_id)
    for version_id in _list_earlier_versions(catalogue, picture_id):
        if earlier_face_id := _match_version(db, faces, version_id).get(face_id):
            _copy_decisions(db, face_id, earlier_face_id)


def _list_earlier_versions(catalogue: sqlite3.Connection, picture_id: int) -> list[int]:
    """Return the pictures that the files of `picture_id` contained before, the latest first."""
    query = f"""SELECT former_files.picture FROM files CROSS JOIN folders ON folders.id = folder
        CROSS JOIN former_files ON directory = path AND former_files.name = files.name
        WHERE files.picture = ?1 AND former_files.picture != ?1 AND is_earlier_version
        ORDER BY former_files.rowid DESC LIMIT {_MAX_VERSION_COUNT}"""
    return [version_id for (version_id,) in catalogue.execute(query, (picture_id,))]


def _match_version(
    db: sqlite3.Connection, faces: Sequence[_FaceRow], version_id: int
) -> dict[int, int]:
    """Return {id in `faces`: id of the same face in the picture `version_id`}.

    Embeddings survive a crop or a rotation. Boxes are compared only where one is missing.
    """
    others = _select_faces(db, "picture = ?", version_id)
    similarities = _stack_embeddings(faces) @ _stack_embeddings(others).T
    _, overlaps = compute_overlaps([face.box for face in faces], [face.box for face in others])
    matches = match_greedily(np.where(similarities, similarities, overlaps), _MIN_VERSION_SCORE)
    return {faces[row].id: others[column].id for row, column in matches.items()}


def _copy_decisions(db: sqlite3.Connection, source_id: int, target_id: int) -> None:
    """Give the face `target_id` the rejections of `source_id`, and its cluster if it is pinned."""
    parameters = {"source": source_id, "target": target_id}
    db.execute("DELETE FROM face_rejections WHERE face = :target", parameters)
    query = "INSERT INTO face_rejections SELECT :target, cluster FROM face_rejections"
    db.execute(f"{query} WHERE face = :source", parameters)
    query = """UPDATE faces SET is_pending = 1, (cluster, is_pinned, is_assigned) = (
            SELECT CASE WHEN is_pinned THEN cluster END, is_pinned, is_assigned
            FROM faces WHERE id = :source)
        WHERE id = :target"""
    db.execute(query, parameters)


def _select_faces(db: sqlite3.Connection, condition: str, *parameters: int) -> list[_FaceRow]:
    query = f"SELECT id, embedding, x0, y0, x1, y1 FROM faces WHERE {condition}"
    return [_FaceRow(row[0], row[1], row[2:]) for row in db.execute(query, parameters)]


def _stack_embeddings(faces: Sequence[_FaceRow]) -> Floats:
    """Return a row for each of `faces`, of zeros for one that has no embedding."""
    zeros = pack_embedding(np.zeros(EMBEDDING_SIZE, np.float32))
    return unpack_embeddings(face.embedding or zeros for face in faces)
