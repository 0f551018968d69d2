"""Validate and normalize root directories and their exclude patterns."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from semblant.common.paths import encode_real_path
from semblant.errors import InputError
from semblant.media.walk import is_within_directory
from semblant.storage.files import FileRepository, decode_path

_SAMPLE_FILE_COUNT = 16  # per root, to recognize a volume that is mounted at another path


def require_directory(path: bytes) -> None:
    """Raise `InputError` unless `path` is an existing directory."""
    if os.path.exists(path) and not os.path.isdir(path):
        raise InputError(f"{decode_path(path)} is a file; give its directory.")
    if not os.path.isdir(path):
        raise InputError(f"The directory {decode_path(path)} does not exist.")


def match_root_spelling(directory: bytes, roots: Iterable[bytes]) -> bytes:
    """Return the root that is `directory` in another letter case, or else `directory`.

    On a case-insensitive file system, a directory thus keeps the spelling that was first indexed.
    """
    folded_directory = decode_path(directory).as_posix().casefold()
    for root in roots:
        if decode_path(root).as_posix().casefold() == folded_directory:
            with suppress(OSError):
                return root if os.path.samefile(root, directory) else directory
    return directory


def anchor_exclude_pattern(pattern: str, directory: bytes) -> bytes:
    """Return `pattern` as bytes, anchored at `directory` if it is a path into it from outside.

    Shell completion produces such paths: for the directory photos, `photos/trip` becomes `/trip`.
    """
    pattern = os.path.expanduser(pattern)
    path = Path(os.path.abspath(pattern))
    is_path = os.path.isabs(pattern) or pattern.startswith(os.pardir + os.sep)
    if pattern and (is_path or not is_within_directory(encode_real_path(Path()), directory)):
        for ancestor in path.parents:
            if encode_real_path(ancestor) == directory:
                return os.fsencode(f"/{path.relative_to(ancestor).as_posix()}")
    return os.fsencode(pattern)


class MissingRoots:
    """Track the roots with exclude patterns whose pictures are no longer at their stored paths."""

    def __init__(self, files: FileRepository) -> None:
        # Each entry is a root, a sample of its files as (relative path, size), and its patterns.
        self._missing_roots = []
        exclusions = files.list_exclusions()
        for root in {root for root, _ in exclusions}:
            sample = files.sample_picture_files(root, _SAMPLE_FILE_COUNT)
            if os.path.realpath(root) == root and any(os.path.exists(path) for path, _ in sample):
                continue
            relative_sample = [(os.path.relpath(path, root), size) for path, size in sample]
            patterns = [pattern for pattern_root, pattern in exclusions if pattern_root == root]
            self._missing_roots.append((root, relative_sample, patterns))

    def add_roots(self, other: "MissingRoots") -> None:
        """Track the roots of `other` too, which another shard of the library has found."""
        self._missing_roots += other._missing_roots

    def find_exclude_patterns(self, directory: bytes) -> list[bytes]:
        """Return the patterns of a missing root that has moved to `directory`, or an empty list.

        One sampled file with the same relative path and size identifies the root.
        """
        for root, sample, patterns in self._missing_roots:
            if root == directory:
                continue
            for relative_path, size in sample:
                with suppress(OSError):
                    if os.path.getsize(os.path.join(directory, relative_path)) == size:
                        return patterns
        return []
