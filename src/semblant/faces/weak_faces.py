"""Attach tiny and blurred faces to clusters, whose means they never change."""

import json
import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import compress

from semblant.faces.clusters import (
    IN_JSON_ARRAY,
    IS_STRONG,
    ConstraintLoader,
    StoredFace,
    list_clusters,
    move_faces,
    select_faces,
)
from semblant.faces.decisions import create_cluster
from semblant.faces.embeddings import unpack_embeddings
from semblant.faces.neighbours import find_neighbours

_MIN_WEAK_SIMILARITY = 0.48
_MIN_MARGIN = 0.05  # over the next cluster, unless both belong to one person

_IS_WEAK = f"NOT is_pinned AND NOT {IS_STRONG}"


def attach_weak_faces(db: sqlite3.Connection, changed_cluster_ids: Sequence[int]) -> None:
    """Assign the weak faces that are pending, or in or near a changed cluster."""
    faces = _list_affected_faces(db, json.dumps(changed_cluster_ids))
    moves = _match_by_name(db, [face for face in faces if face.region_name])
    unnamed_faces = [face for face in faces if not face.region_name]
    moves += [(None, face.id) for face in unnamed_faces if not face.embedding]
    moves += _match_by_embedding(db, [face for face in unnamed_faces if face.embedding])
    move_faces(db, moves)


def _list_affected_faces(db: sqlite3.Connection, ids_json: str) -> list[StoredFace]:
    """Return the weak faces whose assignment may change with the clusters in `ids_json`."""
    faces = select_faces(db, f"is_pending AND {_IS_WEAK}")
    is_usable = f"NOT is_pending AND embedding IS NOT NULL AND {_IS_WEAK}"
    faces += select_faces(db, f"cluster {IN_JSON_ARRAY} AND {is_usable}", ids_json)
    unassigned_faces = select_faces(db, f"cluster IS NULL AND {is_usable}")
    query = f"SELECT mean FROM face_clusters WHERE id {IN_JSON_ARRAY} AND size ORDER BY size DESC"
    neighbours = find_neighbours(
        unpack_embeddings(face.embedding for face in unassigned_faces),
        unpack_embeddings(mean for (mean,) in db.execute(query, (ids_json,))),
        1,
        _MIN_WEAK_SIMILARITY,
    )
    return [*faces, *compress(unassigned_faces, neighbours.rows[:, 0] >= 0)]


def _match_by_name(
    db: sqlite3.Connection, faces: Sequence[StoredFace]
) -> list[tuple[int | None, int]]:
    """Return (cluster id, face id): the largest unpinned cluster of each face's region name."""
    query = """SELECT region_name, id FROM face_clusters
               WHERE coalesce(name, region_name) IS NOT NULL AND NOT is_pinned ORDER BY size"""
    cluster_ids = dict(db.execute(query))
    for face in faces:
        if face.region_name not in cluster_ids:
            cluster_ids[face.region_name] = create_cluster(db)
    return [(cluster_ids[face.region_name], face.id) for face in faces]


def _match_by_embedding(
    db: sqlite3.Connection, faces: Sequence[StoredFace]
) -> list[tuple[int | None, int]]:
    """Return (cluster id, face id) for each of `faces`. The cluster is None if it is uncertain."""
    if not faces:
        return []
    clusters = list_clusters(db)
    loader = ConstraintLoader(db)
    load_constraints = cache(loader.load_for_cluster)
    neighbours = find_neighbours(
        unpack_embeddings(face.embedding for face in faces),
        unpack_embeddings(cluster.mean for cluster in clusters),
        2,
        _MIN_WEAK_SIMILARITY - _MIN_MARGIN,
    )

    def select_cluster(face: StoredFace, rows: list[int], similarities: list[float]) -> int | None:
        if similarities[0] < _MIN_WEAK_SIMILARITY:
            return None
        best = load_constraints(clusters[rows[0]].id)
        if rows[1] >= 0 and similarities[0] - similarities[1] < _MIN_MARGIN:
            second = load_constraints(clusters[rows[1]].id)
            is_same_person = best.pinned_person and best.pinned_person == second.pinned_person
            if not is_same_person and best.names.isdisjoint(second.names):
                return None
        is_allowed = best.allows_merge(loader.load_for_face(face), similarities[0])
        return clusters[rows[0]].id if is_allowed else None

    matches = zip(faces, neighbours.rows.tolist(), neighbours.similarities.tolist(), strict=True)
    return [(select_cluster(face, *match), face.id) for face, *match in matches]
