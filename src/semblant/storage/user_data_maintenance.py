"""Update the user's database when pictures are edited or erased, and verify it for `check`."""

from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from semblant.encoding import Space
from semblant.errors import LibraryError
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.attached_writer import open_attached_writer, open_user_transaction
from semblant.storage.database import open_reader
from semblant.storage.erasure import truncate_write_ahead_log
from semblant.storage.pending_concepts import erase_pending_predictions

_COPY_ALBUMS_QUERY = """INSERT OR IGNORE INTO album_pictures
    SELECT album, :new FROM album_pictures WHERE digest = :old"""
_COPY_CORRECTIONS_QUERY = """INSERT OR IGNORE INTO tag_corrections
    SELECT :new, concept, is_present, label, is_user_concept, parent
    FROM tag_corrections WHERE digest = :old"""
_DISCARD_EXAMPLE_COPIES_QUERY = """UPDATE saved_search_pictures SET content = NULL
    WHERE digest = :old"""
_MALFORMED_VALUES_QUERY = """SELECT 1 FROM saved_searches WHERE NOT json_valid(options)
    UNION SELECT 1 FROM album_pictures WHERE length(digest) != 32
    UNION SELECT 1 FROM tag_corrections WHERE length(digest) != 32"""
_PICTURE_TABLES = ("album_pictures", "saved_search_pictures", "tag_corrections")


class VersionTransfer(NamedTuple):
    """The digests of a file's content before and after an edit."""

    old_digest: bytes
    new_digest: bytes
    is_retouched: bool  # both show the same things
    is_old_deleted: bool


def transfer_user_data(library_path: Path, transfers: Iterable[VersionTransfer]) -> None:
    """Give each new version the albums of the old one and, if it is retouched, its corrections.

    A retouched version replaces a deleted one, so that a removed entry cannot return from it.
    """
    successors: dict[bytes, bytes] = {}  # the digest that has the rows of each replaced one
    with open_user_transaction(library_path) as db:
        for old_digest, new_digest, is_retouched, is_old_deleted in transfers:
            digests = {"old": successors.get(old_digest, old_digest), "new": new_digest}
            if is_retouched and is_old_deleted and old_digest not in successors:
                successors[old_digest] = new_digest
                db.execute(_DISCARD_EXAMPLE_COPIES_QUERY, digests)
                for table in _PICTURE_TABLES:
                    query = f"UPDATE OR REPLACE {table} SET digest = :new WHERE digest = :old"
                    db.execute(query, digests)
                continue
            db.execute(_COPY_ALBUMS_QUERY, digests)
            if is_retouched:
                db.execute(_COPY_CORRECTIONS_QUERY, digests)


def erase_user_data(
    library_path: Path, digests: Set[bytes], slots_by_space: Mapping[Space, Sequence[int]]
) -> None:
    """Delete the rows of the pictures `digests`, and the saved searches that they are examples of.

    `slots_by_space` has their slots, whose pending predictions are deleted too.
    """
    if not digests or not USER_DATABASE.exists_in(library_path):
        return
    rows = [(digest,) for digest in digests]
    with open_user_transaction(library_path) as db:
        example_query = "SELECT search, digest FROM saved_search_pictures WHERE argument = 'like'"
        for search_id, digest in db.execute(example_query).fetchall():
            if digest in digests:
                db.execute("DELETE FROM saved_searches WHERE id = ?", (search_id,))
        for table in _PICTURE_TABLES:
            db.executemany(f"DELETE FROM {table} WHERE digest = ?", rows)
        for space, slots in slots_by_space.items():
            erase_pending_predictions(db, space, slots)


def is_user_database_corrupt(library_path: Path) -> bool:
    """Return whether the user's database fails SQLite's checks, or has a malformed value."""
    with open_reader(library_path) as db:
        if USER_DATABASE.is_corrupt(db, library_path):
            return True
        return bool(USER_DATABASE.fetch_rows(db, _MALFORMED_VALUES_QUERY))


def vacuum_user_database(library_path: Path) -> None:
    """Remove deleted rows from the database's files. Raise LibraryError if any may remain."""
    if not USER_DATABASE.exists_in(library_path):
        return
    with open_attached_writer(library_path, USER_DATABASE) as db:
        db.execute("VACUUM")
        if not truncate_write_ahead_log(db):
            raise LibraryError(f"another connection is reading {USER_DATABASE.file_name}")
