"""Rank pictures by a paper's method: the result set first, by votes and then by distance."""

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask, find_top_indexes
from semblant.datatypes.evidence import PaperEvidence
from semblant.papers.fused_metric import DescriptorArrays, select_descriptor_rows
from semblant.papers.retrieval import PaperRetriever
from semblant.ranking.feedback import RankerScores

_MAX_EXPLAINED_DESCRIPTORS = 3  # descriptor names in one explanation


class PaperRanker:
    """Implement the `Ranker` protocol for one query of a paper's method.

    `probe` holds the query's descriptors, or is None if the query has only feedback. `row_by_slot`
    maps slots to the retriever's rows, and `allowed` is a mask over slots. If `exact` is true, the
    index is bypassed and every picture matches.
    """

    def __init__(
        self,
        retriever: PaperRetriever,
        probe: DescriptorArrays | None,
        row_by_slot: Ids,
        allowed: Mask,
        exact: bool,
    ) -> None:
        self.has_probe = probe is not None
        self.identical_slot: int | None = None
        self._retriever = retriever
        self._probe = probe
        self._allowed = allowed
        self._row_by_slot = row_by_slot
        self._exact = exact
        self._allowed_rows = np.zeros(len(retriever.slots), bool)
        self._allowed_rows[row_by_slot[allowed]] = True
        # Distances to each row (NaN until computed), by example slot. The key None is the query.
        self._distance_cache: dict[int | None, Floats] = {}
        self._votes = self._count_votes(None)
        self._result_set_cache: dict[int, Mask] = {}

    def boost_identical_picture(self, slot: int) -> None:
        """Give `slot`, whose picture is identical to the query, the highest vote count.

        Cluster centers move as a tree grows, so a descent may miss that picture.
        """
        self.identical_slot = slot
        self._votes[self._row_by_slot[slot]] = max(1, self._votes.max())

    def create_example_ranker(self, example_slot: int) -> "PaperRanker":
        """Return a ranker with the same options, whose query is the picture in `example_slot`."""
        probe = self._get_probe(example_slot)
        return PaperRanker(self._retriever, probe, self._row_by_slot, self._allowed, self._exact)

    def find_possible_matches(self, slots: Ids) -> Mask:
        """Return a mask of the `slots` that have a vote, and so are in the query's result set."""
        return self._votes[self._row_by_slot[slots]] > 0

    def score_slots(self, slots: Ids) -> RankerScores:
        """Return the scores, the mask of matches and the prior scores for feedback of `slots`.

        Scores rank by votes and then by fused distance, or else by Hamming distance.
        Hamming distance applies if the retriever `ranks_by_hash_code` and the search is not exact.
        Without a probe, all scores are 0.
        """
        retriever = self._retriever
        row_indices = self._row_by_slot[slots]
        matches = self.find_possible_matches(slots)
        if self._probe is None:
            zero_scores = np.zeros(len(slots), np.float32)
            return RankerScores(zero_scores, matches, zero_scores)
        if retriever.ranks_by_hash_code and not self._exact:
            hamming_distances = retriever.compute_hamming_distances(self._probe).astype(np.float32)
            row_distances = hamming_distances[row_indices]
            prior_scores = 1 - row_distances / max(hamming_distances.mean(), 1)
            return RankerScores(-row_distances, matches, prior_scores)
        distances = self._get_distances(None, row_indices)
        scores = self._votes[row_indices] - 1 + 1 / (1 + distances)
        return RankerScores(scores.astype(np.float32), matches, np.exp(-1.5 * np.square(distances)))

    def normalize_scores(self, scores: Floats) -> Floats:
        """Map the `scores` of `score_slots` to the interval (0, 1], preserving their order."""
        if self._retriever.ranks_by_hash_code and not self._exact:
            return np.asarray(1 / (1 - scores), np.float32)
        return (scores + 1) / np.float32(max(1, self._votes.max()) + 1)

    def compute_squared_distances(self, example_slots: Ids, slots: Ids) -> Floats:
        """Return the squared fused distances, as (example_slots, slots)."""
        row_indices = self._row_by_slot[slots]
        return np.square(
            [
                self._get_distances(example_slot, row_indices)
                for example_slot in example_slots.tolist()
            ]
        )

    def find_example_matches(
        self, example_slots: Ids, slots: Ids, squared_distances: Floats | None = None
    ) -> Mask:
        """Return a mask of the `slots` that the index returns for any of `example_slots`.

        In an exact search it returns them all.
        `squared_distances` is part of the `Ranker` protocol, and is not used.
        """
        match_mask = np.zeros(len(self._votes), bool)
        for example_slot in example_slots.tolist():
            if example_slot not in self._result_set_cache:
                self._result_set_cache[example_slot] = self._count_votes(example_slot) > 0
            match_mask |= self._result_set_cache[example_slot]
        return match_mask[self._row_by_slot[slots]]

    def explain_scores(self, slots: Ids, method: str) -> list[PaperEvidence]:
        """Return the votes and the distances of each slot, as evidence of the named `method`.

        The ranker must have a probe.
        """
        retriever = self._retriever
        probe = self._probe
        row_indices = self._row_by_slot[slots]
        assert probe is not None
        normalized_distances = retriever.metric.compute_normalized_distances(
            probe, retriever.descriptor_arrays, row_indices
        )
        distances = self._get_distances(None, row_indices)
        is_per_region = retriever.system.is_per_region
        evidence = []
        for index, votes in enumerate(self._votes[row_indices].tolist()):
            nearest = []
            if len(normalized_distances) > 1:
                by_name = {name: values[index] for name, values in normalized_distances.items()}
                nearest = sorted(by_name, key=by_name.__getitem__)[:_MAX_EXPLAINED_DESCRIPTORS]
            evidence.append(
                PaperEvidence(
                    method=method,
                    distance=float(distances[index]),
                    nearest_descriptors=tuple(nearest),
                    region_votes=votes if is_per_region and not self._exact else None,
                    in_result_set=None if is_per_region or self._exact else votes > 0,
                )
            )
        return evidence

    def _get_probe(self, example_slot: int | None) -> DescriptorArrays | None:
        """Return the descriptors of `example_slot`, or of the query if it is None."""
        if example_slot is None:
            return self._probe
        row_index = int(self._row_by_slot[example_slot])
        return select_descriptor_rows(self._retriever.descriptor_arrays, row_index)

    def _get_distances(self, example_slot: int | None, row_indices: Ids) -> Floats:
        """Return the fused distances from `example_slot` (None: the query) to `row_indices`.

        Each is computed on first use, and cached.
        """
        if example_slot not in self._distance_cache:
            self._distance_cache[example_slot] = np.full(
                len(self._allowed_rows), np.nan, np.float32
            )
        cached_distances = self._distance_cache[example_slot]
        probe = self._get_probe(example_slot)
        assert probe is not None
        missing_rows = row_indices[np.isnan(cached_distances[row_indices])]
        cached_distances[missing_rows] = self._retriever.compute_distances(probe, missing_rows)
        return cached_distances[row_indices]

    def _count_votes(self, example_slot: int | None) -> Ids:
        """Return each row's votes from `example_slot` (None: the query); 0 means no match.

        In an exact search every row has one vote. Otherwise a query without a probe gives none.
        """
        system = self._retriever.system
        probe = self._get_probe(example_slot)
        votes = np.full(len(self._allowed_rows), int(self._exact))
        if probe is None or self._exact:
            return votes
        if system.index_kind != "exact" or system.is_per_region:
            return self._retriever.count_votes(probe, self._allowed_rows)
        # Select by the fused distance itself, not by its kernel PCA approximation.
        row_indices = np.flatnonzero(self._allowed_rows)
        distances = self._get_distances(example_slot, row_indices)
        votes[row_indices[find_top_indexes(-distances, system.settings.size)]] = 1
        return votes
