"""List the RAW files and videos that belong to pictures, and store which videos do."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from semblant.media.extensions import has_video_extension, is_raw_file_name
from semblant.storage.files import FileKey, FileRepository, decode_path


def add_companion_video(db: sqlite3.Connection, key: FileKey, picture_names: list[bytes]) -> None:
    """Link the stored file `key` to the pictures in its directory, until its row is replaced."""
    rows = [(*key, picture_name) for picture_name in picture_names]
    db.executemany("INSERT INTO companion_videos VALUES (?, ?, ?)", rows)


def is_companion_video(db: sqlite3.Connection, path: bytes) -> bool:
    query = """SELECT 1 FROM folders JOIN companion_videos ON folder = id
               WHERE path = ? AND name = ?"""
    return db.execute(query, os.path.split(path)).fetchone() is not None


def find_companion_videos(
    db: sqlite3.Connection, paths: Iterable[Path]
) -> Iterator[tuple[Path, Path]]:
    """Yield (path, video) for each companion video of the picture files at `paths`."""
    query = """SELECT name FROM folders JOIN companion_videos ON folder = id
               WHERE path = ? AND picture_name = ?"""
    if db.execute("SELECT 1 FROM companion_videos").fetchone():
        for path in paths:
            directory, picture_name = os.path.split(os.fsencode(path))
            for (name,) in db.execute(query, (directory, picture_name)):
                yield path, decode_path(directory, name)


def find_companion_files(db: sqlite3.Connection, paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Return the companions of each of `paths`. The result has an empty list for any other key."""
    companions: dict[Path, list[Path]] = defaultdict(list)
    for path, other_file in FileRepository(db).find_same_stem_files(paths):
        if is_raw_file_name(other_file) and not has_video_extension(path):
            companions[path].append(other_file)
    for path, video in find_companion_videos(db, paths):
        companions[path].append(video)
    return companions
