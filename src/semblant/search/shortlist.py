"""Score only the pictures that could reach the requested page.

The vector index lists candidates by approximate visual similarity. A score also depends on
concepts, so a picture that is late in the list, or not in it, may still rank first. Each picture
therefore gets an upper bound, from its actual concepts and the best visual similarity that its
list position allows. It is scored exactly if that bound is high enough.
"""

from collections.abc import Sequence

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask, compute_sigmoid, find_top_indexes
from semblant.index.auto.quantized_index import QuantizedIndex
from semblant.ranking.terms import CandidateBatch
from semblant.search.candidates import CandidateList
from semblant.search.scored_pictures import ScoredPictures
from semblant.session.read_session import ReadSession

# The order of the hits is fixed in batches: first this many, then a multiple of it, and so on.
_INITIAL_HIT_COUNT = 24
_HIT_COUNT_GROWTH_FACTOR = 4
_ROWS_PER_HIT = 192  # index rows in a candidate list
_HEAD_SIZE_PER_HIT = 3  # the head of a list is scored regardless of its concepts
# Any one of a picture's rows retrieves it, so few leaves are sufficient.
_TARGET_ROWS_PER_HIT = 4
_BASE_EFFORT = 0.42
_NEGLIGIBLE_SCAN_BYTES = 100e6  # multiplied by the effort: codes whose scan time is negligible
_MAX_LATE_FRACTION = 0.08  # from this fraction of hits in late leaves, more leaves are scanned
_EFFORT_GROWTH_FACTOR = 3
_INITIAL_SCORING_BATCH_SIZE = 64
# The cost model, whose unit is the time to score one picture.
_SCAN_BYTES_PER_PICTURE = 150_000  # bytes of codes that are scanned in one unit
_LIST_COST_PER_HIT = 32  # the cost of a candidate list, apart from the scan

# The values at which upper bounds are sampled, to find thresholds for pruning.
_CONFIDENCE_GRID = np.r_[0, compute_sigmoid(np.linspace(-5.5, 5.5, 62)), 1].astype(np.float32)
_HUB_SCORE_GRID = np.linspace(-0.08, 0.08, len(_CONFIDENCE_GRID), dtype=np.float32)


class Shortlist:
    """A search of `vector_index` that scores its candidates into `ranking`.

    `scan_more_leaves` raises the initial search effort.
    """

    def __init__(
        self,
        ranking: ScoredPictures,
        session: ReadSession,
        vector_index: QuantizedIndex,
        scan_more_leaves: bool = False,
    ) -> None:
        self._ranking = ranking
        self._session = session
        self._index = vector_index
        terms = ranking.query_terms
        self._concept_polarities: dict[str, bool] = {}
        for term in terms:
            self._concept_polarities.update(term.concept_polarities)
        # Each candidate list has a query vector, and the terms that the vector represents.
        query_vectors = [sum(term.weight * term.get_query_vector() for term in terms)]
        self._terms_by_list = [terms]
        if ranking.cutoff and len(terms) > 1:  # a single term can lift a picture past the cut-off
            query_vectors += [term.get_query_vector() for term in terms]
            self._terms_by_list += [[term] for term in terms]
        self._query_vectors = np.array(query_vectors, np.float32)
        # With a negation, the nearest leaves contain exactly the pictures that are excluded.
        has_negation = not all(self._concept_polarities.values())
        self._initial_effort = _BASE_EFFORT
        if scan_more_leaves or has_negation:
            self._initial_effort *= _EFFORT_GROWTH_FACTOR

    def rank_page(self, start: int, end: int) -> Ids:
        """Return the positions in the ranking of the hits from rank `start` to `end`, exclusive.

        Ranks are fixed in batches of predetermined size, so pages never overlap or skip a hit.
        """
        ranking = self._ranking
        ranking.score_slots(self._index.get_exact_scan_ids(ranking.unscored_mask))
        positions = np.arange(0)
        hit_count = _INITIAL_HIT_COUNT
        while len(positions) <= end:  # one extra hit, so that the total shows if there are more
            self._score_top_candidates(hit_count)
            top_positions = find_top_indexes(ranking.scores, hit_count)
            new_positions = np.setdiff1d(top_positions, positions, assume_unique=True)
            positions = np.r_[positions, new_positions][:hit_count]
            if len(positions) < hit_count:
                break
            hit_count *= _HIT_COUNT_GROWTH_FACTOR
        page = positions[start:end]
        return page[np.lexsort((ranking.slots[page], -ranking.scores[page]))]

    def _score_top_candidates(self, hit_count: int) -> None:
        """Score pictures until no unscored one is likely to be among the best `hit_count`."""
        ranking = self._ranking
        index = self._index
        candidate_mask = ranking.unscored_mask.copy()
        depth = hit_count  # the number of hits for which the candidate lists are sized
        effort = self._initial_effort * (hit_count / _INITIAL_HIT_COUNT) ** 0.25
        while candidate_count := int(np.count_nonzero(candidate_mask)):
            probe_count = self._choose_probe_count(depth, candidate_count, effort)
            scan_cost = index.estimate_scanned_bytes(probe_count) / _SCAN_BYTES_PER_PICTURE
            list_cost = scan_cost + depth * _LIST_COST_PER_HIT
            if candidate_count <= list_cost * len(self._query_vectors):
                ranking.score_slots(np.flatnonzero(candidate_mask))
                return
            probe_plan = index.plan_probes(self._query_vectors, candidate_mask, probe_count)
            retrieved_slots = index.find_candidates(
                probe_plan, candidate_mask, depth * _ROWS_PER_HIT
            )
            if (retrieved_slots[:, 0] < 0).any():  # a list is empty
                effort *= _EFFORT_GROWTH_FACTOR
                depth *= 2
                continue
            candidate_lists = self._create_candidate_lists(retrieved_slots, hit_count)
            listed_slots = self._score_listed_candidates(candidate_lists, hit_count)
            candidate_mask[listed_slots] = False
            top_slots = ranking.slots[find_top_indexes(ranking.scores, hit_count)]
            top_slots = np.r_[top_slots, candidate_lists[0].slots][:hit_count]
            if (
                probe_count < len(index.leaf_sizes)
                and index.compute_late_fraction(probe_plan, top_slots[None])[0]
                >= _MAX_LATE_FRACTION
            ):
                effort *= _EFFORT_GROWTH_FACTOR  # the list's end does not bound unscanned leaves
            else:
                threshold = self._get_score_threshold(hit_count)
                self._prune_candidates(candidate_lists, candidate_mask, threshold)
                depth *= 2

    def _choose_probe_count(self, hit_count: int, candidate_count: int, effort: float) -> int:
        """Return how many leaves to scan for the best `hit_count` of `candidate_count` pictures."""
        index = self._index
        row_count = hit_count * _TARGET_ROWS_PER_HIT
        probe_count = index.estimate_probe_count(row_count, candidate_count, effort)
        min_probe_count = int(effort * _NEGLIGIBLE_SCAN_BYTES / index.estimate_scanned_bytes(1))
        return min(max(probe_count, min_probe_count), len(index.leaf_sizes))

    def _create_candidate_lists(self, retrieved_slots: Ids, hit_count: int) -> list[CandidateList]:
        """Return a list for each query's row of `retrieved_slots`, which is padded with -1."""
        head_size = hit_count * _HEAD_SIZE_PER_HIT
        return [
            CandidateList(
                self._session, slots[slots >= 0], head_size, terms, self._concept_polarities
            )
            for slots, terms in zip(retrieved_slots, self._terms_by_list, strict=True)
        ]

    def _score_listed_candidates(
        self, candidate_lists: Sequence[CandidateList], hit_count: int
    ) -> Ids:
        """Score listed pictures that may reach the top `hit_count`. Return all listed slots."""
        ranking = self._ranking
        for candidates in candidate_lists:
            ranking.score_slots(candidates.slots[: hit_count * _HEAD_SIZE_PER_HIT])
        listed_slots = np.sort(np.concatenate([candidates.slots for candidates in candidate_lists]))
        listed_slots = listed_slots[np.diff(listed_slots, prepend=-1) > 0]
        slots = listed_slots[ranking.unscored_mask[listed_slots]]
        batch = self._session.create_candidate_batch(slots)
        upper_bounds = self._estimate_upper_bounds(candidate_lists, batch, slots)
        order = np.argsort(-upper_bounds, kind="stable")
        batch_size = _INITIAL_SCORING_BATCH_SIZE
        while True:
            order = order[upper_bounds[order] > self._get_score_threshold(hit_count)]
            if not len(order):
                return listed_slots
            ranking.score_slots(slots[order[:batch_size]])
            order = order[batch_size:]
            batch_size *= 2

    def _prune_candidates(
        self, candidate_lists: Sequence[CandidateList], unlisted_mask: Mask, threshold: float
    ) -> None:
        """Clear the slots of `unlisted_mask` whose upper bound does not exceed `threshold`."""
        session = self._session
        concepts = list(self._concept_polarities)
        # First a fast filter: find the values that each input needs if all others are optimal.
        # Input 0 is the hub score, and the others are the concepts' confidences. The grid's axes
        # are the input, the input that is varied, and the step of that variation.
        input_count = 1 + len(concepts)
        grid = np.zeros((input_count, input_count, len(_HUB_SCORE_GRID)), np.float32)
        grid[0] = _HUB_SCORE_GRID[0]
        grid[0, 0] = _HUB_SCORE_GRID
        for row, concept in enumerate(concepts, 1):
            grid[row] = self._concept_polarities[concept]
            grid[row, row] = _CONFIDENCE_GRID
        inputs = grid.reshape(input_count, -1)
        grid_batch = session.create_candidate_batch(np.arange(0))._replace(
            get_confidences=lambda concept: inputs[1 + concepts.index(concept)],
            get_hub_scores=lambda: inputs[0],
        )
        grid_bounds = self._estimate_upper_bounds(candidate_lists, grid_batch)
        is_rejected = np.broadcast_to(grid_bounds <= threshold, inputs.shape[1])
        if is_rejected.all():
            unlisted_mask[:] = False
            return
        for row, rejected_steps in enumerate(is_rejected.reshape(input_count, -1)):
            if not rejected_steps.any():
                continue
            values = session.get_confidences(concepts[row - 1]) if row else session.get_hub_scores()
            rejected_values = grid[row, row][rejected_steps]
            if rejected_steps[0]:
                unlisted_mask &= values > rejected_values[-1]
            else:
                unlisted_mask &= values < rejected_values[0]
        slots = np.flatnonzero(unlisted_mask)
        batch = session.create_candidate_batch(slots)
        unlisted_mask[slots] = self._estimate_upper_bounds(candidate_lists, batch) > threshold

    def _estimate_upper_bounds(
        self,
        candidate_lists: Sequence[CandidateList],
        batch: CandidateBatch,
        slots: Ids | None = None,
    ) -> Floats:
        """Return the best plausible score of each picture in `batch`.

        `slots` identifies the pictures. If it is None, they are treated as being in no list.
        """
        combined_batch, *term_batches = (
            candidates.create_upper_bound_batch(batch, slots) for candidates in candidate_lists
        )
        return self._ranking.compute_scores(combined_batch, term_batches)

    def _get_score_threshold(self, hit_count: int) -> float:
        """Return the lowest of the best `hit_count` scores, or -inf if there are fewer matches."""
        scores = self._ranking.scores
        if len(scores) < hit_count:
            return -np.inf
        return float(np.partition(scores, -hit_count)[-hit_count])
