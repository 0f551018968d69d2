"""Store the directories and files that scans have found."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple, cast

from semblant.common.file_signature import FileSignature, get_file_signature
from semblant.datatypes.file_results import SkippedFile
from semblant.datatypes.status import DirectoryStatus
from semblant.errors import InputError

FileKey = tuple[int, bytes]  # (directory id, file name)

_SUBTREE_FILTER = "({0} = ? OR {0} > ? AND {0} < ?)"  # parameters: _get_subtree_bounds
_PATH_IN_SUBTREE = _SUBTREE_FILTER.format("path")
_FROM_SUBTREE_PICTURE_FILES = f"""FROM folders CROSS JOIN files ON folder = id
                         WHERE {_PATH_IN_SUBTREE} AND picture IS NOT NULL"""


class KnownFile(NamedTuple):
    """The stored state of a file. A file that is not a picture has no `picture_id`."""

    signature: FileSignature
    picture_id: int | None
    error_message: str | None
    decoder_version: int
    is_encoded: bool  # in the queried space


class ListedFile(NamedTuple):
    """The id and upright size, in pixels, of the picture in a file."""

    picture_id: int
    width: int
    height: int


class FileRepository:
    """Access the root directories, directories and files. Paths are file system bytes.

    A subtree is a directory with all its descendants. No method commits.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def get_root_directories(self) -> set[bytes]:
        return {path for (path,) in self.db.execute("SELECT path FROM roots")}

    def get_common_directory(self) -> Path:
        """Return the deepest common ancestor of the roots, or without any, the working directory.

        Raise InputError if the roots are on different drives.
        """
        roots = list(self.get_root_directories()) or [os.getcwdb()]
        try:
            return decode_path(os.path.commonpath(roots))
        except ValueError:
            raise InputError(
                "This format requires all directories on one drive. CSV does not."
            ) from None

    def add_root_directory(self, path: bytes) -> None:
        self.db.execute("INSERT OR IGNORE INTO roots (path) VALUES (?)", (path,))

    def set_unfinished(self, root: bytes, is_unfinished: bool) -> None:
        """Record whether the indexing of `root` has started without completing."""
        self.db.execute("UPDATE roots SET unfinished = ? WHERE path = ?", (is_unfinished, root))

    def has_unfinished_root(self) -> bool:
        return self.db.execute("SELECT 1 FROM roots WHERE unfinished").fetchone() is not None

    def list_exclusions(self) -> list[tuple[bytes, bytes]]:
        """Return (root directory, pattern) for each exclusion pattern."""
        return self.db.execute("SELECT root, pattern FROM exclusions").fetchall()

    def update_exclusions(self, root: bytes, patterns: Sequence[bytes]) -> None:
        """Add exclusion `patterns` to `root`. An empty pattern deletes all earlier ones."""
        for pattern in patterns:
            if pattern:
                self.db.execute("INSERT OR IGNORE INTO exclusions VALUES (?, ?)", (root, pattern))
            else:
                self.db.execute("DELETE FROM exclusions WHERE root = ?", (root,))

    def delete_subtree(self, directory: bytes) -> None:
        """Delete the records of the directories, files and roots at or below `directory`."""
        for table in ("folders", "roots", "directory_identities"):
            self.db.execute(
                f"DELETE FROM {table} WHERE {_PATH_IN_SUBTREE}", _get_subtree_bounds(directory)
            )

    def get_directory_ids(self, directory: bytes) -> dict[bytes, int]:
        """Return {path: id} for the directories at or below `directory`."""
        return dict(
            self.db.execute(
                f"SELECT path, id FROM folders WHERE {_PATH_IN_SUBTREE}",
                _get_subtree_bounds(directory),
            )
        )

    def find_directory_id(self, path: bytes) -> int:
        """Return the id of the directory `path`, or 0, which no directory has."""
        row = self.db.execute("SELECT id FROM folders WHERE path = ?", (path,)).fetchone()
        return int(row[0]) if row else 0

    def add_directory(self, path: bytes) -> int:
        """Insert the directory `path`, and return its id."""
        cursor = self.db.execute("INSERT INTO folders (path) VALUES (?)", (path,))
        return cast(int, cursor.lastrowid)

    def get_directory_identities(self) -> dict[bytes, str]:
        """Return the stored volume and inode of each root and followed link, by path."""
        return dict(self.db.execute("SELECT path, identity FROM directory_identities"))

    def set_directory_identities(self, identities: dict[bytes, str]) -> None:
        """Store the identity of each path in `identities`. Other paths keep theirs."""
        query = "INSERT OR REPLACE INTO directory_identities VALUES (?, ?)"
        self.db.executemany(query, identities.items())

    def get_picture_ids(self, directory: bytes) -> set[int]:
        """Return the ids of the pictures that have a file at or below `directory`."""
        rows = self.db.execute(
            f"SELECT picture {_FROM_SUBTREE_PICTURE_FILES}", _get_subtree_bounds(directory)
        )
        return {picture_id for (picture_id,) in rows}

    def get_listing_digests(self, directory: bytes) -> dict[int, bytes]:
        """Return {directory id: listing digest} for the subtree's online directories with one."""
        query = f"""SELECT id, listing FROM folders
                    WHERE {_PATH_IN_SUBTREE} AND NOT offline AND listing NOTNULL"""
        return dict(self.db.execute(query, _get_subtree_bounds(directory)))

    def set_listing_digest(self, directory_id: int, digest: bytes | None) -> None:
        """Store the digest of a fully indexed directory's listing, or clear it with None."""
        self.db.execute("UPDATE folders SET listing = ? WHERE id = ?", (digest, directory_id))

    def list_non_picture_files(self, directory_id: int) -> list[tuple[bytes, str | None]]:
        """Return (name, error message) for each file of the directory that is not a picture.

        The message is None for a file that was ignored without an error, such as a document.
        """
        query = """SELECT name, problem FROM files INDEXED BY other_files
                   WHERE folder = ? AND picture IS NULL"""
        return self.db.execute(query, (directory_id,)).fetchall()

    def set_offline(self, directory_id: int, is_offline: bool) -> None:
        query = "UPDATE folders SET offline = ? WHERE id = ? AND offline != ?"
        self.db.execute(query, (is_offline, directory_id, is_offline))

    def delete_directory(self, directory_id: int) -> None:
        """Delete the records of a directory and its files, but not of its subdirectories."""
        self.db.execute("DELETE FROM folders WHERE id = ?", (directory_id,))

    def count_subtree_picture_files(self, directory: bytes) -> int:
        """Count the picture files at or below `directory`."""
        query = f"SELECT count(*) {_FROM_SUBTREE_PICTURE_FILES}"
        count: int = self.db.execute(query, _get_subtree_bounds(directory)).fetchone()[0]
        return count

    def get_directory_files(self, directory_id: int, space_id: int) -> dict[bytes, KnownFile]:
        """Return the stored state of each file in the directory, by name."""
        query = """SELECT name, size, modified, changed, files.picture, problem, decoder, slot
                   FROM files LEFT JOIN encodings ON space = ? AND encodings.picture = files.picture
                   WHERE folder = ?"""
        return {
            row[0]: KnownFile(row[1:4], row[4], row[5], row[6], row[7] is not None)
            for row in self.db.execute(query, (space_id, directory_id))
        }

    def find_picture_file(self, path: bytes) -> tuple[FileKey, int] | None:
        """Return the key and the picture id of the file at `path`, if it contains a picture."""
        query = """SELECT folder, name, picture FROM folders JOIN files ON folder = id
                   WHERE path = ? AND name = ? AND picture IS NOT NULL"""
        row = self.db.execute(query, os.path.split(path)).fetchone()
        return (row[:2], row[2]) if row else None

    def is_file_unchanged(self, path: Path) -> bool:
        """Return whether the size and timestamps of `path` equal those of the last scan."""
        query = """SELECT size, modified, changed FROM folders JOIN files ON folder = id
                   WHERE path = ? AND name = ?"""
        with suppress(OSError):
            stored_signature = self.db.execute(query, os.path.split(os.fsencode(path))).fetchone()
            return bool(stored_signature == get_file_signature(path.stat()))
        return False

    def store_file(
        self,
        key: FileKey,
        signature: FileSignature,
        picture_id: int | None,
        error_message: str | None,
        decoder_version: int,
    ) -> None:
        """Insert or replace the record of the file `key`."""
        self.delete_file(key)
        row = (*key, *signature, picture_id, error_message, decoder_version)
        self.db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def set_decode_error(
        self, picture_id: int, error_message: str | None, decoder_version: int
    ) -> None:
        """Set the decode error of all files of an encoded picture, or clear it with None.

        A picture that was decoded for the encoder can still fail to decode at another size.
        """
        query = """UPDATE files SET problem = ?1, decoder = ?2
                   WHERE picture = ?3 AND coalesce(problem, ?1) IS NOT NULL"""
        self.db.execute(query, (error_message, decoder_version, picture_id))

    def sample_picture_files(self, directory: bytes, limit: int) -> list[tuple[bytes, int]]:
        """Return (path, size in bytes) for up to `limit` picture files at or below `directory`."""
        query = f"SELECT path, name, size {_FROM_SUBTREE_PICTURE_FILES} LIMIT ?"
        rows = self.db.execute(query, (*_get_subtree_bounds(directory), limit))
        return [(os.path.join(path, name), size) for path, name, size in rows]

    def mark_stale(self, key: FileKey) -> None:
        """Make scans treat the file `key` as changed until `store_file` replaces its record."""
        self.db.execute("UPDATE files SET changed = -1 WHERE folder = ? AND name = ?", key)

    def get_dates_taken(self, directory_id: int, names: Sequence[bytes]) -> dict[bytes, str | None]:
        """Return the embedded capture date, or None, for those of `names` that are stills."""
        query = """SELECT name, taken FROM files JOIN pictures ON id = picture
                   WHERE folder = ? AND name = ? AND duration IS NULL"""
        return dict(row for name in names for row in self.db.execute(query, (directory_id, name)))

    def find_orphaned_digests(self, picture_ids: Iterable[int]) -> list[bytes]:
        """Return the digests of the pictures in `picture_ids` that have no file."""
        query = """SELECT digest FROM json_each(?) CROSS JOIN pictures ON pictures.id = value
                   WHERE files = 0"""
        return [digest for (digest,) in self.db.execute(query, (json.dumps(list(picture_ids)),))]

    def delete_file(self, key: FileKey) -> None:
        self.db.execute("DELETE FROM files WHERE folder = ? AND name = ?", key)

    def get_picture_paths(self, picture_id: int, limit: int) -> dict[FileKey, bytes]:
        """Return {file key: path} for up to `limit` files of the picture."""
        query = """SELECT folder, name, path FROM files JOIN folders ON id = folder
                   WHERE picture = ? LIMIT ?"""
        rows = self.db.execute(query, (picture_id, limit))
        return {(directory_id, name): os.path.join(path, name) for directory_id, name, path in rows}

    def get_picture_files(
        self, directories: Sequence[bytes], extra_picture_ids: Sequence[int] = ()
    ) -> dict[Path, ListedFile]:
        """Return the picture files below `directories` and the files of `extra_picture_ids`.

        The result is keyed by path. If `directories` is empty, it has all picture files.
        """
        query = """SELECT path, name, picture, width, height FROM folders
                   JOIN files ON folder = folders.id JOIN pictures ON pictures.id = picture"""
        if directories:
            id_query = f"{query} WHERE picture IN (SELECT value FROM json_each(?))"
            subtree_query = f"{query} WHERE {_PATH_IN_SUBTREE}"
            cursors = [self.db.execute(id_query, [json.dumps(extra_picture_ids)])]
            for directory in directories:
                cursors.append(self.db.execute(subtree_query, _get_subtree_bounds(directory)))
        else:
            cursors = [self.db.execute(query)]
        return {
            decode_path(path, name): ListedFile._make(columns)
            for path, name, *columns in chain(*cursors)
        }

    def find_same_stem_files(self, paths: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
        """Yield (path, other file) for each stored non-picture file with its directory and stem.

        For a.jpg in `paths`, these include a.cr2 and a.xmp, but not a.jpg.xmp.
        """
        query = """SELECT name FROM folders JOIN files INDEXED BY other_files ON folder = id
                   WHERE path = ? AND name > ? AND name < ? AND picture IS NULL"""
        if self.db.execute("SELECT 1 FROM files WHERE picture IS NULL").fetchone():
            for path in paths:
                directory, stem = os.path.split(os.path.splitext(os.fsencode(path))[0])
                for (name,) in self.db.execute(query, (directory, stem + b".", stem + b"/")):
                    if os.path.splitext(name)[0] == stem:
                        yield path, decode_path(directory, name)

    def count_picture_files(self) -> int:
        """Count the files that contain a picture, including identical copies and offline files."""
        query = "SELECT coalesce(sum(picture_files), 0) FROM folders"
        total: int = self.db.execute(query).fetchone()[0]
        return total

    def summarize_root_directories(self) -> tuple[DirectoryStatus, ...]:
        """Return the picture file count, state and exclusions of each root, sorted by path."""
        query = f"""SELECT coalesce(sum(picture_files), 0), min(offline) FROM folders
                    WHERE {_PATH_IN_SUBTREE} AND picture_files"""
        roots = self.db.execute("SELECT path, unfinished FROM roots ORDER BY path")
        patterns_by_root = defaultdict(list)
        for root, pattern in self.list_exclusions():
            patterns_by_root[root].append(os.fsdecode(pattern))
        statuses = []
        for root, is_unfinished in roots:
            file_count, is_offline = self.db.execute(query, _get_subtree_bounds(root)).fetchone()
            patterns = tuple(patterns_by_root[root])
            statuses.append(
                DirectoryStatus(
                    decode_path(root), file_count, bool(is_offline), bool(is_unfinished), patterns
                )
            )
        return tuple(statuses)

    def list_skipped_files(self) -> tuple[SkippedFile, ...]:
        """Return the files that have an error message, sorted by path."""
        query = """SELECT path, name, problem FROM files CROSS JOIN folders ON id = folder
                   WHERE problem IS NOT NULL ORDER BY path, name"""
        return tuple(
            SkippedFile(decode_path(directory, name), error_message)
            for directory, name, error_message in self.db.execute(query)
        )


def has_existing_file(db: sqlite3.Connection, space_id: int, slots: Sequence[int]) -> bool:
    """Return whether a file of one of `slots` is online, and still exists in the file system."""
    query = """SELECT folders.path, name
               FROM json_each(?) CROSS JOIN encodings ON space = ? AND slot = value
               CROSS JOIN files USING (picture) CROSS JOIN folders ON folders.id = folder
               WHERE NOT offline"""
    rows = db.execute(query, (json.dumps(list(slots)), space_id))
    return any(os.access(b"/".join(row), os.F_OK) for row in rows)


def decode_path(*parts: bytes) -> Path:
    """Join file system bytes into a `Path`."""
    return Path(os.fsdecode(os.path.join(*parts)))


def create_subtree_filter(column: str, directory: bytes) -> tuple[str, tuple[bytes, ...]]:
    """Return an SQL condition that `column` is at or below `directory`, and its parameters."""
    return _SUBTREE_FILTER.format(column), _get_subtree_bounds(directory)


def _get_subtree_bounds(directory: bytes) -> tuple[bytes, bytes, bytes]:
    """Return `directory`, and the exclusive lower and upper bounds of the paths below it."""
    prefix = os.path.join(directory, b"")
    return directory, prefix, prefix[:-1] + bytes([prefix[-1] + 1])
