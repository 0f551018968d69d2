"""Store which shards a sharded library has, and assign content to them."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from semblant.common.atomic_write import replace_atomically, sync_to_disk
from semblant.encoding import Space
from semblant.errors import LibraryError
from semblant.storage.database import (
    LAYOUT_FILE_NAME,
    SHARD_FILE_NAME,
    SHARD_FILE_PATTERN,
    translate_storage_errors,
)
from semblant.storage.permissions import PRIVATE_FILE_MODE

_LAYOUT_FORMAT = 1
_JUMP_HASH_MULTIPLIER = 2862933555777941757


@dataclass(frozen=True)
class ShardLayout:
    """The content of a sharded library's own directory.

    The first `count` of `shard_names` are in use. Any others are still being filled.
    """

    shard_names: tuple[str, ...] = ()
    count: int = 0
    ray_address: str | None = None
    spaces: tuple[Space, ...] = ()  # those that have pictures, oldest first
    has_unsharded_files: bool = False  # from the start of a conversion until they are deleted

    @property
    def is_growing(self) -> bool:
        return len(self.shard_names) > self.count


def read_shard_layout(library_path: Path) -> ShardLayout:
    """Return the layout of the sharded library at `library_path`, or raise LibraryError."""
    path = library_path / LAYOUT_FILE_NAME
    with translate_storage_errors(library_path):
        text = path.read_bytes()
    try:
        data = json.loads(text)
        if data["format"] != _LAYOUT_FORMAT:
            raise LibraryError(f"{path} has format {data['format']}. Upgrade Semblant to read it.")
        spaces = tuple(Space(**fields) for fields in data["spaces"])
        return ShardLayout(
            tuple(data["shard_names"]),
            data["count"],
            data["ray_address"],
            spaces,
            data.get("has_unsharded_files", False),
        )
    except (ValueError, KeyError, TypeError) as error:
        raise LibraryError(f"{path} is corrupt ({error!r}). Restore it from a backup.") from error


def write_shard_layout(library_path: Path, layout: ShardLayout) -> None:
    """Replace the stored layout, atomically and durably."""
    _write_json(library_path / LAYOUT_FILE_NAME, {"format": _LAYOUT_FORMAT, **asdict(layout)})


def create_shard_name(index: int) -> str:
    """Return a new directory name for shard `index`. No leftover of another library has it."""
    return f"{index}-{os.urandom(4).hex()}"


def parse_shard_index(shard_name: str) -> int:
    return int(shard_name.partition("-")[0])


def list_shard_names(library_path: Path) -> list[str]:
    """Return the names of the library's shards on this machine's disk, used or not."""
    return [path.parent.name for path in library_path.glob(SHARD_FILE_PATTERN)]


def get_shard_path(library_path: Path, shard_name: str) -> Path:
    """Return the directory of a shard, on the node that has it."""
    return library_path / "shards" / shard_name


def read_partition_count(shard_path: Path) -> int:
    """Return the shard count for which the shard holds exactly its share, or 0 if there is none."""
    path = shard_path / SHARD_FILE_NAME
    try:
        text = path.read_bytes()
        return int(json.loads(text)["count"]) if text else 0  # see `is_replacement_shard`
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LibraryError(f"Cannot read {path} ({error!r}).") from error


def is_replacement_shard(shard_path: Path) -> bool:
    """Return whether the shard's marker file is empty, by which a user replaces a lost shard.

    An empty directory does not suffice, because it may be the mount point of the shard's disk.
    """
    with translate_storage_errors(shard_path):
        return not (shard_path / SHARD_FILE_NAME).stat().st_size


def write_partition_count(shard_path: Path, count: int) -> None:
    """Store the value of `read_partition_count`, which also marks the directory as a shard."""
    _write_json(shard_path / SHARD_FILE_NAME, {"count": count})


def compute_shard_index(digest: bytes, shard_count: int) -> int:
    """Return the shard of the content `digest`, by Lamping and Veach's jump consistent hash.

    A larger `shard_count` moves content only to the added shards. A video's frames have the same
    leading bytes as the video, and so the same shard. This function is part of the format.
    """
    state = int.from_bytes(digest[:8], "big")
    index = 0
    while True:
        state = (state * _JUMP_HASH_MULTIPLIER + 1) % 2**64
        next_index = ((index + 1) << 31) // ((state >> 33) + 1)
        if next_index >= shard_count:
            return index
        index = next_index


def _write_json(path: Path, data: dict[str, object]) -> None:
    with translate_storage_errors(path.parent), replace_atomically(path) as temporary_path:
        temporary_path.touch(PRIVATE_FILE_MODE)
        temporary_path.write_text(json.dumps(data, indent=1), "utf-8")
        sync_to_disk(temporary_path)
