"""Copy stored pictures from one library to another, with their ids, and without encoding them.

What is derived, such as tags and the full-text index, is computed again at the destination.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from semblant.analysis.index_writer import IndexWriter
from semblant.analysis.tag_writer import TagWriter
from semblant.encoding import Space
from semblant.ingest.metadata_update import commit_keywords_and_full_text
from semblant.ocr.repository import restore_text_rows
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import update_stored_columns
from semblant.shards.routing import route_sidecars
from semblant.shards.shard import Shard
from semblant.storage.database import open_reader, open_writer, update_revision
from semblant.storage.files import FileRepository
from semblant.storage.frames import add_frame_ids
from semblant.storage.pictures import (
    PictureRepository,
    add_space,
    get_max_picture_id,
    list_picture_repositories,
)
from semblant.storage.predictions import add_tagger
from semblant.storage.region_layouts import LayoutRecord, insert_region_layouts
from semblant.storage.shard_layout import compute_shard_index
from semblant.vector_store.embeddings import (
    EmbeddingRecord,
    map_embeddings,
    open_embedding_appender,
)

TRANSFER_BATCH_SIZE = 2048  # picture ids

Row = dict[str, Any]

_SELECTED = "IN (SELECT value FROM json_each(?))"
_PLAIN_TABLES = (
    "sketches",
    "frames",
    "drafts",
    "analyses",
    "analysis_items",
    "sidecars",
    "proper_names",
    "named_regions",
    "former_files",
)
_SETTINGS_TABLES = "roots", "exclusions", "directory_identities"
# Rows name their directory and detector, because those ids differ between libraries.
_QUERIES = {
    "pictures": f"SELECT * FROM pictures WHERE id {_SELECTED}",
    **{table: f"SELECT * FROM {table} WHERE picture {_SELECTED}" for table in _PLAIN_TABLES},
    "unread_pictures": f"SELECT * FROM unread_pictures WHERE picture {_SELECTED}",
    "picture_texts": f"SELECT * FROM picture_texts WHERE picture {_SELECTED}",
    "detections": f"""SELECT detections.*, model, revision FROM detections
                      JOIN detectors ON id = detector WHERE picture {_SELECTED}""",
    "files": f"""SELECT files.*, path, offline FROM files JOIN folders ON id = folder
                 WHERE picture {_SELECTED}""",
}
_FILE_QUERY = """SELECT files.*, path, offline FROM files JOIN folders ON id = folder
                 WHERE folder = ? AND name = ?"""
_SAME_STEM_QUERY = """SELECT files.*, path, offline FROM files INDEXED BY other_files
                      JOIN folders ON id = folder
                      WHERE folder = ? AND name > ? AND name < ? AND picture IS NULL"""
_COMPANION_VIDEO_QUERY = """SELECT files.*, path, offline, picture_name FROM companion_videos
                            JOIN files USING (folder, name) JOIN folders ON id = folder
                            WHERE folder = ? AND picture_name = ?"""


class _StoredEncoding(NamedTuple):
    picture_id: int
    vectors: EmbeddingRecord
    layout: LayoutRecord | None


@dataclass
class PictureBatch:
    """Everything that is stored, and not derived, about some pictures."""

    rows_by_table: dict[str, list[Row]]
    encodings_by_space: dict[Space, list[_StoredEncoding]]
    concept_rows_by_space: dict[Space, list[Row]] = field(default_factory=dict)  # taught ones

    @property
    def min_picture_id(self) -> int:
        return int(min(row["id"] for row in self.rows_by_table["pictures"]))


def read_picture_batches(
    shard: Shard, picture_ids: Sequence[int], shard_count: int
) -> dict[int, PictureBatch]:
    """Return those of `picture_ids` that the shard has, with their frames, by their new shard.

    The shard's own index is omitted, unless `shard_count` is 1.
    """
    with open_reader(shard.path) as db:
        query = f"SELECT id, digest FROM pictures WHERE length(digest) = 32 AND id {_SELECTED}"
        ids_by_shard = defaultdict(list)
        for picture_id, digest in db.execute(query, [json.dumps(list(picture_ids))]):
            ids_by_shard[compute_shard_index(digest, shard_count)].append(picture_id)
        return {
            index: _read_batch(shard, db, add_frame_ids(db, ids))
            for index, ids in ids_by_shard.items()
            if index != shard.index or shard_count == 1
        }


def read_settings(shard: Shard) -> PictureBatch:
    """Return the shard's roots, spaces and taught concepts, as a batch without pictures."""
    with open_reader(shard.path) as db:
        repositories = list_picture_repositories(db)
        query = "SELECT * FROM lessons WHERE space = ? ORDER BY rowid"
        return PictureBatch(
            {table: _select_rows(db, f"SELECT * FROM {table}") for table in _SETTINGS_TABLES},
            {pictures.space: [] for pictures in repositories},
            {each.space: _select_rows(db, query, each.space_id) for each in repositories},
        )


def write_picture_batches(shard: Shard, batches: Sequence[PictureBatch]) -> None:
    """Commit `batches`. Their ids must all be higher than those that the shard has."""
    rows_by_table: dict[str, list[Row]] = defaultdict(list)
    encodings_by_space: dict[Space, list[_StoredEncoding]] = defaultdict(list)
    for batch in batches:
        for table, rows in batch.rows_by_table.items():
            rows_by_table[table] += rows
        for space, encodings in batch.encodings_by_space.items():
            encodings_by_space[space] += encodings
    with open_writer(shard.path, create=False) as db:
        # Triggers count each picture's files.
        _insert_rows(db, "pictures", [row | {"files": 0} for row in rows_by_table["pictures"]])
        for table in (*_SETTINGS_TABLES, *_PLAIN_TABLES):
            _insert_rows(db, table, rows_by_table[table])
        unread_ids = {row["picture"] for row in rows_by_table["unread_pictures"]}
        read_ids = [row["id"] for row in rows_by_table["pictures"] if row["id"] not in unread_ids]
        restore_text_rows(db, rows_by_table["picture_texts"], read_ids)
        _insert_detections(db, rows_by_table["detections"])
        _insert_files(db, rows_by_table["files"])
        for space, encodings in encodings_by_space.items():
            _append_encodings(shard, db, space, sorted(encodings))
        for batch in batches:
            for space, rows in batch.concept_rows_by_space.items():
                space_id = PictureRepository(db, space).space_id
                _insert_rows(db, "lessons", [row | {"space": space_id} for row in rows])
        update_revision(db)
        db.commit()


def update_derived_data(shard: Shard, builds_index: bool) -> None:
    """Compute the tags and the indexes of the pictures that were written."""
    with open_writer(shard.path, create=False) as db:
        space = shard.models.encoder.space
        add_space(db, space)
        add_tagger(db, PictureRepository(db, space), shard.models.detector.name)
        commit_keywords_and_full_text(db)
        TagWriter(ReadSession(shard.path, db, shard.models), shard.progress).update_stale_tags()
        db.commit()
        if builds_index:
            session = ReadSession(shard.path, db, shard.models)
            IndexWriter(session, shard.progress).update_index()
            update_stored_columns(session.pictures)
            db.commit()


def read_max_picture_id(shard: Shard) -> int:
    with open_reader(shard.path) as db:
        return get_max_picture_id(db)


def _read_batch(shard: Shard, db: sqlite3.Connection, picture_ids: Sequence[int]) -> PictureBatch:
    ids_json = json.dumps(list(picture_ids))
    rows_by_table = {table: _select_rows(db, query, ids_json) for table, query in _QUERIES.items()}
    described_ids = {row["picture"] for row in rows_by_table["sidecars"]}
    rows_by_table["files"] += _select_related_files(db, rows_by_table["files"], described_ids)
    encodings_by_space = {
        pictures.space: _read_encodings(shard, pictures, ids_json)
        for pictures in list_picture_repositories(db)
    }
    return PictureBatch(rows_by_table, encodings_by_space)


def _select_related_files(
    db: sqlite3.Connection, picture_files: Sequence[Row], described_ids: set[int]
) -> list[Row]:
    """Return the sidecars and companions of `picture_files`. `described_ids` have a sidecar.

    A directory is read whole only for a sidecar without its picture's stem, as Takeout names some.
    """
    rows = []
    unmatched_names: dict[int, list[bytes]] = defaultdict(list)  # by directory id
    for file in picture_files:
        stem = os.path.splitext(file["name"])[0]
        related_rows = _select_rows(db, _SAME_STEM_QUERY, file["folder"], stem + b".", stem + b"/")
        related_names = [row["name"] for row in related_rows]
        if file["picture"] in described_ids and not route_sidecars(
            related_names, {file["name"]: 0}
        ):
            unmatched_names[file["folder"]].append(file["name"])
        rows += related_rows
        rows += _select_rows(db, _COMPANION_VIDEO_QUERY, file["folder"], file["name"])
    for directory_id, picture_names in unmatched_names.items():
        names = [name for name, _ in FileRepository(db).list_non_picture_files(directory_id)]
        for name in route_sidecars(names, dict.fromkeys(picture_names, 0)):
            rows += _select_rows(db, _FILE_QUERY, directory_id, name)
    return rows


def _read_encodings(
    shard: Shard, pictures: PictureRepository, ids_json: str
) -> list[_StoredEncoding]:
    """Return the vectors of the pictures `ids_json`, with their stored checksums."""
    query = f"""SELECT picture, slot, checksum, columns, cells FROM encodings
                LEFT JOIN layouts USING (space, slot) WHERE space = ? AND picture {_SELECTED}"""
    rows = pictures.db.execute(query, (pictures.space_id, ids_json)).fetchall()
    slots = np.array([row[1] for row in rows], np.int64)
    embeddings = map_embeddings(shard.path, pictures).read_slots(slots) if rows else None
    return [
        _StoredEncoding(
            picture_id,
            EmbeddingRecord(
                embeddings.global_embeddings[index].tobytes(),
                embeddings.region_records[index].tobytes(),
                checksum,
            ),
            LayoutRecord(column_count, cells) if cells else None,
        )
        for index, (picture_id, _, checksum, column_count, cells) in enumerate(rows)
        if embeddings
    ]


def _append_encodings(
    shard: Shard, db: sqlite3.Connection, space: Space, encodings: Sequence[_StoredEncoding]
) -> None:
    add_space(db, space)
    pictures = PictureRepository(db, space)
    with open_embedding_appender(shard.path, pictures) as appender:
        appender.append_records([each.vectors for each in encodings])
        appender.sync_files()
    layouts = enumerate((each.layout for each in encodings), pictures.slot_count)
    insert_region_layouts(db, pictures.space_id, {slot: each for slot, each in layouts if each})
    checksums = [each.vectors.checksum for each in encodings]
    pictures.add_slots([each.picture_id for each in encodings], checksums)


def _insert_detections(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    for row in rows:
        key = {"model": row.pop("model"), "revision": row.pop("revision")}
        _insert_rows(db, "detectors", [key])
        query = "SELECT id FROM detectors WHERE model = :model AND revision = :revision"
        (row["detector"],) = db.execute(query, key).fetchone()
        _insert_rows(db, "detections", [row])


def _insert_files(db: sqlite3.Connection, rows: Iterable[Row]) -> None:
    for row in rows:
        directory = {"path": row.pop("path"), "offline": row.pop("offline")}
        picture_name = row.pop("picture_name", None)
        _insert_rows(db, "folders", [directory])
        query = "SELECT id FROM folders WHERE path = :path"
        (row["folder"],) = db.execute(query, directory).fetchone()
        _insert_rows(db, "files", [row])
        if picture_name:
            link = {"folder": row["folder"], "name": row["name"], "picture_name": picture_name}
            _insert_rows(db, "companion_videos", [link])


def _select_rows(db: sqlite3.Connection, query: str, *parameters: object) -> list[Row]:
    cursor = db.execute(query, parameters)
    columns = [description[0] for description in cursor.description]
    return [dict(zip(columns, values, strict=True)) for values in cursor]


def _insert_rows(db: sqlite3.Connection, table: str, rows: Sequence[Row]) -> None:
    """Insert `rows`, which have the same columns, except those whose key exists."""
    if rows:
        columns = ", ".join(rows[0])
        parameters = ", ".join(f":{column}" for column in rows[0])
        db.executemany(f"INSERT OR IGNORE INTO {table} ({columns}) VALUES ({parameters})", rows)
