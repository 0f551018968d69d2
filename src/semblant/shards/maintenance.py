"""Run `check` and `forget` on every shard."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from semblant.common.paths import encode_path_variants
from semblant.datatypes.results import Checkup
from semblant.errors import InputError
from semblant.ingest.check import check_library
from semblant.ingest.forget import forget_pictures
from semblant.ingest.options import IndexOptions
from semblant.shards.conversion import delete_unsharded_files
from semblant.shards.gathering import delete_gathered_libraries
from semblant.shards.group import ShardGroup
from semblant.shards.indexing import index_shards
from semblant.shards.shard import Shard
from semblant.shards.spool import clear_spool
from semblant.shards.teaching import list_custom_concepts, synchronize_custom_concepts
from semblant.storage.database import GROWTH_MESSAGE
from semblant.storage.files import FileRepository
from semblant.storage.frames import count_videos
from semblant.teaching.commands import find_concept_changes


class _EncodingState(NamedTuple):
    has_unencoded_pictures: bool
    has_videos: bool


def check_shards(group: ShardGroup) -> Checkup:
    """Return the problems of all shards. A missing shard is one, and the others are checked."""
    arguments = dict.fromkeys(range(group.layout.count), (False,))
    checkups = group.call_indexes(_check_shard, arguments, is_required=False, is_long=True)
    problems = [f"Shard {index}: {text}" for index in checkups for text in checkups[index].problems]
    concept_lists = list(group.call_available(list_custom_concepts).values()) if checkups else []
    if any(find_concept_changes(concepts, concept_lists[0]) for concepts in concept_lists):
        problems.append("The shards differ in their taught concepts.")
    if group.layout.is_growing:
        problems.append(GROWTH_MESSAGE)
    if group.problems:
        problems.append(group.describe_problems())
    return Checkup(not problems, tuple(problems), ())


def repair_shards(group: ShardGroup) -> Checkup:
    """Repair what `check_shards` finds. The caller holds the library's writer lock."""
    initial_checkup = check_shards(group)
    if initial_checkup.ok:
        return initial_checkup
    arguments = dict.fromkeys(group.list_available_indexes(), (True,))
    group.call_indexes(_check_shard, arguments, is_required=False, is_long=True)
    if not group.problems and not group.layout.is_growing:
        synchronize_custom_concepts(group)
        states = group.call_all(_read_encoding_state)
        if any(state.has_unencoded_pictures for state in states):
            has_videos = any(state.has_videos for state in states)
            index_shards(group, [], IndexOptions(videos=has_videos, objects=False, text=False))
    checkup = check_shards(group)
    repaired = tuple(each for each in initial_checkup.problems if each not in checkup.problems)
    return replace(checkup, repaired=repaired)


def forget_in_shards(group: ShardGroup, path: Path | None, deleted: bool) -> int:
    """Run `forget_pictures` on all shards. The caller holds the library's writer lock.

    Raise ClusterError before anything is erased if a shard is missing.
    """
    if group.layout.is_growing:  # they have copies of the pictures
        raise InputError(GROWTH_MESSAGE)
    group.call_all(clear_spool)
    delete_gathered_libraries(group.library_path)
    delete_unsharded_files(group)
    path = path and path.absolute()
    count = 0
    indexes = list(range(group.layout.count))
    # The shard of a picture file may refuse, and then no other may erase its earlier versions.
    has_file_by_shard = group.call_all(_has_picture_file, path) if path else []
    if any(has_file_by_shard):
        owner_index = indexes.pop(has_file_by_shard.index(True))
        count += group.call_one(owner_index, _forget_pictures, path, deleted)
    results = group.call_indexes(_try_forget_pictures, dict.fromkeys(indexes, (path, deleted)))
    errors = {index: result for index, result in results.items() if isinstance(result, str)}
    if len(errors) == group.layout.count:
        raise InputError(max(errors.values(), key=len))  # a longer message has more advice
    if deleted:  # also in the shards that do not know `path`
        results |= group.call_indexes(_forget_pictures, dict.fromkeys(errors, (None, True)))
    return count + sum(result for result in results.values() if isinstance(result, int))


def _check_shard(shard: Shard, repair: bool) -> Checkup:
    return check_library(shard.path, repair, shard.models, shard.progress)


def _read_encoding_state(shard: Shard) -> _EncodingState:
    with shard.open_session() as session:
        has_videos = bool(count_videos(session.db))
        return _EncodingState(session.pictures.has_unencoded_pictures(), has_videos)


def _has_picture_file(shard: Shard, path: Path) -> bool:
    with shard.open_session() as session:
        return any(map(FileRepository(session.db).find_picture_file, encode_path_variants(path)))


def _forget_pictures(shard: Shard, path: Path | None, deleted: bool) -> int:
    return forget_pictures(shard.path, path, deleted=deleted)


def _try_forget_pictures(shard: Shard, path: Path | None, deleted: bool) -> int | str:
    """Return the count of `forget_pictures`, or why this shard rejects `path`."""
    try:
        return _forget_pictures(shard, path, deleted)
    except InputError as error:
        return str(error)
