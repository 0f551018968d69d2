"""Detect whether a directory is on a network file system."""

import os
import sys
from functools import lru_cache
from pathlib import Path

_NETWORK_FILESYSTEM_TYPES = frozenset(
    "afpfs afs beegfs ceph cifs davfs gcsfuse glusterfs gpfs gvfsd-fuse lustre ncpfs nfs nfs4 "
    "rclone s3fs smb2 smb3 smbfs sshfs webdav".split()
)


def get_network_filesystem_type(directory: Path) -> str | None:
    """Return a type such as "nfs", or None if `directory` is local. It need not exist yet."""
    existing_path = next(
        (path for path in (directory, *directory.parents) if os.path.exists(path)), None
    )
    if not existing_path:
        return None
    device = existing_path.stat().st_dev
    # A nonzero major number means a block device. This saves searches the import of psutil.
    if sys.platform == "linux" and os.major(device):
        return None
    return _find_network_mount_type(Path(os.path.realpath(existing_path)), device)


@lru_cache(64)
def _find_network_mount_type(path: Path, device: int) -> str | None:
    """Return the type of the innermost mount that contains `path`, or None if it is local.

    `device` is only part of the cache key.
    """
    import psutil

    if path.drive.startswith("\\\\"):  # on Windows, a mapped drive resolves to its share
        return "smb"
    mounts = (
        mount
        for mount in reversed(psutil.disk_partitions(True))
        if path.is_relative_to(mount.mountpoint)
    )
    mount = max(mounts, key=lambda candidate: len(candidate.mountpoint), default=None)
    filesystem_type = mount.fstype.removeprefix("fuse.") if mount else None
    return filesystem_type if filesystem_type in _NETWORK_FILESYSTEM_TYPES else None
