"""Copy pictures from the shards into a temporary library, for the reads that need one database."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from semblant.common.batching import iterate_batches
from semblant.datatypes.hits import Hit
from semblant.errors import InputError
from semblant.progress import Progress
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.shards.teaching import list_custom_concepts, replace_custom_concepts
from semblant.shards.transfer import (
    TRANSFER_BATCH_SIZE,
    read_picture_batches,
    read_settings,
    update_derived_data,
    write_picture_batches,
)
from semblant.storage.database import open_writer, translate_storage_errors
from semblant.storage.exports import copy_export_records
from semblant.storage.pictures import count_pictures

MAX_GATHERED_PICTURES = 1_000_000

_DIRECTORY_PREFIX = ".semblant-gathered-"


@contextmanager
def gather_pictures(group: ShardGroup, hits: Sequence[Hit] | None) -> Iterator[Path]:
    """Yield the path of a library that has `hits`, or all pictures, with their ids.

    Raise InputError for more than `MAX_GATHERED_PICTURES`, and ClusterError if a shard is missing.
    """
    picture_count = sum(group.call_all(_count_pictures)) if hits is None else len(hits)
    if picture_count > MAX_GATHERED_PICTURES:
        raise InputError(
            f"A sharded library collects at most {MAX_GATHERED_PICTURES:,} pictures for this, got "
            f"{picture_count:,}. Select fewer with a search, or export CSV, which has no limit."
        )
    if hits is None:
        picture_ids = list(chain(*group.call_all(_list_picture_ids)))
    else:
        # An XMP export must know which other pictures a.xmp could describe.
        paths = [os.fsencode(path) for hit in hits for path in (hit.path, *hit.copies)]
        same_stem_ids = chain(*group.call_all(_list_same_stem_picture_ids, paths))
        picture_ids = [*(hit.id for hit in hits), *same_stem_ids]
    with translate_storage_errors(group.library_path):
        path = Path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX, dir=group.library_path))
    try:
        _fill_library(group, Shard(path, 0, group.models, progress=group.progress), picture_ids)
        copy_export_records(group.library_path, path)
        yield path
        copy_export_records(path, group.library_path)
    finally:
        shutil.rmtree(path, ignore_errors=True)


def delete_gathered_libraries(library_path: Path) -> None:
    """Delete the temporary libraries, which a killed process leaves."""
    for path in library_path.glob(f"{_DIRECTORY_PREFIX}*"):
        shutil.rmtree(path, ignore_errors=True)


def _fill_library(group: ShardGroup, destination: Shard, picture_ids: Sequence[int]) -> None:
    with open_writer(destination.path):
        pass
    write_picture_batches(destination, group.call_all(read_settings))
    picture_ids = sorted(set(picture_ids))
    done_count = 0
    for batch_ids in iterate_batches(picture_ids, TRANSFER_BATCH_SIZE):
        results = group.call_all(read_picture_batches, batch_ids, 1)
        write_picture_batches(destination, [batch for each in results for batch in each.values()])
        done_count += len(batch_ids)
        group.progress(Progress("Collecting from shards", done_count, len(picture_ids), "pictures"))
    update_derived_data(destination, builds_index=False)
    replace_custom_concepts(destination, group.call_one(0, list_custom_concepts))


def _count_pictures(shard: Shard) -> int:
    with shard.open_session() as session:
        return count_pictures(session.db)


def _list_same_stem_picture_ids(shard: Shard, paths: Sequence[bytes]) -> list[int]:
    """Return the shard's pictures that have a file with the directory and the stem of a path."""
    query = """SELECT picture FROM folders JOIN files ON folder = id
               WHERE path = ? AND name > ? AND name < ? AND picture IS NOT NULL"""
    picture_ids = []
    with shard.open_session() as session:
        for path in paths:
            directory, stem = os.path.split(os.path.splitext(path)[0])
            rows = session.db.execute(query, (directory, stem + b".", stem + b"/"))
            picture_ids += [picture_id for (picture_id,) in rows]
    return picture_ids


def _list_picture_ids(shard: Shard) -> list[int]:
    with shard.open_session() as session:
        return [each for (each,) in session.db.execute("SELECT id FROM pictures WHERE files")]
