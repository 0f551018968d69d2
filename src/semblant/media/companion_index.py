"""Find the companions of a picture file by name: RAW files, sidecars, Live Photo videos."""

import os
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from semblant.media.cloud import is_cloud_only, parse_stub_name
from semblant.media.extensions import PICTURE_EXTENSIONS, get_extension, get_picture_stem
from semblant.media.verification import compute_file_digest

MAX_HASHED_BYTES = 1_000_000


class CompanionIndex:
    """A cache of directory listings. The database would lack a sidecar newer than the scan."""

    def __init__(self) -> None:
        self._names_by_directory: dict[Path, dict[str, list[str]]] = {}

    def get_companion_keys(self, path: Path) -> set[Hashable]:
        """Return a key for each companion of `path`. Equal keys mean equal content.

        If the directory is unreadable, the result is `{path}`, which matches no other picture's
        keys.
        """
        directory = path.parent
        if directory not in self._names_by_directory:
            try:
                self._names_by_directory[directory] = _list_names_by_prefix(directory)
            except OSError:
                return {path}  # it may have any companion
        names = self._names_by_directory[directory].get(path.stem.casefold(), ())
        return {_get_content_key(directory / name) for name in names if name != path.name}


def _list_names_by_prefix(directory: Path) -> dict[str, list[str]]:
    """Map each case-folded prefix that ends before a dot to the file names in `directory`.

    So a.jpg.xmp is under both `a` and `a.jpg`. A Live Photo's video, such as a_HEVC.mov, is also
    under the stem of its picture. Pictures other than RAW files are omitted.
    """
    names_by_prefix = defaultdict(list)
    for entry_name in os.listdir(os.fsencode(directory)):
        name = os.fsdecode(parse_stub_name(entry_name) or entry_name)
        if get_extension(name) not in PICTURE_EXTENSIONS:
            parts = name.casefold().split(".")
            for part_count in range(1, len(parts)):
                names_by_prefix[".".join(parts[:part_count])].append(name)
            if picture_stem := get_picture_stem(os.fsencode(name)):
                names_by_prefix[os.fsdecode(picture_stem).casefold()].append(name)
    return names_by_prefix


def _get_content_key(path: Path) -> Hashable:
    """Return the SHA-256 of a small local file, and otherwise `path`."""
    with suppress(OSError):
        is_small_file = path.is_file() and path.stat().st_size <= MAX_HASHED_BYTES
        if is_small_file and not is_cloud_only(os.fsencode(path)):
            return compute_file_digest(path)
    return path
