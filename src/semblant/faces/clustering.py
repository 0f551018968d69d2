"""Add the pending faces to the stored clusters.

The clusters near a new face are split into their faces and built again, so the result hardly
depends on the order of adding. A large one is split only when it has doubled, which amortizes it.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from semblant.faces.clusters import (
    IN_JSON_ARRAY,
    IS_STRONG,
    ConstraintLoader,
    StoredCluster,
    StoredFace,
    compute_mean,
    list_clusters,
    move_faces,
    refresh_clusters,
    select_faces,
)
from semblant.faces.database import write_transaction
from semblant.faces.decisions import create_cluster
from semblant.faces.embeddings import unpack_embeddings
from semblant.faces.linkage import MIN_LINK_SIMILARITY, AverageLinkage, Constraints
from semblant.faces.neighbours import find_neighbours
from semblant.faces.weak_faces import attach_weak_faces

_MAX_SMALL_CLUSTER_SIZE = 200
_NEARBY_CLUSTER_COUNT = 4
_MIN_NEARBY_SIMILARITY = MIN_LINK_SIMILARITY - 0.08


def update_clusters(db: sqlite3.Connection) -> None:
    """Cluster the pending faces, and commit.

    The write lock is taken only once the result is known. If the user has made a decision in the
    meantime, the work is repeated under the lock.
    """
    with write_transaction(db):
        refresh_clusters(db)
    try:
        with write_transaction(db, is_deferred=True):
            _cluster_pending_faces(db)
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
            raise
        with write_transaction(db):
            _cluster_pending_faces(db)


def _cluster_pending_faces(db: sqlite3.Connection) -> None:
    if not db.execute("SELECT 1 FROM faces WHERE is_pending").fetchone():
        return
    refresh_clusters(db)
    clusters = list_clusters(db)
    new_faces = select_faces(db, f"is_pending AND {IS_STRONG}")
    split_ids = _select_clusters_to_split(clusters, new_faces)
    faces = [face for face in new_faces if face.cluster_id is None]
    faces += select_faces(db, f"cluster {IN_JSON_ARRAY} AND {IS_STRONG}", json.dumps([*split_ids]))
    loose_faces, pinned_parts = _separate_pinned_faces(faces, clusters)
    intact_clusters = [cluster for cluster in clusters if cluster.id not in split_ids]

    groups = _link_groups(db, loose_faces, pinned_parts, intact_clusters)
    rebuilt_ids = _write_groups(db, groups, {cluster.id for cluster in intact_clusters})
    changed_ids = refresh_clusters(db)
    query = f"UPDATE face_clusters SET built_size = size WHERE id {IN_JSON_ARRAY}"
    db.execute(query, (json.dumps(rebuilt_ids),))
    attach_weak_faces(db, changed_ids)
    refresh_clusters(db)
    db.execute("UPDATE faces SET is_pending = 0 WHERE is_pending")


def _select_clusters_to_split(
    clusters: Sequence[StoredCluster], new_faces: Sequence[StoredFace]
) -> set[int]:
    """Return the ids of the clusters that contain one of `new_faces`, or are near one and due."""
    neighbours = find_neighbours(
        unpack_embeddings(face.embedding for face in new_faces),
        unpack_embeddings(cluster.mean for cluster in clusters),
        _NEARBY_CLUSTER_COUNT,
        _MIN_NEARBY_SIMILARITY,
    )
    split_ids = {face.cluster_id for face in new_faces if face.cluster_id}
    for row in np.unique(neighbours.rows[neighbours.rows >= 0]):
        cluster = clusters[row]
        if cluster.size <= _MAX_SMALL_CLUSTER_SIZE or cluster.size >= 2 * cluster.built_size:
            split_ids.add(cluster.id)
    return split_ids


def _separate_pinned_faces(
    faces: Sequence[StoredFace], clusters: Sequence[StoredCluster]
) -> tuple[list[StoredFace], list[StoredCluster]]:
    """Return the `faces` that may move, and the parts of pinned clusters that the others form.

    A pinned cluster whose pinned faces were all erased keeps its other faces, and so its name.
    """
    fixed_ids = {cluster.id for cluster in clusters if cluster.is_pinned}
    fixed_ids -= {face.cluster_id for face in faces if face.is_pinned}
    loose_faces = []
    faces_by_cluster = defaultdict(list)
    for face in faces:
        if face.cluster_id and (face.is_pinned or face.cluster_id in fixed_ids):
            faces_by_cluster[face.cluster_id].append(face)
        else:
            loose_faces.append(face)
    pinned_parts = []
    for cluster_id, fixed_faces in faces_by_cluster.items():
        weights = [face.weight for face in fixed_faces]
        mean = compute_mean([face.embedding for face in fixed_faces], weights)
        pinned_parts.append(StoredCluster(cluster_id, sum(weights), 0, True, mean))
    return loose_faces, pinned_parts


_Group = tuple[list[StoredFace], list[StoredCluster]]


def _link_groups(
    db: sqlite3.Connection,
    faces: Sequence[StoredFace],
    pinned_parts: Sequence[StoredCluster],
    intact_clusters: Sequence[StoredCluster],
) -> list[_Group]:
    """Run average linkage, and return each resulting group, except unchanged `intact_clusters`."""
    clusters = [*pinned_parts, *intact_clusters]
    new_count = len(faces) + len(pinned_parts)
    loader = ConstraintLoader(db)

    def load_constraints(row: int) -> Constraints:
        if row < len(faces):
            return loader.load_for_face(faces[row])
        cluster = clusters[row - len(faces)]
        return loader.load_for_cluster(cluster.id, is_pinned_part=row < new_count)

    means = unpack_embeddings(
        [face.embedding for face in faces] + [cluster.mean for cluster in clusters]
    )
    weights = [face.weight for face in faces] + [cluster.size for cluster in clusters]
    roots = AverageLinkage(means, weights, load_constraints).merge_groups(np.arange(new_count))
    changed_roots = {root for row, root in enumerate(roots) if row < new_count or root != row}
    groups: dict[int, _Group] = {root: ([], []) for root in sorted(changed_roots)}
    for face, root in zip(faces, roots, strict=False):
        groups[root][0].append(face)
    for cluster, root in zip(clusters, roots[len(faces) :], strict=True):
        if root in groups:
            groups[root][1].append(cluster)
    return list(groups.values())


def _write_groups(
    db: sqlite3.Connection, groups: Sequence[_Group], intact_ids: set[int]
) -> list[int]:
    """Store each group as one cluster, and return the ids of those built from single faces.

    A group keeps the id of its pinned cluster, its largest cluster, or most of its faces.
    """
    used_ids = {row[0] for row in db.execute("SELECT id FROM face_clusters WHERE is_pinned")}
    moves = []
    rebuilt_ids = []
    for faces, clusters in sorted(groups, key=lambda group: -len(group[0])):
        if clusters:
            cluster_id = max(clusters, key=lambda cluster: (cluster.is_pinned, cluster.size)).id
        else:
            previous_ids = Counter(face.cluster_id for face in faces).most_common()
            free_ids = [each for each, _ in previous_ids if each and each not in used_ids]
            cluster_id = free_ids[0] if free_ids else create_cluster(db)
        used_ids.add(cluster_id)
        if cluster_id not in intact_ids:
            rebuilt_ids.append(cluster_id)
        for cluster in clusters:
            if cluster.id != cluster_id:
                query = "UPDATE faces SET cluster = ? WHERE cluster = ?"
                db.execute(query, (cluster_id, cluster.id))
        moves += [(cluster_id, face.id) for face in faces]
    move_faces(db, moves)
    return rebuilt_ids
