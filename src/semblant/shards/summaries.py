"""Add up the shards' status, concepts and places."""

import socket
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import xor
from typing import Any, TypeVar

from semblant.browse.concepts import select_concepts, summarize_candidate_concepts
from semblant.browse.places import (
    format_place_condition,
    list_excluded_namesakes,
    list_places,
    sort_places,
)
from semblant.browse.status import read_status
from semblant.datatypes.browsing import PlaceSummary
from semblant.datatypes.results import ConceptSummary
from semblant.datatypes.status import DirectoryStatus, ShardStatus, Status
from semblant.session.read_session import ReadSession
from semblant.shards.consensus import Consensus
from semblant.shards.group import ShardGroup
from semblant.shards.shard import Shard
from semblant.storage.shard_layout import get_shard_path

Item = TypeVar("Item")

_STATUS_COUNTS = "pictures", "files", "unexamined", "size", "videos", "drafts", "pending_videos"


def read_shard_status(group: ShardGroup) -> Status:
    """Return the totals of the available shards, and the state of each shard."""
    replies = group.call_available(_read_status_and_host)
    statuses = [status for status, _ in replies.values()]
    revision = reduce(xor, (int(status.revision, 16) for status in statuses))
    directory_groups = _group_items((each.folders for each in statuses), lambda each: each.path)
    skipped = set(chain(*(status.skipped for status in statuses)))
    shards = []
    for index, name in enumerate(group.layout.shard_names[: group.layout.count]):
        status, host = replies.get(index, (None, None))
        path = get_shard_path(group.library_path, name)
        picture_count = status.pictures if status else None
        shards.append(ShardStatus(index, path, host, picture_count, group.problems.get(index)))
    return replace(
        statuses[0],
        library=group.library_path,
        revision=f"{revision:016x}",
        models=tuple(dict.fromkeys(chain(*(status.models for status in statuses)))),
        folders=tuple(map(_merge_directories, directory_groups)),
        skipped=tuple(sorted(skipped, key=lambda file: file.path)),
        pending=add_counts([status.pending for status in statuses]),
        shards=tuple(shards),
        **sum_attributes(statuses, _STATUS_COUNTS),
    )


def list_shard_concepts(
    group: ShardGroup, under: str | None, prefix: str | None
) -> list[ConceptSummary]:
    """Return what `list_concepts` does. Raise ClusterError if a shard is missing."""
    summary_lists = Consensus(group).call_all(_summarize_concepts, under, prefix)
    summaries = [
        replace(parts[0], **sum_attributes(parts, ["pictures"]))
        for parts in _group_items(summary_lists, lambda summary: summary.concept)
    ]
    return select_concepts(summaries, prefix)


def list_shard_places(group: ShardGroup) -> list[PlaceSummary]:
    """Return what `list_places` does. Raise ClusterError if a shard is missing."""
    place_groups = _group_items(group.call_all(_list_places), lambda place: place.location)
    labels = [parts[0].location for parts in place_groups]
    namesakes_by_shard = group.call_all(_list_namesakes, labels)
    return sort_places(
        replace(
            max(parts, key=lambda place: place.own_pictures),
            condition=format_place_condition(label, sorted(set(chain(*namesakes)))),
            **sum_attributes(parts, ["pictures", "own_pictures"]),
        )
        for label, parts, *namesakes in zip(labels, place_groups, *namesakes_by_shard, strict=True)
    )


def _group_items(
    item_lists: Iterable[Iterable[Item]], get_key: Callable[[Item], Hashable]
) -> list[list[Item]]:
    """Return the groups of items with equal keys, in the order of their first items."""
    items_by_key = defaultdict(list)
    for item in chain(*item_lists):
        items_by_key[get_key(item)].append(item)
    return list(items_by_key.values())


def sum_attributes(items: Sequence[object], names: Iterable[str]) -> dict[str, Any]:
    return {name: sum(getattr(item, name) for item in items) for name in names}


def add_counts(mappings: Iterable[dict[str, int]]) -> dict[str, int]:
    totals = Counter[str]()
    for counts in mappings:
        totals.update(counts)
    return dict(totals)


def _merge_directories(parts: Sequence[DirectoryStatus]) -> DirectoryStatus:
    occupied_parts = [part for part in parts if part.files]
    return replace(
        parts[0],
        files=sum(part.files for part in parts),
        offline=bool(occupied_parts) and all(part.offline for part in occupied_parts),
        unfinished=any(part.unfinished for part in parts),
    )


def _read_status_and_host(shard: Shard) -> tuple[Status, str]:
    return read_status(shard.path, shard.models.detector.name), socket.gethostname()


def _summarize_concepts(
    _: Shard, session: ReadSession, under: str | None, prefix: str | None
) -> list[ConceptSummary]:
    return summarize_candidate_concepts(session, under, prefix)


def _list_places(shard: Shard) -> list[PlaceSummary]:
    return list_places(shard.path, shard.models, shard.cache)


def _list_namesakes(shard: Shard, labels: Sequence[str]) -> list[list[str]]:
    with shard.open_session() as session:
        return [list_excluded_namesakes(session, label) for label in labels]
