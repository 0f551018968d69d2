"""Relevance feedback, after Wang and Wang (3.1).

The model is a kernel SVM, or Rocchio's rule if the marked pictures are all relevant or all
irrelevant.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from semblant.common.arrays import Floats, Ids, Mask
from semblant.ranking.config import CONFIG

_MAX_NEWTON_ITERATIONS = 50
_PAIR_BATCH_SIZE = 1 << 22


class RankerScores(NamedTuple):
    """A ranker's result, with one element for each scored slot."""

    scores: Floats
    match_mask: Mask  # true for those that pass the cut-off
    # The scores, scaled so that an identical picture is 1 above an unrelated picture.
    prior_scores: Floats


class Ranker(Protocol):
    """A retrieval method bound to a query. Each result has one element for each of `slots`."""

    def find_possible_matches(self, slots: Ids) -> Mask:
        """Return which of `slots` may match, as far as is known without scoring them."""

    def score_slots(self, slots: Ids) -> RankerScores:
        """Score `slots` against the query, without feedback."""

    def compute_squared_distances(self, marked_slots: Ids, slots: Ids) -> Floats:
        """Return an array of shape (marked slots, slots). Unrelated pictures are about 1 apart."""

    def find_example_matches(
        self, marked_slots: Ids, slots: Ids, squared_distances: Floats
    ) -> Mask:
        """Return which of `slots` would match with one of `marked_slots` as the example.

        `squared_distances` is the result of `compute_squared_distances` for the same slots.
        """


class FeedbackModel:
    """A score adjustment fitted to the marked pictures, of which there must be at least one.

    `weights` has one element for each of `marked_slots`, which lists the relevant slots first.
    """

    def __init__(self, ranker: Ranker, relevant_slots: Ids, irrelevant_slots: Ids) -> None:
        self._ranker = ranker
        self.relevant_slots = relevant_slots
        self.marked_slots = marked_slots = np.r_[relevant_slots, irrelevant_slots]
        if len(relevant_slots) and len(irrelevant_slots):
            margins = np.repeat(CONFIG.svm_margins, (len(relevant_slots), len(irrelevant_slots)))
            gram_matrix = _apply_kernel(
                ranker.compute_squared_distances(marked_slots, marked_slots)
            )
            weights = solve_svm_weights(gram_matrix, margins, CONFIG.svm_cost)
            self.weights = weights.astype(np.float32)
        else:
            total_weight = (
                CONFIG.rocchio_relevant_weight
                if len(relevant_slots)
                else -CONFIG.rocchio_irrelevant_weight
            )
            self.weights = np.full(len(marked_slots), total_weight / len(marked_slots), np.float32)

    def apply_feedback(self, slots: Ids, ranker_scores: RankerScores) -> RankerScores:
        """Return `ranker_scores` of `slots` after feedback, which adds matches and removes none."""
        match_mask = ranker_scores.match_mask | np.isin(slots, self.relevant_slots)
        scores = self.compute_scores(slots, ranker_scores.prior_scores, match_mask)
        return RankerScores(scores, match_mask, ranker_scores.prior_scores)

    def compute_scores(
        self, slots: Ids, prior_scores: Floats, match_mask: Mask | None = None
    ) -> Floats:
        """Return the weighted `prior_scores` of `slots` plus their feedback adjustments.

        Set `match_mask`, in place, for the slots that match a relevant picture as an example.
        """
        scores = CONFIG.feedback_query_weight * prior_scores
        relevant_count = len(self.relevant_slots)
        batch_size = max(1, _PAIR_BATCH_SIZE // len(self.marked_slots))
        for start in range(0, len(slots), batch_size):
            batch = slice(start, start + batch_size)
            distances = self.compute_squared_distances(slots[batch])
            scores[batch] += self.compute_score_adjustments(distances)
            if relevant_count and match_mask is not None:
                match_mask[batch] |= self._ranker.find_example_matches(
                    self.relevant_slots, slots[batch], distances[:relevant_count]
                )
        return scores

    def compute_squared_distances(self, slots: Ids) -> Floats:
        """Return the ranker's squared distances, with shape (marked slots, slots)."""
        return self._ranker.compute_squared_distances(self.marked_slots, slots)

    def compute_score_adjustments(self, squared_distances: Floats) -> Floats:
        """Return each slot's score change, from `squared_distances` of shape (marked slots, slots).

        Rocchio's rule also uses the kernel. Otherwise negative feedback would favor outliers.
        """
        return self.weights @ _apply_kernel(squared_distances)


def solve_svm_weights(
    gram_matrix: Floats, margins: NDArray[np.float64], cost: float
) -> NDArray[np.float64]:
    """Return weights for which each sample's score, `gram_matrix @ weights`, reaches its margin.

    The sign of a margin is the sample's class, and `cost` is the penalty for missing it. This
    solves equations 3-5 with squared slack and no bias, by Newton's method on the support vectors.
    """
    symmetric_matrix = (gram_matrix + gram_matrix.T).astype(np.float64) / 2
    eigenvalues, eigenvectors = np.linalg.eigh(symmetric_matrix)
    # Not every method's distance gives a positive semidefinite kernel.
    kernel = eigenvectors * eigenvalues.clip(0) @ eigenvectors.T
    support_mask = np.ones(len(margins), bool)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        weights = np.zeros(len(margins))
        regularizer = np.eye(int(support_mask.sum())) / cost
        system = kernel[np.ix_(support_mask, support_mask)] + regularizer
        weights[support_mask] = np.linalg.solve(system, margins[support_mask])
        previous_mask = support_mask
        support_mask = (margins - kernel @ weights) * margins > 0
        if (support_mask == previous_mask).all():
            break
    return weights


def _apply_kernel(squared_distances: Floats) -> Floats:
    return np.asarray(np.exp(-CONFIG.feedback_kernel_gamma * squared_distances), np.float32)
