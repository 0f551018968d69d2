"""Explain the people that a condition tests."""

from collections.abc import Sequence
from dataclasses import replace

from semblant.datatypes.evidence import ConditionConcept, ConditionEvidence, Evidence
from semblant.datatypes.hits import InterpretedPhrase
from semblant.datatypes.predictions import PersonAppearance
from semblant.filters.parser import parse_condition
from semblant.filters.people import split_name
from semblant.filters.syntax_tree import (
    Condition,
    list_person_concepts,
    split_person_names,
    split_source_qualifier,
)
from semblant.ontology.vocabulary import remove_qualifier
from semblant.session.people import get_appearances
from semblant.session.read_session import ReadSession

_MAX_ABSENT_NAMES = 3  # that are listed for one name in a condition


class PeopleExplainer:
    """An explainer of the people in `slots` that `condition` tests, or that `phrases` prefer."""

    def __init__(
        self,
        session: ReadSession,
        slots: Sequence[int],
        condition: Condition | None,
        phrases: Sequence[InterpretedPhrase],
    ) -> None:
        self._tested_concepts = list_person_concepts(condition) if condition else []
        self._preferred_names = {
            name
            for phrase in phrases
            if phrase.kind == "person" and not phrase.is_required
            for concept in list_person_concepts(
                parse_condition(phrase.condition, session.library_taxonomy)
            )
            for name in _list_names(concept)
        }
        has_people = self._tested_concepts or self._preferred_names
        self._appearances_by_slot = get_appearances(session, slots) if has_people else {}

    def add_people(self, slot: int, evidence: list[Evidence]) -> list[Evidence]:
        """Return a hit's `evidence` with its people in the last item, that of the condition."""
        appearances = self._appearances_by_slot.get(slot, [])
        preferred_people = [each for each in appearances if each.name in self._preferred_names]
        if not (self._tested_concepts or preferred_people):
            return evidence
        item = ConditionEvidence((), (), None)
        if evidence and evidence[-1].kind == "condition":
            item, evidence = evidence[-1], evidence[:-1]
        people = []
        absent_people = []
        for names in map(_list_names, self._tested_concepts):
            matches = [appearance for appearance in appearances if appearance.name in names]
            people += matches
            if names and not matches:
                label = " or ".join(names[:_MAX_ABSENT_NAMES])
                absent_people.append(ConditionConcept(label, None, None))
        people = list(dict.fromkeys(people + preferred_people))
        concepts = self._omit_name_keywords(item.concepts, people) + absent_people
        box = next((person.box for person in people if person.box), item.box)
        return [*evidence, replace(item, people=tuple(people), concepts=tuple(concepts), box=box)]

    def _omit_name_keywords(
        self, concepts: Sequence[ConditionConcept], people: Sequence[PersonAppearance]
    ) -> list[ConditionConcept]:
        """Return `concepts` without those that repeat a name, unless only the concept matched."""
        tested_names = (name for each in self._tested_concepts for name in _list_names(each))
        tested_words = {word for name in tested_names for word in split_name(name)}
        found_words = {word for person in people for word in split_name(person.name)}
        other_concepts = []
        for concept in concepts:
            words = set(split_name(remove_qualifier(concept.label)))
            if not words or not words <= (found_words if concept.match else tested_words):
                other_concepts.append(concept)
        return other_concepts


def _list_names(person_concept: str) -> list[str]:
    return split_person_names(split_source_qualifier(person_concept)[1])
