"""Group the copies of each picture: near-identical ones into variants, and variants by edits."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids
from semblant.duplicates.adjustments import Adjustments, measure_adjustments
from semblant.duplicates.alignment import FULL_EXTENT, Extent
from semblant.duplicates.edit_matching import EditMatcher
from semblant.duplicates.edits import CROPPED, Appearance
from semblant.duplicates.grouping import group_around_leaders
from semblant.duplicates.matching import PairMatcher
from semblant.duplicates.neighbors import find_candidate_pairs
from semblant.duplicates.pair_batches import evaluate_in_batches, normalize_pairs
from semblant.duplicates.signatures import find_signature_pairs
from semblant.duplicates.sketch_table import SketchTable
from semblant.progress import OnProgress, ignore_progress

# The extents of near-identical pictures in a frame that they share, by slot in ascending order.
Extents = dict[int, Extent]

_MAX_ASPECT_RATIO_FACTOR = 1.3  # cropping a fifth changes the aspect ratio by at most this
_SQUARE_TOLERANCE = 0.02


class Variant(NamedTuple):
    """Near-identical pictures: an original or an edit of it, and its resized or cropped copies."""

    extents: Extents
    appearance: Appearance = Appearance(1, 0)  # of the most complete; unused for a lone variant
    is_derived: bool = False  # it lacks an area or the colour that another variant has
    adjustments: Mapping[int, Adjustments] = MappingProxyType({})  # by slot; others have none


def find_near_duplicate_groups(
    vectors: NDArray[np.float16],
    table: SketchTable,
    pairs: Ids,
    progress: OnProgress = ignore_progress,
) -> list[Extents]:
    """Return the groups of two or more near-identical slots, sorted by their first slot.

    `vectors` has the global embeddings by slot, and `pairs` the candidates.
    """
    matcher = PairMatcher(vectors, table)
    groups = group_around_leaders(
        vectors, table.sort_pairs(pairs), matcher.match_pairs, "Comparing pictures", progress
    )
    aligned_groups = (
        {slot: matcher.get_extent(slot, leader) for slot in slots}
        for leader, slots in groups.items()
    )
    return sorted(aligned_groups, key=min)


def find_variant_groups(
    vectors: NDArray[np.float16],
    table: SketchTable,
    capture_times: NDArray[np.float64],
    pairs: Ids,
    progress: OnProgress,
) -> list[list[Variant]]:
    """Return the variants of each picture of `table` that has a copy.

    `capture_times` has seconds or NaN by slot, and `pairs` has the neighbors among `vectors`.
    """
    matcher = EditMatcher(vectors, table, capture_times)
    near_duplicates = [
        subgroup
        for group in find_near_duplicate_groups(vectors, table, pairs, progress)
        for subgroup in _split_by_aspect_ratio(group, table.aspect_ratios)
    ]
    differing_pairs = _register_differing_pairs(near_duplicates, table, matcher, capture_times)
    adjustments = {
        slot: measure_adjustments(*matcher.registrar.get_appearances(representative, slot))
        for representative, slot in differing_pairs
    }
    extents_by_representative = {
        _select_representative(extents, capture_times): extents
        for extents in _split_by_edits(near_duplicates, differing_pairs, table, matcher)
    }
    edit_groups = group_around_leaders(
        vectors,
        _propose_edit_pairs(vectors, table, pairs, extents_by_representative, progress),
        matcher.match_pairs,
        "Looking for edits",
        progress,
        matcher.get_leader_priority,
    )
    groups = [
        [
            Variant(
                extents_by_representative.pop(slot, {slot: FULL_EXTENT}),
                matcher.registrar.get_appearances(leader, slot)[1],
                slot in matcher.derived_slots,
                adjustments,
            )
            for slot in slots
        ]
        for leader, slots in edit_groups.items()
    ]
    unedited = extents_by_representative.values()
    return groups + [
        [Variant(extents, adjustments=adjustments)] for extents in unedited if len(extents) > 1
    ]


def _select_representative(extents: Extents, capture_times: NDArray[np.float64]) -> int:
    """Return the most complete slot of `extents`, preferably one with a capture time."""

    def get_sort_key(slot: int) -> tuple[float, bool]:
        area = extents[slot].width * extents[slot].height
        return -round(area, 2), math.isnan(capture_times[slot])

    return min(extents, key=get_sort_key)


def _split_by_aspect_ratio(group: Extents, aspect_ratios: Floats) -> list[Extents]:
    """Partition `group` into parts whose aspect ratios differ by no more than a crop explains.

    Embeddings and sketches ignore the aspect ratio, but a stretched copy replaces no original.
    """
    subgroups: list[Extents] = []
    min_aspect_ratio = 0.0
    for slot in sorted(group, key=aspect_ratios.item):
        if aspect_ratios[slot] > min_aspect_ratio * _MAX_ASPECT_RATIO_FACTOR:
            subgroups.append({})
            min_aspect_ratio = aspect_ratios.item(slot)
        subgroups[-1][slot] = group[slot]
    return subgroups


def _register_differing_pairs(
    groups: list[Extents],
    table: SketchTable,
    matcher: EditMatcher,
    capture_times: NDArray[np.float64],
) -> list[tuple[int, int]]:
    """Register each slot of `groups` that differs from its representative, and return the pairs."""
    representatives = [_select_representative(group, capture_times) for group in groups]
    pair_rows = [
        (representative, slot)
        for representative, group in zip(representatives, groups, strict=True)
        for slot in group
    ]
    pairs = np.array(pair_rows, np.int64).reshape(-1, 2)
    pairs = pairs[evaluate_in_batches(table.detect_differences, pairs)]
    pairs = pairs[matcher.registrar.register_pairs(pairs)]
    return [(representative, slot) for representative, slot in pairs.tolist()]


def _split_by_edits(
    groups: list[Extents],
    differing_pairs: list[tuple[int, int]],
    table: SketchTable,
    matcher: EditMatcher,
) -> Iterator[Extents]:
    """Partition each of the near-identical `groups` by the edits from its representative.

    A crop stays with its source, unless it is a square of a picture that is not.
    """
    edits_by_slot = {}
    for representative, slot in differing_pairs:
        edits = set(matcher.list_verified_edits(representative, slot))
        is_square = abs(table.aspect_ratios[[representative, slot]] - 1) < _SQUARE_TOLERANCE
        if is_square[0] or not is_square[1]:
            edits.discard(CROPPED)
        edits_by_slot[slot] = frozenset(edits)
    for group in groups:
        subgroups: dict[frozenset[str], Extents] = defaultdict(dict)
        for slot, extent in group.items():
            subgroups[edits_by_slot.get(slot, frozenset())][slot] = extent
        yield from subgroups.values()


def _propose_edit_pairs(
    vectors: NDArray[np.float16],
    table: SketchTable,
    neighbor_pairs: Ids,
    extents_by_representative: dict[int, Extents],
    progress: OnProgress,
) -> Ids:
    """Return candidate pairs of variants, each of which is named by its representative."""
    representatives = np.arange(len(vectors))
    for representative, extents in extents_by_representative.items():
        representatives[list(extents)] = representative
    copied_slots = np.array(sorted(extents_by_representative), np.int64)
    # A picture's near-identical copies may fill its list of neighbors.
    copied_pairs = find_candidate_pairs(vectors, copied_slots)
    sketch_ids = np.unique(table.sketch_ids[representatives[table.slots]])
    signature_pairs = find_signature_pairs(table.signatures, sketch_ids, progress)
    pairs = np.vstack([neighbor_pairs, copied_pairs, signature_pairs])
    return table.sort_pairs(normalize_pairs(representatives[pairs]))
