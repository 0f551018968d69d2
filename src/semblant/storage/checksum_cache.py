"""Verify that a derived file is intact, without reading it on every use.

The file's name starts with its checksum. Its cache entry is the file signature that it had when
that checksum was last verified.
"""

import os
import zlib
from collections.abc import Container
from contextlib import suppress
from pathlib import Path

from semblant.common.file_signature import get_file_signature
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE

_CACHE_DIRECTORY = "seals"


def compute_file_checksum(path: Path) -> str:
    """Return the CRC-32 of the file's content as eight hexadecimal digits."""
    checksum = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return f"{checksum:08x}"


def read_signature_text(path: Path) -> str:
    """Return the file's size and timestamps as text, or "" if they cannot be read."""
    with suppress(OSError):
        return str(get_file_signature(path.stat()))
    return ""


def cache_verified_signature(library: Path, path: Path, signature_text: str) -> None:
    """Record that the checksum of `path` was correct when it had `signature_text`."""
    with suppress(OSError):  # the cache is only an optimization
        (library / _CACHE_DIRECTORY).mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        (library / _CACHE_DIRECTORY / path.name).write_bytes(signature_text.encode())


def has_valid_checksum(library: Path, path: Path, *, ignore_cache: bool = False) -> bool:
    """Return whether the content of `path` matches the checksum in its name, and cache a match.

    Corruption that leaves the file signature unchanged is detected only with `ignore_cache`.
    """
    signature_text = read_signature_text(path)
    if signature_text and not ignore_cache:
        with suppress(OSError):
            if (library / _CACHE_DIRECTORY / path.name).read_bytes() == signature_text.encode():
                return True
    with suppress(OSError):
        if path.name.startswith(compute_file_checksum(path)):
            cache_verified_signature(library, path, signature_text)
            return True
    return False


def delete_unused_checksum_entries(library: Path, used_names: Container[str], suffix: str) -> None:
    """Delete the cache entries whose names end with `suffix` and are not in `used_names`."""
    for path in library.glob(f"{_CACHE_DIRECTORY}/*{suffix}"):
        if path.name not in used_names:
            with suppress(OSError):
                os.unlink(path)
