"""Create shards, and move their pictures to them from the old shards or an unsharded library.

The new shards are filled while searches still use the old layout. Then the layout changes, and the
old shards erase what has moved. After an interruption, the next call continues.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import TypeVar

from semblant.errors import InputError, LibraryError
from semblant.ingest.metadata_update import commit_keywords_and_full_text
from semblant.ingest.purge import purge_erased_data
from semblant.progress import Progress
from semblant.shards.conversion import delete_unsharded_files
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.shards.teaching import list_custom_concepts, replace_custom_concepts
from semblant.shards.transfer import (
    TRANSFER_BATCH_SIZE,
    PictureBatch,
    read_max_picture_id,
    read_picture_batches,
    read_settings,
    update_derived_data,
    write_picture_batches,
)
from semblant.storage import erasure
from semblant.storage.database import LAYOUT_FILE_NAME, has_database, open_writer
from semblant.storage.keywords import delete_unused_user_concepts
from semblant.storage.pictures import list_picture_repositories
from semblant.storage.previews import delete_previews
from semblant.storage.shard_layout import (
    compute_shard_index,
    create_shard_name,
    is_replacement_shard,
    read_partition_count,
    write_partition_count,
)

Result = TypeVar("Result")


def resize_library(group: ShardGroup, requested_count: int | None) -> None:
    """Bring the library to `requested_count` shards, after finishing any interrupted change.

    The caller holds the library's writer lock. Raise InputError for fewer shards than it has.
    """
    planned_count = len(group.layout.shard_names)
    if requested_count and requested_count < planned_count:
        raise InputError(
            f"The library has {planned_count} shards, and shards can only be added: "
            f"`shards=` must be {planned_count} or more, got {requested_count}."
        )
    group.verifies_partition = False
    _initialize_replacement_shards(group)
    _erase_moved_pictures(group)
    for shard_count in (planned_count, requested_count or 0):
        if shard_count > group.layout.count:
            _add_shards(group, shard_count)
            _erase_moved_pictures(group)
    delete_unsharded_files(group)
    group.verifies_partition = True


def _initialize_replacement_shards(group: ShardGroup) -> None:
    """Give each shard that replaces a lost one the roots and the concepts of the others."""
    replacement_flags = group.call_all(_is_replacement_shard)
    indexes = [index for index, is_replacement in enumerate(replacement_flags) if is_replacement]
    if indexes:
        sources = {index: () for index in range(group.layout.count) if index not in indexes}
        settings = list(group.call_indexes(read_settings, sources).values())
        group.call_indexes(_initialize_replacement_shard, dict.fromkeys(indexes, (settings,)))


def _add_shards(group: ShardGroup, shard_count: int) -> None:
    new_indexes = range(group.layout.count, shard_count)
    _create_shards(group, new_indexes)
    max_picture_id = 0
    if group.layout.count or has_database(group.library_path):
        max_picture_id = max(_call_sources(group, read_max_picture_id))
        settings = _call_sources(group, read_settings)
        group.call_indexes(write_picture_batches, dict.fromkeys(new_indexes, (settings,)))
        _copy_pictures(group, new_indexes, max_picture_id + 1)
        group.call_indexes(update_derived_data, dict.fromkeys(new_indexes, (True,)), is_long=True)
        custom_concepts = _call_sources(group, list_custom_concepts)[0]
        group.call_indexes(replace_custom_concepts, dict.fromkeys(new_indexes, (custom_concepts,)))
    group.call_indexes(_complete_shard, dict.fromkeys(new_indexes, (shard_count, max_picture_id)))
    group.update_layout(count=shard_count)


def _create_shards(group: ShardGroup, indexes: range) -> None:
    """Create the shards `indexes`, except those of an interrupted call that are still available."""
    names = dict(enumerate(group.layout.shard_names))
    started = {index: () for index in indexes if index in names}
    resumed = group.call_indexes(read_max_picture_id, started, is_required=False)
    group.problems.clear()
    new_names = {index: create_shard_name(index) for index in indexes if index not in resumed}
    group.pool.place_shards(list(new_names.values()))
    group.update_layout(shard_names=tuple((names | new_names).values()))
    group.call_indexes(_create_shard, dict.fromkeys(new_names, ()))


def _copy_pictures(group: ShardGroup, new_indexes: range, end_id: int) -> None:
    """Copy the pictures of the shards `new_indexes` to them, in the order of their ids."""
    copied_ids = group.call_indexes(read_max_picture_id, dict.fromkeys(new_indexes, ()))
    # Each shard commits whole batches, so the one that has its highest id is complete.
    first_id = min(copied_ids.values()) // TRANSFER_BATCH_SIZE * TRANSFER_BATCH_SIZE
    for start_id in range(first_id, end_id, TRANSFER_BATCH_SIZE):
        group.progress(Progress("Moving to new shards", start_id, end_id, "ids"))
        picture_ids = range(start_id, start_id + TRANSFER_BATCH_SIZE)
        batches_by_shard: dict[int, list[PictureBatch]] = defaultdict(list)
        for batches in _call_sources(group, read_picture_batches, picture_ids, new_indexes.stop):
            for index, batch in batches.items():
                if batch.min_picture_id > copied_ids[index]:
                    batches_by_shard[index].append(batch)
        arguments = {index: (batches,) for index, batches in batches_by_shard.items()}
        group.call_indexes(write_picture_batches, arguments)


def _call_sources(
    group: ShardGroup, function: Callable[..., Result], *arguments: object
) -> list[Result]:
    """Call the shards in use, or if there are none yet, the unsharded library."""
    if group.layout.count:
        return group.call_all(function, *arguments)
    return [function(Shard(group.library_path, -1, group.models), *arguments)]


def _erase_moved_pictures(group: ShardGroup) -> None:
    shard_count = group.layout.count
    arguments = dict.fromkeys(range(shard_count), (shard_count,))
    group.call_indexes(_erase_foreign_pictures, arguments, is_long=True)


def _create_shard(shard: Shard) -> None:
    with open_writer(shard.path):
        write_partition_count(shard.path, 0)


def _is_replacement_shard(shard: Shard) -> bool:
    return is_replacement_shard(shard.path)


def _initialize_replacement_shard(shard: Shard, settings: list[PictureBatch]) -> None:
    with open_writer(shard.path):
        pass
    write_picture_batches(shard, settings)
    with open_writer(shard.path) as db:
        db.execute("UPDATE roots SET unfinished = 1")
        db.commit()
        write_partition_count(shard.path, 0)


def _complete_shard(shard: Shard, shard_count: int, max_picture_id: int) -> None:
    """Mark the shard as filled. The ids up to `max_picture_id` stay used, even forgotten ones."""
    with open_writer(shard.path, create=False) as db:
        db.execute("DELETE FROM sqlite_sequence WHERE name = 'pictures'")
        db.execute("INSERT INTO sqlite_sequence VALUES ('pictures', ?)", (max_picture_id,))
        db.commit()
    write_partition_count(shard.path, shard_count)


def _erase_foreign_pictures(shard: Shard, shard_count: int) -> None:
    """Erase the pictures that belong to another of `shard_count` shards, unless that is done."""
    partition_count = read_partition_count(shard.path)
    if partition_count > shard_count:
        raise LibraryError(
            f"{LAYOUT_FILE_NAME} names {shard_count} shards, but the library has grown to "
            f"{partition_count}. Restore the latest version of that file."
        )
    if partition_count == shard_count:
        return
    with open_writer(shard.path, create=False) as db:
        write_partition_count(shard.path, 0)
        digests = {
            picture_id: digest
            for picture_id, digest in db.execute(
                "SELECT id, digest FROM pictures WHERE length(digest) >= 32"
            )
            if compute_shard_index(digest, shard_count) != shard.index
        }
        picture_ids = list(digests)
        query = "DELETE FROM files WHERE picture IN (SELECT value FROM json_each(?))"
        db.execute(query, [json.dumps(picture_ids)])
        for pictures in list_picture_repositories(db):
            erasure.erase_slots(
                pictures, sorted(pictures.get_slots_by_picture_id(picture_ids).values())
            )
        erasure.erase_pictures(db, picture_ids)
        delete_unused_user_concepts(db)
        delete_previews(shard.path, digests.values())
        erasure.add_pending_erasure(db, b"")
        commit_keywords_and_full_text(db)
        purge_erased_data(shard.path, db, None)
        write_partition_count(shard.path, shard_count)
