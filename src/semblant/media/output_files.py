"""Write to paths that a user chose, without overwriting the user's files."""

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import IO

from semblant.common.atomic_write import replace_atomically, sync_to_disk
from semblant.errors import InputError


@contextmanager
def open_output_file(path: Path, can_overwrite: Callable[[IO[bytes]], bool]) -> Iterator[IO[bytes]]:
    """Yield a stream whose content atomically replaces `path` when the context exits normally.

    Raises InputError if writing fails, or if `path` is a non-empty file for which `can_overwrite`
    returns False. A pipe or a device is written directly.
    """
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            with path.open("wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        if target.exists() and target.stat().st_size:
            with target.open("rb") as existing_file:
                if not can_overwrite(existing_file):
                    raise InputError(
                        f"{path} already exists, and Semblant never overwrites a file that it "
                        "did not make, or that was changed since. Move it, or write elsewhere."
                    )
        with replace_atomically(target) as temporary_path, temporary_path.open("xb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error


def create_directories(path: Path) -> None:
    """Create `path` and any missing parents.

    `Path.mkdir(parents=True)` exceeds the recursion limit on deep paths.
    """
    missing_parents = list(takewhile(lambda parent: not parent.exists(), path.parents))
    for directory in (*reversed(missing_parents), path):
        directory.mkdir(exist_ok=True)


def replace_if_unchanged(path: Path, expected: bytes | None, data: bytes) -> None:
    """Atomically write `data` to `path`, provided that its content is still `expected`.

    `expected` is None for an absent file. Raises InputError if the file has changed or is
    read-only. An existing file keeps its permissions, and a symbolic link keeps its target.
    """
    target = Path(os.path.realpath(path))
    with replace_atomically(target) as temporary_path:
        with temporary_path.open("xb") as stream:
            stream.write(data)
        sync_to_disk(temporary_path)
        if (target.read_bytes() if target.exists() else None) != expected:
            raise InputError(f"{path} was modified during the export. Export again.")
        if expected is not None:
            if not target.stat().st_mode & stat.S_IWUSR:
                raise InputError(f"{path} is read-only.")
            shutil.copymode(target, temporary_path)
