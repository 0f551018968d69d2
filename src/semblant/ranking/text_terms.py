"""Score pictures against a query's text, by visual similarity and by the concepts that it names."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from semblant.common.arrays import Floats
from semblant.datatypes.evidence import TermEvidence
from semblant.ontology.library_taxonomy import LibraryTaxonomy
from semblant.ontology.vocabulary import split_words
from semblant.ranking.calibration import LogisticModel, Signals
from semblant.ranking.concept_evidence import (
    ConceptScores,
    find_paraphrase,
    score_named_concepts,
    score_paraphrase,
)
from semblant.ranking.config import CONFIG
from semblant.ranking.query_concepts import QueryConcepts, parse_query_concepts
from semblant.ranking.terms import CandidateBatch, HitBatch, TermScores
from semblant.ranking.text_similarity import TextSimilarity, VisualScores
from semblant.vision.encoder import EncodedText, Encoder


class TextTerm:
    """The `QueryTerm` of `text`, which `encoder` has encoded as `encoded_text`.

    `full_text_concept` is the result of `build_full_text_concept(text)`, or None to ignore the
    pictures' titles, captions and catalogue fields.
    """

    weight = CONFIG.text_term_weight

    def __init__(
        self,
        text: str,
        encoded_text: EncodedText,
        encoder: Encoder,
        library_taxonomy: LibraryTaxonomy,
        full_text_concept: str | None = None,
    ) -> None:
        self._library_taxonomy = library_taxonomy
        self._similarity = TextSimilarity(encoded_text, encoder)
        self._word_count = _estimate_word_count(text)
        self._query_concepts = parse_query_concepts(text, library_taxonomy)
        self._cutoff_reduction = _get_cutoff_reduction(encoded_text.length, self._query_concepts)
        self._full_text_concept = full_text_concept
        self._user_data_concepts = list(self._query_concepts.user_concept_names)
        if full_text_concept:
            self._user_data_concepts.append(full_text_concept)
        concepts = list(self._query_concepts.names)
        self._paraphrase = None
        if not concepts:
            centered_embedding = encoded_text.vector - encoder.baselines().text
            self._paraphrase = find_paraphrase(encoder.space, centered_embedding)
        if self._paraphrase:
            concepts = [self._paraphrase.concept]
        self.concept_polarities: Mapping[str, bool] = dict.fromkeys(
            concepts + self._user_data_concepts, True
        )

    def get_query_vector(self) -> Floats:
        return self._similarity.get_query_vector()

    def score_candidates(self, batch: CandidateBatch) -> TermScores:
        visual = self._similarity.score_pictures(batch)
        concepts = self._score_concepts(batch)
        concept_score = concepts.scores
        log_odds = None
        cutoff_log_odds = 0.0
        if model := batch.calibration_models.get("words"):
            log_odds, cutoff_log_odds = self._compute_match_log_odds(model, visual, concepts)
        for name in self._user_data_concepts:
            confidences = batch.get_confidences(name)
            concept_score = concept_score + CONFIG.user_data_weight * confidences
            if log_odds is not None:
                user_data_log_odds = CONFIG.user_data_log_odds * (2 * confidences - 1)
                log_odds = np.maximum(log_odds, user_data_log_odds)
        return TermScores(visual.scores + concept_score, log_odds, concept_score, cutoff_log_odds)

    def compute_signals(self, batch: CandidateBatch) -> Signals:
        """Return the signals of the calibration model "words" for `batch`, for fitting it."""
        return _merge_signals(self._similarity.score_pictures(batch), self._score_concepts(batch))

    def explain_scores(self, batch: HitBatch) -> list[TermEvidence]:
        embedding = self._similarity.embedding
        candidates = batch.create_candidate_batch()
        (similarities,), _ = candidates.compute_similarity(embedding[None])
        text_confidences = np.zeros_like(similarities)
        if self._full_text_concept:
            text_confidences = candidates.get_confidences(self._full_text_concept)
        concepts = list(self.concept_polarities)
        evidence = []
        for index, region in enumerate(batch.find_best_regions(embedding)):
            # A detected object has a better box than any region. The first concept is the subject.
            subject_box = batch.find_object_box(index, concepts[0]) if concepts else None
            evidence.append(
                TermEvidence(
                    kind="text",
                    global_similarity=float(similarities[index]),
                    region=region,
                    concepts=batch.find_concepts(index, concepts),
                    matches_user_text=bool(text_confidences[index]),
                    box=subject_box or region.box,
                )
            )
        return evidence

    def _score_concepts(self, batch: CandidateBatch) -> ConceptScores:
        """Score `batch` by the concepts that the text names, or else by its paraphrase."""
        if self._paraphrase:
            return score_paraphrase(batch, self._paraphrase, self._library_taxonomy)
        return score_named_concepts(
            batch, self._query_concepts, self._word_count, self._library_taxonomy
        )

    def _compute_match_log_odds(
        self, model: LogisticModel, visual: VisualScores, concepts: ConceptScores
    ) -> tuple[Floats, float]:
        """Return the log odds that each picture matches, and the lowest log odds of a match."""
        log_odds = model.compute_log_odds(_merge_signals(visual, concepts))
        if concepts.log_odds is None:
            return log_odds, model.cutoff - self._cutoff_reduction
        names = self._query_concepts.names
        if any(map(self._library_taxonomy.is_custom_concept, names)):
            return concepts.log_odds, 0  # the encoder does not know its name
        if any(map(self._library_taxonomy.is_detectable, names)):
            # A picture that lacks the class needs a close visual match: the rodent, for "mouse".
            penalty = CONFIG.missing_concept_weight * concepts.log_odds.clip(None, 0)
            return np.maximum(concepts.log_odds, log_odds + penalty), 0
        # A user's label or a confident tag suffices, even if the thing is small.
        min_log_odds = concepts.log_odds - np.float32(CONFIG.tag_log_odds_discount)
        return np.maximum(log_odds, min_log_odds), model.cutoff


def _get_cutoff_reduction(token_count: int, concepts: QueryConcepts) -> float:
    """Return the log odds by which to lower the cut-off, for words that the encoder may miss.

    Those are the details of a sentence, or a user's own label beside a built-in concept.
    """
    max_reduction = CONFIG.sentence_cutoff_reduction
    if concepts.names and concepts.user_concept_names:
        return max_reduction
    return float(np.interp(token_count, CONFIG.sentence_token_count_range, (0, max_reduction)))


def _estimate_word_count(text: str) -> int:
    """Return the number of words in `text`. In an unspaced script, two characters count as one."""
    return max(len(text.split()), len(split_words(text)) // 2)


def _merge_signals(visual: VisualScores, concepts: ConceptScores) -> Signals:
    """Return the signals of both parts. A signal that does not apply to the text is 0."""
    return defaultdict(float, visual.signals | concepts.signals)
