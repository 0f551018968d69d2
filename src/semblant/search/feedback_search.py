"""Search by the default method with relevance feedback."""

from functools import partial

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.index.auto.quantized_index import QuantizedIndex
from semblant.ranking.config import CONFIG
from semblant.search.feedback_ranker import DefaultRanker
from semblant.search.pagination import select_page_positions
from semblant.search.plan import QueryPlan, RankedPage
from semblant.search.scored_pictures import ScoredPictures
from semblant.search.shortlist import Shortlist
from semblant.search.video_scores import compute_video_penalties
from semblant.session.read_session import ReadSession

# Candidates are retrieved for a number of hits that grows in steps, so that all pages within one
# step have the same candidates.
_INITIAL_HIT_COUNT = 90
_HIT_COUNT_GROWTH_FACTOR = 4
_ROWS_PER_HIT = 96
_SEARCH_EFFORT = 0.6


def prepare_feedback_ranker(session: ReadSession, plan: QueryPlan) -> DefaultRanker:
    """Return the ranker of `plan`, and select with it the frames of the marked videos."""
    assert plan.feedback
    condition = plan.filter.condition
    ranker = DefaultRanker(session, plan.terms, condition is not None, plan.feedback.mark_vectors)
    frame_mask = condition.match_mask if condition else plan.filter.allowed_mask
    plan.feedback.select_frames(ranker, frame_mask)
    return ranker


class FeedbackSearch:
    """A `PageRanker` that scores with the plan's terms and its feedback, which it must have.

    With a `vector_index` and a page limit, only the index's candidates are scored.
    `scan_more_leaves` raises the index's effort for the terms.
    """

    def __init__(self, vector_index: QuantizedIndex | None, scan_more_leaves: bool) -> None:
        self._vector_index = vector_index
        self._scan_more_leaves = scan_more_leaves

    def rank_page(self, session: ReadSession, plan: QueryPlan) -> RankedPage:
        assert plan.feedback
        page = plan.page
        allowed_mask = plan.filter.allowed_mask
        ranker = prepare_feedback_ranker(session, plan)
        model = plan.feedback.fit_model(ranker)
        if self._vector_index and page.end is not None:
            query_vectors = ranker.build_query_vectors(model)
            slots = self._find_candidates(
                session, plan, self._vector_index, query_vectors, page.end
            )
            slots = session.frames.expand_slots(np.union1d(slots, plan.feedback.relevant_slots))
            slots = slots[allowed_mask[slots]]
        else:
            slots = np.flatnonzero(allowed_mask)
        ranking = ScoredPictures(session, plan.terms, page.cutoff, allowed_mask)
        scores = model.apply_feedback(slots, ranker.score_slots(slots))
        penalties = compute_video_penalties(
            session, slots, scores.scores, CONFIG.example_term_weight
        )
        ranking.add_ranker_scores(slots, scores._replace(scores=scores.scores - penalties))
        positions = select_page_positions(session, page, ranking)
        return RankedPage(ranking, positions, [partial(plan.feedback.explain_scores, model)])

    def _find_candidates(
        self,
        session: ReadSession,
        plan: QueryPlan,
        index: QuantizedIndex,
        query_vectors: Floats,
        page_end: int,
    ) -> Ids:
        """Return the slots that `index` finds for the terms or `query_vectors`, with repeats."""
        allowed_mask = plan.filter.allowed_mask
        hit_count = _INITIAL_HIT_COUNT
        while hit_count < page_end:
            hit_count *= _HIT_COUNT_GROWTH_FACTOR
        candidates = [index.get_exact_scan_ids(allowed_mask)]
        if plan.terms:  # the hits without feedback are also candidates
            base_ranking = ScoredPictures(session, plan.terms, False, allowed_mask)
            Shortlist(base_ranking, session, index, self._scan_more_leaves).rank_page(0, hit_count)
            candidates.append(base_ranking.slots)
        row_count = hit_count * _ROWS_PER_HIT
        allowed_count = int(np.count_nonzero(allowed_mask))
        probe_count = index.estimate_probe_count(row_count // 16, allowed_count, _SEARCH_EFFORT)
        probe_plan = index.plan_probes(query_vectors, allowed_mask, probe_count)
        retrieved_slots = index.find_candidates(probe_plan, allowed_mask, row_count)
        return np.concatenate([*candidates, retrieved_slots[retrieved_slots >= 0]])
