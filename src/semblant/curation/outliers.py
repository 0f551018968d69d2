"""Rank pictures by their distance from the other selected pictures."""

import numpy as np

from semblant.curation.embeddings import iterate_batch_indexes, read_embeddings, sample_indexes
from semblant.curation.selection import (
    FixedRanking,
    Selection,
    SelectionRequest,
    build_ranked_hits,
    create_page_slice,
    open_selection,
)
from semblant.datatypes.hits import Hits
from semblant.session.read_session import ReadSession

_MAX_REFERENCE_COUNT = 1536
# With few neighbors, a group of similar outliers would look normal, because they have each other.
_NEIGHBOR_SHARE = 0.1
_MIN_NEIGHBOR_COUNT = 3


def find_outliers(request: SelectionRequest, limit: int | None, offset: int) -> Hits:
    """Return a page of the selected pictures, the most unusual first."""
    page = create_page_slice(limit, offset)
    with open_selection(request) as (session, selection, plan):
        ranking = session.get_cached(_rank_outliers, selection)
        return build_ranked_hits(session, plan, ranking, page, "distance to the nearest pictures")


def _rank_outliers(session: ReadSession, selection: Selection) -> FixedRanking:
    """Score each picture by its mean cosine distance to its neighbors in a fixed sample."""
    slots = selection.slots
    scores = np.zeros(len(slots), np.float32)
    if len(slots) < 2:
        return FixedRanking(slots, scores)
    reference_slots = slots[sample_indexes(len(slots), _MAX_REFERENCE_COUNT)]
    references = read_embeddings(session, reference_slots)
    neighbor_count = max(round(_NEIGHBOR_SHARE * len(references)), _MIN_NEIGHBOR_COUNT)
    neighbor_count = min(neighbor_count, len(references) - 1)
    for batch in iterate_batch_indexes(len(slots), "Finding outliers", selection.progress):
        cosines = read_embeddings(session, slots[batch]) @ references.T
        cosines[slots[batch, None] == reference_slots] = -np.inf
        cosines.partition(-neighbor_count, axis=1)
        scores[batch] = 1 - cosines[:, -neighbor_count:].mean(axis=1)
    order = np.argsort(-scores, kind="stable")
    return FixedRanking(slots[order], scores[order])
