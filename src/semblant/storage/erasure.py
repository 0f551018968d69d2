"""Permanently delete pictures, or their embeddings.

Slots are never renumbered. An erased slot contains zeros, has no checksum, and belongs to a
placeholder picture without files.
"""

import hashlib
import json
import sqlite3
from collections.abc import Sequence

import numpy as np

from semblant.storage.change_log import reset_change_log
from semblant.storage.database import update_revision
from semblant.storage.labels import rebuild_label_postings
from semblant.storage.pictures import PictureRepository
from semblant.storage.predictions import list_prediction_repositories

_IN_JSON_ARRAY = "IN (SELECT value FROM json_each(?))"
_READER_TIMEOUT_MILLISECONDS = 10_000
_PER_PICTURE_TABLES_QUERY = """SELECT tables.name FROM sqlite_master AS tables
    CROSS JOIN pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table' AND columns.name = 'picture'"""


def get_orphaned_picture_digests(db: sqlite3.Connection) -> dict[int, bytes]:
    """Return {picture id: digest} for the pictures that have no file, excluding placeholders."""
    return dict(
        db.execute("SELECT id, digest FROM pictures WHERE files = 0 AND length(digest) = 32")
    )


def erase_slots(pictures: PictureRepository, slots: Sequence[int]) -> None:
    """Delete the data derived from `slots`, and reassign the slots to placeholder pictures.

    The original pictures remain, as not encoded. The caller must then zero the embeddings.
    """
    db = pictures.db
    space_id = pictures.space_id
    slots_json = json.dumps(list(slots))
    for predictions in list_prediction_repositories(pictures):
        predictions.clear_slots(np.array(sorted(slots), np.int64))
        db.execute(
            f"DELETE FROM descriptors WHERE tagger = ? AND slot {_IN_JSON_ARRAY}",
            (predictions.tagger_id, slots_json),
        )
    db.execute(
        f"DELETE FROM layouts WHERE space = ? AND slot {_IN_JSON_ARRAY}", (space_id, slots_json)
    )
    for slot in slots:
        query = "INSERT INTO pictures (digest, width, height) VALUES (?, 1, 1)"
        placeholder_id = db.execute(query, (b"%d %d" % (space_id, slot),)).lastrowid
        query = "UPDATE encodings SET picture = ?, checksum = NULL WHERE space = ? AND slot = ?"
        db.execute(query, (placeholder_id, space_id, slot))
    db.execute("UPDATE folders SET listing = NULL")  # the next scan must check every file
    update_revision(db)


def erase_pictures(db: sqlite3.Connection, picture_ids: Sequence[int]) -> None:
    """Delete pictures, and their rows in every table that has a column `picture`.

    They must have no files, and their slots must be erased.
    """
    parameters = (json.dumps(list(picture_ids)),)
    import_rows = db.execute(
        f"SELECT DISTINCT import FROM labelled WHERE picture {_IN_JSON_ARRAY}", parameters
    )
    affected_import_ids = [import_id for (import_id,) in import_rows]
    for (table,) in db.execute(_PER_PICTURE_TABLES_QUERY).fetchall():
        db.execute(f"DELETE FROM {table} WHERE picture {_IN_JSON_ARRAY}", parameters)
    db.execute(f"DELETE FROM pictures WHERE id {_IN_JSON_ARRAY}", parameters)
    for import_id in affected_import_ids:
        rebuild_label_postings(db, import_id)


def count_unlocated_pictures(db: sqlite3.Connection) -> int:
    """Count the deleted pictures whose last path is unknown, because format 6 did not store it."""
    query = """SELECT count(*) FROM pictures WHERE files = 0 AND length(digest) = 32
               AND NOT EXISTS (SELECT 1 FROM former_files WHERE picture = id)"""
    count: int = db.execute(query).fetchone()[0]
    return count


def vacuum_database(db: sqlite3.Connection) -> None:
    """Commit, and remove deleted rows from the full-text indexes and the database's free pages."""
    db.execute("INSERT INTO texts (texts) VALUES ('rebuild')")
    _prune_text_vocabulary(db)
    db.commit()
    db.execute("VACUUM")


def _prune_text_vocabulary(db: sqlite3.Connection) -> None:
    """Remove the words of deleted texts from the index of the text in pictures."""
    db.execute("INSERT INTO picture_words (picture_words) VALUES ('rebuild')")
    db.execute("CREATE VIRTUAL TABLE temp.terms USING fts5vocab(main, picture_words, row)")
    db.execute("DELETE FROM text_vocabulary WHERE word NOT IN (SELECT term FROM temp.terms)")
    db.execute("DROP TABLE temp.terms")
    db.execute("INSERT INTO text_trigrams (text_trigrams) VALUES ('rebuild')")


def truncate_write_ahead_log(db: sqlite3.Connection) -> bool:
    """Checkpoint and empty the write-ahead log, and return whether that succeeded.

    It fails if a reader still uses the old pages after `_READER_TIMEOUT_MILLISECONDS`.
    """
    db.execute(f"PRAGMA busy_timeout = {_READER_TIMEOUT_MILLISECONDS}")
    is_busy, _, _ = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy


def add_pending_erasure(db: sqlite3.Connection, path: bytes) -> None:
    """Record the digest of `path`, so that an interrupted `forget` of it can be completed.

    An RDF store that outlives the `forget` has the erased text, so it must never be updated.
    """
    reset_change_log(db)
    db.execute("INSERT OR IGNORE INTO pending_erasures VALUES (?)", (_hash_path(path),))


def is_erasure_pending(db: sqlite3.Connection, path: bytes | None = None) -> bool:
    """Return whether an erasure of `path`, or by default of any path, is incomplete."""
    digests = {digest for (digest,) in db.execute("SELECT path_digest FROM pending_erasures")}
    return bool(digests) if path is None else _hash_path(path) in digests


def clear_pending_erasures(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM pending_erasures")


def _hash_path(path: bytes) -> bytes:
    return hashlib.sha256(path).digest()


def delete_unused_spaces(db: sqlite3.Connection) -> None:
    """Delete the spaces that have no slots or custom concepts, as a failed first run leaves them.

    This keeps space ids in the order in which the spaces received their first picture.
    """
    in_unused_spaces = (
        "IN (SELECT id FROM spaces WHERE slots = 0 AND id NOT IN (SELECT space FROM lessons))"
    )
    db.execute(f"DELETE FROM taggers WHERE space {in_unused_spaces}")
    db.execute(f"DELETE FROM spaces WHERE id {in_unused_spaces}")
