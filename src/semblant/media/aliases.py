"""Recognize one file that is reached by several paths."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

# FAT stores modification times in steps of 2 s, and SFTP and WebDAV report whole seconds.
MTIME_TOLERANCE_SECONDS = 2


@dataclass
class PhysicalFile:
    """One file on disk, with all the paths that lead to it."""

    paths: list[Path]  # those without a symbolic link come first
    target: Path  # the first path, with symbolic links resolved
    may_be_alias: bool  # it may be an earlier file, seen through another mount
    modification_time: float


def group_aliases(paths: Iterable[Path]) -> list[PhysicalFile]:
    """Group `paths`, which have equal content, by the physical file that they lead to.

    Paths that are missing or inaccessible are dropped.
    """
    files: list[PhysicalFile] = []
    files_by_key: dict[Hashable, PhysicalFile] = {}
    mount_index = _MountIndex()
    targets = {path: Path(os.path.realpath(path)) for path in paths}
    for path in sorted(targets, key=lambda path: (path.is_symlink(), targets[path] != path)):
        try:
            stat = path.stat()
        except OSError:
            continue
        keys = list(_get_identity_keys(targets[path], stat))
        file = next((files_by_key[key] for key in keys if key in files_by_key), None)
        if file is None:
            may_be_alias = mount_index.add_file(targets[path].name, stat)
            file = PhysicalFile([], targets[path], may_be_alias, stat.st_mtime)
            files.append(file)
        file.paths.append(path)
        files_by_key.update(dict.fromkeys(keys, file))
    return files


def _get_identity_keys(target: Path, stat: os.stat_result) -> Iterator[Hashable]:
    """Yield keys, any of which shows that two paths lead to one file."""
    times = stat.st_mtime_ns, stat.st_ctime_ns
    yield target
    # Some case-insensitive mounts make up an inode number for each spelling.
    yield _fold_case(str(target)), times
    if stat.st_ino:  # 0 where the file system has no inode numbers
        yield stat.st_dev, stat.st_ino
        # Each mount of a share has its own device number, and reports the server's inode.
        yield stat.st_ino, times


class _MountIndex:
    """Finds files of equal content that cannot be shown to be separate.

    Two mounts of a share can differ in everything but the name and the approximate modification
    time. So can a file and its backup on another drive.
    """

    def __init__(self) -> None:
        self._devices: dict[tuple[str, int], set[Hashable]] = defaultdict(set)

    def add_file(self, name: str, stat: os.stat_result) -> bool:
        """Record a file, and return whether it may be an earlier one, seen on another device.

        That requires the same case-folded `name`, and about the same modification time.
        """
        name = _fold_case(name)
        mtime = round(stat.st_mtime)
        # Without inode numbers, two files on one device cannot be told apart either.
        device = stat.st_dev if stat.st_ino else object()
        nearby_times = range(mtime - MTIME_TOLERANCE_SECONDS, mtime + MTIME_TOLERANCE_SECONDS + 1)
        may_be_alias = any(
            other != device for time in nearby_times for other in self._devices[name, time]
        )
        self._devices[name, mtime].add(device)
        return may_be_alias


def _fold_case(text: str) -> str:
    """Return `text` normalized to NFC and case-folded."""
    return unicodedata.normalize("NFC", text).casefold()
