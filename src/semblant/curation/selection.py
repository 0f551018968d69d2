"""Select pictures with a search, and return some of them as hits in a new order."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.common.batching import iterate_batches
from semblant.datatypes.hits import Hit, Hits
from semblant.errors import InputError
from semblant.progress import OnProgress
from semblant.search.executor import execute_plan
from semblant.search.plan import QueryPlan, RankedPage
from semblant.search.planner import QueryPlanner
from semblant.search.query import SearchQuery, build_search_query
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.cache import SessionCache
from semblant.session.read_session import ReadSession
from semblant.storage.database import open_reader
from semblant.storage.pictures import StoredPicture
from semblant.vision.model_pair import ModelPair

_PICTURE_BATCH_SIZE = 4096


class SelectionRequest(NamedTuple):
    """A library, and the pictures to curate: those that match `query` and are among any `hits`."""

    library_path: Path
    query: SearchQuery
    hits: Sequence[Hit] | None
    models: ModelPair
    cache: SessionCache
    progress: OnProgress


@dataclass(frozen=True)
class Selection:
    """The ascending `slots` of the selected pictures. Equal selections share cached results."""

    digest: bytes
    slots: Ids = field(compare=False)
    progress: OnProgress = field(compare=False)


def build_selection_query(search: Callable[..., Hits], options: Mapping[str, Any]) -> SearchQuery:
    """Return the query of `Library.search`, which is `search`, for `options`, without a limit.

    Without any options, it selects the whole library. Raise `InputError` for an unknown one.
    """
    defaults = {name: each.default for name, each in signature(search).parameters.items()}
    del defaults["copy_to"]
    if unknown_names := sorted(options.keys() - defaults.keys()):
        raise InputError(
            f"{unknown_names[0]!r} is not an option that selects pictures. "
            f"Choose from hits, {', '.join(defaults)}."
        )
    given_options = {name: value for name, value in options.items() if value is not None}
    defaults["limit"] = None
    return build_search_query(**defaults | (given_options or {"sort": "date"}))


@contextmanager
def open_selection(request: SelectionRequest) -> Iterator[tuple[ReadSession, Selection, QueryPlan]]:
    """Yield a session, the selected pictures, and the plan of the search that selected them."""
    with open_reader(request.library_path) as db, ThreadPoolExecutor(1) as thread_pool:
        session = ReadSession(request.library_path, db, request.models, request.cache)
        plan = QueryPlanner(session, request.query, thread_pool, request.progress).build_plan()
        if plan.page.limit is None and not plan.page.offset:  # the order is then irrelevant
            plan = plan._replace(page=plan.page._replace(sort="relevance"))
        page = plan.ranker.rank_page(session, plan)
        slots = np.unique(session.frames.get_video_slots(page.ranking.slots[page.positions]))
        if request.hits is not None:
            slots_by_id = session.pictures.get_slots_by_picture_id([hit.id for hit in request.hits])
            slots = slots[np.isin(slots, list(slots_by_id.values()))]
        yield session, Selection(sha256(slots.data).digest(), slots, request.progress), plan


def validate_count(name: str, value: object, minimum: int = 0) -> None:
    """Raise `InputError` unless `value`, the argument `name`, is an integer from `minimum`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise InputError(f"{name} must be an integer, {minimum} or more, got {value!r:.40}.")


def create_page_slice(limit: int | None, offset: int) -> slice:
    """Return the slice of a page of results. Raise `InputError` for an invalid argument."""
    validate_count("limit", 0 if limit is None else limit)
    validate_count("offset", offset)
    return slice(offset, None if limit is None else offset + limit)


def iterate_pictures(session: ReadSession, slots: Ids) -> Iterator[StoredPicture]:
    """Yield the picture in each of `slots`, which must have files, and may repeat."""
    for batch in iterate_batches(slots.tolist(), _PICTURE_BATCH_SIZE):
        pictures_by_slot = session.pictures.get_pictures_by_slot(list(set(batch)))
        yield from (pictures_by_slot[slot] for slot in batch)


class FixedRanking(NamedTuple):
    """A `PageRanker` whose `slots` are already in their final order."""

    slots: Ids
    scores: Floats

    def rank_page(self, session: ReadSession, plan: QueryPlan) -> RankedPage:
        ranking = ScoredPictures(session, (), False, np.zeros_like(session.searchable_mask))
        ranking.slots, ranking.scores = self
        return RankedPage(ranking, np.arange(len(self.slots)))


def get_hits(request: SelectionRequest, picture_ids: Iterable[int]) -> Hits:
    """Return a hit for each distinct one of `picture_ids` that is among the selected pictures."""
    if not isinstance(picture_ids, Iterable):
        raise InputError(f"picture_ids must be a list of integers, got {picture_ids!r:.40}.")
    ids = list(picture_ids)
    for picture_id in ids:
        validate_count("Each of picture_ids", picture_id)
    ids = list(dict.fromkeys(map(int, ids)))
    with open_selection(request) as (session, selection, plan):
        slots_by_id = session.pictures.get_slots_by_picture_id(ids)
        slots = np.array([slots_by_id[each] for each in ids if each in slots_by_id], np.int64)
        slots = slots[np.isin(slots, selection.slots)]
        ranking = FixedRanking(slots, np.zeros(len(slots), np.float32))
        return build_ranked_hits(session, plan, ranking, slice(None), "")


def build_ranked_hits(
    session: ReadSession, plan: QueryPlan, ranking: FixedRanking, page: slice, reason: str
) -> Hits:
    """Return the `page` of `ranking` as hits, with the notes and counts of the search `plan`."""
    page_plan = plan._replace(
        filter=plan.filter._replace(condition=None, weaker_count=0),
        terms=(),
        ranker=FixedRanking(ranking.slots[page], ranking.scores[page]),
        interpretation=(),
    )
    hits = execute_plan(session, page_plan)
    return replace(
        hits,
        hits=tuple(replace(hit, why=reason, probability=None) for hit in hits),
        total=len(ranking.slots),
        interpretation=plan.interpretation,
    )
