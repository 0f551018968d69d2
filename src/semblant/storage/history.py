"""Record the former paths of pictures, and the edits that are inferred from them."""

import os
import sqlite3
from enum import StrEnum
from typing import NamedTuple

from semblant.storage.files import FileKey, create_subtree_filter

_MAX_EARLIER_VERSIONS = 8  # bounds the work for a file that is overwritten continually
_FILE_KEY_CONDITION = "directory = (SELECT path FROM folders WHERE id = ?) AND name = ?"


class EditRelation(StrEnum):
    """The relation of an edit's old picture to its new picture."""

    PREVIOUS = "previous"  # the file's last decodable content
    EARLIER = "earlier"  # the file's content before that
    # Overwritten by renaming a file that was first indexed after every import. Editors save so.
    RENAMED_OVER = "renamed over"
    UNRELATED = "unrelated"  # overwritten by any other picture that the library already had


class PictureEdit(NamedTuple):
    """A change of a file's content, which may require a transfer of the user's data."""

    old_picture_id: int
    new_picture_id: int
    relation: EditRelation
    is_old_deleted: bool  # no file contains the old picture any more


class FileHistory:
    """Record the deletions, overwrites and moves that one scan detects."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        query = "SELECT coalesce(max(id), 0) FROM pictures"
        self._last_known_picture_id: int = db.execute(query).fetchone()[0]

    def record_deletion(self, key: FileKey, picture_id: int | None) -> None:
        """Record that the file `key`, which contained `picture_id`, was deleted or excluded."""
        self._detach_versions(key)
        if picture_id:
            self._add_former_file(key, picture_id, is_earlier_version=False)

    def record_overwrite(
        self, key: FileKey, old_id: int | None, new_id: int | None, *, is_rename: bool
    ) -> None:
        """Record that the file `key` changed from picture `old_id` to `new_id`.

        An id of None means undecodable content. `is_rename` means that a file of `new_id` is
        missing. Call this method before the file's row is updated.
        """
        if old_id:
            self._add_former_file(key, old_id, is_earlier_version=True)
        if not new_id:
            return
        query = f"""SELECT picture FROM former_files
                    WHERE {_FILE_KEY_CONDITION} AND is_earlier_version
                    ORDER BY rowid DESC LIMIT {_MAX_EARLIER_VERSIONS}"""
        version_ids = [picture_id for (picture_id,) in self._db.execute(query, key)]
        if not version_ids or version_ids[0] == new_id:
            return
        if new_id > self._last_known_picture_id or self._is_restored(key, new_id):
            self._add_edit(version_ids[0], new_id, EditRelation.PREVIOUS)
            for version_id in version_ids[1:]:
                self._add_edit(version_id, new_id, EditRelation.EARLIER)
        elif is_rename and self._may_be_new_version(version_ids[0], new_id):
            self._add_edit(version_ids[0], new_id, EditRelation.RENAMED_OVER)
        else:
            self._add_edit(version_ids[0], new_id, EditRelation.UNRELATED)
            self._detach_versions(key)

    def record_move(self, source: FileKey, destination: FileKey) -> None:
        """Transfer the earlier versions of the file `source` to `destination`."""
        query = f"""SELECT picture FROM former_files
                    WHERE {_FILE_KEY_CONDITION} AND is_earlier_version
                    ORDER BY rowid"""
        if version_rows := self._db.execute(query, source).fetchall():
            self._detach_versions(source)
            for (picture_id,) in version_rows:
                self._add_former_file(destination, picture_id, is_earlier_version=True)

    def _detach_versions(self, key: FileKey) -> None:
        """Stop treating the former pictures at `key` as earlier versions of that file.

        Later content at `key` then does not inherit their annotations.
        """
        self._db.execute(
            f"UPDATE former_files SET is_earlier_version = 0 WHERE {_FILE_KEY_CONDITION}", key
        )

    def _may_be_new_version(self, old_id: int, new_id: int) -> bool:
        """Return whether picture `new_id` could be an edited version of `old_id`.

        It cannot if it was already indexed at the time of any import, or if both have capture times
        and these differ.
        """
        query = """SELECT NOT EXISTS (SELECT 1 FROM imports WHERE max_picture_id >= ?2)
                   AND (SELECT count(DISTINCT taken) FROM pictures WHERE id IN (?1, ?2)) < 2"""
        return bool(self._db.execute(query, (old_id, new_id)).fetchone()[0])

    def _is_restored(self, key: FileKey, picture_id: int) -> bool:
        """Return whether `picture_id` has no file, and was last seen as a version of `key`."""
        query = f"""SELECT 1 FROM former_files JOIN pictures ON id = picture
                    WHERE {_FILE_KEY_CONDITION} AND is_earlier_version AND files = 0
                    AND former_files.rowid = (
                        SELECT max(rowid) FROM former_files WHERE picture = ?)"""
        return self._db.execute(query, (*key, picture_id)).fetchone() is not None

    def _add_former_file(self, key: FileKey, picture_id: int, *, is_earlier_version: bool) -> None:
        """Record the path of `key` as the latest former location of `picture_id`.

        `is_earlier_version` means that the file still exists, with other content.
        """
        query = "INSERT OR REPLACE INTO former_files SELECT path, ?, ?, ? FROM folders WHERE id = ?"
        directory_id, name = key
        self._db.execute(query, (name, picture_id, is_earlier_version, directory_id))

    def _add_edit(self, old_id: int, new_id: int, relation: EditRelation) -> None:
        """Insert a pending edit for `pop_edits`."""
        self._db.execute("INSERT INTO edits VALUES (?, ?, ?)", (old_id, new_id, relation.value))


def pop_edits(db: sqlite3.Connection) -> list[PictureEdit]:
    """Return and delete the pending edits, in the order in which they were recorded.

    Edits whose old or new picture has been erased are dropped.
    """
    query = """SELECT old, new, relation, files = 0 FROM edits JOIN pictures ON id = old
               WHERE new IN (SELECT id FROM pictures) ORDER BY edits.rowid"""
    edits = [
        PictureEdit(old_id, new_id, EditRelation(relation), bool(is_old_deleted))
        for old_id, new_id, relation, is_old_deleted in db.execute(query)
    ]
    db.execute("DELETE FROM edits")
    return edits


def pop_former_pictures(db: sqlite3.Connection, path: bytes) -> set[int]:
    """Return the ids of the pictures formerly at or below `path`, and delete those records."""
    subtree_filter, bounds = create_subtree_filter("directory", path)
    from_clause = f"FROM former_files WHERE {subtree_filter} OR (directory = ? AND name = ?)"
    parameters = (*bounds, *os.path.split(path))
    picture_ids = {
        picture_id for (picture_id,) in db.execute(f"SELECT picture {from_clause}", parameters)
    }
    db.execute(f"DELETE {from_clause}", parameters)
    return picture_ids


def clear_file_history(db: sqlite3.Connection) -> None:
    """Delete the former paths of all pictures. Pending edits remain."""
    db.execute("DELETE FROM former_files")
