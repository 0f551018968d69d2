"""Read one picture, or what needs only one shard, from a sharded library."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, TypeVar

from semblant.browse.picture_details import get_picture_details, identify_pictures
from semblant.datatypes.hits import Hit
from semblant.datatypes.results import PictureDetails, PictureIdentity
from semblant.errors import ClusterError
from semblant.ingest.watch import list_root_directories
from semblant.media.decode import PictureSource
from semblant.search.interpret import interpret_search_input
from semblant.session.read_session import ReadSession
from semblant.shards.consensus import Consensus
from semblant.shards.group import ShardGroup
from semblant.shards.owners import call_owner
from semblant.shards.shard import Shard

Result = TypeVar("Result")


def read_from_owner(
    group: ShardGroup,
    function: Callable[..., Result],
    picture: PictureSource | Hit | int,
    arguments: dict[str, Any],
) -> Result:
    """Return `function(library_path, picture, models=..., **arguments)` of the picture's shard."""
    result: Result = call_owner(group, picture, _call_with_library, function, arguments)
    return result


def get_shard_picture_details(group: ShardGroup, picture_id: int, verify: bool) -> PictureDetails:
    return call_owner(group, picture_id, _get_picture_details, verify)


def identify_shard_pictures(group: ShardGroup, digests: Sequence[str]) -> list[PictureIdentity]:
    """Return what `identify_pictures` does. Raise ClusterError if a shard is missing."""
    return list(chain(*group.call_all(_identify_pictures, digests)))


def interpret_shard_input(group: ShardGroup, search_input: str) -> tuple[str | None, str | None]:
    results = Consensus(group).call_available(_interpret_input, search_input)
    return next(iter(results.values()))


def list_shard_roots(group: ShardGroup) -> list[bytes]:
    """Return the roots of the first shard that answers. A watcher calls this continually."""
    for index in range(group.layout.count):
        if replies := group.call_indexes(_list_roots, {index: ()}, is_required=False):
            return replies[index]
    raise ClusterError(group.describe_problems())


def _call_with_library(
    shard: Shard, picture: object, function: Callable[..., Result], arguments: dict[str, Any]
) -> Result:
    return function(shard.path, picture, models=shard.models, **arguments)


def _get_picture_details(shard: Shard, picture_id: int, verify: bool) -> PictureDetails:
    return get_picture_details(shard.path, picture_id, shard.models, shard.cache, verify=verify)


def _identify_pictures(shard: Shard, digests: Sequence[str]) -> list[PictureIdentity]:
    return identify_pictures(shard.path, digests, shard.models)


def _interpret_input(
    shard: Shard, _: ReadSession, search_input: str
) -> tuple[str | None, str | None]:
    return interpret_search_input(shard.path, search_input, shard.models, shard.cache)


def _list_roots(shard: Shard) -> list[bytes]:
    return list_root_directories(shard.path)
