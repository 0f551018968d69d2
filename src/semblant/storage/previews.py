"""Cache downscaled copies of the pictures. The cache directory can safely be deleted."""

import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from semblant.common.atomic_write import replace_atomically
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE

_CACHE_DIRECTORY = "previews"
_FILE_SUFFIX = ".preview"  # so that a scan does not index previews as pictures


def read_cached_preview(
    library: Path, digest: bytes, size: int, time: float | None = None
) -> bytes | None:
    """Return the data for `digest`, `size` and a frame's `time`, or None if missing or corrupt."""
    return _read_verified_data(_get_preview_path(library, digest, size, time))


def store_preview(
    library: Path, digest: bytes, size: int, data: bytes, time: float | None = None
) -> None:
    """Atomically cache `data` with its CRC-32, for `read_cached_preview`. Ignore I/O errors."""
    path = _get_preview_path(library, digest, size, time)
    temporary_name = f"{path.stem}-{secrets.token_hex(4)}{_FILE_SUFFIX}"  # see `delete_previews`
    with suppress(OSError):
        path.parent.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        with replace_atomically(path, temporary_name) as temporary_path:
            temporary_path.write_bytes(data + zlib.crc32(data).to_bytes(4))


def delete_previews(library: Path, digests: Iterable[bytes]) -> None:
    """Delete all cache entries of the pictures with these `digests`."""
    prefixes_by_directory = defaultdict(set)
    for digest in digests:
        prefixes_by_directory[digest[:1].hex()].add(digest[1:16].hex())
    for directory, name_prefixes in prefixes_by_directory.items():
        for path in library.glob(f"{_CACHE_DIRECTORY}/{directory}/*{_FILE_SUFFIX}"):
            if path.name.partition("-")[0] in name_prefixes:
                path.unlink(missing_ok=True)


def delete_all_previews(library: Path) -> None:
    """Delete every cache entry, and no other file in their directories."""
    for path in list(library.glob(f"{_CACHE_DIRECTORY}/??/*{_FILE_SUFFIX}")):
        path.unlink(missing_ok=True)


def find_corrupt_previews(library: Path) -> list[Path]:
    """Return the cache entries that fail their checksum, ignoring temporary files."""
    paths = library.glob(f"{_CACHE_DIRECTORY}/??/*{_FILE_SUFFIX}")
    return [path for path in paths if path.name.count("-") == 1 and not _read_verified_data(path)]


def _get_preview_path(library: Path, digest: bytes, size: int, time: float | None) -> Path:
    variant = size if time is None else f"{size}_{round(time * 1000)}"
    name = f"{digest[1:16].hex()}-{variant}{_FILE_SUFFIX}"
    return library / _CACHE_DIRECTORY / digest[:1].hex() / name


def _read_verified_data(path: Path) -> bytes | None:
    """Return the file's content without its trailing CRC-32, or None if unreadable or corrupt."""
    with suppress(OSError):
        data = path.read_bytes()
        if zlib.crc32(data[:-4]).to_bytes(4) == data[-4:]:
            return data[:-4]
    return None
