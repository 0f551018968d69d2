"""Detect files whose content is only in the cloud (OneDrive, iCloud Drive, Dropbox, Google Drive).

Reading one makes the operating system download it.
"""

import os

_SF_DATALESS = 0x40000000  # macOS
_FILE_ATTRIBUTE_OFFLINE = 0x1000  # Windows
_FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS = 0x400000
_PLACEHOLDER_ATTRIBUTES = _FILE_ATTRIBUTE_OFFLINE | _FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS
_STUB_SUFFIX = b".icloud"


def is_placeholder(status: os.stat_result) -> bool:
    """Return whether `status` has the macOS or Windows flags of a file that is not downloaded."""
    return bool(
        getattr(status, "st_flags", 0) & _SF_DATALESS
        or getattr(status, "st_file_attributes", 0) & _PLACEHOLDER_ATTRIBUTES
    )


def parse_stub_name(name: bytes) -> bytes | None:
    """Return NAME for `.NAME.icloud`, which replaces an evicted file before macOS 14."""
    if name.startswith(b".") and name.endswith(_STUB_SUFFIX):
        return name[1 : -len(_STUB_SUFFIX)]
    return None


def is_cloud_only(path: bytes) -> bool:
    """Return whether the file at `path` is a placeholder, or was replaced by a stub."""
    try:
        return is_placeholder(os.stat(path))
    except OSError:
        directory, name = os.path.split(path)
        return os.path.lexists(os.path.join(directory, b"." + name + _STUB_SUFFIX))
