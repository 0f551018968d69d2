"""Write a file or a directory so that readers see all of it or none of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replace_atomically(target: Path, temporary_name: str | None = None) -> Iterator[Path]:
    """Yield a path beside `target`, at which the caller creates a file or a directory.

    That is renamed to `target` if the context exits normally, and is deleted otherwise. The default
    `temporary_name` is short, hidden and random. Pass one if a cleanup must find what a killed
    process left. To survive a power failure too, call `sync_to_disk` inside the context.
    """
    temporary_path = target.with_name(temporary_name or f".{os.urandom(4).hex()}.partial")
    try:
        yield temporary_path
        os.replace(temporary_path, target)
    except BaseException:
        if temporary_path.is_dir():
            shutil.rmtree(temporary_path, ignore_errors=True)
        else:
            temporary_path.unlink(missing_ok=True)
        raise


def sync_to_disk(path: Path) -> None:
    """Call fsync on the closed file `path`, or on each file of the directory `path`."""
    for file_path in path.iterdir() if path.is_dir() else [path]:
        with file_path.open("r+b") as file:  # Windows syncs only a writable file
            os.fsync(file.fileno())
