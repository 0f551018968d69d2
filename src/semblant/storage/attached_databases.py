"""Declare the databases that readers attach to the catalogue: the faces and the user's data.

They are separate because `index` holds the catalogue's write lock almost continuously, and a user's
change must not wait for it. `attached_writer` opens them for writing.
"""

import sqlite3
from pathlib import Path
from typing import Any, NamedTuple


class AttachedDatabase(NamedTuple):
    """An optional database file of a library. It is created by its first writer."""

    file_name: str
    schema_name: str  # in a reader's connection
    schema_file_name: str
    format_version: int
    state_table: str  # has one row, with the column `revision`

    def exists_in(self, library: Path) -> bool:
        """Return whether `library` has this file, and it is not empty."""
        try:
            return (library / self.file_name).stat().st_size > 0
        except FileNotFoundError:
            return False

    def delete_files(self, library: Path) -> None:
        """Delete this database, after its temporary files, its log and that log's index."""
        for suffix in ("-new-journal", "-new", "-wal", "-shm", "-journal", ""):
            (library / f"{self.file_name}{suffix}").unlink(missing_ok=True)

    def attach_file(self, db: sqlite3.Connection, library: Path) -> None:
        """Attach this database of `library` to the read-only `db`, if there is a readable one.

        An unreadable one must not prevent searches. `check` reports it.
        """
        if not self.exists_in(library):
            return
        uri = f"{(library / self.file_name).as_uri()}?mode=ro"
        try:
            db.execute(f"ATTACH ? AS {self.schema_name}", (uri,))
        except sqlite3.DatabaseError:
            return
        try:
            self.get_revision(db)
        except sqlite3.DatabaseError:
            db.execute(f"DETACH {self.schema_name}")

    def is_attached(self, db: sqlite3.Connection) -> bool:
        """Return whether this database is attached to `db`, and has the supported format."""
        db.text_factory = bytes  # the pragma also lists paths, which may not be valid UTF-8
        try:
            names = [name for _, name, _ in db.execute("PRAGMA database_list")]
        finally:
            db.text_factory = str
        if self.schema_name.encode() not in names:
            return False
        (version,) = db.execute(f"PRAGMA {self.schema_name}.user_version").fetchone()
        return bool(version == self.format_version)

    def fetch_rows(self, db: sqlite3.Connection, query: str, *parameters: object) -> list[Any]:
        """Return the rows of `query`, or none if this database is not attached to `db`."""
        return db.execute(query, parameters).fetchall() if self.is_attached(db) else []

    def get_revision(self, db: sqlite3.Connection) -> int:
        """Return the random number that identifies this database's state, or 0 without one."""
        rows = self.fetch_rows(db, f"SELECT revision FROM {self.state_table}")
        return int(rows[0][0]) if rows else 0

    def is_corrupt(self, db: sqlite3.Connection, library: Path) -> bool:
        """Return whether the file exists, and the reader `db` cannot use it or finds it corrupt."""
        if not self.exists_in(library):
            return False
        try:
            results = self.fetch_rows(db, f"PRAGMA {self.schema_name}.integrity_check(1)")
            violations = self.fetch_rows(db, f"PRAGMA {self.schema_name}.foreign_key_check")
        except sqlite3.DatabaseError:
            return True
        return results != [("ok",)] or bool(violations)


FACE_DATABASE = AttachedDatabase("faces.sqlite", "face_data", "face_schema.sql", 1, "face_state")
USER_DATABASE = AttachedDatabase("user.sqlite", "user_data", "user_schema.sql", 1, "user_state")
