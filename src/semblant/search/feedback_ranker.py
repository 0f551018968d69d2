"""Adapt the default method to the `Ranker` protocol that relevance feedback uses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask, find_top_indexes, normalize_vectors
from semblant.media.sketch import compute_sketch_histograms
from semblant.progress import ignore_progress
from semblant.ranking.calibration import load_mean_embedding
from semblant.ranking.config import CONFIG
from semblant.ranking.example_terms import build_example_query_vector
from semblant.ranking.feedback import FeedbackModel, RankerScores
from semblant.ranking.terms import QueryTerm, combine_term_scores
from semblant.session.read_session import ReadSession

# The relevant pictures may be of several kinds, so those with the largest weights get a query each.
_MAX_INDIVIDUAL_QUERIES = 6
_PICTURE_BATCH_SIZE = 2048
_MAX_CACHED_SLOTS = 8192  # up to this library size, all feature vectors are cached


class MarkVectors(NamedTuple):
    """The vectors of marked pictures, with one row for each."""

    embeddings: Floats
    features: Floats


class DefaultRanker:
    """A `Ranker` that scores with `query_terms`, and compares pictures by embedding and colour.

    Without query terms, `matches_all` says whether every slot matches, as it does when a condition
    has selected the pictures. `mark_vectors` supplies marked pictures that another shard holds:
    a negative slot is an index into them.
    """

    def __init__(
        self,
        session: ReadSession,
        query_terms: Sequence[QueryTerm],
        matches_all: bool = False,
        mark_vectors: MarkVectors | None = None,
    ) -> None:
        self._mark_vectors = mark_vectors
        self._session = session
        self._query_terms = query_terms
        self._matches_all = matches_all

    def find_possible_matches(self, slots: Ids) -> Mask:
        """Return a mask that is all true: this method excludes no slot without scoring it."""
        return np.ones(len(slots), bool)

    def score_slots(self, slots: Ids) -> RankerScores:
        """Score `slots` with the query terms. Without terms, all scores are 0."""
        terms = self._query_terms
        prior_scores = np.zeros(len(slots), "f4")
        if not terms:
            return RankerScores(prior_scores, np.full(len(slots), self._matches_all), prior_scores)
        batch = self._session.create_candidate_batch(slots)
        term_scores = [term.score_candidates(batch) for term in terms]
        max_score = CONFIG.feedback_max_concept_score
        for term, result in zip(terms, term_scores, strict=True):
            clipped_concept_score = np.clip(result.concept_score, -max_score, max_score)
            clipped_scores = result.scores - result.concept_score + clipped_concept_score
            prior_scores += clipped_scores * self._get_prior_weight(term)
        return RankerScores(*combine_term_scores(terms, term_scores), prior_scores)

    def compute_squared_distances(self, marked_slots: Ids, slots: Ids) -> Floats:
        """Return the squared distances of the feature vectors, with shape (marked slots, slots)."""
        session = self._session
        marked_features = self._get_features(marked_slots)
        if session.pictures.slot_count <= _MAX_CACHED_SLOTS and not (slots < 0).any():
            features = session.get_cached(_compute_all_features)
            similarities = (marked_features @ features.T).take(slots, axis=1)
            return np.asarray(1 + CONFIG.feedback_colour_weight - similarities)
        distances = np.empty((len(marked_slots), len(slots)), np.float32)
        for start in range(0, len(slots), _PICTURE_BATCH_SIZE):
            batch = slice(start, start + _PICTURE_BATCH_SIZE)
            similarities = marked_features @ self._get_features(slots[batch]).T
            distances[:, batch] = 1 + CONFIG.feedback_colour_weight - similarities
        return distances

    def find_example_matches(
        self, marked_slots: Ids, slots: Ids, squared_distances: Floats
    ) -> Mask:
        """Return which of `slots` are near one of `marked_slots`, by `squared_distances`."""
        match_mask: Mask = (
            squared_distances.min(axis=0) < CONFIG.feedback_max_match_squared_distance
        )
        return match_mask

    def build_query_vectors(self, feedback: FeedbackModel) -> Floats:
        """Return index queries, one in each row.

        The first combines the query terms with all marked pictures. Each of the others is a single
        relevant picture.
        """
        session = self._session
        encoder = session.models.encoder
        marked_embeddings = self.read_mark_vectors(feedback.marked_slots).embeddings
        encoder.prepare(ignore_progress)
        marked_queries = build_example_query_vector(
            marked_embeddings, load_mean_embedding(session.space), encoder.baselines().part
        )
        term_query = sum(
            term.get_query_vector() * self._get_prior_weight(term) for term in self._query_terms
        )
        combined_query = (
            feedback.weights @ marked_queries + CONFIG.feedback_query_weight * term_query
        )
        relevant_weights = feedback.weights[: len(feedback.relevant_slots)]
        top_indexes = find_top_indexes(relevant_weights, _MAX_INDIVIDUAL_QUERIES)
        return np.vstack([combined_query, marked_queries[top_indexes]], dtype=np.float32)

    def read_mark_vectors(self, marked_slots: Ids) -> MarkVectors:
        """Return the global embeddings and the feature vectors of `marked_slots`."""
        features = self._get_features(marked_slots)
        if self._mark_vectors:
            return MarkVectors(self._mark_vectors.embeddings[marked_slots], features)
        embeddings = self._session.get_embeddings().global_embeddings[marked_slots]
        return MarkVectors(embeddings.astype(np.float32), features)

    def _get_features(self, slots: Ids) -> Floats:
        """Return the feature vectors of `slots`, which are all negative or all stored."""
        session = self._session
        if self._mark_vectors and (slots < 0).any():
            return self._mark_vectors.features[slots]
        if session.pictures.slot_count <= _MAX_CACHED_SLOTS:
            return session.get_cached(_compute_all_features)[slots]
        return _compute_features(session, slots)

    def _get_prior_weight(self, term: QueryTerm) -> float:
        """Return the weight of `term` in `RankerScores.prior_scores`: 1 for a single example."""
        return term.weight / CONFIG.example_term_weight / len(self._query_terms)


def _compute_features(session: ReadSession, slots: Ids) -> Floats:
    """Return each slot's centered global embedding, followed by its weighted colour histogram."""
    embeddings = normalize_vectors(
        session.get_embeddings().global_embeddings[slots].astype(np.float32)
        - load_mean_embedding(session.space)
    )
    sketches = session.pictures.get_sketches(slots.tolist())
    histograms = normalize_vectors(compute_sketch_histograms(sketches))
    return np.hstack([embeddings, histograms * np.float32(CONFIG.feedback_colour_weight**0.5)])


def _compute_all_features(session: ReadSession) -> Floats:
    """Return the features of every slot; zeros for slots without files, which may be erased."""
    available_features = _compute_features(session, np.flatnonzero(session.searchable_mask))
    features = np.zeros((session.pictures.slot_count, available_features.shape[1]), np.float32)
    features[session.searchable_mask] = available_features
    return features
