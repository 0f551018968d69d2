"""Read the stored clusters and their faces, and maintain what is derived from those."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np

from semblant.faces.embeddings import MIN_STRONG_QUALITY, pack_embedding, unpack_embeddings
from semblant.faces.linkage import Constraints
from semblant.storage.faces import PERSON_NAME

IS_STRONG = f"(quality >= {MIN_STRONG_QUALITY} AND embedding IS NOT NULL)"
IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"
# A decision about one face outranks the name in its file.
_FACE_REGION_NAME = """CASE WHEN NOT is_assigned
    AND faces.id NOT IN (SELECT face FROM face_rejections) THEN faces.region_name END"""
# The frames of a video share the weight of one photograph.
_FACE_WEIGHT = """CASE WHEN time IS NULL THEN 1 ELSE 1.0 / (
    SELECT count(DISTINCT frame) FROM faces AS other WHERE other.picture = faces.picture) END"""


class StoredFace(NamedTuple):
    id: int
    frame: int
    cluster_id: int | None
    is_pinned: bool
    region_name: str | None
    embedding: bytes
    weight: float  # in its cluster's mean


class StoredCluster(NamedTuple):
    id: int
    size: float  # the number of faces, or for a pinned part, their total weight
    built_size: int
    is_pinned: bool
    mean: bytes


def select_faces(db: sqlite3.Connection, condition: str, *parameters: object) -> list[StoredFace]:
    """Return the faces that satisfy the SQL `condition`."""
    query = f"""SELECT id, frame, cluster, is_pinned, {_FACE_REGION_NAME}, embedding, {_FACE_WEIGHT}
                FROM faces WHERE {condition}"""
    return list(map(StoredFace._make, db.execute(query, parameters)))


def list_clusters(db: sqlite3.Connection) -> list[StoredCluster]:
    """Return the clusters that have a mean, the largest first."""
    query = "SELECT id, size, built_size, is_pinned, mean FROM face_clusters WHERE size > 0"
    return sorted(map(StoredCluster._make, db.execute(query)), key=lambda cluster: -cluster.size)


def compute_mean(blobs: Sequence[bytes], weights: Sequence[float]) -> bytes:
    """Return the weighted mean of one or more packed embeddings, packed."""
    if len(blobs) == 1:
        return blobs[0]
    return pack_embedding(np.average(unpack_embeddings(blobs), axis=0, weights=weights))


def move_faces(db: sqlite3.Connection, moves: Iterable[tuple[int | None, int]]) -> None:
    """Apply each (cluster id, face id) of `moves`."""
    query = "UPDATE faces SET cluster = ?1 WHERE id = ?2 AND cluster IS NOT ?1"
    db.executemany(query, sorted(moves, key=lambda move: move[1]))


class ConstraintLoader:
    """Build the constraints of faces and of clusters from the user's decisions and the names."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._rejections: dict[int, frozenset[int | str]] = {}
        query = f"""SELECT face, person.id, {PERSON_NAME} FROM face_rejections
            CROSS JOIN face_clusters AS member ON member.id = cluster
            CROSS JOIN face_clusters AS person ON person.id = member.person"""
        for face_id, person_id, name in db.execute(query):
            previous = self._rejections.get(face_id, frozenset())
            self._rejections[face_id] = previous | {person_id} | _fold_names(name)

    def load_for_face(self, face: StoredFace) -> Constraints:
        rejections = self._rejections.get(face.id, frozenset())
        return Constraints({face.frame}, _fold_names(face.region_name), None, rejections)

    def load_for_cluster(self, cluster_id: int, *, is_pinned_part: bool = False) -> Constraints:
        """Return the constraints of a cluster, or of only its pinned faces."""
        query = f"""SELECT member.is_pinned, person.id, {PERSON_NAME}, member.region_name
            FROM face_clusters AS member JOIN face_clusters AS person ON person.id = member.person
            WHERE member.id = ?"""
        is_pinned, person_id, name, region_name = self._db.execute(query, (cluster_id,)).fetchone()
        constraints = Constraints(
            set(), _fold_names(name, region_name), person_id if is_pinned else None
        )
        query = f"SELECT id, frame FROM faces WHERE cluster = ? AND is_pinned >= ? AND {IS_STRONG}"
        for face_id, frame in self._db.execute(query, (cluster_id, is_pinned_part)):
            constraints.frames.add(frame)
            if face_id in self._rejections and not is_pinned:
                constraints.rejections |= self._rejections[face_id]
        return constraints


def refresh_clusters(db: sqlite3.Connection) -> list[int]:
    """Compute the mean and name of each stale cluster, delete empty ones, and return their ids."""
    stale_ids = [row[0] for row in db.execute("SELECT id FROM face_clusters WHERE is_stale")]
    if not stale_ids:
        return []
    ids_json = json.dumps(stale_ids)
    query = "UPDATE face_clusters SET is_stale = 0, size = 0, mean = NULL, region_name = NULL"
    db.execute(f"{query} WHERE id {IN_JSON_ARRAY}", (ids_json,))
    query = f"""SELECT cluster, {_FACE_REGION_NAME}, CASE WHEN {IS_STRONG} THEN embedding END,
                {_FACE_WEIGHT} FROM faces WHERE cluster {IN_JSON_ARRAY} ORDER BY cluster"""
    for cluster_id, group in groupby(db.execute(query, (ids_json,)), lambda row: row[0]):
        _, names, optional_blobs, weights = zip(*group, strict=True)
        blobs = list(filter(None, optional_blobs))
        mean = compute_mean(blobs, list(compress(weights, optional_blobs))) if blobs else None
        name = Counter(filter(None, names)).most_common(1)[0][0] if any(names) else None
        query = "UPDATE face_clusters SET size = ?, mean = ?, region_name = ? WHERE id = ?"
        db.execute(query, (len(blobs), mean, name, cluster_id))
    _group_clusters_by_name(db)
    _delete_empty_clusters(db, ids_json)
    return stale_ids


def _group_clusters_by_name(db: sqlite3.Connection) -> None:
    """Give each unpinned cluster the person who has its region name, or else its own id."""
    query = f"""SELECT id, is_pinned, {PERSON_NAME} AS person_name FROM face_clusters AS person
        WHERE coalesce(name, region_name) IS NOT NULL AND merged_into IS NULL
        AND person_name IS NOT NULL ORDER BY is_pinned DESC, id != person, +id"""
    rows = db.execute(query).fetchall()
    db.execute(
        """UPDATE face_clusters SET person = id
           WHERE person != id AND NOT is_pinned AND region_name IS NULL"""
    )
    person_ids_by_name: dict[str, int] = {}
    for cluster_id, is_pinned, name in rows:
        person_id = person_ids_by_name.setdefault(name.casefold(), cluster_id)
        if not is_pinned:
            query = "UPDATE face_clusters SET person = ?1 WHERE id = ?2 AND person != ?1"
            db.execute(query, (person_id, cluster_id))


def _delete_empty_clusters(db: sqlite3.Connection, ids_json: str) -> None:
    """Delete the empty clusters of `ids_json`. Pinned ones stay until their person has no face.

    A face that was removed from a person counts, because the removal can be undone.
    """
    query = f"""DELETE FROM face_clusters WHERE id {IN_JSON_ARRAY} AND NOT is_pinned
                AND NOT EXISTS (SELECT 1 FROM faces WHERE cluster = face_clusters.id)"""
    db.execute(query, (ids_json,))
    query = """DELETE FROM face_clusters WHERE person IN (
        SELECT id FROM face_clusters AS root WHERE is_pinned AND id = person AND NOT EXISTS (
            SELECT 1 FROM face_clusters AS member WHERE member.person = root.id AND (
                EXISTS (SELECT 1 FROM faces WHERE cluster = member.id)
                OR EXISTS (SELECT 1 FROM face_rejections WHERE cluster = member.id))))"""
    db.execute(query)


def _fold_names(*names: str | None) -> frozenset[str]:
    return frozenset(name.casefold() for name in names if name)
