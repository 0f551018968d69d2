"""Group pictures around leaders that every member matches, so that no chains form."""

from collections.abc import Callable
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids, Mask
from semblant.duplicates.neighbors import find_candidate_pairs
from semblant.duplicates.pair_batches import PairTest, evaluate_in_batches
from semblant.progress import OnProgress, Progress

LeaderPriority = Callable[[int], tuple[float, ...]]
"""Returns a sort key for a slot. The lowest is tried first as a leader."""

_MAX_ROUND_COUNT = 4
_PROGRESS_STEP_COUNT = 10
_MIN_PAIRS_PER_STEP = 16_384


def group_around_leaders(
    vectors: NDArray[np.float16],
    pairs: Ids,
    match_pairs: PairTest,
    stage: str,
    progress: OnProgress,
    get_priority: LeaderPriority = lambda _: (),
) -> dict[int, list[int]]:
    """Return the groups of two or more slots that the candidate `pairs` lead to, by their leader.

    `vectors` has the global embeddings by slot. `pairs`, and those that `match_pairs` receives,
    have the lower slot first. `progress` is reported under the name `stage`.
    """
    done_count = 0

    def match_and_report(batch: Ids) -> Mask:
        nonlocal done_count
        progress(Progress(stage, done_count, len(pairs), "pairs"))
        done_count += len(batch)
        return match_pairs(batch)

    step_size = max(_MIN_PAIRS_PER_STEP, len(pairs) // _PROGRESS_STEP_COUNT + 1)
    links = _index_links(pairs[evaluate_in_batches(match_and_report, pairs, step_size)])
    groups = {slot: [slot] for slot in links}
    _merge_groups(groups, links, match_pairs, get_priority)
    # Many copies fill each other's neighbor lists, so later rounds search among the leaders only.
    for _ in range(_MAX_ROUND_COUNT - 1):
        leaders = np.array(sorted(links.keys() & groups.keys()), np.int64)
        leader_pairs = find_candidate_pairs(vectors, leaders)
        links = _index_links(leader_pairs[match_pairs(leader_pairs)])
        previous_group_count = len(groups)
        _merge_groups(groups, links, match_pairs, get_priority)
        if len(groups) == previous_group_count:
            break
    if len(pairs):
        progress(Progress(stage, len(pairs), len(pairs), "pairs"))
    return {leader: sorted(group) for leader, group in groups.items() if len(group) > 1}


def _index_links(pairs: Ids) -> dict[int, Ids]:
    """Return, for each slot in `pairs`, the slots that it is paired with."""
    sources = pairs.ravel()
    targets = pairs[:, ::-1].ravel()[sources.argsort()]
    link_counts = np.bincount(sources)
    slots = np.flatnonzero(link_counts)
    bounds = pairwise([0, *link_counts[slots].cumsum().tolist()])
    return {
        slot: targets[start:end] for slot, (start, end) in zip(slots.tolist(), bounds, strict=True)
    }


def _merge_groups(
    groups: dict[int, list[int]],
    links: dict[int, Ids],
    match_pairs: PairTest,
    get_priority: LeaderPriority,
) -> None:
    """Merge `groups` in place, by leader clustering along `links`.

    `groups` has each leader's member slots, and `links` the other leaders that it matches. A group
    joins another only if all its members match that leader, so that gradual changes do not form a
    chain.
    """
    unassigned = set(links)

    def get_sort_key(slot: int) -> tuple[Any, ...]:
        # The uncropped picture is the one that matches every crop, so it has the most links.
        return -len(groups[slot]), get_priority(slot), -len(links[slot]), slot

    for leader in sorted(links, key=get_sort_key):
        if leader not in unassigned:
            continue
        unassigned.remove(leader)
        matching_slots = set(links[leader].tolist())
        frontier = [leader]
        visited: set[int] = set()
        while frontier:
            neighbors = np.concatenate([links[slot] for slot in frontier]).tolist()
            candidates = sorted(unassigned.intersection(neighbors) - visited)
            visited.update(candidates)
            members = (member for candidate in candidates for member in groups[candidate])
            if untested_slots := [member for member in members if member not in matching_slots]:
                pairs = [np.minimum(untested_slots, leader), np.maximum(untested_slots, leader)]
                is_match = match_pairs(np.stack(pairs, axis=1))
                matching_slots.update(compress(untested_slots, is_match.tolist()))
            frontier = [slot for slot in candidates if matching_slots.issuperset(groups[slot])]
            for slot in frontier:
                groups[leader] += groups.pop(slot)
                unassigned.remove(slot)
