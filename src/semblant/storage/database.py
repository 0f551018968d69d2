"""Open a library's database: check its format, and allow one writer and any number of readers."""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from semblant.errors import InputError, LibraryBusyError, LibraryError, NoLibraryError
from semblant.storage.attached_databases import FACE_DATABASE, USER_DATABASE
from semblant.storage.migrations import (
    FORMAT_VERSION,
    MIN_FORMAT_VERSION,
    create_compatibility_views,
    migrate_database,
)
from semblant.storage.network_mounts import get_network_filesystem_type
from semblant.storage.permissions import (
    PRIVATE_DIRECTORY_MODE,
    PRIVATE_FILE_MODE,
    is_accessible_to_others,
    restrict_library_permissions,
)
from semblant.storage.sqlite_support import raise_if_unsupported, require_sqlite_version

DATABASE_FILE_NAME = "catalogue.sqlite"
FACE_DATABASE_FILE_NAME = FACE_DATABASE.file_name
LAYOUT_FILE_NAME = "shards.json"  # in a sharded library, which has no database of its own
SHARD_FILE_NAME = "shard.json"  # in each of its shards
SHARD_FILE_PATTERN = f"shards/*-*/{SHARD_FILE_NAME}"  # relative to the sharded library
GROWTH_MESSAGE = "Shards are being added, or that was stopped. Run: semblant index"


def has_database(library: Path) -> bool:
    return os.path.exists(library / DATABASE_FILE_NAME)


def has_shard_layout(library: Path) -> bool:
    return os.path.exists(library / LAYOUT_FILE_NAME)


def is_sharded(library: Path) -> bool:
    """Return whether shards answer for `library`. While it is being divided, its database does."""
    return has_shard_layout(library) and not has_database(library)


def is_shard(library: Path) -> bool:
    return os.path.exists(library / SHARD_FILE_NAME)


@contextmanager
def open_reader(library: Path) -> Iterator[sqlite3.Connection]:
    """Yield a read-only connection to one committed snapshot, unaffected by concurrent writes.

    Raise NoLibraryError if the directory `library` has no database.
    """
    require_sqlite_version()
    with translate_storage_errors(library):
        _require_local_filesystem(library)
        if not has_database(library):
            reject_sharded_library(library)
            raise _create_no_library_error(library)
        with closing(_connect_read_only(library / DATABASE_FILE_NAME)) as db:
            FACE_DATABASE.attach_file(db, library)
            USER_DATABASE.attach_file(db, library)
            db.execute("BEGIN")
            # A pending concept is deleted after it is committed to the catalogue. This read takes
            # the snapshot of the user's database first, so that one of the two has the concept.
            USER_DATABASE.get_revision(db)
            if not _read_supported_format(db, library):
                raise _create_no_library_error(library)
            if is_accessible_to_others(library / DATABASE_FILE_NAME):
                restrict_library_permissions(library)
            create_compatibility_views(db)
            yield db


@contextmanager
def open_writer(library: Path, *, create: bool = True) -> Iterator[sqlite3.Connection]:
    """Acquire the writer lock, and yield a connection to the migrated database.

    The caller commits. A missing library is created if `create` is true, and otherwise raises
    NoLibraryError. Raise LibraryBusyError if another writer holds the lock.
    """
    from semblant.storage.change_log import create_change_log_triggers  # a search only reads

    require_sqlite_version()
    with translate_storage_errors(library):
        _require_local_filesystem(library)
        reject_sharded_library(library)
        if has_database(library) or not create:
            # Reject an unsupported format before any file is modified.
            ignored_errors = [NoLibraryError] if create else []
            with suppress(*ignored_errors), open_reader(library):
                pass
        library.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        if not has_database(library):
            # SQLite gives its log files the mode of the database file.
            (library / DATABASE_FILE_NAME).touch(PRIVATE_FILE_MODE)
        (library / "vectors").mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        with hold_writer_lock(library), connect_for_writing(library / DATABASE_FILE_NAME) as db:
            restrict_library_permissions(library)
            if stored_format := _read_supported_format(db, library):
                migrate_database(db, stored_format)
            else:
                schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
                db.execute("PRAGMA journal_mode = WAL")
                db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            create_change_log_triggers(db)
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA cache_size = -65536")  # KiB: digests arrive in random order
            yield db


def _connect_read_only(path: Path) -> sqlite3.Connection:
    """Return a connection that is read-only, so that only the writer checkpoints."""
    uri = f"{path.as_uri()}?mode=ro"
    return sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30)


@contextmanager
def connect_for_writing(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield a writable connection. On exit, roll back uncommitted changes and checkpoint.

    A read-only connection outlives it, because a writer that closes last deletes the index of the
    write-ahead log, which no reader can recreate on a full disk.
    """
    with (
        ExitStack() as final_reader_stack,
        closing(sqlite3.connect(path, timeout=30)) as db,
    ):
        try:
            yield db
        finally:
            with suppress(sqlite3.Error):
                db.rollback()
                reader = final_reader_stack.enter_context(closing(_connect_read_only(path)))
                reader.execute("PRAGMA user_version")
                db.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")


def has_face_database(db: sqlite3.Connection) -> bool:
    """Return whether a face database of the supported format is attached to `db`."""
    return FACE_DATABASE.is_attached(db)


def get_format(db: sqlite3.Connection) -> int:
    """Return the stored format, which can be below `FORMAT_VERSION` until a writer migrates it."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


def get_revision(db: sqlite3.Connection) -> int:
    """Return the random number that identifies the current state of the searchable data."""
    revision: int = db.execute("SELECT value FROM revision").fetchone()[0]
    return revision ^ FACE_DATABASE.get_revision(db) ^ USER_DATABASE.get_revision(db)


def update_revision(db: sqlite3.Connection) -> None:
    """Assign a new revision, which invalidates session caches."""
    db.execute("UPDATE revision SET value = random()")


def get_library_size_bytes(library: Path) -> int:
    """Return the total size of the databases, the vector files and the index files."""
    paths = [library / DATABASE_FILE_NAME, *library.glob("vectors/*"), *library.glob("index/*")]
    paths += [*library.glob(FACE_DATABASE.file_name), *library.glob(USER_DATABASE.file_name)]
    return sum(path.stat().st_size for path in paths)


def _create_no_library_error(library: Path) -> NoLibraryError:
    """Return the error for a missing library, with the command that creates one."""
    return NoLibraryError(
        f"There is no library at {library} yet. Create one with: semblant index FOLDER"
    )


def reject_sharded_library(library: Path) -> None:
    """Raise an error if `library` is sharded, is being divided, or has shards but no layout."""
    if is_sharded(library):
        raise InputError(
            f"The library at {library} is sharded, and this needs all pictures in one database. "
            "Searches, previews, teaching and exports work across shards."
        )
    if has_shard_layout(library):
        raise InputError(GROWTH_MESSAGE)
    if not has_database(library) and any(library.glob(SHARD_FILE_PATTERN)):
        raise LibraryError(
            f"{library} has shards, but no {LAYOUT_FILE_NAME}. Use the machine that has that file, "
            f"or restore it from a backup. To start a new library, delete {library / 'shards'}."
        )


def _require_local_filesystem(library: Path) -> None:
    """Raise LibraryError if `library` is on a network file system."""
    if filesystem_type := get_network_filesystem_type(library):
        raise LibraryError(
            f"{library} is on a network file system ({filesystem_type}), where SQLite cannot "
            "keep a library safe. Name a directory on a local disk with `library=` or "
            "SEMBLANT_LIBRARY. The pictures may stay where they are."
        )


def _read_supported_format(db: sqlite3.Connection, library: Path) -> int:
    """Return the format version, or 0 for an empty database.

    Raise LibraryError if the format is unsupported or the database header is corrupt.
    """
    try:
        version = get_format(db)
    except sqlite3.DatabaseError as error:
        if _is_corruption_error(error):
            raise create_corruption_error(library, str(error), is_repairable=False) from error
        raise
    if version and not MIN_FORMAT_VERSION <= version <= FORMAT_VERSION:
        raise LibraryError(
            f"The library at {library} has format {version}, and this Semblant reads formats "
            f"{MIN_FORMAT_VERSION} to {FORMAT_VERSION}. Upgrade Semblant to read a later one."
        )
    return version


@contextmanager
def hold_writer_lock(library: Path) -> Iterator[None]:
    """Hold the library's writer lock, or raise LibraryBusyError without waiting.

    The operating system releases the lock when the process terminates, for any reason.
    """
    from filelock import FileLock, Timeout

    holder_path = library / "writer.txt"
    lock = FileLock(library / "writer.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        holder = holder_path.read_text("utf-8") if holder_path.exists() else ""
        raise LibraryBusyError(
            f"The library at {library} is being written by {holder or 'another process'}. "
            "Wait for that to finish; searches work meanwhile."
        ) from None
    try:
        holder_path.write_text(f"process {os.getpid()}, since {time.strftime('%F %T')}", "utf-8")
        yield
    finally:
        holder_path.unlink(missing_ok=True)
        lock.release()


@contextmanager
def translate_storage_errors(library: Path) -> Iterator[None]:
    """Convert SQLite, zlib and file system errors in the block to a LibraryError with advice."""
    try:
        yield
    except BrokenPipeError:  # the output was closed; the library is not at fault
        raise
    except zlib.error as error:
        raise create_corruption_error(
            library, "a record of its catalogue cannot be read"
        ) from error
    except (sqlite3.Error, OSError) as error:
        raise_if_unsupported(error)
        if _is_corruption_error(error):
            raise create_corruption_error(library, str(error)) from error
        raise LibraryError(
            f"Cannot use the library at {library}: {getattr(error, 'strerror', None) or error}. "
            "It must be a writable directory on a local disk with free space."
        ) from error


def create_corruption_error(
    library: Path, reason: str, *, is_repairable: bool = True
) -> LibraryError:
    """Return an error that reports `reason`, and suggests a repair if `is_repairable`."""
    advice = "Restore"
    if is_repairable:
        advice = "Run `Library.check(repair=True)`. If that cannot repair it, restore"
    return LibraryError(
        f"The library at {library} is corrupt: {reason}. {advice} it from a backup, or index your "
        "pictures into a new one."
    )


def _is_corruption_error(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
