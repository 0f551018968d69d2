"""Score pictures by their confidences in the concepts that a text names or paraphrases."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats, compute_log_odds
from semblant.encoding import Space
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ranking.calibration import find_nearest_concept
from semblant.ranking.config import CONFIG
from semblant.ranking.query_concepts import QueryConcepts
from semblant.ranking.terms import CandidateBatch


class ConceptScores(NamedTuple):
    """What concepts add to each picture's score, and the signals for the model of a match."""

    scores: "Floats | float"
    signals: dict[str, "Floats | float"]
    # The log odds of a match, if the concepts alone decide it. Otherwise None.
    log_odds: Floats | None = None


class Paraphrase(NamedTuple):
    """A concept that a text may name by a misspelling, an unlisted synonym or another language."""

    concept: str
    certainty: float  # above 0, and up to 1


def find_paraphrase(space: Space, centered_embedding: Floats) -> Paraphrase | None:
    """Return the concept whose name is near `centered_embedding`, or None if there is none."""
    nearest_concept = find_nearest_concept(space, centered_embedding)
    if nearest_concept is None:
        return None
    name, cosine = nearest_concept
    certainty = float(np.interp(cosine, CONFIG.paraphrase_cosine_range, (0, 1)))
    return Paraphrase(name, certainty) if certainty else None


def score_paraphrase(
    batch: CandidateBatch, paraphrase: Paraphrase, library_taxonomy: LibraryTaxonomy
) -> ConceptScores:
    """Score `batch` for a text that names no concept, but has a `paraphrase`."""
    name, certainty = paraphrase
    log_odds = _get_concept_log_odds(batch, name)
    is_object = library_taxonomy.is_detectable(name)
    weight = CONFIG.partial_evidence_weight if is_object else CONFIG.weak_evidence_weight
    signals: dict[str, Floats | float] = {
        "has paraphrase": certainty,
        "paraphrase": certainty * log_odds.clip(*CONFIG.phrase_log_odds_range),
    }
    return ConceptScores(certainty * weight * log_odds, signals)


def score_named_concepts(
    batch: CandidateBatch,
    concepts: QueryConcepts,
    word_count: int,
    library_taxonomy: LibraryTaxonomy,
) -> ConceptScores:
    """Score `batch` for a text of `word_count` words that names `concepts`, which may be none.

    The result has `log_odds` if the text is one concept, alternatives joined by "or", or only
    concepts of which one is custom.
    """
    log_odds = {name: _get_concept_log_odds(batch, name) for name in concepts.names}
    has_object = any(map(library_taxonomy.is_detectable, log_odds))
    has_custom_concept = any(map(library_taxonomy.is_custom_concept, log_odds))
    if concepts.is_disjunction or (concepts.covers_whole_text and len(log_odds) == 1):
        best_log_odds = reduce(np.maximum, log_odds.values())
        kind = "object" if has_object else "concept"
        signals: dict[str, Floats | float] = {f"is {kind}": 1, kind: best_log_odds}
        is_strong = has_object or has_custom_concept
        weight = CONFIG.strong_evidence_weight if is_strong else CONFIG.weak_evidence_weight
        return ConceptScores(weight * best_log_odds, signals, best_log_odds)

    scores: Floats | float = 0
    signals = {}
    length_penalty = max(word_count, 2)  # the longer the text, the less of it a concept covers
    for name, values in log_odds.items():
        clipped_values = values.clip(*CONFIG.phrase_log_odds_range)
        is_object = library_taxonomy.is_detectable(name)
        weight = CONFIG.phrase_object_weight if is_object else CONFIG.phrase_concept_weight
        weight = CONFIG.partial_evidence_weight if has_custom_concept else weight / length_penalty
        scores = scores + weight * clipped_values
        kind = "object" if is_object else "concept"
        signals[f"has {kind}"] = 1
        weakest_values = signals.get(f"weakest {kind}", clipped_values)
        signals[f"weakest {kind}"] = np.minimum(weakest_values, clipped_values)
    if concepts.covers_whole_text and has_custom_concept:
        return ConceptScores(scores, signals, reduce(np.minimum, log_odds.values()))
    return ConceptScores(scores, signals)


def _get_concept_log_odds(batch: CandidateBatch, concept: str) -> Floats:
    """Return the finite log odds that each picture of `batch` contains `concept`."""
    return compute_log_odds(batch.get_confidences(concept), CONFIG.min_concept_confidence)
