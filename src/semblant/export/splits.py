"""Assign pictures to training, validation and test sets, keeping copies and bursts together."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from semblant.datatypes.results import Duplicates
from semblant.errors import InputError

SPLIT_NAMES = "train", "val", "test"


class SplitRequest(NamedTuple):
    """The share of each of `SPLIT_NAMES`, and the groups of picture ids that must stay together."""

    shares: Sequence[float]
    groups: Iterable[Sequence[int]]


def create_split_request(
    split: object, format: str, find_duplicates: Callable[..., Iterable[Duplicates]]
) -> SplitRequest | None:
    """Return the request for the `split` of an export, or None. Raise `InputError` if invalid."""
    if split is None:
        return None
    if format not in ("yolo", "parquet"):
        raise InputError("`split=` requires the format yolo or parquet.")
    shares = _parse_shares(split)
    groups = [*find_duplicates(), *find_duplicates(similar=True)]
    return SplitRequest(shares, [group.ids for group in groups])


def _parse_shares(split: Any) -> tuple[float, ...]:
    """Return the shares of `split`: one for "val", or two or three, also as text with commas."""
    try:
        values = split.split(",") if isinstance(split, str) else split
        shares = tuple(map(float, values if isinstance(values, Iterable) else [values]))
    except (TypeError, ValueError):
        shares = ()
    if len(shares) == 1:
        shares = 1 - shares[0], shares[0]
    is_valid = len(shares) in (2, 3) and all(share > 0 for share in shares)
    if not is_valid or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise InputError(
            "`split=` is the share of val, such as 0.2, or those of train, val and test, such as "
            f"0.8,0.1,0.1, which add up to 1. Got {split!r:.40}."
        )
    return shares


def assign_splits(request: SplitRequest, digests_by_id: Mapping[int, bytes]) -> dict[int, str]:
    """Return the name of the set of each picture. It depends on their content, not on their order.

    Each group, the largest first, joins the set that is least full.
    """
    from scipy.cluster.hierarchy import DisjointSet

    linked_ids = DisjointSet(digests_by_id)  # a shot of a burst may have copies too
    for picture_ids in request.groups:
        for picture_id in picture_ids:
            linked_ids.add(picture_id)
            linked_ids.merge(picture_ids[0], picture_id)
    groups = defaultdict(list)
    for picture_id in sorted(digests_by_id, key=digests_by_id.__getitem__):
        groups[linked_ids[picture_id]].append(picture_id)
    counts = [0] * len(request.shares)
    names_by_id: dict[int, str] = {}
    for group in sorted(groups.values(), key=len, reverse=True):
        fill_levels = [count / share for count, share in zip(counts, request.shares, strict=True)]
        index = fill_levels.index(min(fill_levels))
        counts[index] += len(group)
        names_by_id |= dict.fromkeys(group, SPLIT_NAMES[index])
    return names_by_id
