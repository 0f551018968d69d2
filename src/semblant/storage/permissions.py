"""Restrict access to a library's files to their owner.

The library directory may also contain the user's files, whose permissions must not change.
"""

import os
import stat
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

PRIVATE_DIRECTORY_MODE = 0o700
PRIVATE_FILE_MODE = 0o600

_NON_OWNER_BITS = stat.S_IRWXG | stat.S_IRWXO
_LIBRARY_FILE_PATTERNS = (
    "catalogue.sqlite",
    "catalogue.sqlite-*",
    "exports.txt",
    "faces.sqlite",
    "faces.sqlite-*",
    "rdf.lock",
    "schema.lock",
    "teaching.lock",
    "user.sqlite",
    "user.sqlite-*",
    "writer.lock",
    "writer.txt",
)
# The entries that Semblant creates in each subdirectory.
SUBDIRECTORY_PATTERNS = {
    "index": ("*.semblant-index*",),
    "previews": ("[0-9a-f][0-9a-f]",),
    "rdf": ("snapshot-*",),
    "seals": ("*.semblant-index",),
    "vectors": ("*.whole", "*.regions"),
}


def is_accessible_to_others(path: Path) -> bool:
    """Return whether the mode of `path` grants access to others. Windows has no such modes."""
    return os.name == "posix" and bool(path.stat().st_mode & _NON_OWNER_BITS)


def restrict_library_permissions(library: Path) -> None:
    """Make the library's entries private, and each directory that contains nothing else."""
    _restrict_entries(library, _LIBRARY_FILE_PATTERNS, SUBDIRECTORY_PATTERNS)


def _restrict_entries(
    directory: Path, patterns: tuple[str, ...], subdirectories: dict[str, tuple[str, ...]]
) -> bool:
    """Make the entries that match `patterns` private, and recurse into `subdirectories`.

    If every entry belongs to the library, also make `directory` private and return True.
    """
    is_exclusive = True
    for entry in directory.iterdir():
        if entry.name in subdirectories and entry.is_dir():
            is_exclusive &= _restrict_entries(entry, subdirectories[entry.name], {})
        elif any(fnmatchcase(entry.name, pattern) for pattern in patterns):
            restrict_path_permissions(entry)
        else:
            is_exclusive = False
    if is_exclusive:
        restrict_path_permissions(directory)
    return is_exclusive


def restrict_path_permissions(path: Path) -> None:
    """Clear the group and other permission bits of `path`, ignoring errors."""
    # A concurrent writer may have deleted it, and FAT or a read-only mount refuses chmod.
    with suppress(OSError):
        if is_accessible_to_others(path):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_NON_OWNER_BITS)
