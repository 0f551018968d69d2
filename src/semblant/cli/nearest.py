"""Find the nearest pictures below the cut-off, which a terminal shows if few pictures match."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from semblant.library import Library

if TYPE_CHECKING:
    from semblant.datatypes.hits import Hit, Hits

_MAX_MATCH_COUNT = 2  # with more matches, no nearest picture is shown
_MAX_NEAREST_COUNT = 5


def find_nearest_pictures(library: Library, query: Mapping[str, Any], hits: Hits) -> list[Hit]:
    """Repeat `query` without the cut-off, and return the best pictures that `hits` lacks.

    The list is empty unless `hits` is the whole result, of at most `_MAX_MATCH_COUNT` matches, and
    `hits.weaker` is positive. That is 0 for an exact look-up, an unknown name or nonsense. Together
    with `hits`, the list stays within the query's limit.
    """
    has_few_matches = len(hits) == hits.total <= _MAX_MATCH_COUNT and not query.get("offset")
    limit = len(hits) + _MAX_NEAREST_COUNT
    limit = min(limit, query.get("limit", limit))
    if not (has_few_matches and hits.weaker) or limit == len(hits):
        return []
    ranking = library.search(**{**query, "cutoff": False, "sort": "relevance", "limit": limit})
    matched_ids = {hit.id for hit in hits}
    return [hit for hit in ranking if hit.id not in matched_ids][: limit - len(hits)]
