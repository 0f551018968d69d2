"""Store the faces that the models found, and the names that the files give them."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semblant.faces.embeddings import EncodedFace, pack_embedding
from semblant.faces.matching import match_boxes
from semblant.storage.named_regions import get_named_regions, get_picture_size


class FrameKey(NamedTuple):
    """A still picture, whose two ids are equal, or a frame of a video."""

    frame_id: int
    picture_id: int
    time: float | None
    digest: bytes  # of `frame_id`


def set_model_version(db: sqlite3.Connection, version: str) -> None:
    """Make every picture pending if `version` is new. Faces keep their people meanwhile."""
    if db.execute("UPDATE face_state SET version = ?1 WHERE version != ?1", (version,)).rowcount:
        db.execute("DELETE FROM face_scans")
        db.execute("UPDATE faces SET embedding = NULL, is_pending = 0")


def replace_faces(db: sqlite3.Connection, key: FrameKey, faces: Sequence[EncodedFace]) -> list[int]:
    """Store `faces` as the result for `key`, and return the ids of those that are new.

    One that overlaps a stored face takes its id and decisions. A stored face with a decision is
    kept even if it is no longer detected.
    """
    query = "SELECT id, x0, y0, x1, y1 FROM faces WHERE frame = ?"
    old_rows = db.execute(query, (key.frame_id,)).fetchall()
    matches = {}
    if old_rows:
        matches = match_boxes([face.box for face in faces], [row[1:] for row in old_rows])
    new_ids = []
    for index, face in enumerate(faces):
        blob = None if face.embedding is None else pack_embedding(face.embedding)
        values = (*face.box, face.quality, blob)
        columns = "x0, y0, x1, y1, quality, embedding"
        if index in matches:
            query = (
                f"UPDATE faces SET is_pending = 1, ({columns}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
            )
            db.execute(query, (*values, old_rows[matches[index]][0]))
        else:
            query = f"""INSERT INTO faces (frame, picture, time, {columns})
                        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
            cursor = db.execute(query, (key.frame_id, key.picture_id, key.time, *values))
            new_ids.append(cursor.lastrowid or 0)
    db.executemany(
        """DELETE FROM faces WHERE id = ? AND NOT is_pinned
           AND id NOT IN (SELECT face FROM face_rejections)""",
        (row[:1] for index, row in enumerate(old_rows) if index not in matches.values()),
    )
    db.execute("INSERT OR REPLACE INTO face_scans VALUES (?, ?)", (key.frame_id, key.digest))
    return new_ids


def update_region_names(
    db: sqlite3.Connection, catalogue: sqlite3.Connection, picture_ids: Sequence[int]
) -> None:
    """Give each face of `picture_ids` the name of the region that marks it, or none."""
    regions_by_picture = get_named_regions(catalogue, picture_ids)
    query = """SELECT DISTINCT picture FROM json_each(?) CROSS JOIN faces ON picture = value
               WHERE region_name IS NOT NULL"""
    named_ids = [picture_id for (picture_id,) in db.execute(query, (json.dumps(picture_ids),))]
    for picture_id in {*regions_by_picture, *named_ids}:
        query = "SELECT id, x0, y0, x1, y1 FROM faces WHERE picture = ? AND time IS NULL"
        rows = db.execute(query, (picture_id,)).fetchall()
        matches = {}
        if regions := regions_by_picture[picture_id]:
            size = get_picture_size(catalogue, picture_id)
            region_boxes = np.multiply([region.box for region in regions], size * 2)
            matches = match_boxes([row[1:] for row in rows], region_boxes)
        for index, (face_id, *_) in enumerate(rows):
            name = regions[matches[index]].name if index in matches else None
            query = """UPDATE faces SET region_name = ?1, is_pending = 1
                       WHERE id = ?2 AND region_name IS NOT ?1"""
            db.execute(query, (name, face_id))
