"""Build the taxonomy of one library, and determine which concepts the detector can detect."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from semblant.datatypes.predictions import ConceptSource, CountStatus
from semblant.errors import InputError
from semblant.ontology.taxonomy import Concept, Taxonomy, load_built_in_taxonomy
from semblant.ontology.vocabulary import normalize_phrase, remove_qualifier


class UserConcepts(NamedTuple):
    """The concepts and fields that the user's labels, keywords and catalogues add."""

    concepts: Sequence[tuple[str, str, str | None]] = ()  # the name, label and parent of each
    label_concepts: Collection[str] = ()  # the classes of label files
    label_spellings: Collection[tuple[str, str]] = ()  # (class name, concept) pairs
    boxed_concepts: Collection[str] = ()  # the classes of label files with boxes
    field_kinds: Mapping[str, str] = {}  # the type of each catalogue field
    person_names: Collection[str] = ()  # from the pictures' metadata, and of named faces
    rejected_concepts: Collection[str] = ()  # those that are marked wrong in any picture


class LibraryTaxonomy:
    """The built-in taxonomy, extended by a library's custom concepts and user concepts."""

    def __init__(
        self,
        detector_classes: Sequence[str],
        custom_concepts: Sequence[Concept] = (),
        user_concepts: UserConcepts | None = None,
    ) -> None:
        self.user_concepts = user_concepts or UserConcepts()
        self.built_in_taxonomy = load_built_in_taxonomy()
        self.custom_concept_by_user_concept: dict[str, str] = {}
        self._detector_classes = detector_classes
        self._custom_concept_names = {concept.name for concept in custom_concepts}
        extra_concepts = self._create_user_concepts(custom_concepts)
        self._user_concept_names = {concept.name for concept in extra_concepts}
        extra_concepts.extend(custom_concepts)
        aliases = self._list_aliases()
        if extra_concepts or aliases:
            self.taxonomy = Taxonomy(extra_concepts, aliases)
        else:
            self.taxonomy = self.built_in_taxonomy

    def _create_user_concepts(self, custom_concepts: Sequence[Concept]) -> list[Concept]:
        """Return a `Concept` for each user concept, and fill `custom_concept_by_user_concept`.

        A user concept with the same label as one of `custom_concepts` becomes its child, so that
        the label matches both.
        """
        custom_names_by_phrase = {
            normalize_phrase(concept.label): concept.name
            for concept in custom_concepts
            if concept.is_found_by_label
        }
        concepts = []
        for name, label, parent in self.user_concepts.concepts:
            if name.startswith("given."):
                concept = Concept(name, label, (parent,) if parent else (), None)
            else:
                concept = self.built_in_taxonomy.get_wordnet_concept(name)._replace(label=label)
            if custom_name := custom_names_by_phrase.get(normalize_phrase(label)):
                parents = (*concept.parents, custom_name)
                concept = concept._replace(parents=parents, is_found_by_label=False)
                self.custom_concept_by_user_concept[name] = custom_name
            concepts.append(concept)
        return concepts

    def _list_aliases(self) -> list[tuple[str, str]]:
        """Return (word, concept name) pairs for label spellings and unqualified proper names."""
        built_in = self.built_in_taxonomy
        aliases = [
            (spelling, name)
            for spelling, name in self.user_concepts.label_spellings
            if name in built_in and spelling != built_in[name].label
        ]
        for name, label, _ in self.user_concepts.concepts:
            word = remove_qualifier(label)  # "Marigold (person)" is also found as "marigold"
            if word != label and not built_in.find_concept(word):
                aliases.append((word, name))
        return aliases

    @cached_property
    def detector_concepts(self) -> tuple[str, ...]:
        """Return the concept name of each detector class. Raises InputError if one has none."""
        concepts = list(map(self.built_in_taxonomy.find_concept, self._detector_classes))
        pairs = zip(self._detector_classes, concepts, strict=True)
        if unknown_classes := [word for word, concept in pairs if not concept]:
            raise InputError(
                f"The vocabulary lacks these classes of the detector: {unknown_classes}"
            )
        return tuple(concept.name for concept in concepts if concept)

    def is_detectable(self, concept: str) -> bool:
        """Return whether `concept` is a detector class or an ancestor of one.

        If so, only the detector can show that it is absent.
        """
        return concept in self._detectable_concepts

    def can_count(self, concept: str) -> bool:
        """Return whether the detector's boxes or the user's boxes can count `concept`."""
        return self.is_detectable(concept) or not self.taxonomy.get_subtree(concept).isdisjoint(
            self.user_concepts.boxed_concepts
        )

    def is_user_concept(self, concept: str) -> bool:
        """Return whether only user labels or keywords define `concept`; no model predicts it."""
        return concept in self._user_concept_names

    def is_keyword_only(self, concept: str) -> bool:
        """Return whether `concept` is a user concept that no label file has as a class."""
        return self.is_user_concept(concept) and concept not in self.user_concepts.label_concepts

    def is_custom_concept(self, concept: str) -> bool:
        """Return whether `concept` was defined with `Library.teach`."""
        return concept in self._custom_concept_names

    def get_display_concept(self, concept: str) -> str:
        """Return the concept name under which results show `concept`.

        That is its first parent if it is not found by its own label, like a custom concept that
        only extends a built-in one. Otherwise it is `concept` itself.
        """
        entry = self.taxonomy[concept]
        return concept if entry.is_found_by_label else entry.parents[0]

    def find_detector_ancestor(self, concept: str) -> str | None:
        """Return the nearest ancestor of `concept` that is a detector class, if any."""
        for ancestor in self.taxonomy.get_ancestors(concept):
            if ancestor in self.detector_concepts:
                return ancestor
        return None

    def get_count_status(self, concept: str, source: ConceptSource) -> CountStatus:
        """Return how a prediction of `concept` from `source` affects object counts.

        A detection is "counted". A poodle or an animal is "repeated": it duplicates the dog that
        was counted. A tiger, which is no detector class, is "uncounted": it leaves the number of
        animals unknown.
        """
        if source == "detected":
            return "counted"
        related = self.is_detectable(concept) or self.find_detector_ancestor(concept)
        return "repeated" if related and concept not in self.detector_concepts else "uncounted"

    @cached_property
    def _detectable_concepts(self) -> set[str]:
        """Return the detector's concepts and all their ancestors."""
        names: set[str] = set()
        for concept in self.detector_concepts:
            names.update(self.taxonomy.get_lineage(concept))
        return names
