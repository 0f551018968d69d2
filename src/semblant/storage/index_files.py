"""Store the files of vector indexes and of the papers' methods.

A file is immutable, and takes effect when the database references it.
"""

import os
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from numpy.typing import ArrayLike

from semblant.common.array_file import ChunkedArray, NamedArrays, map_arrays, write_arrays
from semblant.storage.checksum_cache import (
    cache_verified_signature,
    compute_file_checksum,
    delete_unused_checksum_entries,
    has_valid_checksum,
    read_signature_text,
)
from semblant.storage.database import open_reader
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE, restrict_path_permissions

_FILE_SUFFIX = ".semblant-index"


def list_index_file_names(db: sqlite3.Connection, space_id: int) -> tuple[str, ...]:
    """Return the file names of a space's vector index: the codebook, then the segments in order."""
    query = "SELECT name FROM index_files WHERE space = ? ORDER BY place"
    return tuple(name for (name,) in db.execute(query, (space_id,)))


def map_index_files(library: Path, names: Sequence[str]) -> list[NamedArrays]:
    """Return the memory-mapped arrays of each file in `names`, up to the first invalid one.

    The result is shorter than `names` if a file is corrupt, or missing because a writer has just
    replaced it.
    """
    parts = []
    with suppress(OSError, ValueError):
        for name in names:
            path = library / "index" / name
            if not has_valid_checksum(library, path):
                break
            parts.append(map_arrays(path))
    return parts


def get_index_file_signatures(library: Path, names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Return (name, signature) for each file. Mapped arrays stay valid while this is unchanged."""
    return tuple((name, read_signature_text(library / "index" / name)) for name in names)


def find_corrupt_index_files(library: Path, db: sqlite3.Connection) -> list[Path]:
    """Return the referenced files that are missing or fail a full checksum verification."""
    paths = (library / "index" / name for name in sorted(_get_referenced_names(db)))
    invalid_paths = [
        path for path in paths if not has_valid_checksum(library, path, ignore_cache=True)
    ]
    with open_reader(library) as current_db:  # a writer may have replaced them meanwhile
        return [path for path in invalid_paths if path.name in _get_referenced_names(current_db)]


def write_index_file(
    library: Path, arrays: Mapping[str, ArrayLike | ChunkedArray]
) -> tuple[str, NamedArrays]:
    """Write `arrays` to a new file. Return its name, and the arrays memory-mapped from it.

    The file counts as unused until `commit_index_files` or `commit_method_file` references it.
    """
    temporary_path = library / "index" / f"{os.urandom(8).hex()}{_FILE_SUFFIX}"
    temporary_path.parent.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
    write_arrays(temporary_path, arrays)
    restrict_path_permissions(temporary_path)
    final_name = f"{compute_file_checksum(temporary_path)}-{temporary_path.name}"
    path = temporary_path.rename(temporary_path.with_name(final_name))
    cache_verified_signature(library, path, read_signature_text(path))
    return path.name, map_arrays(path)


def commit_index_files(
    library: Path, db: sqlite3.Connection, space_id: int, names: Sequence[str]
) -> None:
    """Make `names` the files of the space's vector index, commit, and delete unused files."""
    db.execute("DELETE FROM index_files WHERE space = ?", (space_id,))
    rows = [(space_id, position, name) for position, name in enumerate(names)]
    db.executemany("INSERT INTO index_files VALUES (?, ?, ?)", rows)
    db.commit()
    delete_unused_index_files(library, db)


def get_method_file_names(db: sqlite3.Connection, tagger_id: int) -> dict[str, str]:
    """Return {method: file name} for a tagger. An empty name means that it must be refitted."""
    return dict(db.execute("SELECT method, name FROM method_files WHERE tagger = ?", (tagger_id,)))


def commit_method_file(
    library: Path, db: sqlite3.Connection, tagger_id: int, method: str, name: str | None
) -> None:
    """Make `name` the file of `method`, commit, and delete unused files. None removes `method`."""
    db.execute("DELETE FROM method_files WHERE tagger = ? AND method = ?", (tagger_id, method))
    if name:
        db.execute("INSERT INTO method_files VALUES (?, ?, ?)", (tagger_id, method, name))
    db.commit()
    delete_unused_index_files(library, db)


def discard_method_file(db: sqlite3.Connection, name: str) -> None:
    """Drop the reference to the file `name`, so that its method is refitted.

    The file stays on disk until `delete_unused_index_files`. The stored descriptors are reused.
    """
    db.execute("UPDATE method_files SET name = '' WHERE name = ?", (name,))


def get_method_file_space_ids(db: sqlite3.Connection) -> dict[str, int]:
    """Return the space id of each method's file, by its name."""
    query = "SELECT name, space FROM method_files LEFT JOIN taggers ON id = tagger WHERE name != ''"
    return dict(db.execute(query))


def delete_unused_index_files(library: Path, db: sqlite3.Connection) -> list[Path]:
    """Delete the files that the database does not reference. Return those that are locked."""
    referenced_names = _get_referenced_names(db)
    delete_unused_checksum_entries(library, referenced_names, _FILE_SUFFIX)
    undeleted_paths = []
    for path in library.glob(f"index/*{_FILE_SUFFIX}*"):
        if path.name not in referenced_names:
            try:
                path.unlink()
            except PermissionError:  # Windows locks a file that a reader has mapped
                undeleted_paths.append(path)
    return undeleted_paths


def _get_referenced_names(db: sqlite3.Connection) -> set[str]:
    """Return the names of all index files and method files that the database references."""
    names = {name for (name,) in db.execute("SELECT name FROM index_files")}
    return names.union(get_method_file_space_ids(db))
