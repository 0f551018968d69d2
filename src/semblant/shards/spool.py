"""Keep the files that were assigned to a shard on its disk, where they outlast its process."""

import pickle
import shutil
from collections.abc import Iterator
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from semblant.ingest.assigned_files import AssignedFiles, ReservedPicture
from semblant.ingest.roots import MissingRoots
from semblant.media.walk import DirectoryListing
from semblant.shards.shard import Shard
from semblant.storage.database import translate_storage_errors
from semblant.storage.permissions import PRIVATE_DIRECTORY_MODE


def clear_spool(shard: Shard) -> None:
    shutil.rmtree(_get_spool_path(shard), ignore_errors=True)


def append_listings(shard: Shard, root: bytes, listings: list[DirectoryListing]) -> None:
    """Store the next `listings` of the walk of `root`."""
    _append_record(shard, _get_listings_file_name(root), listings)


def append_reservations(shard: Shard, pictures_by_path: dict[bytes, ReservedPicture]) -> None:
    _append_record(shard, "reservations", pictures_by_path)


def load_assigned_files(
    shard: Shard, missing_roots: MissingRoots, library_path: bytes
) -> AssignedFiles:
    """Return what was appended since `clear_spool`. The listings are read as they are scanned."""

    def iterate_listings(root: bytes) -> Iterator[DirectoryListing]:
        return chain.from_iterable(_iterate_records(shard, _get_listings_file_name(root)))

    pictures_by_path: dict[bytes, ReservedPicture] = {}
    for reservations in _iterate_records(shard, "reservations"):
        pictures_by_path |= reservations
    return AssignedFiles(iterate_listings, pictures_by_path, missing_roots, library_path)


def _get_listings_file_name(root: bytes) -> str:
    return f"listings-{sha256(root).hexdigest()}"


def _get_spool_path(shard: Shard) -> Path:
    return shard.path / "assigned"


def _append_record(shard: Shard, file_name: str, record: object) -> None:
    directory = _get_spool_path(shard)
    with translate_storage_errors(shard.path):
        directory.mkdir(PRIVATE_DIRECTORY_MODE, exist_ok=True)
        with (directory / file_name).open("ab") as file:
            pickle.dump(record, file)


def _iterate_records(shard: Shard, file_name: str) -> Iterator[Any]:
    """Yield the records of a file, which must exist: no listing would mean that all was deleted."""
    with (_get_spool_path(shard) / file_name).open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
