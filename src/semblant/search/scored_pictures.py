"""Track which pictures of one search have been scored exactly, and their scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask
from semblant.ranking.terms import (
    CandidateBatch,
    QueryTerm,
    combine_term_scores,
    score_terms,
)
from semblant.session.read_session import ReadSession

if TYPE_CHECKING:
    from semblant.ranking.feedback import RankerScores


class ScoredPictures:
    """The matches so far: `slots` and `scores`, in the order in which they were scored.

    `unscored_mask` starts as a copy of `allowed_mask`, and each slot is cleared in it when it is
    scored. With `cutoff`, pictures below the cut-off are counted and discarded.

    The allowed frames of a video are scored together, and only the best one is recorded.
    """

    def __init__(
        self,
        session: ReadSession,
        query_terms: Sequence[QueryTerm],
        cutoff: bool,
        allowed_mask: Mask,
    ) -> None:
        self._session = session
        self._frames = session.frames
        self.query_terms = query_terms
        self.cutoff = cutoff
        self.unscored_mask = allowed_mask.copy()
        self.slots = np.empty(0, np.int64)
        self.scores = np.empty(0, np.float32)
        self.below_cutoff_count = 0

    @property
    def match_count(self) -> int:
        """The number of known matches. Without a cut-off, it includes the unscored pictures."""
        unscored_count = 0 if self.cutoff else self._frames.count_pictures(self.unscored_mask)
        return len(self.slots) + unscored_count

    def compute_scores(
        self, batch: CandidateBatch, term_batches: Sequence[CandidateBatch] = ()
    ) -> Floats:
        """Return the scores of `batch`, with -inf for pictures below the cut-off. Record nothing.

        `term_batches`, one for each query term, replace `batch` in the test of the cut-off.
        """
        scores, match_mask = score_terms(self.query_terms, batch)
        if term_batches:
            pairs = zip(self.query_terms, term_batches, strict=True)
            term_scores = [term.score_candidates(term_batch) for term, term_batch in pairs]
            _, match_mask = combine_term_scores(self.query_terms, term_scores)
        return self._apply_cutoff(scores, match_mask)

    def score_slots(self, slots: Ids) -> None:
        """Score and record those of `slots` that are allowed and not yet scored."""
        slots = self._frames.expand_slots(slots)
        slots = slots[self.unscored_mask[slots]]
        if not len(slots):
            return
        batch = self._session.create_candidate_batch(slots)
        scores, match_mask = score_terms(self.query_terms, batch)
        if self._frames:
            from semblant.search.video_scores import compute_video_penalties

            mean_weight = sum(term.weight for term in self.query_terms) / len(self.query_terms)
            scores = scores - compute_video_penalties(self._session, slots, scores, mean_weight)
        self._record_scores(slots, self._apply_cutoff(scores, match_mask))

    def add_remaining_scores(self, scores: Floats) -> None:
        """Record every unscored slot with its element of `scores`, which is indexed by slot."""
        slots = np.flatnonzero(self.unscored_mask)
        self._record_scores(slots, scores[slots])

    def add_ranker_scores(self, slots: Ids, ranker_scores: "RankerScores") -> None:
        """Record `ranker_scores` for `slots`, which must be unscored, and have whole videos."""
        scores, match_mask, _ = ranker_scores
        self._record_scores(slots, self._apply_cutoff(scores, match_mask))

    def reject_slots(self, slots: Ids) -> None:
        """Record `slots`, which must be unscored, as below the cut-off."""
        self._record_scores(slots, np.full(len(slots), -np.inf, np.float32))

    def _apply_cutoff(self, scores: Floats, match_mask: Mask) -> Floats:
        return np.where(match_mask, scores, -np.inf) if self.cutoff else scores

    def _record_scores(self, slots: Ids, scores: Floats) -> None:
        """Mark `slots` as scored, and append those whose score is above -inf to the matches."""
        self.unscored_mask[slots] = False
        if self._frames:
            best_indexes = self._frames.select_best_frames(slots, scores)
            slots, scores = slots[best_indexes], scores[best_indexes]
        match_mask = scores > -np.inf
        self.slots = np.concatenate([self.slots, slots[match_mask]])
        self.scores = np.concatenate([self.scores, scores[match_mask]])
        self.below_cutoff_count += len(slots) - int(np.count_nonzero(match_mask))
