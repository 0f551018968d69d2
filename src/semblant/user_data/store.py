"""Open a library for the commands on the user's data, and resolve their picture arguments."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from semblant.common.paths import encode_path_variants
from semblant.datatypes.hits import Hit
from semblant.errors import InputError, NotFoundError
from semblant.search.query import normalize_picture_argument
from semblant.session.cache import SessionCache
from semblant.session.picture_sources import find_slot_by_content
from semblant.session.read_session import ReadSession
from semblant.storage.attached_databases import USER_DATABASE
from semblant.storage.attached_writer import open_attached_writer, open_user_transaction
from semblant.storage.database import open_reader
from semblant.vision.model_pair import ModelPair


class UserDataStore(NamedTuple):
    """The library at `library_path`, as `models` see it."""

    library_path: Path
    models: ModelPair
    cache: SessionCache

    @contextmanager
    def open_session(self) -> Iterator[ReadSession]:
        """Yield a read session. Raise `LibraryError` if the user's database is unreadable."""
        with open_reader(self.library_path) as db:
            if USER_DATABASE.exists_in(self.library_path) and not USER_DATABASE.is_attached(db):
                with open_attached_writer(self.library_path, USER_DATABASE):
                    pass  # it raises the cause, unless the file has only just been created
            yield ReadSession(self.library_path, db, self.models, self.cache)

    @contextmanager
    def open_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield a transaction on the user's database. Raise `NoLibraryError` without a library."""
        with open_reader(self.library_path):
            pass
        with open_user_transaction(self.library_path) as db:
            yield db


def list_picture_arguments(pictures: object) -> list[object]:
    """Return `pictures`, which is None, one picture or an iterable of them, as a list."""
    if isinstance(pictures, Iterable) and not isinstance(pictures, str | bytes):
        return list(pictures)
    return [] if pictures is None else [pictures]


def find_picture_digest(session: ReadSession, picture: object) -> bytes | None:
    """Return the digest of `picture`, or None if the library lacks it.

    A path is looked up first, which also works for an offline file, and then its content.
    """
    source = normalize_picture_argument(picture)
    pictures = session.pictures
    if isinstance(source, int):
        query = "SELECT digest FROM pictures WHERE id = ? AND files > 0"
        row = session.db.execute(query, (source if abs(source) < 2**63 else 0,)).fetchone()
        return row[0] if row else None
    if isinstance(source, Hit):
        digest = bytes.fromhex(source.digest)
        return digest if pictures.find_id_and_slot(digest) else None
    for encoded_path in encode_path_variants(source) if isinstance(source, Path) else ():
        if (slot := pictures.find_slot_by_path(encoded_path)) is not None:
            return pictures.get_digest(slot)
    slot = find_slot_by_content(source, pictures)
    return None if slot is None else pictures.get_digest(slot)


def require_picture_digest(session: ReadSession, picture: object) -> bytes:
    """Return the digest of `picture`. Raise `InputError` if the library lacks it."""
    if digest := find_picture_digest(session, picture):
        return digest
    source = normalize_picture_argument(picture)
    if isinstance(source, int):
        raise NotFoundError(f"The library has no picture with the id {source}.")
    path = source.path if isinstance(source, Hit) else source
    description = path if isinstance(path, Path) else "The picture"
    raise InputError(f"{description} is not in the library. Index it first.")
