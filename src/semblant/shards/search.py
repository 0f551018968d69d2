"""Search every shard, and merge the hits as one library would order them."""

from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from semblant.browse.months import count_ranked_months
from semblant.common.cores import limit_blas_to_one_thread
from semblant.datatypes.browsing import MonthCount
from semblant.datatypes.hits import Hits
from semblant.errors import InputError
from semblant.search.executor import build_hits
from semblant.search.feedback_pictures import FeedbackSet
from semblant.search.plan import QueryPlan
from semblant.search.planner import QueryPlanner
from semblant.search.query import SearchQuery
from semblant.session.read_session import ReadSession
from semblant.shards.consensus import Consensus
from semblant.shards.examples import EncodedExample, SuppliedExamples, encode_examples
from semblant.shards.group import ShardGroup
from semblant.shards.marks import (
    MarkedPicture,
    ShardMarks,
    SuppliedFeedbackSet,
    assign_marks,
    read_marked_pictures,
)
from semblant.shards.merging import (
    ShardPage,
    SortColumn,
    divide_page,
    merge_pages,
    read_sort_columns,
)
from semblant.shards.owners import remember_hits
from semblant.shards.shard import Shard

# Up to this many hits in all, each shard builds a whole first page, which saves a round.
_MAX_SPECULATIVE_HITS = 1000


class _ShardQuery(NamedTuple):
    """A query without pictures, and what was computed from those."""

    query: SearchQuery
    examples: list[EncodedExample]
    marks: list[MarkedPicture]


def search_shards(group: ShardGroup, query: SearchQuery) -> Hits:
    """Return the hits of `query` in the available shards, with a note on any that is missing."""
    consensus = Consensus(group, query.text)
    # Any shard may hold all the pictures up to the end of the page.
    page_end = query.limit and query.offset + query.limit
    shard_query = _prepare_query(group, consensus, replace(query, offset=0, limit=page_end))
    ranges = None
    if query.offset or (query.limit or 0) * group.layout.count > _MAX_SPECULATIVE_HITS:
        sort_columns = consensus.call_available(_rank_pictures, shard_query)
        ranges = divide_page(sort_columns, slice(query.offset, page_end))
    pages = consensus.call_available(_build_page, shard_query, ranges)
    hits = merge_pages(list(pages.values()), query.limit)
    remember_hits(group, hits)
    if not group.problems:
        return hits
    note = f"The hits are incomplete. {group.describe_problems()}"
    return replace(hits, notes=(note, *hits.notes), missing_shards=tuple(sorted(group.problems)))


def count_shard_months(group: ShardGroup, query: SearchQuery) -> list[MonthCount]:
    """Return the months of the matches of `query`. Raise ClusterError if a shard is missing."""
    consensus = Consensus(group, query.text)
    counts = Counter[str | None]()
    shard_query = _prepare_query(group, consensus, query)
    for month_count in chain(*consensus.call_all(_count_months, shard_query)):
        counts[month_count.month] += month_count.pictures
    months = sorted(counts, key=lambda month: month or "", reverse=True)
    return [MonthCount(month, counts[month]) for month in months]


def _prepare_query(group: ShardGroup, consensus: Consensus, query: SearchQuery) -> _ShardQuery:
    """Return `query` with its examples encoded, and its marks read from their shards."""
    if query.method != "default":
        raise InputError(
            f"The method {query.method} is fitted to all pictures at once, so a sharded library "
            "has only the default method."
        )
    plain_query = replace(query, like=None, relevant=(), irrelevant=())
    shard_query = _ShardQuery(plain_query, encode_examples(group, query), [])
    if not (query.relevant or query.irrelevant):
        return shard_query
    marks_by_shard = assign_marks(group, query)
    marked_pictures = consensus.call_available(_read_marks, shard_query, marks_by_shard)
    if not marked_pictures.keys() >= marks_by_shard.keys():
        group.require_all_shards()
    return shard_query._replace(marks=list(chain(*marked_pictures.values())))


def _build_plan(
    shard: Shard,
    session: ReadSession,
    shard_query: _ShardQuery,
    feedback: FeedbackSet | None = None,
) -> QueryPlan:
    query, examples, marks = shard_query
    with ThreadPoolExecutor(1) as thread_pool:
        return QueryPlanner(session, query, thread_pool, shard.progress).build_plan(
            SuppliedExamples(session, examples) if examples else None,
            SuppliedFeedbackSet(session, marks) if marks else feedback,
        )


def _read_marks(
    shard: Shard,
    session: ReadSession,
    shard_query: _ShardQuery,
    marks_by_shard: Mapping[int, ShardMarks],
) -> list[MarkedPicture]:
    marks = marks_by_shard.get(shard.index)
    feedback = FeedbackSet(session, *marks) if marks else None
    plan = _build_plan(shard, session, shard_query, feedback)  # every shard contributes its facts
    return read_marked_pictures(session, plan) if feedback else []


def _rank_pictures(
    shard: Shard, session: ReadSession, shard_query: _ShardQuery
) -> list[SortColumn]:
    with limit_blas_to_one_thread():
        plan = _build_plan(shard, session, shard_query)
        return read_sort_columns(
            session, shard_query.query.sort, plan.ranker.rank_page(session, plan)
        )


def _build_page(
    shard: Shard, session: ReadSession, shard_query: _ShardQuery, ranges: Mapping[int, slice] | None
) -> ShardPage:
    """Return the shard's hits: those at its one of `ranges`, or without any, all of its page."""
    with limit_blas_to_one_thread():
        plan = _build_plan(shard, session, shard_query)
        ranked_page = plan.ranker.rank_page(session, plan)
        if ranges is not None:
            positions = ranked_page.positions[ranges[shard.index]]
            ranked_page = ranked_page._replace(positions=positions)
        return ShardPage(
            *build_hits(session, plan, ranked_page),
            sort_columns=read_sort_columns(session, shard_query.query.sort, ranked_page),
            has_pictures=bool(session.has_files_mask.any()),
        )


def _count_months(shard: Shard, session: ReadSession, shard_query: _ShardQuery) -> list[MonthCount]:
    return count_ranked_months(session, _build_plan(shard, session, shard_query))
