"""The files that a scan found new or changed."""

import sqlite3
from collections.abc import Container, Iterator
from typing import NamedTuple


class FileJob(NamedTuple):
    directory_id: int
    name: bytes
    path: bytes
    previous_picture_id: int | None  # the picture that the file contained at the last scan
    size: int
    modified: int  # nanoseconds
    same_stem_names: bytes = b""  # for a possible companion, its pictures' names, joined by slashes


_COLUMNS = ", ".join(FileJob._fields)


class JobQueue:
    """Iterates over its jobs newest first. A long queue spills to a temporary file.

    If `allowed_paths` is given, jobs for other paths are ignored.
    """

    def __init__(self, allowed_paths: Container[bytes] | None = None) -> None:
        self._allowed_paths = allowed_paths
        self.accepts_all_paths = allowed_paths is None
        self._db = sqlite3.connect("")
        self._db.execute(f"CREATE TABLE jobs ({_COLUMNS})")
        self._job_count = 0

    def add_job(self, job: FileJob) -> None:
        """Append `job`, or ignore it if its path is not in `allowed_paths`."""
        if self._allowed_paths is None or job.path in self._allowed_paths:
            self._db.execute("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)", job)
            self._job_count += 1

    def __len__(self) -> int:
        return self._job_count

    def __iter__(self) -> Iterator[FileJob]:
        query = f"SELECT {_COLUMNS} FROM jobs ORDER BY modified DESC, path"
        return map(FileJob._make, self._db.execute(query))

    def close(self) -> None:
        self._db.close()
