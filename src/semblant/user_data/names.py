"""Validate, store and look up the names of albums and saved searches."""

import sqlite3
from typing import NamedTuple

from semblant.common.text import escape_control_characters
from semblant.common.text_folding import fold_text
from semblant.errors import InputError, NotFoundError
from semblant.filters.syntax_tree import normalize_field_text

MAX_NAME_LENGTH = 200


def normalize_name(name: object) -> str:
    """Return `name` in NFC with its whitespace collapsed. Raise `InputError` if it is invalid."""
    if not isinstance(name, str):
        raise InputError(f"a name must be a string, got {type(name).__name__}")
    normalized_name = _normalize_text(name)
    if not fold_text(normalized_name).strip() or len(normalized_name) > MAX_NAME_LENGTH:
        raise InputError(f"A name must have from 1 to {MAX_NAME_LENGTH} characters.")
    return normalized_name


class NamedTable(NamedTuple):
    """A table with the columns `id`, `name` and `folded_name`. Errors call a row a `noun`."""

    table_name: str
    noun: str

    def require_row(self, db: sqlite3.Connection, key: object) -> tuple[int, str]:
        """Return the id and the name of the row whose id or name is `key`.

        Raise `NotFoundError` if there is none.
        """
        query = f"SELECT id, name FROM {self.table_name} WHERE "
        if isinstance(key, int):
            row = db.execute(query + "id = ?", (key if abs(key) < 2**63 else 0,)).fetchone()
        else:
            row = db.execute(query + "folded_name = ?", (_fold_valid_name(key),)).fetchone()
        if row is None:
            raise self.create_not_found_error(key)
        return row[0], row[1]

    def create_not_found_error(self, key: object) -> NotFoundError:
        """Return the error for a missing id or name `key`."""
        if isinstance(key, int):
            return NotFoundError(f"The {self.noun} {key} does not exist, or was deleted.")
        return NotFoundError(f'There is no {self.noun} named "{escape_control_characters(key)}".')

    def insert_row(self, db: sqlite3.Connection, name: object, *values: object) -> int:
        """Insert a row with `name` and the remaining columns `values`, and return its id."""
        self._require_unused_name(db, name, None)
        placeholders = ", ?" * len(values)
        query = f"INSERT INTO {self.table_name} VALUES (NULL, ?, ?{placeholders})"
        cursor = db.execute(query, (normalize_name(name), _fold_valid_name(name), *values))
        return cursor.lastrowid or 0

    def rename_row(self, db: sqlite3.Connection, row_id: int, name: object) -> None:
        self._require_unused_name(db, name, row_id)
        query = f"UPDATE {self.table_name} SET name = ?, folded_name = ? WHERE id = ?"
        db.execute(query, (normalize_name(name), _fold_valid_name(name), row_id))

    def delete_row(self, db: sqlite3.Connection, key: object) -> None:
        """Delete the row whose id or name is `key`, or raise `NotFoundError`."""
        row_id, _ = self.require_row(db, key)
        db.execute(f"DELETE FROM {self.table_name} WHERE id = ?", (row_id,))

    def _require_unused_name(
        self, db: sqlite3.Connection, name: object, own_id: int | None
    ) -> None:
        """Raise `InputError` if a row other than `own_id` has `name`, ignoring case and accents."""
        query = f"SELECT name FROM {self.table_name} WHERE folded_name = ? AND id IS NOT ?"
        if row := db.execute(query, (_fold_valid_name(name), own_id)).fetchone():
            raise InputError(f'The {self.noun} "{row[0]}" already exists. Choose another name.')


def fold_name(name: str) -> str:
    """Return the form in which `name`, which need not be valid, is compared."""
    return fold_text(_normalize_text(name))


def _normalize_text(text: str) -> str:
    return normalize_field_text(" ".join(text.split()))


def _fold_valid_name(name: object) -> str:
    return fold_name(normalize_name(name))


def quote_value(text: str) -> str:
    """Return `text` as a quoted value of the `where` language."""
    return '"' + text.replace('"', '""') + '"'
