"""Build hits from ranked slots, with the evidence and the box of each match."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from semblant.common.arrays import Floats, Ids
from semblant.datatypes.box import Box
from semblant.datatypes.evidence import (
    ConceptEvidence,
    ConditionConcept,
    ConditionEvidence,
    ConditionField,
    Evidence,
    RegionEvidence,
    TermEvidence,
)
from semblant.datatypes.hits import Hit, InterpretedPhrase
from semblant.datatypes.predictions import ConceptFact
from semblant.datatypes.text_line import TEXT_ANALYZER_NAME, TextLine
from semblant.filters.syntax_tree import (
    PERSON_SOURCE,
    Condition,
    list_condition_concepts,
    list_condition_fields,
    split_source_qualifier,
)
from semblant.ranking.match_boxes import compute_match_boxes
from semblant.ranking.terms import CandidateBatch, QueryTerm, compute_match_probabilities
from semblant.search.plan import ExplainFunction
from semblant.search.why import render_evidence
from semblant.session.picture_facts import create_lineage_lookup, get_picture_facts
from semblant.session.read_session import ReadSession
from semblant.storage.companions import find_companion_files
from semblant.storage.fields import get_picture_dates
from semblant.vector_store.similarity import compute_region_similarities

if TYPE_CHECKING:
    from semblant.search.conditions import FilterResult

_PICTURE_BATCH_SIZE = 512
_POSITION_NAMES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_EVIDENCE_WITH_BOX = TermEvidence, ConditionEvidence

_FieldValues = dict[str, Any]  # one row of a `FilterResult`


class HitExplainer:
    """A builder of `Hit` objects.

    `Hit.evidence` has an item for each of `query_terms`, each of `extra_explainers`, and the
    condition of `filter_result`, in that order. `phrases` are those of the query's text.
    """

    def __init__(
        self,
        session: ReadSession,
        query_terms: Sequence[QueryTerm],
        filter_result: "FilterResult | None",
        extra_explainers: Sequence[ExplainFunction],
        phrases: Sequence[InterpretedPhrase],
    ) -> None:
        self._phrases = phrases
        self._session = session
        self._query_terms = query_terms
        self._filter_result = filter_result
        self._extra_explainers = extra_explainers
        self.hit_concepts: list[dict[str, str]] = []  # for each hit, its labels by concept

    def build_hits(self, slots: Ids, scores: Floats) -> Iterator[Hit]:
        """Yield a hit for each of `slots` and `scores`, and add its concepts to `hit_concepts`."""
        for start in range(0, len(slots), _PICTURE_BATCH_SIZE):
            batch = slice(start, start + _PICTURE_BATCH_SIZE)
            yield from self._build_hit_batch(slots[batch], scores[batch].tolist())

    def _build_hit_batch(self, slots: Ids, scores: list[float]) -> Iterator[Hit]:
        session = self._session
        filter_result = self._filter_result
        taxonomy = session.library_taxonomy.taxonomy
        slot_list = slots.tolist()
        condition = filter_result.condition if filter_result else None
        batch = _StoredHitBatch(session, slots, condition)
        explanations: list[Sequence[Evidence]] = []
        explanations += [term.explain_scores(batch) for term in self._query_terms]
        explanations += [explain_scores(slots) for explain_scores in self._extra_explainers]
        matching_rows = filter_result.get_matching_rows(slot_list) if filter_result else {}
        all_paths = [path for picture in batch.pictures for path in picture.paths]
        companions = find_companion_files(session.db, all_paths)
        video_slots = session.frames.get_video_slots(slots).tolist()
        dates = get_picture_dates(session.db, session.pictures.space_id, video_slots, as_text=True)
        times = session.frames.get_times(slots)
        probabilities = self._compute_probabilities(slots)
        people_explainer = None
        if (condition or self._phrases) and session.person_names:
            from semblant.search.person_evidence import PeopleExplainer

            people_explainer = PeopleExplainer(session, slot_list, condition, self._phrases)
        for index, (picture, facts) in enumerate(zip(batch.pictures, batch.facts, strict=True)):
            evidence = [explanation[index] for explanation in explanations]
            paths = picture.paths
            if filter_result:
                paths, row = _select_matching_file(paths, matching_rows[slot_list[index]])
                evidence.append(batch.explain_condition(index, row))
            if people_explainer:
                evidence = people_explainer.add_people(slot_list[index], evidence)
            # The facts are sorted best first, so a concept takes the confidence of its first fact.
            confidences: dict[str, float] = {}
            for fact in facts:
                confidences.setdefault(fact.concept, fact.confidence)
            self.hit_concepts.append({name: taxonomy[name].label for name in confidences})
            user_labels = [taxonomy[f.concept].label for f in facts if f.source == "given"]
            yield Hit(
                id=picture.id,
                digest=picture.digest.hex(),
                path=paths[0],
                width=picture.width,
                height=picture.height,
                date=dates[index],
                score=scores[index],
                why=render_evidence(evidence),
                box=_find_first_box(evidence),
                concepts={taxonomy[f.concept].label: confidences[f.concept] for f in facts},
                given=tuple(dict.fromkeys(user_labels)),
                companions=tuple(companions[paths[0]]),
                copies=tuple(paths[1:]),
                offline=picture.is_offline or paths[0] not in picture.paths,
                evidence=tuple(evidence),
                probability=None if probabilities is None else float(probabilities[index]),
                time=times[index],
                duration=picture.duration,
            )

    def _compute_probabilities(self, slots: Ids) -> Floats | None:
        """Return the probability that each of `slots` matches both the terms and the condition.

        Return None with feedback, a paper's method or an uncalibrated encoder.
        """
        if self._extra_explainers:  # feedback and the papers' methods have no calibration
            return None
        probabilities = np.ones(len(slots), np.float32)
        if self._query_terms:
            batch = self._session.create_candidate_batch(slots)
            term_probabilities = compute_match_probabilities(self._query_terms, batch)
            if term_probabilities is None:
                return None
            probabilities *= term_probabilities
        if self._condition_confidences is not None:
            probabilities *= self._condition_confidences[slots]
        return probabilities

    @cached_property
    def _condition_confidences(self) -> Floats | None:
        filter_result = self._filter_result
        return filter_result.compute_match_scores(self._session) if filter_result else None


class _StoredHitBatch:
    """The `HitBatch` of `slots`, with their `pictures` and concept `facts` in the same order.

    In `facts`, a custom concept is replaced by its display concept, unless `condition` names it.
    """

    def __init__(self, session: ReadSession, slots: Ids, condition: Condition | None) -> None:
        self._session = session
        self.slots = slots
        self._condition = condition
        self._taxonomy = session.library_taxonomy.taxonomy
        self._get_lineage = session.get_cached(create_lineage_lookup)
        self._condition_concepts = [] if condition is None else list_condition_concepts(condition)
        self._condition_fields = [] if condition is None else list_condition_fields(condition)
        slot_list = slots.tolist()
        video_slots = session.frames.get_video_slots(slots).tolist()
        picture_by_slot = session.pictures.get_pictures_by_slot(video_slots)
        facts_by_slot = get_picture_facts(session, slot_list)
        self.pictures = [picture_by_slot[slot] for slot in video_slots]
        self.facts = [self._apply_display_concepts(facts_by_slot[slot].facts) for slot in slot_list]
        self._model_facts = [facts_by_slot[slot].model_facts for slot in slot_list]

    def create_candidate_batch(self) -> CandidateBatch:
        return self._session.create_candidate_batch(self.slots)

    def find_best_regions(self, embedding: Floats) -> list[RegionEvidence]:
        embeddings = self._session.get_embeddings().read_slots(self.slots)
        (similarities,) = compute_region_similarities(embeddings, embedding[None])
        boxes = compute_match_boxes(similarities, embeddings.get_region_boxes()).tolist()
        best_similarities = similarities.max(axis=1).tolist()
        return [
            RegionEvidence(
                similarity,
                _describe_position(*box),
                Box.from_fractions(box, picture.width, picture.height),
            )
            for similarity, box, picture in zip(
                best_similarities, boxes, self.pictures, strict=True
            )
        ]

    def find_concepts(self, index: int, concepts: Iterable[str]) -> tuple[ConceptEvidence, ...]:
        facts_by_concept = (
            self._select_subtree_facts(name, self.facts[index]) for name in concepts
        )
        return tuple(self._summarize_facts(facts) for facts in facts_by_concept if facts)

    def find_object_box(self, index: int, concept: str) -> Box | None:
        facts = self._select_subtree_facts(concept, self.facts[index])
        return facts[0].box if facts and facts[0].count_status == "counted" else None

    def explain_condition(self, index: int, row: _FieldValues) -> ConditionEvidence:
        """Return the facts of picture `index` that the condition tests. `row` has its fields."""
        concepts = []
        box = None
        for source, name in map(split_source_qualifier, self._condition_concepts):
            if source == PERSON_SOURCE:
                continue
            facts = self._select_subtree_facts(name, self._get_source_facts(index, source))
            match = self._summarize_facts(facts) if facts else None
            concepts.append(ConditionConcept(self._taxonomy[name].label, source or None, match))
            box = box or next((fact.box for fact in facts if fact.box), None)
        text_line = None
        if TEXT_ANALYZER_NAME in row:
            text_line = self._find_tested_line(index)
            row = row | {TEXT_ANALYZER_NAME: text_line and text_line.text}
            box = box or (text_line.box if text_line else None)
        fields = [
            ConditionField(field.name, row[field.key])
            for field in self._condition_fields
            if row[field.key] is not None
        ]
        return ConditionEvidence(tuple(concepts), tuple(fields), box, text_line=text_line)

    def _find_tested_line(self, index: int) -> TextLine | None:
        """Return the line of picture `index` that has a text that the condition looks for."""
        from semblant.ocr.substrings import find_containing_line, list_text_substrings
        from semblant.session.picture_text import get_frame_lines

        substrings = list_text_substrings(self._condition) if self._condition else ()
        return find_containing_line(
            get_frame_lines(self._session, int(self.slots[index])), substrings
        )

    def _get_source_facts(self, index: int, source: str) -> list[ConceptFact]:
        """Return the facts of picture `index` from `source`: "given", "detected", or "" for any."""
        if source == "given":
            return [fact for fact in self.facts[index] if fact.source == "given"]
        model_facts = self._model_facts[index]  # None if the picture has no user labels
        if source == "detected" and model_facts is not None:
            return model_facts
        return self.facts[index]

    def _apply_display_concepts(self, facts: list[ConceptFact]) -> list[ConceptFact]:
        """Return `facts` with each taught concept under its display name, unless it is tested."""
        get_display_concept = self._session.library_taxonomy.get_display_concept
        return [
            fact._replace(concept=get_display_concept(fact.concept))
            if fact.source == "taught" and fact.concept not in self._condition_concepts
            else fact
            for fact in facts
        ]

    def _select_subtree_facts(self, concept: str, facts: list[ConceptFact]) -> list[ConceptFact]:
        """Return the `facts` about `concept` or its descendants, with counted objects first."""
        subtree_facts = [fact for fact in facts if concept in self._get_lineage(fact.concept)]
        return sorted(subtree_facts, key=lambda fact: fact.count_status != "counted")

    def _summarize_facts(self, facts: list[ConceptFact]) -> ConceptEvidence:
        """Return the first of `facts` as evidence, with the number of counted objects in all."""
        fact = facts[0]
        label = self._taxonomy[fact.concept].label
        count = sum(each.count_status == "counted" for each in facts)
        return ConceptEvidence(label, fact.concept, fact.confidence, fact.source, count)


def _find_first_box(evidence: Sequence[Evidence]) -> Box | None:
    """Return a tested person's face, or else the first box of a term or condition, or None."""
    for item in evidence:
        if item.kind == "condition" and any(person.box for person in item.people):
            return item.box
    for item in evidence:
        if isinstance(item, _EVIDENCE_WITH_BOX) and item.box:
            return item.box
    return None


def _select_matching_file(
    paths: list[Path], matching_rows: list[_FieldValues]
) -> tuple[list[Path], _FieldValues]:
    """Return `paths` with a file that satisfies the condition first, and that file's row.

    If the condition tests no file field, `paths` is unchanged.
    """
    row_by_path = {row.get("path"): row for row in matching_rows}
    first_path = next((path for path in paths if path in row_by_path), next(iter(row_by_path)))
    if isinstance(first_path, Path):
        paths = [first_path, *(path for path in paths if path != first_path)]
    return paths, row_by_path[first_path]


def _describe_position(left: float, top: float, right: float, bottom: float) -> str:
    """Return the name of the cell of a 3 by 3 grid that has the center of a box in fractions."""
    return _POSITION_NAMES[int((top + bottom) * 1.5)][int((left + right) * 1.5)]
