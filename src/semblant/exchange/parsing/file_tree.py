"""Cached listings of the files below a directory, with the same exclusions as indexing."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from semblant.errors import PictureError
from semblant.media.extensions import PICTURE_EXTENSIONS, VIDEO_EXTENSIONS
from semblant.media.formats import detect_picture_formats
from semblant.media.walk import walk_directory_tree

MEDIA_EXTENSIONS = PICTURE_EXTENSIONS | VIDEO_EXTENSIONS


def is_picture_name(name: str) -> bool:
    """Return whether `name` has a stem and the extension of a picture or video format."""
    stem, _, extension = name.rpartition(".")
    return bool(stem) and extension.lower() in MEDIA_EXTENSIONS


def get_file_stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


class FileTree:
    """The files below `root`, listed once on first use.

    Paths are strings, because creating a million Path objects takes seconds.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.unreadable_paths: list[str] = []  # filled by the walk
        self._entries_by_directory: dict[str, dict[str, bool]] = {}

    @cached_property
    def files(self) -> list[str]:
        """The sorted paths of all files. The first access also fills `unreadable_paths`."""
        paths: list[bytes] = []
        for listing in walk_directory_tree(os.fsencode(self.root), skipped_directory=b""):
            paths += (os.path.join(listing.directory, name) for name in listing.files)
            self.unreadable_paths += map(os.fsdecode, listing.errors_by_path)
        return sorted(map(os.fsdecode, paths))

    @cached_property
    def pictures(self) -> list[str]:
        """The sorted paths of the pictures, including those without an extension."""
        return [
            path for path in self.files if is_picture_name(path) or _is_extensionless_picture(path)
        ]

    def find_by_suffix(self, *suffixes: str) -> list[Path]:
        """Return the files whose lowercased path ends with one of `suffixes`."""
        return [Path(path) for path in self.files if path.lower().endswith(suffixes)]

    def has_file(self, path: str) -> bool:
        """Return whether `path` is a file, without walking the tree.

        Below `root`, the check is case-sensitive even on a case-insensitive file system.
        """
        directory = os.path.join(self.root, "")
        if not path.startswith(directory):
            return os.path.isfile(path)
        *parent_parts, name = path[len(directory) :].split(os.sep)
        for part in parent_parts:
            if part not in self._list_directory(directory):
                return False
            directory += part + os.sep
        return self._list_directory(directory).get(name, False)

    def _list_directory(self, directory: str) -> dict[str, bool]:
        """Return the cached entries of `directory`: whether each is a file, keyed by name.

        Unreadable entries are omitted.
        """
        if directory not in self._entries_by_directory:
            entries = self._entries_by_directory[directory] = {}
            with suppress(OSError), os.scandir(directory) as scan:
                for entry in scan:
                    with suppress(OSError):
                        entries[entry.name] = entry.is_file()
        return self._entries_by_directory[directory]


class LibraryFileTree(FileTree):
    """A library's pictures, which need not be below `root`.

    The file system is never searched for them, because they may be offline.
    """

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        super().__init__(Path(os.path.realpath(root)))  # a library records real paths
        self.paths = files
        self.files = self.pictures = list(map(os.fspath, files))
        self.indices_by_path = {path: index for index, path in enumerate(self.files)}

    def has_file(self, path: str) -> bool:
        """Return whether `path` is one of the library's pictures, without accessing the disk."""
        return path in self.indices_by_path


def _is_extensionless_picture(path: str) -> bool:
    """Return whether `path` has no extension and its content has a picture format's signature."""
    if os.path.splitext(path)[1]:
        return False
    try:
        with open(path, "rb") as stream:
            return bool(detect_picture_formats(stream, path))
    except (OSError, PictureError):
        return False
