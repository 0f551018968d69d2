"""Convert vectors, or several examples, to one query term."""

from collections.abc import Mapping, Sequence

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.evidence import TermEvidence
from semblant.errors import InputError
from semblant.progress import OnProgress
from semblant.ranking.config import CONFIG
from semblant.ranking.terms import CandidateBatch, HitBatch, QueryTerm, TermScores
from semblant.search.example import QueryExample, combine_terms
from semblant.search.query import Example
from semblant.session.read_session import ReadSession


class VectorTerm:
    """The `QueryTerm` of a unit `vector`: its cosine to each picture's global embedding.

    It has no cut-off, because the cosine of a match is far lower for a text than for a picture.
    """

    weight = CONFIG.example_term_weight

    def __init__(self, vector: Floats) -> None:
        self._vector = vector
        self.concept_polarities: Mapping[str, bool] = {}

    def get_query_vector(self) -> Floats:
        return np.hstack([self._vector, np.zeros_like(self._vector)])

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        (cosines,), _ = batch.compute_similarity(self._vector[None])
        return TermScores(cosines, None)

    def explain_scores(self, batch: HitBatch) -> list[TermEvidence]:
        cosines = self.score_candidates(batch.create_candidate_batch()).scores
        return [TermEvidence("example", cosine) for cosine in cosines.tolist()]


class ExampleSet:
    """Pictures or vectors, of which a hit must resemble one. Raise InputError for a mixture."""

    identical_slot = None

    def __init__(self, examples: Sequence[Example], session: ReadSession) -> None:
        self._vectors = [each for each in examples if isinstance(each, np.ndarray)]
        if 0 < len(self._vectors) < len(examples):
            raise InputError("`like=` takes either pictures or vectors, whose scores differ.")
        for vector in self._vectors:
            if len(vector) != session.space.dimensions:
                raise InputError(
                    f"A vector in `like=` must have {session.space.dimensions} dimensions, got "
                    f"{len(vector)}. For a greyscale picture, pass an array of uint8."
                )
        self._pictures = [
            QueryExample(each, None, session)
            for each in examples
            if not isinstance(each, np.ndarray)
        ]

    def list_own_slots(self) -> list[int]:
        return [slot for picture in self._pictures for slot in picture.list_own_slots()]

    def create_query_term(self, progress: OnProgress) -> QueryTerm:
        terms = [picture.create_query_term(progress) for picture in self._pictures]
        return combine_terms([*terms, *map(VectorTerm, self._vectors)])
