"""Search by the default method without feedback."""

from typing import TYPE_CHECKING

import numpy as np

from semblant.ranking.terms import QueryTerm
from semblant.search.pagination import score_pictures_in_order, select_page_positions
from semblant.search.plan import QueryPlan, RankedPage
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.read_session import ReadSession

if TYPE_CHECKING:
    from semblant.index.auto.quantized_index import QuantizedIndex

_PRINTED_NAME_WEIGHT = 0.5  # ranks a chat that mentions Anna after the photographs of her


class TermSearch:
    """A `PageRanker` that scores with the plan's terms, or with its condition if it has no terms.

    Without a `vector_index`, every allowed picture is scored. `scan_more_leaves` raises the index's
    effort. `identical_slot` has the same content as the example picture, and is always scored.
    """

    def __init__(
        self,
        vector_index: "QuantizedIndex | None",
        scan_more_leaves: bool,
        identical_slot: int | None,
    ) -> None:
        self._vector_index = vector_index
        self._scan_more_leaves = scan_more_leaves
        self._identical_slot = identical_slot

    def rank_page(self, session: ReadSession, plan: QueryPlan) -> RankedPage:
        page = plan.page
        ranking = ScoredPictures(session, plan.terms, page.cutoff, plan.filter.allowed_mask)
        if self._vector_index and page.end is not None:
            from semblant.search.shortlist import Shortlist

            if self._identical_slot is not None:
                ranking.score_slots(np.array([self._identical_slot]))
            for term in plan.terms:
                for frame_term in getattr(term, "frame_terms", ()):
                    self._score_frame_matches(session, ranking, frame_term)
            shortlist = Shortlist(ranking, session, self._vector_index, self._scan_more_leaves)
            if page.sort == "relevance":
                return RankedPage(ranking, shortlist.rank_page(page.offset, page.end))
            score_pictures_in_order(session, ranking, shortlist, page.sort, page.end)
        elif plan.terms:
            ranking.score_slots(np.flatnonzero(ranking.unscored_mask))
        elif plan.filter.condition:
            scores = plan.filter.condition.compute_match_scores(session)
            if (printed_only_mask := plan.filter.printed_only_mask) is not None:
                scores = np.where(printed_only_mask, scores * _PRINTED_NAME_WEIGHT, scores)
            ranking.add_remaining_scores(scores)
        else:
            ranking.add_remaining_scores(np.zeros(len(ranking.unscored_mask), np.float32))
        return RankedPage(ranking, select_page_positions(session, page, ranking))

    def _score_frame_matches(
        self, session: ReadSession, ranking: ScoredPictures, frame_term: QueryTerm
    ) -> None:
        """Score into `ranking` the index's candidates for one frame of an example video.

        The mean of its frames' query vectors does not retrieve the matches of each scene.
        """
        from semblant.search.shortlist import Shortlist

        assert self._vector_index
        frame_ranking = ScoredPictures(session, [frame_term], False, ranking.unscored_mask)
        Shortlist(frame_ranking, session, self._vector_index).rank_page(0, 1)
        ranking.score_slots(frame_ranking.slots)
