"""Write to an attached database, without the catalogue's lock. SQLite serializes its writers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from semblant.errors import LibraryError
from semblant.storage.attached_databases import USER_DATABASE, AttachedDatabase
from semblant.storage.database import (
    connect_for_writing,
    get_format,
    reject_sharded_library,
    translate_storage_errors,
)
from semblant.storage.permissions import PRIVATE_FILE_MODE


@contextmanager
def open_attached_writer(
    library_path: Path, database: AttachedDatabase
) -> Iterator[sqlite3.Connection]:
    """Yield a connection to `database`, which is created if necessary.

    Write to it only inside `open_transaction`. Raise LibraryError for an unsupported format.
    """
    path = library_path / database.file_name
    with translate_storage_errors(library_path):
        reject_sharded_library(library_path)  # dividing a library deletes its attached databases
        if not database.exists_in(library_path):
            _create_database(library_path, database)
        with connect_for_writing(path) as db:
            try:
                version = get_format(db)
            except sqlite3.OperationalError:
                raise
            except sqlite3.DatabaseError as error:
                raise LibraryError(f"{path} is corrupt. Restore it from a backup.") from error
            if version != database.format_version:
                raise LibraryError(
                    f"{path} has format {version}, and this Semblant reads format "
                    f"{database.format_version}. Upgrade Semblant."
                )
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA cache_size = -65536")  # KiB: the rows of one change are scattered
            yield db


def _create_database(library_path: Path, database: AttachedDatabase) -> None:
    """Create the file of `database`, unless a concurrent writer does so first.

    It is renamed into place, because a reader of the empty file would block its change to WAL mode.
    """
    from filelock import FileLock

    schema = (files("semblant.storage") / database.schema_file_name).read_text("utf-8")
    with FileLock(library_path / "schema.lock", mode=PRIVATE_FILE_MODE):
        if database.exists_in(library_path):
            return
        database.delete_files(library_path)
        temporary_path = library_path / f"{database.file_name}-new"
        temporary_path.touch(PRIVATE_FILE_MODE)
        with closing(sqlite3.connect(temporary_path)) as db:
            version_statement = f"PRAGMA user_version = {database.format_version};"
            db.executescript(f"BEGIN; {schema} {version_statement} COMMIT;")
            db.execute("PRAGMA journal_mode = WAL")
        temporary_path.replace(library_path / database.file_name)


@contextmanager
def open_transaction(
    db: sqlite3.Connection, database: AttachedDatabase, *, is_deferred: bool = False
) -> Iterator[None]:
    """Commit the block's changes with a new revision, or roll them back on an exception.

    A deferred transaction takes the lock at its first write. That raises
    `sqlite3.OperationalError` if another connection has written since the first read.
    """
    with db:
        db.execute("BEGIN DEFERRED" if is_deferred else "BEGIN IMMEDIATE")
        initial_change_count = db.total_changes
        yield
        if db.total_changes != initial_change_count:
            db.execute(f"UPDATE {database.state_table} SET revision = random()")


@contextmanager
def open_user_transaction(library_path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a connection to the user's database, inside one transaction."""
    with (
        open_attached_writer(library_path, USER_DATABASE) as db,
        open_transaction(db, USER_DATABASE),
    ):
        yield db
