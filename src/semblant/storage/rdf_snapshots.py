"""Manage the library's RDF stores: immutable snapshots, which are made on demand.

Each reader pins its snapshot with a lock file. A stale snapshot is the base of the next one, and is
then deleted once it is unpinned.
"""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout

from semblant.common.atomic_write import replace_atomically
from semblant.common.file_signature import get_file_signature
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE

_RDF_DIRECTORY = "rdf"
_MANIFEST_FILE_NAME = "contents.txt"
_SNAPSHOT_PREFIX = "snapshot-"  # entries without this prefix are never deleted


class SnapshotWriter(Protocol):
    """Writes the RDF of one state of the database to an empty `directory`."""

    revision: int  # identifies that state
    variant: str  # identifies all other inputs of the RDF

    def build_store(self, directory: Path) -> None: ...

    def update_store(self, base_directory: Path, directory: Path) -> bool:
        """Start from the snapshot `base_directory`. Return False if that is not possible."""


@contextmanager
def lock_rdf_snapshots(library: Path) -> Iterator[None]:
    """Exclude other processes from making or deleting snapshots, unless `library` is read-only."""
    with ExitStack() as exit_stack:
        if _is_writable(library):
            exit_stack.enter_context(FileLock(library / "rdf.lock"))
        yield


def pin_rdf_snapshot(library: Path, writer: SnapshotWriter, exit_stack: ExitStack) -> Path:
    """Return the directory of the snapshot that `writer` identifies, until `exit_stack` closes.

    If it is missing or corrupt, `writer` makes it; for a read-only `library`, in a temporary
    directory. The caller must have entered `lock_rdf_snapshots` before it opened the database, or
    it could write a snapshot of data that `forget` has erased since.
    """
    name = f"{_SNAPSHOT_PREFIX}{writer.revision % 2**64:016x}-{writer.variant}"
    directory = library / _RDF_DIRECTORY / name
    is_current = _matches_manifest(directory)
    if not _is_writable(library):
        if not is_current:
            directory = Path(exit_stack.enter_context(tempfile.TemporaryDirectory()), name)
            _write_snapshot(library, writer, directory)
        return directory
    if not is_current:
        if directory.is_dir():
            # Rename instead of deleting, because a reader may still pin it.
            os.rename(directory, directory.with_name(f"{_SNAPSHOT_PREFIX}{secrets.token_hex(8)}"))
        with replace_atomically(directory, f"{_SNAPSHOT_PREFIX}partial") as partial_directory:
            _write_snapshot(library, writer, partial_directory)
    pin_path = directory / f"{secrets.token_hex(8)}.pin"
    exit_stack.callback(pin_path.unlink, missing_ok=True)
    exit_stack.enter_context(FileLock(pin_path))
    _delete_unpinned_snapshots(library)
    return directory


def _write_snapshot(library: Path, writer: SnapshotWriter, directory: Path) -> None:
    """Write `directory` by updating the latest snapshot of the variant, or else from scratch."""
    snapshots = library.glob(f"{_RDF_DIRECTORY}/{_SNAPSHOT_PREFIX}*-{writer.variant}")
    base_directory = max(
        filter(_matches_manifest, snapshots),
        key=lambda snapshot: (snapshot / _MANIFEST_FILE_NAME).stat().st_mtime_ns,
        default=None,
    )
    _create_empty_directory(directory)
    if not (base_directory and writer.update_store(base_directory, directory)):
        if _is_writable(library):
            _delete_unpinned_snapshots(library)  # a build needs their disk space
        _create_empty_directory(directory)
        writer.build_store(directory)
    (directory / _MANIFEST_FILE_NAME).write_bytes(_build_manifest(directory))


def _create_empty_directory(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(PRIVATE_DIRECTORY_MODE, parents=True)


def _is_writable(library: Path) -> bool:
    return os.access(library, os.W_OK)


def delete_unpinned_rdf_snapshots(library: Path) -> None:
    """Delete every snapshot that no reader is using, including the current one."""
    with lock_rdf_snapshots(library):
        _delete_unpinned_snapshots(library)


def list_rdf_snapshots(library: Path) -> list[Path]:
    """Return all snapshot directories, including stale and partial ones."""
    return list(library.glob(f"{_RDF_DIRECTORY}/{_SNAPSHOT_PREFIX}*"))


def has_corrupt_rdf_snapshot(library: Path) -> bool:
    """Return whether the files of any completed snapshot differ from its manifest."""
    if not (library / _RDF_DIRECTORY).is_dir():
        return False
    with lock_rdf_snapshots(library):
        return not all(
            map(_matches_manifest, library.glob(f"{_RDF_DIRECTORY}/{_SNAPSHOT_PREFIX}*-*"))
        )


def _build_manifest(directory: Path) -> bytes:
    """Return the serialized name, size and modification time of each file of a snapshot.

    Oxigraph has checksums, but interprets some truncated files as an earlier state.
    """
    paths = (
        path
        for path in directory.iterdir()
        if path.suffix != ".pin" and path.name != _MANIFEST_FILE_NAME
    )
    entries = sorted((path.name, *get_file_signature(path.stat())[:2]) for path in paths)
    return ascii(entries).encode()


def _matches_manifest(directory: Path) -> bool:
    """Return whether the snapshot's files equal its stored manifest; False on an I/O error."""
    with suppress(OSError):
        return (directory / _MANIFEST_FILE_NAME).read_bytes() == _build_manifest(directory)
    return False


def _delete_unpinned_snapshots(library: Path) -> None:
    """Delete each snapshot whose pins are all unlocked. Call it in `lock_rdf_snapshots`."""
    for directory in list_rdf_snapshots(library):
        with suppress(Timeout):
            for pin_path in directory.glob("*.pin"):
                with FileLock(pin_path, timeout=0):
                    pass
            shutil.rmtree(directory, ignore_errors=True)
