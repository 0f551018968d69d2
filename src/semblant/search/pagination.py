"""Select a page of hits from a ranking, by score, by date or by fields."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Ids, find_top_indexes
from semblant.search.plan import Page
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.read_session import ReadSession
from semblant.storage.fields import get_picture_dates

if TYPE_CHECKING:
    from semblant.search.shortlist import Shortlist

# If at least one slot in this many is sorted, the keys of all slots are read and cached.
_KEY_CACHE_RATIO = 64
_MIN_BATCH_SIZE = 512  # pictures that are scored in sort order
_MAX_GROWTH_FACTOR = 4  # of the number of scored pictures, from one batch to the next
_ESTIMATE_SAFETY_FACTOR = 1.25
_MIN_SCORED_COUNT_FOR_INDEX = 8192
_MAX_RARE_MATCHES = 1500  # requested from the index, instead of scoring later pictures
_INDEX_COST_PER_MATCH = 20  # in the time to score one picture


def score_pictures_in_order(
    session: ReadSession, ranking: ScoredPictures, shortlist: "Shortlist", sort: str, page_end: int
) -> None:
    """Score pictures into `ranking`, in the order `sort`, until more than `page_end` of them match.

    If matches are so rare that `shortlist` finds all of them sooner, use that instead.
    """
    keys = session.get_cached(_read_sort_keys, sort)
    slots = np.flatnonzero(ranking.unscored_mask)
    slot_keys = keys[slots]
    scored_count = _MIN_BATCH_SIZE
    has_searched_index = False
    while True:
        max_key = _find_nth_smallest(slot_keys, scored_count)
        ranking.score_slots(slots[slot_keys <= max_key])
        match_count = int(np.count_nonzero(keys[ranking.slots] <= max_key))
        if scored_count >= len(slots) or match_count > page_end:
            return
        pictures_per_match = scored_count / max(match_count, 1)
        remaining_cost = (page_end + 1 - match_count) * pictures_per_match
        index_cost = len(slots) * match_count / scored_count * _INDEX_COST_PER_MATCH
        may_search_index = scored_count >= _MIN_SCORED_COUNT_FOR_INDEX and not has_searched_index
        if may_search_index and index_cost < remaining_cost:
            has_searched_index = True
            if len(shortlist.rank_page(0, _MAX_RARE_MATCHES)) < _MAX_RARE_MATCHES:
                return
        batch_size = max(_MIN_BATCH_SIZE, int(remaining_cost * _ESTIMATE_SAFETY_FACTOR))
        scored_count = min(scored_count + batch_size, scored_count * _MAX_GROWTH_FACTOR)


def select_page_positions(session: ReadSession, page: Page, ranking: ScoredPictures) -> Ids:
    """Return the positions in `ranking` of the page's hits, in the sort order of `page`.

    `ranking` must already contain every picture that can be on the page.
    """
    page_end = len(ranking.slots) if page.end is None else page.end
    if page.sort == "relevance" or not len(ranking.slots):
        return find_top_indexes(ranking.scores, page_end)[page.offset :]
    if len(ranking.slots) * _KEY_CACHE_RATIO >= session.pictures.slot_count:
        keys = session.get_cached(_read_sort_keys, page.sort)[ranking.slots]
    else:
        keys = _read_sort_keys(session, page.sort, ranking.slots)
    positions = np.flatnonzero(keys <= _find_nth_smallest(keys, page_end))
    order = np.lexsort((ranking.slots[positions], -ranking.scores[positions], keys[positions]))
    return positions[order[page.offset : page_end]]


def _find_nth_smallest(values: NDArray[np.float64], index: int) -> float:
    """Return `sorted(values)[index]`, or infinity if `index` is out of range."""
    return float(np.partition(values, index)[index]) if index < len(values) else np.inf


def _read_sort_keys(
    session: ReadSession, sort: str, slots: Ids | None = None
) -> NDArray[np.float64]:
    """Return a key for each of `slots` (default: all) that ascends in the order `sort`."""
    if sort == "date":
        return read_ages(session, slots)
    from semblant.search.field_order import rank_by_fields

    if slots is None:
        slots = np.arange(session.pictures.slot_count)
    return rank_by_fields(session, sort, slots).astype(np.float64)


def read_ages(session: ReadSession, slots: Ids | None) -> NDArray[np.float64]:
    """Return the negated Julian day of `slots` (default: all), which sorts the newest first."""
    from semblant.session.stored_columns import read_julian_days  # only a sort by date needs it

    if slots is None:
        all_slots = np.arange(session.pictures.slot_count)
        video_slots = session.frames.get_video_slots(all_slots)
        return -np.nan_to_num(read_julian_days(session.pictures))[video_slots]
    video_slots = session.frames.get_video_slots(slots)
    julian_days = get_picture_dates(session.db, session.pictures.space_id, video_slots.tolist())
    return -np.nan_to_num(np.array(julian_days, np.float64))
