"""Compute a picture's identity: the hash of its whole file."""

import hashlib
from io import BufferedReader, BytesIO

from semblant.media.formats import require_indexable_format


def compute_picture_digest(stream: BufferedReader | BytesIO, name: str) -> bytes:
    """Return the SHA-256 of `stream`. Raises PictureError if `require_indexable_format` does."""
    require_indexable_format(stream, name)
    return hashlib.file_digest(stream, "sha256").digest()
