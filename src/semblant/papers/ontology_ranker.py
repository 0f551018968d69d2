"""Narrow the result set of a paper's method to the ontology's answer for the visual words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from semblant.common.arrays import Floats, Ids, Mask, find_top_indexes
from semblant.datatypes.evidence import PaperEvidence
from semblant.datatypes.predictions import PRESENCE_THRESHOLD, ConceptPrediction
from semblant.papers.ranker import PaperRanker
from semblant.papers.system import PaperSystem
from semblant.ranking.feedback import RankerScores
from semblant.session.picture_facts import get_concept_facts
from semblant.session.read_session import ReadSession

_VOTING_PICTURE_COUNT = 20  # the similar pictures whose concepts are counted
_VOTED_WORD_COUNT = 5  # as in Figure 11 of Thanh and others


class OntologyRanker:
    """Implement the `Ranker` protocol by joining `ranker` with the ontology.

    A picture matches if it is in the result set of `ranker`, and is an individual of the class of
    any visual word. That is the OR form of the generated SPARQL query, evaluated on the postings
    from which the RDF is written. Without visual words, the result set is unchanged.

    `word_counts` has the visual words. If `system.uses_query_words`, they come from `predictions`,
    those of the query's picture, and otherwise from the result set. `allowed` is a mask over slots.
    """

    def __init__(
        self,
        session: ReadSession,
        system: PaperSystem,
        ranker: PaperRanker,
        predictions: Sequence[ConceptPrediction],
        allowed: Mask,
    ) -> None:
        self._session = session
        self._system = system
        self._ranker = ranker
        self._allowed = allowed
        self._result_set_cache: dict[int, Mask] = {}
        if system.uses_query_words:
            self.word_counts = count_query_words(session, predictions)
        else:
            self.word_counts = self._count_result_set_words()
        self._masks_by_word = {
            word: session.get_confidences(word) >= PRESENCE_THRESHOLD for word in self.word_counts
        }
        # By slot: the fraction of the visual words that the picture has.
        self._word_fractions = np.ones(len(allowed), np.float32)
        if self._masks_by_word:
            self._word_fractions = np.mean([*self._masks_by_word.values()], axis=0, dtype="f4")
        if ranker.identical_slot is not None:
            self._word_fractions[ranker.identical_slot] = 1

    def find_possible_matches(self, slots: Ids) -> Mask:
        """Return a mask of the `slots` that are in the narrowed result set."""
        return self._ranker.find_possible_matches(slots) & (self._word_fractions[slots] > 0)

    def score_slots(self, slots: Ids) -> RankerScores:
        """Return scores that rank the matches first, and then by the number of visual words.

        The wrapped ranker's scores order the pictures with the same number. A match scores between
        0 and 1, and any other picture between -1 and 0.
        """
        scores, _, prior_scores = self._ranker.score_slots(slots)
        match_mask = self.find_possible_matches(slots)
        word_count = len(self.word_counts)
        word_fractions = self._word_fractions[slots]
        sums = word_fractions * word_count + self._ranker.normalize_scores(scores)
        if word_count:
            prior_scores = (prior_scores + word_fractions) / 2
        return RankerScores(sums / (word_count + 1) - ~match_mask, match_mask, prior_scores)

    def compute_squared_distances(self, example_slots: Ids, slots: Ids) -> Floats:
        """Return the wrapped ranker's squared distances, as (example_slots, slots)."""
        return self._ranker.compute_squared_distances(example_slots, slots)

    def find_example_matches(
        self, example_slots: Ids, slots: Ids, squared_distances: Floats | None = None
    ) -> Mask:
        """Return a mask of the `slots` in the narrowed result set of any of `example_slots`.

        `squared_distances` is part of the `Ranker` protocol, and is not used.
        """
        match_mask = np.zeros(len(self._allowed), bool)
        for example_slot in example_slots.tolist():
            if example_slot not in self._result_set_cache:
                self._result_set_cache[example_slot] = self._find_example_result_set(example_slot)
            match_mask |= self._result_set_cache[example_slot]
        return match_mask[slots]

    def explain_scores(self, slots: Ids, method: str) -> list[PaperEvidence]:
        """Return the wrapped ranker's evidence for each slot, with its visual words."""
        taxonomy = self._session.library_taxonomy.taxonomy
        evidence_items = []
        for slot, evidence in zip(slots, self._ranker.explain_scores(slots, method), strict=True):
            words = [word for word, mask in self._masks_by_word.items() if mask[slot]]
            is_in_answer = bool(self._word_fractions[slot])
            evidence_items.append(
                replace(
                    evidence,
                    in_result_set=evidence.in_result_set and is_in_answer,
                    visual_words=tuple(taxonomy[word].label for word in words),
                )
            )
        return evidence_items

    def _count_result_set_words(self) -> Counter[str]:
        """Return the most frequent concepts of the best pictures of the unnarrowed result set."""
        if not self._ranker.has_probe:
            return Counter()
        slots = np.flatnonzero(self._allowed)
        slots = slots[self._ranker.find_possible_matches(slots)]
        scores = self._ranker.score_slots(slots).scores
        voting_slots = slots[find_top_indexes(scores, _VOTING_PICTURE_COUNT)]
        counts = Counter(chain.from_iterable(_list_concepts(self._session, voting_slots.tolist())))
        return Counter(dict(counts.most_common(_VOTED_WORD_COUNT)))

    def _find_example_result_set(self, example_slot: int) -> Mask:
        """Return, as a mask over slots, the narrowed result set of a query for `example_slot`."""
        session = self._session
        ranker = OntologyRanker(
            session,
            self._system,
            self._ranker.create_example_ranker(example_slot),
            session.predictions.get_predictions([example_slot])[example_slot],
            self._allowed,
        )
        match_mask = self._allowed.copy()
        match_mask[self._allowed] = ranker.find_possible_matches(np.flatnonzero(self._allowed))
        return match_mask


def count_query_words(
    session: ReadSession, predictions: Sequence[ConceptPrediction]
) -> Counter[str]:
    """Return the number of `predictions` of each concept: only detected ones, if there are any."""
    taxonomy = session.library_taxonomy.taxonomy
    known_predictions = [p for p in predictions if p.concept in taxonomy]
    objects = [p for p in known_predictions if p.source == "detected"]
    return Counter(prediction.concept for prediction in objects or known_predictions)


def _list_concepts(session: ReadSession, slots: Sequence[int]) -> list[tuple[str, ...]]:
    """Return the distinct concepts of each of `slots`. They are cached, for repeated queries."""
    concepts_by_slot = session.get_cached(_create_concept_cache)
    if missing_slots := [slot for slot in slots if slot not in concepts_by_slot]:
        for slot, facts in get_concept_facts(session, missing_slots).items():
            concepts_by_slot[slot] = tuple(dict.fromkeys(fact.concept for fact in facts))
    return [concepts_by_slot[slot] for slot in slots]


def _create_concept_cache(session: ReadSession) -> dict[int, tuple[str, ...]]:
    return {}
