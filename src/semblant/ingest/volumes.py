"""Distinguish a directory that was emptied from one whose volume is not mounted."""

import os
import sys
from collections.abc import Container, Iterator
from itertools import takewhile

from semblant.media.walk import DirectoryListing


def get_directory_identity(path: bytes) -> str | None:
    """Return the volume and inode of `path`, or None if it is inaccessible.

    An unmounted mount point has another volume, or for a bind mount another inode.
    """
    try:
        status = os.stat(path)
        volume = status.st_dev  # on Windows, the volume's serial number
        if sys.platform != "win32":
            # Device numbers are reused; most file systems derive `f_fsid` from their UUID.
            volume = os.statvfs(path).f_fsid or volume
    except OSError:
        return None
    return f"{volume}:{status.st_ino}"


class VolumeTracker:
    """Collect, during the walk of `root_directory`, evidence that each volume below it is mounted.

    An anchor is a directory at which a volume can disappear: one of `roots`, or a link.
    `stored_identities` has each anchor's identity from the last scan that found files below it.
    """

    def __init__(
        self, root_directory: bytes, roots: Container[bytes], stored_identities: dict[bytes, str]
    ) -> None:
        self.unreachable_paths: dict[bytes, str] = {}  # the reason, by path
        self._root_directory = root_directory
        self._roots = roots
        self._stored_identities = stored_identities
        self._listed_identities: dict[bytes, str | None] = {}  # by anchor
        self._occupied_directories: set[bytes] = set()  # directories with a file anywhere below

    def add_listing(self, listing: DirectoryListing) -> None:
        """Record the errors of `listing`, and the identity of its directory if it is an anchor."""
        self.unreachable_paths |= listing.errors_by_path
        if listing.is_link or listing.directory in self._roots:
            self._listed_identities[listing.directory] = get_directory_identity(listing.directory)

    def mark_occupied(self, directory: bytes) -> None:
        """Record that `directory`, and so each of its ancestors, contains a file."""
        self._occupied_directories.update(self._iterate_empty_ancestors(directory))

    def find_offline_anchors(self, directory: bytes) -> list[bytes]:
        """Return the anchors at or above `directory` that may be unmounted, nearest first."""
        return list(filter(self._may_be_offline, self._iterate_empty_ancestors(directory)))

    def get_changed_identities(self) -> dict[bytes, str]:
        """Return {anchor: identity} where the anchor contains files and its identity is new."""
        return {
            anchor: identity
            for anchor, identity in self._listed_identities.items()
            if identity
            and anchor in self._occupied_directories
            and identity != self._stored_identities.get(anchor)
        }

    def _may_be_offline(self, path: bytes) -> bool:
        """Return whether `path` is unreachable, or an anchor whose identity is not confirmed."""
        if path in self.unreachable_paths:
            return True
        if path not in self._listed_identities:
            return path in self._roots
        stored_identity = self._stored_identities.get(path)
        # The second stat detects a volume that was unmounted during the walk.
        return not (
            stored_identity
            and stored_identity == self._listed_identities[path] == get_directory_identity(path)
        )

    def _iterate_empty_ancestors(self, directory: bytes) -> Iterator[bytes]:
        """Yield `directory` and its ancestors, stopping before the first occupied one."""
        ancestors = _iterate_ancestors(directory, self._root_directory)
        return takewhile(lambda ancestor: ancestor not in self._occupied_directories, ancestors)


def _iterate_ancestors(directory: bytes, root_directory: bytes) -> Iterator[bytes]:
    """Yield `directory` and its ancestors, up to and including `root_directory`."""
    yield directory
    while directory != root_directory:
        directory = os.path.dirname(directory)
        yield directory
