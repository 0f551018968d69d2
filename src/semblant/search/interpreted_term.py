"""Adjust a text's scores by the phrases that did not become a filter."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, compute_log_odds, compute_sigmoid
from semblant.datatypes.evidence import TermEvidence
from semblant.ranking.terms import CandidateBatch, HitBatch, QueryTerm, TermScores

_CERTAIN_LOG_ODDS = 5
EXCLUSION_WEIGHT = 0.5  # the share of an excluded text's visual score that a picture loses


class WeightedCondition(NamedTuple):
    """A condition, as a concept whose confidence is 1 where it holds, and the score it is worth."""

    concept: str
    weight: float
    is_constraint: bool = False  # failing it also lowers the probability of a match


class Alternative(NamedTuple):
    """A second way to match: `condition` holds, and `term` matches if there is one."""

    condition: WeightedCondition
    term: QueryTerm | None


class InterpretedTerm:
    """A `QueryTerm` that ranks by `ranking_term`, and takes its cut-off from `subject_term`.

    A picture loses the weight of each of `preferences` that it fails, and part of its score for
    each of `excluded_terms`. One that matches `alternative` passes the cut-off, and gains a weight.
    """

    def __init__(
        self,
        ranking_term: QueryTerm,
        subject_term: QueryTerm,
        preferences: Sequence[WeightedCondition],
        excluded_terms: Sequence[QueryTerm],
        alternative: Alternative | None,
    ) -> None:
        self._ranking_term = ranking_term
        self._subject_term = subject_term
        self._preferences = preferences
        self._excluded_terms = excluded_terms
        self._alternative = alternative
        self.weight = ranking_term.weight
        polarities: dict[str, bool] = {}
        for term in excluded_terms:
            polarities |= dict.fromkeys(term.concept_polarities, False)
        polarities |= {**subject_term.concept_polarities, **ranking_term.concept_polarities}
        polarities |= {preference.concept: True for preference in preferences}
        if alternative:
            polarities[alternative.condition.concept] = True
            polarities |= alternative.term.concept_polarities if alternative.term else {}
        self.concept_polarities: Mapping[str, bool] = polarities

    def get_query_vector(self) -> Floats:
        query_vector = self._ranking_term.get_query_vector()
        for term in self._excluded_terms:
            query_vector = query_vector - np.float32(EXCLUSION_WEIGHT) * term.get_query_vector()
        return query_vector

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        result = self._ranking_term.score_candidates(batch)
        is_subject = self._subject_term is self._ranking_term
        subject = result if is_subject else self._subject_term.score_candidates(batch)
        log_odds = subject.log_odds
        adjustment: Floats = np.zeros((), np.float32)
        if self._alternative:
            margins = _compute_alternative_margins(batch, self._alternative)
            adjustment = np.float32(self._alternative.condition.weight) * (margins >= 0)
            if log_odds is not None:
                log_odds = np.maximum(log_odds, margins + subject.cutoff_log_odds)
        for concept, weight, is_constraint in self._preferences:
            confidences = batch.get_confidences(concept)
            adjustment = adjustment - weight * (1 - confidences)
            if is_constraint and log_odds is not None:
                log_odds = compute_log_odds(compute_sigmoid(log_odds) * confidences)
        scores = result.scores + adjustment
        for term in self._excluded_terms:
            excluded = term.score_candidates(batch)
            scores = scores - EXCLUSION_WEIGHT * (excluded.scores - excluded.concept_score)
        return subject._replace(
            scores=scores, log_odds=log_odds, concept_score=result.concept_score + adjustment
        )

    def explain_scores(self, batch: HitBatch) -> Sequence[TermEvidence]:
        return self._ranking_term.explain_scores(batch)


def _compute_alternative_margins(batch: CandidateBatch, alternative: Alternative) -> Floats:
    """Return the log odds by which each picture passes the cut-off of `alternative`, or -inf."""
    margins: Floats | np.float32 = np.float32(_CERTAIN_LOG_ODDS)
    if alternative.term:
        result = alternative.term.score_candidates(batch)
        if result.log_odds is not None:
            margins = result.log_odds - result.cutoff_log_odds
    is_inside = batch.get_confidences(alternative.condition.concept) > 0
    return np.where(is_inside, margins, np.float32(-np.inf))
