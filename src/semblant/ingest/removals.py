"""Track the files that a scan did not find."""

import os
from collections import defaultdict

from semblant.media.cloud import is_cloud_only
from semblant.storage.files import FileKey, FileRepository
from semblant.storage.history import FileHistory

_MAX_COPIES_CHECKED = 8  # keeps a thousand identical files from costing a million lstat calls


class PendingRemovals:
    """Defer the deletion of missing files until `apply_removals`, since they may have moved."""

    def __init__(self, files: FileRepository, history: FileHistory, space_id: int) -> None:
        self._files = files
        self._history = history
        self._space_id = space_id
        self._keys_by_picture: dict[int | None, list[FileKey]] = defaultdict(list)
        self._directory_ids: set[int] = set()
        self._roots: set[bytes] = set()

    def add_file(self, key: FileKey, picture_id: int | None) -> None:
        """Schedule the removal of the file `key`. `picture_id` is None for a non-picture."""
        self._keys_by_picture[picture_id].append(key)

    def add_directory(self, directory_id: int) -> None:
        """Schedule the removal of a directory and its files, but not its subdirectories."""
        if directory_id not in self._directory_ids:
            self._directory_ids.add(directory_id)
            known_files = self._files.get_directory_files(directory_id, self._space_id)
            for name, known_file in known_files.items():
                self.add_file((directory_id, name), known_file.picture_id)

    def add_root(self, root: bytes) -> None:
        """Schedule the removal of `root` and everything below it."""
        self._roots.add(root)
        for directory_id in self._files.get_directory_ids(root).values():
            self.add_directory(directory_id)

    def get_picture_ids(self) -> set[int]:
        """Return the ids of the pictures that had a missing file, even one that has only moved."""
        return set(filter(None, self._keys_by_picture))

    def has_missing_file(self, picture_id: int) -> bool:
        """Return whether a file of `picture_id` is still scheduled for removal."""
        return bool(self._keys_by_picture.get(picture_id))

    def pop_missing_file(self, picture_id: int) -> FileKey | None:
        """Delete the row of one file of `picture_id` that the scan missed, and return its key.

        Returns None if no such file is scheduled for removal.
        """
        keys = self._keys_by_picture.get(picture_id)
        return self._delete_moved_file(keys.pop()) if keys else None

    def pop_unscanned_file(self, picture_id: int) -> FileKey | None:
        """Delete the row of one file of `picture_id` that no longer exists, and return its key.

        This finds files in directories that are offline or were not scanned. Returns None if the
        first `_MAX_COPIES_CHECKED` files all exist.
        """
        for key, path in self._files.get_picture_paths(picture_id, _MAX_COPIES_CHECKED).items():
            if not os.path.lexists(path) and not is_cloud_only(path):
                return self._delete_moved_file(key)
        return None

    def apply_removals(self) -> int:
        """Delete the rows of the scheduled files, directories and roots.

        Each file's deletion is recorded in the history. Returns how many were picture files.
        """
        picture_file_count = 0
        for picture_id, keys in self._keys_by_picture.items():
            if picture_id:
                picture_file_count += len(keys)
            for key in keys:
                self._history.record_deletion(key, picture_id)
                self._files.delete_file(key)
        for directory_id in self._directory_ids:
            self._files.delete_directory(directory_id)
        for root in self._roots:
            self._files.delete_subtree(root)
        return picture_file_count

    def _delete_moved_file(self, key: FileKey) -> FileKey:
        """Delete the row of `key` without recording a deletion in the history, and return `key`."""
        self._files.delete_file(key)
        return key
