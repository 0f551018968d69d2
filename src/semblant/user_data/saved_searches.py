"""Save searches under a name, and turn them back into arguments of `Library.search`."""

import hashlib
import inspect
import io
import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semblant.datatypes.hits import Hit
from semblant.datatypes.user_data import SavedSearch
from semblant.errors import InputError, NotFoundError
from semblant.filters.parser import parse_condition
from semblant.search.query import normalize_examples
from semblant.session.read_session import ReadSession
from semblant.storage.attached_databases import USER_DATABASE
from semblant.user_data.names import NamedTable, normalize_name
from semblant.user_data.store import (
    UserDataStore,
    find_picture_digest,
    list_picture_arguments,
    require_picture_digest,
)

if TYPE_CHECKING:
    from semblant.media.decode import PictureSource

MAX_EXAMPLE_BYTES = 64 << 20

_SAVED_SEARCHES = NamedTable("saved_searches", "saved search")
_FEEDBACK_ARGUMENTS = ("relevant", "irrelevant")
_UNSAVED_ARGUMENTS = ("offset", "copy_to")

PictureRow = tuple[str, bytes, bytes | None]
"""The argument, digest and content of a row of `saved_search_pictures`."""


def list_saved_searches(store: UserDataStore) -> list[SavedSearch]:
    """Return all saved searches, sorted by name."""
    with store.open_session() as session:
        query = "SELECT id FROM saved_searches ORDER BY folded_name"
        rows = USER_DATABASE.fetch_rows(session.db, query)
        return [_read_saved_search(session.db, search_id) for (search_id,) in rows]


def get_saved_search(store: UserDataStore, key: object) -> SavedSearch:
    """Return the saved search whose id or name is `key`, or raise `NotFoundError`."""
    with store.open_session() as session:
        return _read_saved_search(session.db, key)


def save_search(
    store: UserDataStore, name: object, arguments: Mapping[str, Any], search: Callable[..., object]
) -> SavedSearch:
    """Store the `arguments` of the function `search` as `name`, omitting default values.

    `where` may be a list of conditions. The search runs once, so an invalid one raises its error.
    """
    name = normalize_name(name)
    parameters = inspect.signature(search).parameters
    for argument in arguments:
        if argument not in parameters or argument in _UNSAVED_ARGUMENTS:
            raise InputError(f"A saved search cannot have the option `{argument}=`.")
    options = dict(arguments)
    like = options.pop("like", None)
    examples = () if like is None else normalize_examples(like)  # this consumes an iterator
    feedback = {each: list_picture_arguments(options.pop(each, ())) for each in _FEEDBACK_ARGUMENTS}
    conditions = _list_conditions(options.pop("where", None))
    with store.open_session() as session:
        for condition in conditions:  # an error then refers to the user's own text
            parse_condition(condition, session.library_taxonomy)
    search(**options, like=examples or None, where=_join_conditions(conditions), **feedback)

    if options.get("box") is not None:
        options["box"] = list(map(float, options["box"]))
    options = {key: value for key, value in options.items() if value != parameters[key].default}
    if conditions:
        options["where"] = conditions
    if len(examples) == 1 and isinstance(examples[0], Hit) and examples[0].time is not None:
        options.setdefault("time", examples[0].time)
    if vectors := [each.tolist() for each in examples if isinstance(each, np.ndarray)]:
        options["vectors"] = vectors
    with store.open_session() as session:
        rows = [
            _create_example_row(session, each)
            for each in examples
            if not isinstance(each, np.ndarray)
        ]
        for argument, pictures in feedback.items():
            rows += [(argument, require_picture_digest(session, each), None) for each in pictures]
    with store.open_transaction() as db:
        search_id = _SAVED_SEARCHES.insert_row(db, name, json.dumps(options, default=_unbox_scalar))
        query = "INSERT OR IGNORE INTO saved_search_pictures VALUES (?, ?, ?, ?)"
        db.executemany(query, [(search_id, *row) for row in rows])
    return get_saved_search(store, search_id)


def rename_saved_search(store: UserDataStore, key: object, name: object) -> SavedSearch:
    with store.open_transaction() as db:
        search_id, _ = _SAVED_SEARCHES.require_row(db, key)
        _SAVED_SEARCHES.rename_row(db, search_id, name)
    return get_saved_search(store, search_id)


def delete_saved_search(store: UserDataStore, key: object) -> None:
    with store.open_transaction() as db:
        _SAVED_SEARCHES.delete_row(db, key)


def get_search_arguments(store: UserDataStore, key: object) -> dict[str, Any]:
    """Return the arguments of `Library.search` for a saved search, with pictures as ids or bytes.

    A marked picture without a file is omitted. Raise `NotFoundError` if an example has none.
    """
    with store.open_session() as session:
        saved_search = _read_saved_search(session.db, key)
        query = """SELECT argument, pictures.id, content FROM saved_search_pictures AS saved
                   LEFT JOIN pictures ON pictures.digest = saved.digest AND files > 0
                   WHERE search = ? ORDER BY saved.rowid"""
        rows = session.db.execute(query, (saved_search.id,)).fetchall()
    arguments: dict[str, Any] = {
        name: [] if name in ("like", *_FEEDBACK_ARGUMENTS) else value
        for name, value in saved_search.options.items()
    }
    if vectors := arguments.pop("vectors", None):
        arguments["like"] = [np.array(vector, np.float32) for vector in vectors]
    if "where" in arguments:
        arguments["where"] = _join_conditions(arguments["where"])
    for argument, picture_id, content in rows:
        if content or picture_id:
            arguments[argument].append(content or picture_id)
        elif argument == "like":
            raise NotFoundError(
                f'The example of the saved search "{saved_search.name}" is no longer in the '
                "library. Restore its file, or delete the saved search."
            )
    return arguments


def rewrite_saved_conditions(
    db: sqlite3.Connection, rewrite_condition: Callable[[str], str]
) -> None:
    """Replace each condition of each saved search with `rewrite_condition(condition)`."""
    for search_id, options_json in db.execute("SELECT id, options FROM saved_searches").fetchall():
        options = json.loads(options_json)
        if conditions := options.get("where"):
            options["where"] = list(map(rewrite_condition, conditions))
            query = "UPDATE saved_searches SET options = ? WHERE id = ?"
            db.execute(query, (json.dumps(options), search_id))


def _read_saved_search(db: sqlite3.Connection, key: object) -> SavedSearch:
    """Return the saved search whose id or name is `key`, through a reader's connection."""
    if not USER_DATABASE.is_attached(db):
        raise _SAVED_SEARCHES.create_not_found_error(key)
    search_id, name = _SAVED_SEARCHES.require_row(db, key)
    query = "SELECT options FROM saved_searches WHERE id = ?"
    options = json.loads(db.execute(query, (search_id,)).fetchone()[0])
    query = "SELECT argument, digest FROM saved_search_pictures WHERE search = ? ORDER BY rowid"
    for argument, digest in db.execute(query, (search_id,)):
        options.setdefault(argument, []).append(digest.hex())
    return SavedSearch(search_id, name, options)


def _list_conditions(where: object) -> list[str]:
    """Return the non-blank conditions of `where`: None, a string, or a list of strings."""
    conditions: Sequence[Any] = where if isinstance(where, list | tuple) else [where]
    if not all(isinstance(condition, str | None) for condition in conditions):
        raise InputError(f"`where=` must be a condition or a list of them, got {where!r:.40}.")
    return [condition for condition in conditions if condition and condition.strip()]


def _join_conditions(conditions: Sequence[str]) -> str | None:
    if len(conditions) < 2:
        return conditions[0] if conditions else None
    return " and ".join(f"({condition})" for condition in conditions)


def _unbox_scalar(value: Any) -> object:
    """Return the Python number of the NumPy scalar `value`."""
    return value.item()


def _create_example_row(session: ReadSession, source: "PictureSource | Hit | int") -> PictureRow:
    """Return the row of the example `source`, with a copy of its file if the library lacks it."""
    if isinstance(source, int | Hit):
        return "like", require_picture_digest(session, source), None
    if digest := find_picture_digest(session, source):
        return "like", digest, None
    if isinstance(source, Path):
        with source.open("rb") as stream:
            content = stream.read(MAX_EXAMPLE_BYTES + 1)
    elif isinstance(source, bytes):
        content = source
    else:
        buffer = io.BytesIO()
        source.save(buffer, "TIFF")  # lossless, for every mode
        content = buffer.getvalue()
    if len(content) > MAX_EXAMPLE_BYTES:
        raise InputError(
            f"A saved search keeps an example of at most {MAX_EXAMPLE_BYTES >> 20} MB. "
            "Index the file first."
        )
    return "like", hashlib.sha256(content).digest(), content
