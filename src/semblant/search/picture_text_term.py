"""Rank the pictures whose text has the words of a query, without displacing what it means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.evidence import TermEvidence
from semblant.datatypes.metadata import COLOUR_NAMES
from semblant.ocr.matching import TextMatcher
from semblant.ocr.repository import TextRepository
from semblant.ocr.words import has_digit, split_index_words
from semblant.ontology.word_tables import is_dictionary_word
from semblant.ranking.query_concepts import parse_query_concepts
from semblant.ranking.terms import CandidateBatch, HitBatch, QueryTerm, TermScores
from semblant.session.picture_text import get_frame_lines
from semblant.session.read_session import ReadSession


class _Weights(NamedTuple):
    """What a match in a picture's text is worth. Each value is multiplied by its confidence."""

    bonus: float  # is added to the score
    min_score: float
    margin: float  # the least log odds above the cut-off


# A visual match scores about 0.06 at the cut-off, and seldom over 0.15. A detected object scores
# from 0 to 0.6. The better the models can judge a query, the less its printed words count.
_OBJECT_WEIGHTS = _Weights(0.02, 0, 0.01)  # dog
_CONCEPT_WEIGHTS = _Weights(0.02, 0.045, 0.01)  # beach
_DESCRIPTION_WEIGHTS = _Weights(0.04, 0.075, 1)  # red car
_WORD_WEIGHTS = _Weights(0.05, 0.1, 2)  # happy
_VERBATIM_WEIGHTS = _Weights(0.15, 0.3, 5)  # wifi password, K7Q2ZP
_TIE_BREAKING_WEIGHT = 0.02  # of the score of a picture that is raised to `min_score`
_QUOTING_WORDS = frozenset({"says", "saying"})  # a sign that says "dog"


class PictureTextMatches:
    """The pictures of `session` whose text has the words of `text`."""

    def __init__(self, session: ReadSession, text: str) -> None:
        self._session = session
        self.weights = _select_weights(session, text)
        self._matcher = TextMatcher(
            TextRepository(session.db, session.pictures.space_id),
            text,
            allows_scattered_words=self.weights not in (_OBJECT_WEIGHTS, _CONCEPT_WEIGHTS),
        )
        self.confidences = self._matcher.compute_confidences(session.pictures.slot_count)
        self.confidences *= session.searchable_mask

    def wrap_term(self, term: QueryTerm) -> QueryTerm:
        """Return a term that also finds these pictures; `term` itself if there are none."""
        if not self.confidences.any():
            return term
        concept = self._session.register_query_concept(self.confidences)
        return _PictureTextTerm(term, concept, self)

    def add_evidence(self, evidence: TermEvidence, slot: int) -> TermEvidence:
        """Return `evidence` with the matching line of `slot`, if it has one.

        The line becomes the box, unless the picture shows a thing that the query names.
        """
        if not self.confidences[slot]:
            return evidence
        line = self._matcher.find_best_line(get_frame_lines(self._session, slot))
        if line is None or (self.weights is _OBJECT_WEIGHTS and evidence.concepts):
            return replace(evidence, text_line=line)
        return replace(evidence, text_line=line, box=line.box)


class _PictureTextTerm:
    """A `QueryTerm` that raises the scores of `term` for `matches`, registered as `concept`."""

    def __init__(self, term: QueryTerm, concept: str, matches: PictureTextMatches) -> None:
        self._term = term
        self._concept = concept
        self._matches = matches
        self.weight = term.weight
        self.concept_polarities: Mapping[str, bool] = {**term.concept_polarities, concept: True}

    def get_query_vector(self) -> Floats:
        return self._term.get_query_vector()

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        result = self._term.score_candidates(batch)
        bonus, min_score, margin = self._matches.weights
        confidences = batch.get_confidences(self._concept)
        is_match = confidences > 0
        raised_scores = np.maximum(
            result.scores + bonus * confidences,
            _TIE_BREAKING_WEIGHT * result.scores + min_score * confidences,
        )
        scores: Floats = np.where(is_match, raised_scores, result.scores)
        log_odds = result.log_odds
        if log_odds is not None:
            min_log_odds = float(result.cutoff_log_odds) + margin * confidences
            log_odds = np.where(is_match, np.maximum(log_odds, min_log_odds), log_odds)
        concept_score: Floats = scores - result.scores + result.concept_score
        return result._replace(scores=scores, log_odds=log_odds, concept_score=concept_score)

    def explain_scores(self, batch: HitBatch) -> Sequence[TermEvidence]:
        evidence = self._term.explain_scores(batch)
        return list(map(self._matches.add_evidence, evidence, batch.slots.tolist()))


def _select_weights(session: ReadSession, text: str) -> _Weights:
    """Return the weights for `text`, by how much of it names things that the models know."""
    library_taxonomy = session.library_taxonomy
    concepts = parse_query_concepts(text, library_taxonomy)
    words = split_index_words(text)
    if not _QUOTING_WORDS.isdisjoint(words):
        return _VERBATIM_WEIGHTS
    if concepts.covers_whole_text or (len(words) == 1 and words[0] in COLOUR_NAMES):
        is_object = any(map(library_taxonomy.is_detectable, concepts.names))
        return _OBJECT_WEIGHTS if is_object else _CONCEPT_WEIGHTS
    if any(map(has_digit, words)) or not all(map(is_dictionary_word, words)):
        return _VERBATIM_WEIGHTS
    if concepts.names:
        return _DESCRIPTION_WEIGHTS
    return _WORD_WEIGHTS if len(words) == 1 else _VERBATIM_WEIGHTS
