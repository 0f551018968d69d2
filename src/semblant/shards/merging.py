"""Merge the shards' rankings. Ties are broken by id, which is the order of indexing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from semblant.common.arrays import Ids
from semblant.datatypes.hits import Hits
from semblant.filters.column import FieldColumn
from semblant.search.executor import count_commonest_concepts, summarize_visual_words
from semblant.search.field_order import parse_sort_keys, read_sort_values
from semblant.search.pagination import read_ages
from semblant.search.plan import RankedPage
from semblant.session.library_facts import AbsenceNote
from semblant.session.read_session import ReadSession


class SortColumn(NamedTuple):
    """One sort key of ranked pictures: an array of numbers, or a list of a field's values."""

    values: np.ndarray | list[Any]
    is_descending: bool = False


class ShardPage(NamedTuple):
    """A shard's hits, with each one's labels by concept and sort keys."""

    hits: Hits
    labels: list[dict[str, str]]
    sort_columns: list[SortColumn]
    has_pictures: bool


def read_sort_columns(session: ReadSession, sort: str, ranked_page: RankedPage) -> list[SortColumn]:
    """Return the sort keys of the pictures of `ranked_page`, the most significant first."""
    slots = ranked_page.ranking.slots[ranked_page.positions]
    columns = []
    if sort == "date":
        columns.append(SortColumn(read_ages(session, slots)))
    elif sort != "relevance":
        for key in parse_sort_keys(session, sort):
            columns.append(
                SortColumn(read_sort_values(session, key.field, slots), key.is_descending)
            )
    picture_ids, _ = session.pictures.get_ids_and_sizes(slots.tolist())
    scores = ranked_page.ranking.scores[ranked_page.positions]
    return [
        *columns,
        SortColumn(scores, is_descending=True),
        SortColumn(np.array(picture_ids, int)),
    ]


def divide_page(sort_columns: Mapping[int, list[SortColumn]], page: slice) -> dict[int, slice]:
    """Return the range of each shard's ranking that is on `page` of the merged ranking."""
    lengths = [len(columns[-1].values) for columns in sort_columns.values()]
    owners = np.repeat(np.arange(len(lengths)), lengths)[_merge_rows(list(sort_columns.values()))]
    starts = np.bincount(owners[: page.start], minlength=len(lengths)).tolist()
    stops = np.bincount(owners[: page.stop], minlength=len(lengths)).tolist()
    return dict(zip(sort_columns, map(slice, starts, stops), strict=True))


def merge_pages(pages: Sequence[ShardPage], limit: int | None) -> Hits:
    """Return the first `limit` hits of `pages`, with the totals of all."""
    # A shard without pictures does not interpret the query, but it may have pending ones.
    all_results = [page.hits for page in pages]
    pages = [page for page in pages if page.has_pictures] or pages
    results = [page.hits for page in pages]
    rows = _merge_rows([page.sort_columns for page in pages])[:limit].tolist()
    all_hits = list(chain(*(result.hits for result in results)))
    all_labels = list(chain(*(page.labels for page in pages)))
    labels_by_hit = [all_labels[row] for row in rows]
    labels = {concept: label for each in labels_by_hit for concept, label in each.items()}
    return replace(
        results[0],
        hits=tuple(all_hits[row] for row in rows),
        total=sum(result.total for result in results),
        exact=all(result.exact for result in results),
        weaker=sum(result.weaker for result in results),
        pending=sum(result.pending for result in all_results),
        remedy=max(all_results, key=lambda result: result.pending).remedy,
        unsure=sum(result.unsure for result in results),
        notes=_merge_notes(all_results, results),
        **summarize_visual_words(count_commonest_concepts(labels_by_hit), labels.__getitem__),
    )


def _merge_notes(all_results: Sequence[Hits], nonempty_results: Sequence[Hits]) -> tuple[str, ...]:
    """Return the notes of `all_results`. An `AbsenceNote` must be in all `nonempty_results`."""
    return tuple(
        str(note)
        for note in dict.fromkeys(chain(*(result.notes for result in all_results)))
        if not isinstance(note, AbsenceNote) or all(note in each.notes for each in nonempty_results)
    )


def _merge_rows(tables: Sequence[list[SortColumn]]) -> Ids:
    """Return the indexes that sort the concatenated rows of `tables`, one table for each shard."""
    keys = [_concatenate_columns(columns) for columns in zip(*tables, strict=True)]
    return np.lexsort(keys[::-1])


def _concatenate_columns(columns: Sequence[SortColumn]) -> np.ndarray:
    """Return numbers that ascend in the order of the concatenated `columns`."""
    sign = -1 if columns[0].is_descending else 1
    if isinstance(columns[0].values, np.ndarray):
        return np.asarray(sign * np.concatenate([column.values for column in columns]))
    values = list(chain(*(column.values for column in columns)))
    ranks = FieldColumn(values).rank_rows(np.arange(len(values)))
    return np.where(ranks < 0, len(ranks), sign * ranks)
