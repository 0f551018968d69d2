"""List each directory's sidecars and companion RAW files, and store the metadata read from them."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from semblant.datatypes.metadata import PIXEL_FIELDS, Metadata
from semblant.storage.database import update_revision

SIDECAR_FIELDS = tuple(
    name
    for name in Metadata._fields
    if name not in (*PIXEL_FIELDS, "format", "utc_offset", "duration")
)


class FileVersion(NamedTuple):
    """A file as the last scan saw it. Instances sort by modification time."""

    modified: int
    changed: int
    size: int
    name: bytes


class Shot(NamedTuple):
    """A picture file, the metadata embedded in it, and its companion RAW files."""

    picture_id: int
    file: FileVersion
    taken: str | None
    camera: str | None
    companions: tuple[FileVersion, ...]


class DirectoryShots(NamedTuple):
    """The sidecars and picture files of one directory."""

    path: bytes
    is_offline: bool
    sidecars: dict[bytes, FileVersion]  # XMP, by name
    json_files: dict[bytes, FileVersion]
    shots: list[Shot]


def iterate_directory_shots(
    db: sqlite3.Connection, is_raw: Callable[[bytes], bool]
) -> Iterator[DirectoryShots]:
    """Yield each directory with both a picture and a sidecar, JSON file or companion RAW file.

    `is_raw` tests a file name. Only the database is read.
    """
    query = """SELECT path FROM folders WHERE id IN (
                   SELECT folder FROM files INDEXED BY other_files WHERE picture IS NULL)"""
    for (path,) in db.execute(query).fetchall():
        directory = read_directory_shots(db, path, is_raw, require_metadata_files=True)
        if directory.shots:
            yield directory


def read_directory_shots(
    db: sqlite3.Connection,
    path: bytes,
    is_raw: Callable[[bytes], bool],
    *,
    require_metadata_files: bool = False,
) -> DirectoryShots:
    """Return the stored sidecars and shots of the directory `path`.

    `is_raw` tests a file name. With `require_metadata_files`, the result has no shots unless the
    directory has a sidecar, a JSON file or a companion.
    """
    query = "SELECT id, offline FROM folders WHERE path = ?"
    directory_id, is_offline = db.execute(query, (path,)).fetchone()
    directory = DirectoryShots(path, bool(is_offline), {}, {}, [])
    companions_by_stem = defaultdict(list)
    query = """SELECT problem, modified, changed, size, name FROM files INDEXED BY other_files
               WHERE folder = ? AND picture IS NULL"""
    for error_message, *columns in db.execute(query, (directory_id,)):
        file = FileVersion(*columns)
        if file.name[-4:].lower() == b".xmp":
            directory.sidecars[file.name] = file
        elif file.name[-5:].lower() == b".json":
            directory.json_files[file.name] = file
        elif not error_message and is_raw(file.name):
            companions_by_stem[os.path.splitext(file.name)[0]].append(file)
    has_metadata_files = directory.sidecars or directory.json_files or companions_by_stem
    if require_metadata_files and not has_metadata_files:
        return directory
    query = """SELECT picture, taken, camera, duration NOTNULL, modified, changed, size, name
               FROM files CROSS JOIN pictures ON id = picture WHERE folder = ?"""
    for picture_id, taken, camera, is_video, *columns in db.execute(query, (directory_id,)):
        file = FileVersion(*columns)
        companions = () if is_video else companions_by_stem.get(os.path.splitext(file.name)[0], ())
        directory.shots.append(Shot(picture_id, file, taken, camera, tuple(companions)))
    return directory


def get_embedded_metadata(db: sqlite3.Connection, picture_id: int) -> Metadata:
    """Return the metadata from the picture's file, without sidecar overrides."""
    query = f"SELECT {', '.join(Metadata._fields)} FROM pictures WHERE id = ?"
    return Metadata._make(db.execute(query, (picture_id,)).fetchone())


def iterate_sidecar_versions(db: sqlite3.Connection) -> Iterator[tuple[int, str]]:
    """Yield (picture id, version) for each picture that has stored sidecar metadata."""
    return db.execute("SELECT picture, version FROM sidecars")


def are_sidecars_up_to_date(db: sqlite3.Connection) -> bool:
    """Return whether no file or picture has changed since `mark_sidecars_up_to_date`."""
    return db.execute("SELECT 1 FROM sidecars_up_to_date").fetchone() is not None


def mark_sidecars_up_to_date(db: sqlite3.Connection) -> None:
    """Record that all sidecars have been read. Adding or deleting any file clears this."""
    db.execute("INSERT OR IGNORE INTO sidecars_up_to_date VALUES (1)")


def mark_sidecars_stale(db: sqlite3.Connection, picture_id: int) -> None:
    """Have the sidecars of a picture read again, because its embedded metadata changed."""
    db.execute("UPDATE sidecars SET version = '' WHERE picture = ?", (picture_id,))
    db.execute("DELETE FROM sidecars_up_to_date WHERE id = 1")


def store_sidecar_metadata(
    db: sqlite3.Connection, picture_id: int, version: str, metadata: Metadata | None
) -> None:
    """Replace the picture's sidecar metadata, or delete it if `metadata` is None.

    `version` identifies the paths and signatures of the sidecars that were read.
    """
    db.execute("DELETE FROM sidecars WHERE picture = ?", (picture_id,))
    if metadata:
        row = picture_id, version, *(getattr(metadata, name) for name in SIDECAR_FIELDS)
        columns = f"picture, version, {', '.join(SIDECAR_FIELDS)}"
        db.execute(f"INSERT INTO sidecars ({columns}) VALUES ({', '.join('?' * len(row))})", row)
    update_revision(db)
