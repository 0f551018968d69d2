"""Find the shard that holds a picture, and call it."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from semblant.common.paths import encode_path_variants
from semblant.datatypes.hits import Hit
from semblant.errors import ClusterError
from semblant.media.decode import PictureSource
from semblant.session.picture_sources import compute_source_digest
from semblant.session.read_session import ReadSession
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.storage.shard_layout import compute_shard_index

Result = TypeVar("Result")
PictureKey = int | bytes | Path  # an id, a digest, or the path of a file at the last scan

_MAX_REMEMBERED_HITS = 100_000


class Owner(NamedTuple):
    """The shard that holds a picture."""

    shard_index: int
    picture_id: int


def remember_hits(group: ShardGroup, hits: Iterable[Hit]) -> None:
    """Record the digests of `hits`, so that a call for one of their ids goes to one shard."""
    memory = group.memory
    if len(memory.digests_by_id) > _MAX_REMEMBERED_HITS:
        memory.digests_by_id = {}
    memory.digests_by_id.update((hit.id, bytes.fromhex(hit.digest)) for hit in hits)


def find_owners(group: ShardGroup, keys: Sequence[PictureKey]) -> list[Owner | None]:
    """Return the owner of each of `keys`, or None if no available shard has that picture."""
    owners: list[Owner | None] = [None] * len(keys)
    for shard_index, picture_ids in group.call_available(_find_picture_ids, keys).items():
        for position, picture_id in enumerate(picture_ids):
            if picture_id is not None:
                owners[position] = Owner(shard_index, picture_id)
    return owners


def call_owner(
    group: ShardGroup,
    picture: PictureSource | Hit | int | None,
    function: Callable[..., Result],
    *arguments: Any,
) -> Result:
    """Return `function(shard, picture, *arguments)` of the shard that may hold `picture`.

    If that is missing, another shard reads the picture's file. An id then raises ClusterError. A
    file that the shard's machine lacks is sent as bytes.
    """
    if isinstance(picture, int):
        return group.call_one(_find_shard_of_id(group, picture), function, picture, *arguments)
    digest = bytes.fromhex(picture.digest) if isinstance(picture, Hit) else None
    digest = digest or compute_source_digest(picture) or b""
    owner_index = compute_shard_index(digest, group.layout.count)
    for index in (owner_index, *range(group.layout.count)):
        if index in group.problems:
            continue
        try:
            source = _make_readable(group, index, picture) if isinstance(picture, Path) else picture
            return group.call_one(index, function, source, *arguments)
        except ClusterError:
            if index not in group.problems:
                raise
    raise ClusterError(group.describe_problems())


def _find_shard_of_id(group: ShardGroup, picture_id: int) -> int:
    """Return the shard that has `picture_id`. If none has, return one that will say so."""
    if digest := group.memory.digests_by_id.get(picture_id):
        return compute_shard_index(digest, group.layout.count)
    (owner,) = find_owners(group, [picture_id])
    if owner:
        return owner.shard_index
    group.require_all_shards()
    return 0


def _make_readable(group: ShardGroup, index: int, path: Path) -> Path | bytes:
    """Return `path` if it is the same file for shard `index`, or else its content."""
    path = path.absolute()
    is_same_file = group.call_one(index, _get_size_and_time, path) == _get_size_and_time(None, path)
    return path if is_same_file else path.read_bytes()


def _get_size_and_time(_: Shard | None, path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


def _find_picture_ids(shard: Shard, keys: Sequence[PictureKey]) -> list[int | None]:
    with shard.open_session() as session:
        slots = [_find_slot(session, key) for key in keys]
        pictures = session.pictures.get_pictures_by_slot([each for each in slots if each >= 0])
        return [pictures[slot].id if slot in pictures else None for slot in slots]


def _find_slot(session: ReadSession, key: PictureKey) -> int:
    """Return the slot of `key`, or -1."""
    pictures = session.pictures
    if isinstance(key, int):
        return pictures.get_slots_by_picture_id([key] if 0 < key < 2**63 else []).get(key, -1)
    if isinstance(key, bytes):
        _, slot = pictures.find_id_and_slot(key) or (0, -1)
        return slot
    slots = map(pictures.find_slot_by_path, encode_path_variants(key))
    return next((slot for slot in slots if slot is not None), -1)
