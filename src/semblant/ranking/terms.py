"""The query terms of the default method.

Each term combines visual similarity with concept evidence. A query's score is the weighted mean of
its terms.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, Protocol

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask, compute_sigmoid
from semblant.datatypes.box import Box
from semblant.datatypes.evidence import ConceptEvidence, RegionEvidence, TermEvidence
from semblant.ranking.calibration import LogisticModel
from semblant.vector_store.similarity import SimilarityFunction


class CandidateBatch(NamedTuple):
    """The data that a query term can read about the pictures that it scores."""

    compute_similarity: SimilarityFunction
    get_confidences: Callable[[str], Floats]  # of a concept or any of its descendants
    get_peak_scores: Callable[[], Floats]  # see `PictureTags.peak_score`
    get_hub_scores: Callable[[], Floats]  # see `hubness`; a lower one never lowers a score
    calibration_models: dict[str, LogisticModel]


class HitBatch(Protocol):
    """The data that a query term can read about the hits that it explains, by their `index`."""

    slots: Ids

    def create_candidate_batch(self) -> CandidateBatch:
        """Return the data from which the hits were scored."""

    def find_best_regions(self, embedding: Floats) -> list[RegionEvidence]:
        """Return each hit's region that is most similar to `embedding`."""

    def find_concepts(self, index: int, concepts: Iterable[str]) -> tuple[ConceptEvidence, ...]:
        """Return the evidence for those of `concepts` that the hit contains."""

    def find_object_box(self, index: int, concept: str) -> Box | None:
        """Return the box of the hit's best object of `concept`, or None if it has none."""


class TermScores(NamedTuple):
    """The result of one query term for a `CandidateBatch`."""

    scores: Floats
    log_odds: Floats | None  # of a match; None if the encoder is uncalibrated
    concept_score: "Floats | float" = 0  # the part of `scores` that the term's concepts add
    cutoff_log_odds: float = 0  # a picture with lower `log_odds` is not a match


class QueryTerm(Protocol):
    """One part of a query that scores pictures: text, an example or a crop."""

    weight: float  # relative to the other terms; it equalizes the spreads of their scores
    concept_polarities: Mapping[str, bool]  # the concepts that it reads; False if negated

    def get_query_vector(self) -> Floats:
        """Return a vector whose inner product with an index row approximates the visual score."""

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        """Score the pictures of `batch`. A score must not depend on the other pictures."""

    def explain_scores(self, batch: HitBatch) -> Sequence[TermEvidence]:
        """Return the evidence for each hit of `batch`."""


def score_terms(terms: Sequence[QueryTerm], batch: CandidateBatch) -> tuple[Floats, Mask]:
    """Score `batch` with all `terms`, and return the result of `combine_term_scores`."""
    return combine_term_scores(terms, [term.score_candidates(batch) for term in terms])


def combine_term_scores(
    terms: Sequence[QueryTerm], term_scores: Sequence[TermScores]
) -> tuple[Floats, Mask]:
    """Return the weighted mean of `term_scores`, and a mask of the pictures that pass the cut-off.

    `term_scores` has one element for each of `terms`.
    """
    total_weight = sum(term.weight for term in terms)
    weighted_scores = (
        result.scores * np.float32(term.weight / total_weight)
        for term, result in zip(terms, term_scores, strict=True)
    )
    scores = reduce(np.add, weighted_scores)
    margins = (
        result.log_odds - result.cutoff_log_odds
        for result in term_scores
        if result.log_odds is not None
    )
    return scores, sum(margins, start=np.zeros_like(scores)) >= 0


def compute_match_probabilities(terms: Sequence[QueryTerm], batch: CandidateBatch) -> Floats | None:
    """Return the probability that each picture matches `terms`, or None if one is uncalibrated.

    `terms` must not be empty.
    """
    term_log_odds = []
    for term in terms:
        log_odds = term.score_candidates(batch).log_odds
        if log_odds is None:
            return None
        term_log_odds.append(log_odds)
    return compute_sigmoid(reduce(np.add, term_log_odds))
