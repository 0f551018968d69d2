"""Resolve the default directories, and convert users' paths to their stored form."""

import os
from pathlib import Path

import platformdirs

from semblant.errors import InputError


def get_default_library_path() -> Path:
    """Return SEMBLANT_LIBRARY, or else `library` in the platform's user data directory."""
    return (
        _read_path_variable("SEMBLANT_LIBRARY")
        or platformdirs.user_data_path("semblant", False) / "library"
    )


def get_cache_directory() -> Path:
    """Return SEMBLANT_CACHE, or else the platform's user cache directory."""
    return _read_path_variable("SEMBLANT_CACHE") or platformdirs.user_cache_path("semblant", False)


def get_checkpoint_directory() -> Path | None:
    """Return SEMBLANT_CHECKPOINT: published model files to use instead of a download."""
    return _read_path_variable("SEMBLANT_CHECKPOINT")


def parse_user_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` made absolute, with ~ expanded. It need not exist.

    Raises InputError if it is empty, contains NUL, or is neither a string nor path-like.
    """
    if not isinstance(path, str | os.PathLike) or path == "" or "\0" in os.fspath(path):
        raise InputError(f"{path!r} is not a path.")
    return Path(os.path.expanduser(path)).absolute()


def encode_real_path(path: Path) -> bytes:
    """Return `path` as the database stores a directory: as bytes, with symbolic links resolved."""
    return os.fsencode(os.path.realpath(path))


def encode_path_variants(path: Path) -> tuple[bytes, bytes]:
    """Return both forms in which the database may store `path`: normalized, and resolved.

    The normalized form occurs when a directory walk followed a symbolic link.
    """
    return os.fsencode(os.path.normpath(path)), encode_real_path(path)


def _read_path_variable(variable: str) -> Path | None:
    """Return the path in the environment `variable`, or None if it is unset or empty."""
    value = os.environ.get(variable)
    return parse_user_path(value) if value else None
