"""Check that the SQLite library that Python is linked to has the required version and features."""

import sqlite3

from semblant.errors import LibraryError

# The first version with FTS5's trigram tokenizer. SQL must therefore avoid RETURNING (3.35), and ->
# and unixepoch (3.38).
MIN_SQLITE_VERSION = (3, 34)

_MISSING_FEATURE_ERRORS = {
    "no such module: fts5": "was compiled without FTS5",
    "no such table: json_each": "was compiled without JSON1",
}


def require_sqlite_version() -> None:
    """Raise a `LibraryError` if SQLite is older than MIN_SQLITE_VERSION."""
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        raise _create_unsupported_error("is too old")


def raise_if_unsupported(error: Exception) -> None:
    """Raise a `LibraryError` if `error` means that this SQLite lacks a required feature."""
    if problem := _MISSING_FEATURE_ERRORS.get(str(error)):
        raise _create_unsupported_error(problem) from error


def _create_unsupported_error(problem: str) -> LibraryError:
    """Return an error that completes "This Python's SQLite X" with `problem`, and gives advice."""
    minimum = ".".join(map(str, MIN_SQLITE_VERSION))
    return LibraryError(
        f"This Python's SQLite {sqlite3.sqlite_version} {problem}. Semblant requires SQLite "
        f"{minimum} or later with FTS5 and JSON1. Use a Python with a current SQLite, such as one "
        "from python.org, conda-forge or uv."
    )
