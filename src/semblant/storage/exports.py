"""Record the digests of exported files, so that a file edited afterwards is not overwritten."""

import hashlib
import shutil
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

_DIGEST_LIST_FILE_NAME = "exports.txt"


def is_recorded_export(library: Path, file: IO[bytes]) -> bool:
    """Return whether the content of `file` equals that of an earlier export from `library`."""
    list_path = library / _DIGEST_LIST_FILE_NAME
    return list_path.exists() and _compute_hex_digest(file) in list_path.read_bytes().split()


def record_export_digest(library: Path, path: Path) -> None:
    """Append the digest of `path` to the library's list of exports, ignoring I/O errors."""
    if path.is_file():  # a pipe cannot be read back
        with (
            suppress(OSError),
            path.open("rb") as file,
            (library / _DIGEST_LIST_FILE_NAME).open("ab") as digest_list,
        ):
            digest_list.write(_compute_hex_digest(file) + b"\n")


def copy_export_records(source_library: Path, destination_library: Path) -> None:
    """Give `destination_library` the records of `source_library`, if that has any."""
    with suppress(FileNotFoundError):
        shutil.copy(source_library / _DIGEST_LIST_FILE_NAME, destination_library)


def _compute_hex_digest(file: IO[bytes]) -> bytes:
    return hashlib.file_digest(cast(BufferedReader, file), "sha256").hexdigest().encode()
