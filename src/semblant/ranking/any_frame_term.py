"""The query term of an example video, or of several examples."""

from collections.abc import Mapping, Sequence

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.evidence import TermEvidence
from semblant.ranking.terms import CandidateBatch, HitBatch, QueryTerm, TermScores


class AnyFrameTerm:
    """A `QueryTerm` that gives each picture the result of the best of `frame_terms`."""

    def __init__(self, frame_terms: Sequence[QueryTerm]) -> None:
        self.frame_terms = frame_terms
        self.weight = frame_terms[0].weight
        self.concept_polarities: Mapping[str, bool] = {
            concept: polarity
            for term in frame_terms
            for concept, polarity in term.concept_polarities.items()
        }

    def get_query_vector(self) -> Floats:
        query_vector: Floats = np.mean([term.get_query_vector() for term in self.frame_terms], 0)
        return query_vector

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        results = [term.score_candidates(batch) for term in self.frame_terms]
        scores = np.array(np.broadcast_arrays(*(result.scores for result in results)))
        best_rows = scores.argmax(axis=0)

        def select_best(values: Sequence[Floats | float]) -> Floats:
            rows = [np.broadcast_to(value, best_rows.shape) for value in values]
            return np.take_along_axis(np.array(rows, np.float32), best_rows[None], 0).reshape(-1)

        log_odds = [result.log_odds for result in results if result.log_odds is not None]
        return results[0]._replace(
            scores=scores.max(axis=0),
            log_odds=select_best(log_odds) if log_odds else None,
            concept_score=select_best([result.concept_score for result in results]),
        )

    def explain_scores(self, batch: HitBatch) -> Sequence[TermEvidence]:
        candidates = batch.create_candidate_batch()
        scores = [term.score_candidates(candidates).scores for term in self.frame_terms]
        best_rows = np.argmax(scores, axis=0).tolist()
        evidence = {row: self.frame_terms[row].explain_scores(batch) for row in set(best_rows)}
        return [evidence[row][index] for index, row in enumerate(best_rows)]
