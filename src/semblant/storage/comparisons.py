"""Cache the results of comparing two pictures' pixels.

They are entries of the preview cache, so they are checked and erased with the first picture's
previews.
"""

import struct
from pathlib import Path

from semblant.storage.previews import read_cached_preview, store_preview

_VALUE_FORMAT = struct.Struct("<d")


def get_comparison(library: Path, digest: bytes, other_digest: bytes) -> float | None:
    """Return the cached result for this ordered pair of picture digests, or None."""
    data = read_cached_preview(library, digest, _get_entry_key(other_digest))
    return _VALUE_FORMAT.unpack(data)[0] if data else None


def put_comparison(library: Path, digest: bytes, other_digest: bytes, value: float) -> None:
    """Cache `value` as the result for this ordered pair of picture digests."""
    store_preview(library, digest, _get_entry_key(other_digest), _VALUE_FORMAT.pack(value))


def _get_entry_key(digest: bytes) -> int:
    """Return a cache key for `digest` that is larger than any preview's size."""
    return int.from_bytes(b"\x01" + digest[:8])
