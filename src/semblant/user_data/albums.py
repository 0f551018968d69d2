"""Create, change and list albums."""

import sqlite3
from collections.abc import Mapping, Sequence

from semblant.common.field_names import normalize_field_name
from semblant.datatypes.field import Field
from semblant.datatypes.user_data import Album
from semblant.filters.fields import ALBUM_FIELD, index_fields_by_alias, list_fields
from semblant.filters.tokenizer import tokenize_condition
from semblant.session.read_session import ReadSession
from semblant.storage.attached_databases import USER_DATABASE
from semblant.user_data.names import NamedTable, fold_name, normalize_name, quote_value
from semblant.user_data.saved_searches import rewrite_saved_conditions
from semblant.user_data.store import UserDataStore, list_picture_arguments, require_picture_digest

_ALBUMS = NamedTable("albums", "album")
_FROM_MEMBERS = """FROM album_pictures CROSS JOIN pictures USING (digest)
    WHERE album = albums.id AND files > 0"""
_ALBUMS_QUERY = f"""SELECT id, name, (SELECT count(*) {_FROM_MEMBERS}),
    (SELECT pictures.id {_FROM_MEMBERS} ORDER BY album_pictures.rowid LIMIT 1) FROM albums"""


def list_albums(store: UserDataStore) -> list[Album]:
    """Return all albums, sorted by name."""
    with store.open_session() as session:
        return list(session.get_cached(_select_albums, "ORDER BY folded_name"))


def get_album(store: UserDataStore, key: object) -> Album:
    """Return the album whose id or name is `key`, or raise `NotFoundError`."""
    with store.open_session() as session:
        if not USER_DATABASE.is_attached(session.db):
            raise _ALBUMS.create_not_found_error(key)
        album_id, _ = _ALBUMS.require_row(session.db, key)
        return _select_albums(session, f"WHERE id = {album_id}")[0]


def create_album(store: UserDataStore, name: object, pictures: object) -> Album:
    """Create the album `name` with `pictures`. Raise `InputError` if the name is in use."""
    name = normalize_name(name)
    digests = _resolve_digests(store, pictures)
    with store.open_transaction() as db:
        album_id = _ALBUMS.insert_row(db, name)
        _insert_members(db, album_id, digests)
    return get_album(store, album_id)


def rename_album(store: UserDataStore, key: object, name: object) -> Album:
    """Rename an album, also in the conditions of the saved searches."""
    new_name = normalize_name(name)
    with store.open_session() as session:
        fields_by_alias = index_fields_by_alias(list_fields(session.library_taxonomy))
    with store.open_transaction() as db:
        album_id, old_name = _ALBUMS.require_row(db, key)
        _ALBUMS.rename_row(db, album_id, new_name)
        rewrite_saved_conditions(
            db, lambda condition: _replace_album(condition, old_name, new_name, fields_by_alias)
        )
    return get_album(store, album_id)


def delete_album(store: UserDataStore, key: object) -> None:
    with store.open_transaction() as db:
        _ALBUMS.delete_row(db, key)


def add_album_pictures(store: UserDataStore, key: object, pictures: object) -> int:
    """Add `pictures` to an album, and return how many were not in it."""
    digests = _resolve_digests(store, pictures)
    with store.open_transaction() as db:
        album_id, _ = _ALBUMS.require_row(db, key)
        return _insert_members(db, album_id, digests)


def remove_album_pictures(store: UserDataStore, key: object, pictures: object) -> int:
    """Remove `pictures` from an album, and return how many were in it."""
    digests = _resolve_digests(store, pictures)
    with store.open_transaction() as db:
        album_id, _ = _ALBUMS.require_row(db, key)
        query = "DELETE FROM album_pictures WHERE album = ? AND digest = ?"
        return db.executemany(query, [(album_id, digest) for digest in digests]).rowcount


def _replace_album(
    condition: str, old_name: str, new_name: str, fields_by_alias: Mapping[str, Field]
) -> str:
    """Return `condition` with `new_name` wherever it compares the album field with `old_name`."""
    tokens = tokenize_condition(condition)
    for index in reversed(range(1, len(tokens) - 1)):  # so the remaining offsets stay valid
        subject, operator = tokens[index - 1 : index + 1]
        if operator.kind not in ("=", "!="):
            continue
        # A conjunction of another language is part of the phrase, as in "Hund und album".
        aliases = map(normalize_field_name, (subject.text, subject.text.rpartition(" ")[2]))
        field = next(filter(None, map(fields_by_alias.get, aliases)), None)
        value_index = index + 2 if tokens[index + 1].kind == "not" else index + 1  # "is not"
        value = tokens[value_index]
        if field == ALBUM_FIELD and fold_name(value.text) == fold_name(old_name):
            value_end = len(condition[: tokens[value_index + 1].start].rstrip())
            condition = condition[: value.start] + quote_value(new_name) + condition[value_end:]
    return condition


def _resolve_digests(store: UserDataStore, pictures: object) -> list[bytes]:
    with store.open_session() as session:
        return [require_picture_digest(session, each) for each in list_picture_arguments(pictures)]


def _insert_members(db: sqlite3.Connection, album_id: int, digests: Sequence[bytes]) -> int:
    query = "INSERT OR IGNORE INTO album_pictures VALUES (?, ?)"
    return db.executemany(query, [(album_id, digest) for digest in digests]).rowcount


def _select_albums(session: ReadSession, clause: str) -> list[Album]:
    """Return the albums that the SQL `clause` selects."""
    rows = USER_DATABASE.fetch_rows(session.db, f"{_ALBUMS_QUERY} {clause}")
    if not rows:
        return []
    # A catalogue's column can take the name "album".
    fields_by_alias = index_fields_by_alias(list_fields(session.library_taxonomy))
    field_name = next(alias for alias, field in fields_by_alias.items() if field == ALBUM_FIELD)
    return [
        Album(album_id, name, picture_count, cover_id, f"{field_name} = {quote_value(name)}")
        for album_id, name, picture_count, cover_id in rows
    ]
