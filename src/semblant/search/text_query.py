"""Resolve the text of a query into a condition and a query term."""

from concurrent.futures import Executor, Future
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from semblant.common.arrays import Mask
from semblant.datatypes.hits import InterpretedPhrase
from semblant.progress import OnProgress
from semblant.ranking.query_concepts import (
    build_full_text_concept,
    get_unsupported_syntax_note,
    parse_query_concepts,
)
from semblant.ranking.terms import QueryTerm
from semblant.ranking.text_terms import TextTerm
from semblant.search.query import SearchQuery
from semblant.session.library_facts import AbsenceNote, declare_library_fact
from semblant.session.read_session import ReadSession
from semblant.storage.full_text import has_picture_text
from semblant.vision.encoder import EncodedText

if TYPE_CHECKING:
    from semblant.search.interpreted_term import Alternative, WeightedCondition
    from semblant.search.picture_text_term import PictureTextMatches
    from semblant.understanding.interpreter import Interpretation

# What a condition that is no filter adds to a score. Visual scores span about 0.2.
_CONSTRAINT_WEIGHT = 1.0
_PREFERENCE_WEIGHT = 0.003  # from 0.015 on, captions with a count find their picture less often
# A name puts its pictures first. A directory's name counts like a keyword, because a directory
# named "cat" can hold anything. A list's pictures are ranked by how many of its things they show.
_ALTERNATIVE_WEIGHTS = {
    "person": 2.0,
    "location": 2.0,
    "date": 0.15,
    "path": 0.15,
    "list": 0.0,
    "appearance": 2.0,
}


class TextQuery:
    """The text of `query`, which may be None. `notes` collects remarks on it for the user.

    The constructor starts to encode the whole text in `thread_pool`, because most texts remain
    whole. The model releases the GIL while it loads and runs.
    """

    def __init__(
        self, session: ReadSession, query: SearchQuery, thread_pool: Executor, progress: OnProgress
    ) -> None:
        self._session = session
        self._query = query
        self._thread_pool = thread_pool
        self._futures: dict[str, Future[EncodedText]] = {}
        self._terms: dict[str, TextTerm] = {}
        self.notes: list[str] = []
        if query.text is not None and session.has_files_mask.any():
            session.models.encoder.prepare(progress)
            self._start_encoding(query.text)

    @cached_property
    def _interpretation(self) -> "Interpretation | None":
        """The readings of the text, or None without any. It starts to encode what remains."""
        session = self._session
        query = self._query
        if query.text is None or query.literal or not self._futures:
            return None
        from semblant.understanding.interpreter import interpret_text
        from semblant.understanding.typed_text import TypedText

        text = TypedText(query.text, session.library_taxonomy)
        interpretation = interpret_text(text, session, query.cutoff)
        self.notes += text.notes
        if interpretation.subject_text:
            self._start_encoding(interpretation.subject_text)
        return interpretation if interpretation.readings else None

    @cached_property
    def phrases(self) -> tuple[InterpretedPhrase, ...]:
        """The phrases that were not read as ordinary words."""
        phrases = self._interpretation.phrases if self._interpretation else ()
        if not (phrases and self._query.text and self._has_picture_text):
            return phrases
        from semblant.search.picture_text_phrases import include_picture_text

        has_remainder = self.remaining_text is not None
        return include_picture_text(self._session, self._query.text, phrases, has_remainder)

    def list_extended_name_conditions(self) -> list[str]:
        """Return the original conditions of the people and locations that printed text extends."""
        original_phrases = self._interpretation.phrases if self._interpretation else ()
        return [
            original.condition
            for original, phrase in zip(original_phrases, self.phrases, strict=True)
            if phrase.kind in ("person", "location") and phrase != original
        ]

    @cached_property
    def _has_picture_text(self) -> bool:
        return _has_picture_text(self._session)

    @cached_property
    def _picture_text_matches(self) -> "list[PictureTextMatches]":
        """The pictures that show the remaining text, and those that show the whole text.

        The whole text is looked up if a negation was removed from it: "page not found".
        """
        if self.remaining_text is None or not self._has_picture_text:
            return []
        from semblant.search.picture_text_term import PictureTextMatches

        texts = [self.remaining_text]
        if self._query.text and any(phrase.kind == "negation" for phrase in self.phrases):
            texts.append(self._query.text)
        return [PictureTextMatches(self._session, text) for text in dict.fromkeys(texts)]

    @property
    def remaining_text(self) -> str | None:
        """The text that ranks the pictures, or None if nothing remains of it."""
        return self._interpretation.text if self._interpretation else self._query.text

    def create_term(self) -> QueryTerm | None:
        """Wait for the encoder, and return the term of the text that remains, if any."""
        text = self.remaining_text
        if text is None:
            return None
        picture_text_matches = self._picture_text_matches  # looked up while the encoder runs
        term = self._create_interpreted_term(text)
        for matches in picture_text_matches:
            term = matches.wrap_term(term)
        return term

    def _create_interpreted_term(self, text: str) -> QueryTerm:
        """Return the term of the remaining `text`, adjusted by the phrases that are no filter."""
        ranking_term = self._get_text_term(text)
        interpretation = self._interpretation
        are_filters = all(phrase.is_required and phrase.kind != "count" for phrase in self.phrases)
        if not interpretation or are_filters:
            return ranking_term
        from semblant.search.interpreted_term import InterpretedTerm
        from semblant.understanding.readings import Effect

        exclusions = interpretation.list_readings(Effect.EXCLUSION)
        return InterpretedTerm(
            ranking_term,
            self._get_text_term(interpretation.subject_text or text),
            self._list_preferences(interpretation),
            [self._get_text_term(reading.excluded_text) for reading in exclusions],
            self._create_alternative(interpretation),
        )

    def find_verbatim_matches(self) -> Mask | None:
        """Return the pictures whose own data has the remaining text, if it is a name or nonsense.

        The encoder matches such a text to arbitrary pictures. For any other text, and for a literal
        search or one without the cut-off, return None. An empty mask adds a note.
        """
        session = self._session
        library_taxonomy = session.library_taxonomy
        text = self.remaining_text
        if text is None or self._query.literal or not self._query.cutoff:
            return None
        concepts = [concept.name for concept, _, _ in library_taxonomy.taxonomy.find_mentions(text)]
        has_ranking_phrase = not all(phrase.is_required for phrase in self.phrases)
        if has_ranking_phrase or not all(map(library_taxonomy.is_user_concept, concepts)):
            return None
        from semblant.ranking.text_kinds import classify_text

        encoded_text = self._start_encoding(text).result()
        kind = classify_text(text, encoded_text, session.space, library_taxonomy.built_in_taxonomy)
        if kind is None:
            return None
        match_mask = np.zeros_like(session.has_files_mask)
        for concept in filter(None, [build_full_text_concept(text), *concepts]):
            match_mask |= session.get_confidences(concept) > 0
        for matches in self._picture_text_matches:
            match_mask |= matches.confidences > 0
        if not match_mask.any():
            description = "a personal name" if kind == "name" else "no known word"
            note = (
                f'"{text}" is {description}, and no picture is tagged or named with it. '
                "To search for what it looks like, use a literal search."
            )
            self.notes.append(AbsenceNote(note))
            self._add_pending_text_note()
        return match_mask

    def find_rejected_pictures(self) -> Mask:
        """Return the pictures in which the user marked wrong a concept that the text requires.

        A noun before another one is not required: a "dog bed" need not have a dog.
        """
        session = self._session
        text = self.remaining_text or ""
        mentions = session.library_taxonomy.taxonomy.find_mentions(text)
        starts = {start for _, start, _ in mentions}
        masks = [
            session.tag_corrections.compute_rejected_mask(concept.name)
            & (session.get_confidences(concept.name) == 0)  # an added tag may imply it
            for concept, _, end in mentions
            if not (text[end : end + 1] == " " and end + 1 in starts)
        ]
        if not masks:
            return np.zeros_like(session.has_files_mask)
        is_disjunction = parse_query_concepts(text, session.library_taxonomy).is_disjunction
        rejected_mask: Mask = (np.all if is_disjunction else np.any)(masks, axis=0)
        return rejected_mask

    def _add_pending_text_note(self) -> None:
        """Add a note if the text of some pictures has yet to be read."""
        from semblant.ocr.repository import count_pending_text

        if count_pending_text(self._session.db):
            self.notes.append("The text in some pictures is not read yet. Run: semblant index")

    def _list_preferences(self, interpretation: "Interpretation") -> "list[WeightedCondition]":
        """Return the counts and negations that rank instead of filtering."""
        from semblant.search.conditions import FilterResult
        from semblant.search.interpreted_term import WeightedCondition
        from semblant.understanding.readings import Effect

        weights = {Effect.PREFERENCE: _PREFERENCE_WEIGHT}
        if not self._query.cutoff:
            weights[Effect.CONSTRAINT] = _CONSTRAINT_WEIGHT
        preferences = []
        for effect, weight in weights.items():
            if condition := interpretation.get_condition(effect):
                result = FilterResult.from_text(self._session, condition)
                # Of the pictures that fail, the uncertain ones come first.
                partial_scores = result.compute_match_scores(self._session) / 2
                confidences = np.where(result.match_mask, np.float32(1), partial_scores)
                concept = self._session.register_query_concept(confidences)
                is_constraint = effect is Effect.CONSTRAINT
                preferences.append(WeightedCondition(concept, weight, is_constraint))
        return preferences

    def _create_alternative(self, interpretation: "Interpretation") -> "Alternative | None":
        """Return the second way to match, if a phrase is both a name and ordinary words."""
        from semblant.search.conditions import FilterResult
        from semblant.search.interpreted_term import Alternative, WeightedCondition
        from semblant.understanding.readings import Effect

        readings = interpretation.list_readings(Effect.ALTERNATIVE)
        if not readings:
            return None
        condition = interpretation.get_condition(Effect.ALTERNATIVE)
        match_mask = FilterResult.from_text(self._session, condition).match_mask
        concept = self._session.register_query_concept(match_mask.astype(np.float32))
        weight = max(_ALTERNATIVE_WEIGHTS[reading.kind] for reading in readings)
        text = interpretation.alternative_text
        term = self._get_text_term(text) if text else None
        return Alternative(WeightedCondition(concept, weight), term)

    def _start_encoding(self, text: str) -> Future[EncodedText]:
        """Return the future encoding of `text`, which is submitted only once."""
        if text not in self._futures:
            encoder = self._session.models.encoder
            self._futures[text] = self._thread_pool.submit(encoder.encode_text, text)
        return self._futures[text]

    def _get_text_term(self, text: str) -> TextTerm:
        """Return the cached term of `text`. The first call waits for the encoder."""
        if text not in self._terms:
            self._terms[text] = self._create_text_term(text)
        return self._terms[text]

    def _create_text_term(self, text: str) -> TextTerm:
        """Wait for the encoding of `text`, and return its query term."""
        session = self._session
        text_future = self._start_encoding(text)
        # These calls fill caches while the model runs.
        for concept in parse_query_concepts(text, session.library_taxonomy).names:
            session.get_confidences(concept, slice(0))
            session.library_taxonomy.is_detectable(concept)
        full_text_concept = build_full_text_concept(text)
        if full_text_concept and not _has_matching_picture(session, full_text_concept):
            full_text_concept = None
        if note := get_unsupported_syntax_note(text):
            self.notes.append(note)
        encoded_text = text_future.result()
        if encoded_text.cut:
            self.notes.append("The text is too long for the model, so its end was cut off.")
        return TextTerm(
            text, encoded_text, session.models.encoder, session.library_taxonomy, full_text_concept
        )


@declare_library_fact(any)
def _has_picture_text(session: ReadSession) -> bool:
    return has_picture_text(session.db)


@declare_library_fact(any)
def _has_matching_picture(session: ReadSession, concept: str) -> bool:
    return session.get_cached(_has_any_confidence, concept)


def _has_any_confidence(session: ReadSession, concept: str) -> bool:
    return bool(session.get_confidences(concept).any())
