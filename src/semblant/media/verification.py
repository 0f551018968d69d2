"""Verify that a file still has the content that was indexed."""

import hashlib
from pathlib import Path


def compute_file_digest(path: Path) -> bytes:
    """Return the SHA-256 of the file `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").digest()


def has_digest(path: Path, digest: bytes) -> bool:
    """Return whether `path` is a readable regular file whose SHA-256 is `digest`."""
    try:
        return path.is_file() and compute_file_digest(path) == digest
    except OSError:
        return False
