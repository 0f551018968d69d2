"""Estimate upper bounds on visual similarity from a picture's rank in the index's results."""

from collections.abc import Mapping, Sequence

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.ranking.terms import CandidateBatch, QueryTerm, score_terms
from semblant.session.read_session import ReadSession
from semblant.vector_store.similarity import SimilarityFunction, SimilarityScores

_SAMPLES_PER_BAND = 12
_SAMPLE_RANK_FRACTION = 0.7  # a band's samples end at this fraction of the band's first rank
_UPPER_BOUND_DEVIATIONS = 2.8  # standard deviations


class CandidateList:
    """The distinct `slots` that the index returned for one query vector, best first.

    After its head, the list is divided into bands, each twice as long as the previous one. A final
    band stands for all unlisted pictures.

    A few sample pictures before each band show how quantization errors make the similarity vary
    there. The band's upper bound lies several standard deviations from their mean, in the direction
    of the best sample.
    """

    def __init__(
        self,
        session: ReadSession,
        row_slots: Ids,
        head_size: int,
        query_terms: Sequence[QueryTerm],
        concept_polarities: Mapping[str, bool],
    ) -> None:
        """Build the list from `row_slots`: the slot of each retrieved row, and at least one.

        The samples are scored with `query_terms`, as if they satisfied `concept_polarities`.
        """
        keys = np.sort(row_slots << 32 | np.arange(len(row_slots)))
        keys = keys[np.diff(keys >> 32, prepend=-1) > 0]  # each slot's first row
        order = np.argsort(keys & 0xFFFFFFFF)
        self._sorted_slots = keys >> 32
        self._ranks = np.argsort(order)  # of each of `_sorted_slots`
        self.slots = self._sorted_slots[order]

        slot_count = len(self.slots)
        band_count = max(slot_count // head_size, 1).bit_length()
        self._band_starts = np.r_[head_size << np.arange(band_count), slot_count]
        last_sample_ranks = self._band_starts.clip(max=slot_count) * _SAMPLE_RANK_FRACTION
        sample_ranks = last_sample_ranks.astype(np.int64)[:, None] - np.arange(_SAMPLES_PER_BAND)
        sample_slots = self.slots[sample_ranks.clip(0)]

        sample_batch = session.create_candidate_batch(sample_slots.ravel())
        self._compute_sample_similarity = _memoize_similarity(sample_batch.compute_similarity)
        sample_batch = sample_batch._replace(
            compute_similarity=self._compute_sample_similarity,
            get_confidences=lambda name: np.full(1, concept_polarities[name], np.float32),
        )
        sample_scores, _ = score_terms(query_terms, sample_batch)
        self._sample_weights = _compute_sample_weights(sample_scores.reshape(sample_slots.shape))

    def create_upper_bound_batch(
        self, batch: CandidateBatch, slots: Ids | None = None
    ) -> CandidateBatch:
        """Return `batch` with each picture's similarities replaced by the upper bounds of its band.

        `slots` identifies the pictures of `batch`. If it is None, they are treated as unlisted.
        """
        bands = np.array([-1])
        if slots is not None:
            last_position = len(self._sorted_slots) - 1
            positions = np.searchsorted(self._sorted_slots, slots).clip(max=last_position)
            listed_bands = np.searchsorted(self._band_starts[1:-1], self._ranks[positions], "right")
            bands = np.where(self._sorted_slots[positions] == slots, listed_bands, -1)

        def compute_upper_bounds(queries: Floats) -> SimilarityScores:
            weights = self._sample_weights
            upper_bounds = (
                np.vecdot(similarities.reshape(-1, *weights.shape), weights)[:, bands]
                for similarities in self._compute_sample_similarity(queries)
            )
            return SimilarityScores(*upper_bounds)

        return batch._replace(compute_similarity=compute_upper_bounds)


def _compute_sample_weights(sample_scores: Floats) -> Floats:
    """Return weights that extrapolate from each band's mean through its best sample to its bound.

    Both `sample_scores` and the result have shape (bands, samples).
    """
    deviations = sample_scores - sample_scores.mean(axis=1, keepdims=True)
    bound_offsets = _UPPER_BOUND_DEVIATIONS * deviations.std(axis=1, ddof=1)
    factors = bound_offsets / deviations.max(axis=1).clip(1e-9)
    is_best = np.arange(_SAMPLES_PER_BAND) == deviations.argmax(axis=1)[:, None]
    mean_weight = 1 / _SAMPLES_PER_BAND
    weights: Floats = (factors[:, None] * (is_best - mean_weight) + mean_weight).astype("f4")
    return weights


def _memoize_similarity(compute_similarity: SimilarityFunction) -> SimilarityFunction:
    """Return `compute_similarity` with its results cached by the bytes of the queries."""
    cache: dict[bytes, SimilarityScores] = {}

    def get_similarity(queries: Floats) -> SimilarityScores:
        key = queries.tobytes()
        if key not in cache:
            cache[key] = compute_similarity(queries)
        return cache[key]

    return get_similarity
