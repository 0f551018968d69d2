"""Count the matches of a search by month."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semblant.datatypes.browsing import MonthCount
from semblant.progress import OnProgress
from semblant.search.plan import QueryPlan
from semblant.search.planner import QueryPlanner
from semblant.search.query import SearchQuery, build_search_query
from semblant.session.cache import SessionCache
from semblant.session.read_session import ReadSession
from semblant.session.stored_columns import read_julian_days
from semblant.storage.database import open_reader
from semblant.vision.model_pair import ModelPair

_UNIX_EPOCH_JULIAN_DAY = 2440587.5
_SECONDS_PER_DAY = 86_400
_DEFAULT_ARGUMENTS: dict[str, Any] = {
    "like": None,
    "box": None,
    "where": None,
    "relevant": (),
    "irrelevant": (),
    "cutoff": True,
    "method": "default",
}
# Every picture is scored, and no hit is built.
_COUNTING_ARGUMENTS: dict[str, Any] = {"limit": 0, "offset": 0, "sort": "date", "exact": True}


def build_counting_query(text: str | None, search_arguments: Mapping[str, Any]) -> SearchQuery:
    """Return the query for `search_arguments` of `Library.search`, without paging or sorting."""
    arguments = {**_DEFAULT_ARGUMENTS, **search_arguments, **_COUNTING_ARGUMENTS}
    return build_search_query(text, **arguments)


def count_matches_by_month(
    library_path: Path,
    query: SearchQuery,
    models: ModelPair,
    cache: SessionCache,
    progress: OnProgress,
) -> list[MonthCount]:
    """Return the months that have a match of `query`, in the order of a search by date."""
    with open_reader(library_path) as db, ThreadPoolExecutor(1) as thread_pool:
        session = ReadSession(library_path, db, models, cache)
        plan = QueryPlanner(session, query, thread_pool, progress).build_plan()
        return count_ranked_months(session, plan)


def count_ranked_months(session: ReadSession, plan: QueryPlan) -> list[MonthCount]:
    """Return the result of `count_matches_by_month` for the `plan` of its query."""
    slots = plan.ranker.rank_page(session, plan).ranking.slots
    months = session.get_cached(_read_months)[session.frames.get_video_slots(slots)]
    # NaT is the smallest integer, so it comes last, as it does in a search.
    month_numbers, counts = np.unique(months.view(np.int64), return_counts=True)
    return [
        MonthCount(None if np.isnat(month) else str(month), int(count))
        for month, count in zip(month_numbers.view(months.dtype)[::-1], counts[::-1], strict=True)
    ]


def _read_months(session: ReadSession) -> NDArray[np.datetime64]:
    """Return the month of each slot, or NaT if it has no date."""
    seconds = (read_julian_days(session.pictures) - _UNIX_EPOCH_JULIAN_DAY) * _SECONDS_PER_DAY
    return np.rint(seconds).astype("datetime64[s]").astype("datetime64[M]")
